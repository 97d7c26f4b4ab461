"""The SDK's layout detector with a quicker way in and out. Only the layout process imports this."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from glmocr.layout.layout_detector import PPDocLayoutDetector
from glmocr.utils.layout_postprocess_utils import apply_layout_postprocess

from ocr_worker.documents.pixels import Pixels


class Detector(PPDocLayoutDetector):  # type: ignore[misc]
    """`detect` gives what `process` gives, and raises where `process` would return an empty page."""

    def __init__(self, config: Any) -> None:
        # Loaded on the CPU, because vLLM may be measuring the GPU's free memory just then.
        super().__init__(config.model_copy(update={"device": "cpu"}))
        self.start()

    def move_to(self, device: str, batch_size: int) -> None:
        self._model.to(device)
        self._device = device
        if device != "cpu":
            # Each batch size has kernels to pick. Torch then keeps the memory, so our share never moves.
            for count in range(batch_size, 0, -1):
                self.detect([np.full((64, 64), 255, np.uint8)] * count)

    def detect(self, pages: Sequence[Pixels]) -> list[list[dict[str, Any]]]:
        sizes = [(page.shape[1], page.shape[0]) for page in pages]
        with torch.inference_mode():
            outputs = self._model(pixel_values=self._model_input(pages))
            found = self._candidates(outputs, sizes)
        if self.threshold_by_class:
            found = self._apply_per_class_threshold(found)
        return [self._regions(each, size) for each, size in zip(found, sizes, strict=True)]

    def _model_input(self, pages: Sequence[Pixels]) -> Any:
        """The processor's own steps, without its copies: bytes go to the GPU, and become floats there."""
        processor, resized = self._image_processor, []
        for page in pages:
            planes = torch.from_numpy(page if page.ndim == 3 else page[..., None]).permute(2, 0, 1)
            small = processor.resize(
                image=planes[None], size=processor.size, resample=processor.resample, antialias=False
            )
            resized.append(small.to(self._device).expand(1, 3, -1, -1))
        return processor.rescale_and_normalize(
            torch.cat(resized).contiguous(),
            processor.do_rescale,
            processor.rescale_factor,
            processor.do_normalize,
            tuple(processor.image_mean),
            tuple(processor.image_std),
        )

    def _candidates(self, outputs: Any, sizes: list[tuple[int, int]]) -> list[dict[str, Any]]:
        """As transformers' post-processing, which works on all 300 masks before it drops nearly all."""
        processor = self._image_processor
        threshold = min([self.threshold, *(self.threshold_by_class or {}).values()])
        queries, classes = outputs.logits.shape[1:]
        all_scores, all_picks = outputs.logits.sigmoid().flatten(1).topk(queries)
        all_orders = processor._get_order_seqs(outputs.order_logits)
        found = []
        for index, (width, height) in enumerate(sizes):
            passing = all_scores[index] >= threshold
            order, rank = all_orders[index][all_picks[index][passing] // classes].sort()
            scores, picks = all_scores[index][passing][rank], all_picks[index][passing][rank]
            centres, extents = outputs.pred_boxes[index][picks // classes].split(2, dim=-1)
            size = torch.tensor([width, height], device=centres.device)
            boxes = (torch.cat([centres - 0.5 * extents, centres + 0.5 * extents], -1) * size.repeat(2)).cpu()
            masks = (outputs.out_masks[index][picks // classes].sigmoid() > threshold).cpu().numpy()
            # As tensors and then float32, so that the mask is cut at the very pixels where the SDK cuts it.
            ratios = [processor.size[side] / length for side, length in zip(("width", "height"), size, strict=True)]
            polygons = processor._extract_polygon_points_by_masks(
                boxes.numpy(), masks, [np.float32(ratio.item()) for ratio in ratios]
            )
            found.append(
                {
                    "scores": scores.cpu(),
                    "labels": (picks % classes).cpu(),
                    "boxes": boxes,
                    "polygon_points": polygons,
                    "order_seq": order.cpu(),
                }
            )
        return found

    def _regions(self, found: dict[str, Any], size: tuple[int, int]) -> list[dict[str, Any]]:
        rules = self.layout_merge_bboxes_mode
        if isinstance(rules, dict):
            # The SDK compares every pair of boxes once for each class, present or not.
            present = set(found["labels"].tolist())
            rules = {label: rule for label, rule in rules.items() if label in present}
        (kept,) = apply_layout_postprocess(
            [found], self.id2label, [size], self.layout_nms, self.layout_unclip_ratio, rules
        )
        regions: list[dict[str, Any]] = []
        for item in kept:
            tasks = (task for task, labels in self.label_task_mapping.items() if item["label"] in (labels or ()))
            if (task := next(tasks, "abandon")) != "abandon":
                regions.append(
                    {
                        "index": len(regions),
                        "label": item["label"],
                        "score": item["score"],
                        "bbox_2d": _per_mille(item["coordinate"], size).ravel().tolist(),
                        "polygon": _per_mille(item["polygon_points"], size).tolist(),
                        "task_type": task,
                    }
                )
        return regions


def _per_mille(points: Any, size: tuple[int, int]) -> Any:
    return (np.asarray(points, np.float64).reshape(-1, 2) / size * 1000).astype(int)
