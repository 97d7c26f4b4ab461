"""What the shapes of other OCR services have in common: Markdown page by page, and boxes in pixels."""

from collections.abc import Iterable
from dataclasses import replace

from ocr_worker.export.markdown import write_markdown
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.output.writer import warnings_json
from ocr_worker.structure.assembly import assemble
from ocr_worker.wire import Json


def markdown_of(page: Page, regions: Iterable[Region], options: ParseFields) -> str:
    """Of these regions, in place of the page's own."""
    return write_markdown(assemble([replace(page, regions=tuple(regions))], options), options).text


def estimate_of(region: Region) -> list[Region]:
    """What follows the link to a picture."""
    return [replace(region, figure=None)] if region.is_estimate else []


def as_link(region: Region, link: str) -> Region:
    """The region with this Markdown in place of its content."""
    return Region("text", "other", region.native_label, region.box, status="ok", text=link, formatted=True)


def pixel_box(page: Page, region: Region) -> list[int]:
    return [round(edge * side / 1000) for edge, side in zip(region.box, (page.width, page.height) * 2, strict=True)]


def our_keys(reading: Reading) -> Json:
    """What those shapes have no place for."""
    findings = reading.findings()
    return {"verdict": reading.verdict(findings), "complete": reading.complete, "warnings": warnings_json(findings)}
