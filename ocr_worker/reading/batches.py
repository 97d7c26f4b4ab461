"""Which of a page's crops share a request. vLLM's front end spends more on a request than on a small crop's pixels."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

from ocr_worker.rendering.values import Crop


@dataclass(frozen=True)
class Batch:
    # The crops' numbers.
    members: tuple[int, ...]
    # How many of the engine's sequences it keeps busy, on average.
    sequences: int


def batches(crops: Mapping[int, Crop], most: int) -> list[Batch]:
    """A request ends with its longest answer, so crops of like size go together. A crop's bytes stand for its text."""
    if most == 1 or not crops:
        return [Batch((number,), 1) for number in crops]
    sizes = {number: len(crop.data_url) for number, crop in crops.items()}
    by_size = sorted(sizes, key=sizes.__getitem__, reverse=True)
    length = math.ceil(len(crops) / math.ceil(len(crops) / most))
    groups = [by_size[start : start + length] for start in range(0, len(by_size), length)]
    return [Batch(tuple(group), math.ceil(sum(sizes[each] for each in group) / sizes[group[0]])) for group in groups]
