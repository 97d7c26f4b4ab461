"""Fitting whole regions to their ink. Everything here runs in the pool's processes."""

from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.ink.fit import Fit, fit
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.measuring import lines_of_regions
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.model.labels import Role
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region, Word
from ocr_worker.rendering.pages import upright_pixels
from ocr_worker.rendering.values import Arrangement, CropRequest

# A seal's letters stand in a circle, and a comment is not printed at all.
_ARRANGEMENTS: dict[Role, Arrangement | None] = {
    "page": "page",
    "vertical_text": "columns",
    "seal": None,
    "comment": None,
}


def arrangement_of(region: Region) -> Arrangement | None:
    """None for a region whose text does not stand in lines."""
    if region.kind == "text":
        return _ARRANGEMENTS.get(region.role, "lines")
    return "table" if region.kind == "table" else None


def fit_regions(regions: Sequence[tuple[Region, RegionInk | None]], with_words: bool) -> list[Fit]:
    return [
        Fit("unchecked", (Word(" ".join(region.text.split()), region.box),))
        if region.kind == "formula" and region.text
        else fit(region.printed_text, ink, with_words=with_words)
        for region, ink in regions
    ]


def page_with_words(source: SourceFile, frame: int, options: RenderOptions, page: Page) -> Page:
    """For a page that was read without its words."""
    requests = [CropRequest(region.box, lines=arrangement_of(region), is_read=True) for region in page.regions]
    inks = lines_of_regions(upright_pixels(source, frame, options), requests)
    fits = fit_regions(list(zip(page.regions, inks, strict=True)), with_words=True)
    regions = (replace(region, words=each.words) for region, each in zip(page.regions, fits, strict=True))
    return replace(page, regions=tuple(regions))
