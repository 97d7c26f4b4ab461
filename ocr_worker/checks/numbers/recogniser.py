"""PP-OCRv6 on ONNX Runtime: a phrase's pixels to its words. Everything here runs in the pool's processes."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import yaml
from numpy.typing import NDArray

from ocr_worker.checks.numbers.spelling import SYMBOLS, is_ideograph, plain, symbol_of
from ocr_worker.rendering.pixels import Pixels

WEIGHTS, CHARACTERS = "inference.onnx", "inference.yml"
# The height of the model's input, and the pixels across it for each step of its output.
_HEIGHT, _STEP = 48, 8


@dataclass(frozen=True)
class ReadWord:
    text: str
    # Where it starts and ends, as shares of its phrase's width. It reaches half-way to its neighbours.
    start: float
    end: float
    # For each character, its probability.
    certainties: tuple[float, ...]
    # For each step, the probability of each of `SYMBOLS`.
    steps: NDArray[np.float32]


class _Recogniser:
    def __init__(self, folder: Path) -> None:
        # Imported here, so that only a process that checks numbers pays for it.
        import onnxruntime

        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # There is a process for each core. A pool of memory would keep what the longest line took.
        options.intra_op_num_threads, options.enable_cpu_mem_arena, options.enable_mem_pattern = 1, False, False
        self._session = onnxruntime.InferenceSession(folder / WEIGHTS, options, ["CPUExecutionProvider"])
        listed = yaml.load((folder / CHARACTERS).read_bytes(), yaml.CBaseLoader)["PostProcess"]["character_dict"]
        # The first class is the blank of CTC.
        self._characters = ["", *listed, " "]
        symbols = np.array([symbol_of(each) for each in self._characters])
        self._classes = np.flatnonzero(symbols)
        self._to_symbols = np.eye(len(SYMBOLS), dtype=np.float32)[symbols[self._classes]]

    def read(self, image: Pixels, gaps: Sequence[float], steps_across: float) -> list[ReadWord]:
        width = _STEP * max(3, round(steps_across))
        scaled = cv2.resize(
            image, (width, _HEIGHT), interpolation=cv2.INTER_AREA if width < image.shape[1] else cv2.INTER_LINEAR
        )
        levels = cv2.normalize(scaled, np.empty(0), -1, 1, cv2.NORM_MINMAX, cv2.CV_32F)
        (outputs,) = self._session.run(None, {self._session.get_inputs()[0].name: np.stack([levels] * 3)[None]})[0]
        if outputs.shape[1] != len(self._characters):
            raise ValueError(
                f"{CHARACTERS} lists {len(self._characters)} classes, and the model has {outputs.shape[1]}"
            )
        steps = outputs[:, self._classes] @ self._to_symbols
        steps[:, 0] = 1 - steps.sum(axis=1)
        best = outputs.argmax(axis=1)
        certainties = outputs[np.arange(len(best)), best].tolist()
        return self._words(best.tolist(), certainties, steps, [each * len(best) for each in gaps])

    def _words(
        self, best: list[int], certainties: list[float], steps: NDArray[np.float32], gaps: list[float]
    ) -> list[ReadWord]:
        """A character lasts for a run of steps."""
        words: list[list[tuple[str, list[int]]]] = [[]]
        for number, run in itertools.groupby(range(len(best)), best.__getitem__):
            character, own = self._characters[number], list(run)
            if character and words[-1] and any(words[-1][-1][1][-1] + 0.5 < each <= own[0] + 0.5 for each in gaps):
                words.append([])
            if character.isspace() or is_ideograph(character):
                words += [[(character, own)] * (not character.isspace()), []]
            elif character:
                words[-1].append((character, own))
        if not (words := [each for each in words if each]):
            return []
        cuts = [0, *((one[-1][1][-1] + 1 + two[0][1][0]) / 2 for one, two in itertools.pairwise(words)), len(best)]

        def certainty(character: str, run: list[int]) -> float:
            return float(
                steps[run, symbol].max() if (symbol := symbol_of(character)) else max(certainties[each] for each in run)
            )

        return [
            ReadWord(
                plain("".join(character[0] for character, _ in word)),
                start / len(best),
                end / len(best),
                tuple(itertools.starmap(certainty, word)),
                steps[int(start) : int(end)],
            )
            for word, (start, end) in zip(words, itertools.pairwise(cuts), strict=True)
        ]


_loaded = functools.cache(_Recogniser)


class Line(NamedTuple):
    image: Pixels
    # The places that surely part two words, as shares of its width. The model may see no space there.
    gaps: Sequence[float]
    # The steps to read it in. The time goes by their number, and a repeated digit needs two.
    steps: float


def read_lines(folder: Path, lines: Sequence[Line]) -> list[list[ReadWord]]:
    """One by one, because a batch saves no time on a CPU."""
    return [_loaded(folder).read(*each) for each in lines]
