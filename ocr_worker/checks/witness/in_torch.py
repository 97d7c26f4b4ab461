"""The second reader's networks in torch. Only the process that runs them imports this."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from numpy.typing import NDArray
from safetensors.torch import load_file

from ocr_worker.checks.witness.networks import DEVIATION, MEAN, Best
from ocr_worker.checks.witness.values import KEPT
from ocr_worker.rendering.pixels import Pixels

# The most pixels in one batch of pages, and in one of lines. They bound the GPU's memory: see docs/checks.md.
_PAGE_PIXELS, _LINE_PIXELS = 2 * 1280 * 1024, 48 * 16384
_STAGES = {"model_type": "pp_lcnet_v4", "out_features": ["stage1", "stage2", "stage3", "stage4"]}
# Each block's kernel, channels in and out, stride, and whether it has squeeze-excitation.
_DETECTOR_BLOCKS = [
    [[3, 48, 48, 1, True], [3, 48, 48, 1, False]],
    *(
        [[3, width // 2, width, 2, False], *([3, width, width, 1, index % 2 == 0] for index in range(more))]
        for width, more in ((96, 2), (192, 4), (384, 2))
    ),
]


class InTorch:
    def __init__(self, detector: Path, recogniser: Path, device: str) -> None:
        backbone = _STAGES | {"stem_channels": [3, 24, 48], "block_configs": _DETECTOR_BLOCKS}
        for_lines = transformers.PPOCRV6SmallDetConfig(
            backbone_config=backbone, layer_list_out_channels=[48, 96, 192, 384]
        )
        weights, self._device = load_file(recogniser), device
        self.classes: int = len(weights["head.head.bias"])
        for_words = transformers.PPOCRV6SmallRecConfig(backbone_config=dict(_STAGES), head_out_channels=self.classes)
        self._detector = self._loaded(transformers.PPOCRV6SmallDetForObjectDetection(for_lines), load_file(detector))
        self._recogniser = self._loaded(transformers.PPOCRV6SmallRecForTextRecognition(for_words), weights)
        self._mean, self._deviation = (torch.tensor(each, device=device)[:, None, None] for each in (MEAN, DEVIATION))

    def detect(self, pages: Sequence[Pixels]) -> list[NDArray[np.float32]]:
        maps: dict[int, NDArray[np.float32]] = {}
        with torch.inference_mode():
            for indexes, batch in self._batches(pages, _PAGE_PIXELS):
                planes = batch.permute(0, 3, 1, 2).flip(1) if batch.ndim == 4 else batch[:, None]
                outputs = self._detector(pixel_values=(planes / 255 - self._mean) / self._deviation)
                maps.update(zip(indexes, outputs.last_hidden_state[:, 0].cpu().numpy(), strict=True))
        return [maps[index] for index in range(len(pages))]

    def recognise(self, lines: Sequence[Pixels]) -> list[Best]:
        on_device, best = [], dict[int, Best]()
        with torch.inference_mode():
            for indexes, batch in self._batches(lines, _LINE_PIXELS):
                outputs = self._recogniser(pixel_values=(batch[:, None] / 127.5 - 1).expand(-1, 3, -1, -1))
                # Of 18,710 numbers for each step, only a few leave the device.
                on_device.append((indexes, outputs.last_hidden_state.topk(KEPT)))
        for indexes, (probabilities, classes) in on_device:
            best.update(zip(indexes, zip(classes.cpu().numpy(), probabilities.cpu().numpy(), strict=True), strict=True))
        return [best[index] for index in range(len(lines))]

    def _loaded(self, model: Any, weights: dict[str, Any]) -> Any:
        missing, unexpected = model.load_state_dict(weights, strict=False)
        if unmatched := [each for each in (*missing, *unexpected) if not each.endswith("num_batches_tracked")]:
            raise ValueError(f"these are not the weights of PP-OCRv6 small: {unmatched[0]} does not match")
        return model.eval().to(self._device)

    def _batches(self, images: Sequence[Pixels], most_pixels: int) -> Iterator[tuple[list[int], Any]]:
        """Images of one size go together. Bytes go to the device, and become floats there."""
        by_shape = defaultdict(list)
        for index, image in enumerate(images):
            by_shape[image.shape].append(index)
        for shape, indexes in by_shape.items():
            count = max(1, most_pixels // (shape[0] * shape[1]))
            for some in (indexes[start : start + count] for start in range(0, len(indexes), count)):
                yield some, torch.from_numpy(np.stack([images[each] for each in some])).to(self._device).float()
