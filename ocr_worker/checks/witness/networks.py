"""PP-OCRv6's detector and recogniser, on ONNX Runtime or in torch. They are loaded in child processes only."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from ocr_worker.checks.witness.frames import LINE_HEIGHT
from ocr_worker.checks.witness.values import KEPT, Steps
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pixels import Pixels

ONNX_WEIGHTS, TORCH_WEIGHTS, CHARACTERS = "inference.onnx", "model.safetensors", "inference.yml"
# The recogniser gives one step for so many pixels of a line.
STEP = 8
# For the detector, in the order blue, green, red.
MEAN, DEVIATION = np.array((0.485, 0.456, 0.406), np.float32), np.array((0.229, 0.224, 0.225), np.float32)
_LONGEST_SIDE, _MOST_ENLARGED = 1280, 1.5
# The indexes of each step's likeliest classes, and their probabilities.
Best = tuple[NDArray[np.int64], NDArray[np.float32]]


@dataclass(frozen=True)
class Files:
    detector: Path
    recogniser: Path
    # `ONNX_WEIGHTS` or `TORCH_WEIGHTS`.
    weights: str


class Backend(Protocol):
    classes: int

    def detect(self, pages: Sequence[Pixels]) -> list[NDArray[np.float32]]: ...

    def recognise(self, lines: Sequence[Pixels]) -> list[Best]: ...


class Networks:
    def __init__(self, files: Files, device: str) -> None:
        # Imported here, because only one of the two is needed, and each takes long to load.
        if files.weights == TORCH_WEIGHTS:
            from ocr_worker.checks.witness.in_torch import InTorch

            self._backend: Backend = InTorch(files.detector / files.weights, files.recogniser / files.weights, device)
        else:
            self._backend = _OnOnnxRuntime(files)
        listed = yaml.load((files.recogniser / CHARACTERS).read_bytes(), yaml.CBaseLoader)
        # The first class stands for no character, and the last for a space.
        self._codes = np.array([0, *(ord(each[0]) for each in listed["PostProcess"]["character_dict"]), 32], np.int32)

    def find_print(self, pages: Sequence[Pixels]) -> list[NDArray[np.float32]]:
        """For each page, a smaller map of how likely it is that print stands there."""
        return self._backend.detect([pixels.resize(page, *_size_to_detect(page), roughly=True) for page in pages])

    def read(self, lines: Sequence[Pixels], stretches: Sequence[float]) -> list[Steps]:
        """`lines` come from `cut_out`, and each is made so many times as wide."""
        best = self._backend.recognise(list(map(_to_recognise, lines, stretches)))
        if lines and self._backend.classes != len(self._codes):
            raise ValueError(
                f"{CHARACTERS} lists {len(self._codes)} classes, and the model has {self._backend.classes}"
            )
        return [Steps(self._codes[indexes], probabilities) for indexes, probabilities in best]


loaded = functools.cache(Networks)


def _size_to_detect(page: Pixels) -> tuple[int, int]:
    scale = min(_MOST_ENLARGED, _LONGEST_SIDE / max(page.shape[:2]))
    width, height = (32 * max(1, round(side * scale / 32)) for side in page.shape[1::-1])
    return width, height


def _to_recognise(line: Pixels, stretch: float) -> Pixels:
    """With full contrast, and at one of a few widths, so that lines can share a batch and need no padding."""
    steps = max(4, round(stretch * line.shape[1] / STEP))
    unit = max(2, 1 << max(0, steps.bit_length() - 4))
    sized = pixels.resize(line, STEP * unit * -(-steps // unit), LINE_HEIGHT)
    return np.asarray(cv2.normalize(sized, np.empty(0), 0, 255, cv2.NORM_MINMAX), np.uint8)


class _OnOnnxRuntime:
    """One image at a time, because a batch saves no time on a CPU."""

    def __init__(self, files: Files) -> None:
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # There is a process for each core. A pool of memory would keep what the largest page took.
        options.intra_op_num_threads, options.enable_cpu_mem_arena, options.enable_mem_pattern = 1, False, False
        self._detector, self._recogniser = (
            onnxruntime.InferenceSession(folder / files.weights, options, ["CPUExecutionProvider"])
            for folder in (files.detector, files.recogniser)
        )
        self.classes = 0

    def detect(self, pages: Sequence[Pixels]) -> list[NDArray[np.float32]]:
        colours = (page[..., ::-1] if page.ndim == 3 else page[..., None] for page in pages)
        levels = ((each.astype(np.float32) / 255 - MEAN) / DEVIATION for each in colours)
        return [_run(self._detector, each.transpose(2, 0, 1))[0] for each in levels]

    def recognise(self, lines: Sequence[Pixels]) -> list[Best]:
        return [
            self._best(_run(self._recogniser, np.stack([each.astype(np.float32) / 127.5 - 1] * 3))) for each in lines
        ]

    def _best(self, outputs: NDArray[np.float32]) -> Best:
        """A few passes for the greatest are far quicker than sorting."""
        self.classes, rows = outputs.shape[1], np.arange(len(outputs))
        indexes, probabilities = [], []
        for _ in range(KEPT):
            indexes.append(best := outputs.argmax(axis=1))
            probabilities.append(outputs[rows, best])
            outputs[rows, best] = -1
        return np.column_stack(indexes), np.column_stack(probabilities)


def _run(session: Any, planes: NDArray[Any]) -> NDArray[np.float32]:
    return np.asarray(session.run(None, {session.get_inputs()[0].name: np.ascontiguousarray(planes)[None]})[0][0])
