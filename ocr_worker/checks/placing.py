"""Giving a stored page's words their boxes, with no second reader. It runs in the pool's processes."""

from dataclasses import replace
from pathlib import Path

from ocr_worker.checks.comparing.disputes import compare_with_disputes, settled
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.witness.pdf_text import pdf_witness
from ocr_worker.checks.witness.shapes import shapes_witness
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.model.page import Page
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import upright_pixels


def page_with_words(source: SourceFile, frame: int, options: RenderOptions, page: Page, path: Path) -> Page:
    """`path` is for its pixels. What was found when the page was read stays as it is."""
    strip = pixels.store(upright_pixels(source, frame, options), path, 0, 1)
    try:
        witness = pdf_witness(source, frame, options, strip) if source.format == "PDF" else None
        witness = witness or shapes_witness(strip)
    finally:
        path.unlink()
    regions = [replace(each, text=each.searchable_text, is_estimate=False, figure=None) for each in page.regions]
    comparison, disputed = compare_with_disputes(subject := Subject(regions, witness))
    _, comparison = settled(subject, disputed, {}) or (subject, comparison)
    placed = (tuple(word._replace(verdict=None) for word in each.words) for each in comparison.regions)
    return replace(
        page, regions=tuple(replace(region, words=words) for region, words in zip(page.regions, placed, strict=True))
    )
