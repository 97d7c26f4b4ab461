"""The parse task's JSON: a whole result, or the pages and the closing chunk of a stream."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from ocr_worker.export.markdown import Ending, Markdown, figure_path, write_markdown
from ocr_worker.export.structure import STRUCTURE_KEYS, structure_json
from ocr_worker.export.wire import Json
from ocr_worker.model.document import Document
from ocr_worker.model.page import Page
from ocr_worker.model.reading import OutputOptions, Reading, Summary
from ocr_worker.model.region import Region, Word
from ocr_worker.model.warnings import JobWarning
from ocr_worker.structure.assembly import assemble

# The keys of a result that grow with its pages.
LARGE_KEYS = ("markdown", "layout_json", "raw", "images", "page_info", "pdf", *STRUCTURE_KEYS)


def result_json(reading: Reading, options: OutputOptions) -> Json:
    return export(assemble(reading.pages, options), reading.summary, options) | pdf_json(reading.pdf)


def pdf_json(pdf: bytes | str | None) -> Json:
    if isinstance(pdf, bytes):
        return {"pdf": f"data:application/pdf;base64,{base64.b64encode(pdf).decode()}"}
    return {"pdf_url": pdf} if pdf else {}


def export(document: Document, summary: Summary, options: OutputOptions) -> Json:
    markdown, pages = write_markdown(document, options, Ending()), document.pages
    layout = [_layout_json(page, markdown, options) for page in pages]
    result = {
        "markdown": markdown.text,
        "layout_json": layout,
        "page_info": [_page_info(page, markdown, options) for page in pages],
        **summary_json(summary, pages, document.warnings),
    }
    if options.structure:
        result |= structure_json(document, markdown, options)
    elif options.joins_pages:
        joined, warnings = joined_json(pages, options)
        result |= joined | summary_json(summary, pages, warnings)
    if options.figures:
        result["images"] = _images(pages, options)
    if options.raw:
        result["raw"] = {"json_result": layout, "markdown_result": markdown.text}
    return result


def joined_json(pages: Sequence[Page], options: OutputOptions) -> tuple[dict[str, list[Json]], tuple[JobWarning, ...]]:
    """For an output whose Markdown is page by page: the keys that come from the joined document, and its warnings."""
    with_structure = replace(options, structure=True)
    document = assemble(pages, with_structure)
    markdown = write_markdown(document, with_structure, Ending())
    return structure_json(document, markdown, options), document.warnings


def summary_json(summary: Summary, pages: Sequence[Page], document_warnings: Sequence[JobWarning] = ()) -> Json:
    of_pages = (warning for page in pages for warning in page.all_warnings())
    return {
        "pages": len(pages),
        "total_pages": summary.total_pages,
        "complete": summary.complete and all(page.complete for page in pages),
        **({"next_page": summary.next_page} if summary.next_page else {}),
        "warnings": warnings_json([*summary.warnings, *of_pages, *document_warnings]),
        "model": summary.model,
        "usage": dict(summary.usage),
        "timings": dict(summary.timings),
        **(summary.error.as_result() if summary.error else {}),
    }


def streamed_page_json(page: Page, options: OutputOptions, after: Ending) -> tuple[Json, Ending]:
    """`after` is what this function gave for the page before."""
    options = replace(options, structure=False)
    markdown = write_markdown(document := assemble([page], options), options, after)
    content = {
        "markdown": markdown.text,
        "layout": _layout_json(page, markdown, options),
        "images": _images([page], options),
        "warnings": warnings_json([*page.all_warnings(), *document.warnings]),
    }
    return _page_info(page, markdown, options) | content, markdown.ending


def _layout_json(page: Page, markdown: Markdown, options: OutputOptions) -> list[Json]:
    return [_region_json(page, index, region, markdown, options) for index, region in enumerate(page.regions)]


def _images(pages: Sequence[Page], options: OutputOptions) -> dict[str, str]:
    return {
        figure_path(options.figure_folder, page.number, index): region.figure
        for page in pages
        for index, region in enumerate(page.regions)
        if region.figure
    }


def warnings_json(warnings: Iterable[JobWarning]) -> list[Json]:
    return [
        {key: value for key, value in vars(warning).items() if value is not None and key != "box"}
        | ({"bbox_2d": list(warning.box)} if warning.box else {})
        for warning in warnings
    ]


def _page_info(page: Page, markdown: Markdown, options: OutputOptions) -> Json:
    return {
        "page": page.number,
        "width": page.width,
        "height": page.height,
        "rotation": page.rotation,
        "status": page.status,
        **({"confidence": page.confidence} if options.confidence else {}),
        "span": list(markdown.page_spans[page.number]),
        **({"bookmarks": list(map(asdict, page.bookmarks))} if options.page_data and page.bookmarks else {}),
    }


def _region_json(page: Page, index: int, region: Region, markdown: Markdown, options: OutputOptions) -> Json:
    left, top, right, bottom = region.box
    corners = region.polygon or ((left, top), (right, top), (right, bottom), (left, bottom))
    content = markdown.regions[page.number, index]
    entry: Json = {
        "index": index,
        "label": region.kind,
        "native_label": region.native_label,
        "content": None if region.status in ("skipped", "failed") else content,
        "bbox_2d": list(region.box),
        "polygon": [list(corner) for corner in corners],
        "score": region.score,
        "status": region.status,
        "source": region.source,
    }
    if region.ink:
        entry["ink"] = region.ink
    if options.words and region.words is not None:
        entry["words"] = list(map(_word_json, region.words))
    if options.confidence:
        entry["confidence"] = region.likelihood.confidence
    if region.figure:
        entry["image_path"] = figure_path(options.figure_folder, page.number, index)
    if options.page_data and not region.formatted:
        entry["role"] = region.role
        entry |= {"level": region.level} if region.level else {}
        entry |= {"print": asdict(region.print_style)} if region.print_style else {}
        entry |= {"text": region.text} if region.text != content else {}
    return entry


def _word_json(word: Word) -> Json:
    entry = {"text": word.text, "bbox_2d": word.box and list(word.box)}
    return entry | {"more_boxes": list(map(list, word.more_boxes))} if word.more_boxes else entry
