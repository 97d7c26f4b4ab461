"""How one job wants its pages read."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ocr_worker.rendering.values import RenderOptions


@dataclass(frozen=True)
class ReadOptions:
    render: RenderOptions
    # False reads each page whole, as one region.
    find_regions: bool
    # The sampling fields that the job itself set, which a retry leaves as they are.
    sampling: Mapping[str, Any]
    # For pages that are read whole.
    prompt: str | None
    skip_furniture: bool
    figures: bool
    read_figures: bool
    text_layer: str
    confidence: bool
    measure_headings: bool
    check_ink: bool
    words: bool

    @property
    def aligns_words(self) -> bool:
        return self.check_ink or self.words
