"""The SDK's layout detector with a quicker way in and out. Only the layout process imports this."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import yaml
from glmocr.config import GlmOcrConfig
from glmocr.layout.layout_detector import PPDocLayoutDetector
from glmocr.utils.layout_postprocess_utils import apply_layout_postprocess, unclip_boxes

from ocr_worker.reading.sdk_config import LayoutConfig, merge_settings
from ocr_worker.rendering.pixels import Pixels


def sdk_layout_config(changes: LayoutConfig) -> Any:
    """The SDK's own loader would replace its packaged settings with ours, and so lose its labels and merge rules."""
    packaged = yaml.safe_load(Path(GlmOcrConfig.default_path()).read_bytes())
    merged = merge_settings(packaged, {"pipeline": {"layout": changes.model_dump(exclude_unset=True)}})
    return GlmOcrConfig.model_validate(merged).pipeline.layout


class Detector(PPDocLayoutDetector):  # type: ignore[misc]
    """`detect` gives what `process` gives, and raises where `process` would return an empty page."""

    def __init__(self, changes: LayoutConfig) -> None:
        # Loaded on the CPU, because vLLM may be measuring the GPU's free memory just then.
        super().__init__(sdk_layout_config(changes).model_copy(update={"device": "cpu"}))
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
            found.append(
                {
                    "scores": scores.cpu(),
                    "labels": (picks % classes).cpu(),
                    "boxes": boxes,
                    # Masks for now. Only the boxes that survive the overlap rules get their outlines traced.
                    "polygon_points": list(masks),
                    "order_seq": order.cpu(),
                }
            )
        return found

    def _regions(self, found: dict[str, Any], size: tuple[int, int]) -> list[dict[str, Any]]:
        rules = self.layout_merge_bboxes_mode
        if isinstance(rules, dict):
            # The SDK compares every pair of boxes once for each class. Only a class with a nested box can matter.
            nested = set(found["labels"].numpy()[_nested(found["boxes"].numpy())].tolist())
            rules = {label: rule for label, rule in rules.items() if label in nested}
        (kept,) = apply_layout_postprocess(
            [found | {"polygon_points": []}], self.id2label, [size], self.layout_nms, self.layout_unclip_ratio, rules
        )
        regions: list[dict[str, Any]] = []
        for item, polygon in zip(kept, self._polygons(found, kept, size), strict=True):
            tasks = (task for task, labels in self.label_task_mapping.items() if item["label"] in (labels or ()))
            if (task := next(tasks, "abandon")) != "abandon":
                regions.append(
                    {
                        "index": len(regions),
                        "label": item["label"],
                        "score": item["score"],
                        "bbox_2d": _per_mille(item["coordinate"], size).ravel().tolist(),
                        "polygon": _per_mille(polygon, size).tolist(),
                        "task_type": task,
                    }
                )
        return regions

    def _polygons(self, found: dict[str, Any], kept: list[dict[str, Any]], size: tuple[int, int]) -> list[Any]:
        """As in the SDK, a kept box takes the outline of the first candidate within a pixel of it, if any."""
        if not kept:
            return []
        processor, boxes, labels = self._image_processor, found["boxes"].numpy(), found["labels"].tolist()
        # A candidate is one class of one query, and each query has its own place in the reading order.
        candidates = {key: index for index, key in enumerate(zip(labels, found["order_seq"].tolist(), strict=True))}
        rows = np.column_stack([labels, np.zeros(len(labels)), boxes])
        rows = rows[[candidates[item["cls_id"], item["order"] or 0] for item in kept]]
        ratio = self.layout_unclip_ratio or None
        widened = unclip_boxes(rows, (ratio, ratio) if isinstance(ratio, float) else ratio)[:, 2:6]
        near = np.isclose(boxes[None], widened[:, None], atol=1.0).all(axis=2)
        twins = near.argmax(axis=1)
        # Through float32 tensors, so that a mask is cut at the very pixels where the SDK cuts it.
        sides = zip(("width", "height"), torch.tensor(size), strict=True)
        scale = [np.float32((processor.size[side] / length).item()) for side, length in sides]
        masks = np.stack([found["polygon_points"][twin] for twin in twins])
        outlines = processor._extract_polygon_points_by_masks(boxes[twins], masks, scale)
        return [
            outline.astype(np.float32).clip(0, size) if has_twin and outline is not None else item["polygon_points"]
            for item, outline, has_twin in zip(kept, outlines, near.any(axis=1), strict=True)
        ]


def _nested(boxes: Any) -> Any:
    """Which boxes lie mostly inside another, or hold one. A little more generous than the SDK's 80%."""
    sides = np.minimum(boxes[:, None, 2:], boxes[None, :, 2:]) - np.maximum(boxes[:, None, :2], boxes[None, :, :2])
    inside = sides.clip(0).prod(axis=2) >= 0.79 * (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)[:, None]
    np.fill_diagonal(inside, False)
    return inside.any(axis=0) | inside.any(axis=1)


def _per_mille(points: Any, size: tuple[int, int]) -> Any:
    return (np.asarray(points, np.float64).reshape(-1, 2) / size * 1000).astype(int)
