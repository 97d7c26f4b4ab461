"""Results as JSON, for a platform, the client's caller or an output folder."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from ocr_worker.export.exports import Written, needs_figures, wanted_exports
from ocr_worker.export.markdown import FIGURES, START, Markdown, figure_path, write_markdown
from ocr_worker.model.page import Barcode, Page
from ocr_worker.model.region import Region, Word
from ocr_worker.model.results import Extraction, Reading, Record, Summary
from ocr_worker.model.warnings import JobWarning
from ocr_worker.options import ParseFields
from ocr_worker.structure.assembly import assemble
from ocr_worker.structure.repeated_lines import RepeatedLines
from ocr_worker.wire import Json, data_url


class Outputs:
    """Everything that is written from one reading. Each part is made when it is first asked for."""

    def __init__(self, reading: Reading, options: ParseFields, figure_folder: str = FIGURES) -> None:
        self._options, self._folder = options, figure_folder
        self._pictures = {
            (page.number, index): region.figure
            for page in reading.pages
            for index, region in enumerate(page.regions)
            if region.figure
        }
        self._reading = reading.without_figures() if _hides_figures(options) else reading
        self.exports = wanted_exports(options)

    def result(self, *, with_files: bool = True) -> Json:
        written, pages, options = self._as_asked, self._reading.pages, self._options
        layout, markdown = [_layout_json(page, written.markdown, options) for page in pages], written.markdown
        return {
            "markdown": markdown.text,
            "layout_json": layout,
            "page_info": [_page_info(page, markdown, options) for page in pages],
            **(
                {"barcodes": _barcodes_json(code for page in pages for code in page.barcodes)}
                if options.barcodes
                else {}
            ),
            **self.summary(),
            **self.keys(),
            **({"files": self.data_urls()} if options.formats and with_files else {}),
            **({"images": _images(pages, markdown)} if options.figures else {}),
            **({"raw": {"json_result": layout, "markdown_result": markdown.text}} if options.include_raw else {}),
            **pdf_json(self._reading.pdf),
        }

    def summary(self, *, with_document: bool = True) -> Json:
        """Without `with_document`, the pages are not put together for that step's warnings."""
        summary, pages = self._reading.summary, self._reading.pages
        of_document = (self._joined if self.exports else self._as_asked).document.warnings if with_document else ()
        of_pages = (warning for page in pages for warning in page.all_warnings())
        counts = {"pages": len(pages), "total_pages": summary.total_pages}
        return counts | _summary_json(summary, self._reading.complete, [*of_pages, *of_document])

    def keys(self) -> dict[str, list[Json]]:
        return self._joined.keys if self.exports else {}

    def files(self) -> dict[str, bytes]:
        """By what follows the document's name."""
        return {ending: data for each in self.exports for ending, data in each.files(self._joined).items()}

    def data_urls(self) -> dict[str, str]:
        return {
            f"document{ending}": data_url(data, each.media_type)
            for each in self.exports
            if each.name in self._options.formats
            for ending, data in each.files(self._joined).items()
        }

    @functools.cached_property
    def _as_asked(self) -> Written:
        return self._write(self._options)

    @functools.cached_property
    def _joined(self) -> Written:
        written = self._as_asked if self._options.structure else self._write(self._options.with_values(structure=True))
        for each in self.exports:
            written.keys.update(each.keys(written))
        written.keys["left_out"] = [dict(vars(each)) for each in written.document.left_out]
        return written

    def _write(self, options: ParseFields) -> Written:
        document = assemble(self._reading.pages, options)
        return Written(document, write_markdown(document, options, START, self._folder), options, self._pictures)


def _hides_figures(options: ParseFields) -> bool:
    """They were kept only for an export."""
    return needs_figures(options) and not options.figures


def result_json(reading: Reading, options: ParseFields) -> Json:
    return Outputs(reading, options).result()


def extraction_json(extraction: Extraction) -> Json:
    records, sizes = extraction.records, [_page_size(page) for page in extraction.pages]
    values, warnings = _record_json(records[0]), list(records[0].warnings)
    if extraction.separators is not None:
        numbered = list(enumerate(records))
        warnings = [replace(each, document=index) for index, record in numbered for each in record.warnings]
        values = {
            "data": [each.data for each in records],
            "evidence": {
                f"/{index}{pointer}": place for index, each in numbered for pointer, place in each.evidence.items()
            },
            "documents": [
                {
                    "pages": list(each.pages),
                    **_record_json(each),
                    "checks": list(each.checks),
                    "complete": each.complete,
                }
                for each in records
            ],
            "separators": list(extraction.separators),
        }
    values |= {"page_info": sizes} if sizes else {}
    values |= {} if extraction.barcodes is None else {"barcodes": _barcodes_json(extraction.barcodes)}
    return values | _summary_json(extraction.summary, extraction.complete, warnings)


def _record_json(record: Record) -> Json:
    return {"data": record.data, "evidence": record.evidence} | (
        {"checks": list(record.checks)} if record.checks else {}
    )


def _barcodes_json(barcodes: Iterable[Barcode]) -> list[Json]:
    return [
        {"page": each.page, "format": each.format, "text": each.text, "bbox_2d": list(each.box)} for each in barcodes
    ]


def pdf_json(pdf: bytes | str | None) -> Json:
    if isinstance(pdf, bytes):
        return {"pdf": data_url(pdf, "application/pdf")}
    return {"pdf_url": pdf} if pdf else {}


def _summary_json(summary: Summary, complete: bool, more_warnings: Sequence[JobWarning]) -> Json:
    return {
        "complete": complete,
        **({"next_page": summary.next_page} if summary.next_page else {}),
        "warnings": warnings_json([*summary.warnings, *more_warnings]),
        "model": summary.model,
        "usage": dict(summary.usage),
        "timings": dict(summary.timings),
        **(summary.error.as_result() if summary.error else {}),
    }


class StreamedPages:
    """Writes a document's pages one by one, in their order, as the whole result would have them."""

    def __init__(self) -> None:
        self._ending, self._lines = START, RepeatedLines()

    def page_json(self, page: Page, options: ParseFields) -> Json:
        options = options.with_values(structure=False)
        if _hides_figures(options):
            page = replace(page, regions=tuple(replace(each, figure=None) for each in page.regions))
        markdown = write_markdown(document := assemble([page], options, self._lines), options, self._ending)
        self._ending = markdown.ending
        return _page_info(page, markdown, options) | {
            "markdown": markdown.text,
            "layout": _layout_json(page, markdown, options),
            "images": _images([page], markdown),
            "warnings": warnings_json([*page.all_warnings(), *document.warnings]),
            **({"barcodes": _barcodes_json(page.barcodes)} if options.barcodes else {}),
        }


def _layout_json(page: Page, markdown: Markdown, options: ParseFields) -> list[Json]:
    return [_region_json(page, index, region, markdown, options) for index, region in enumerate(page.regions)]


def _images(pages: Sequence[Page], markdown: Markdown) -> dict[str, str]:
    return {
        figure_path(markdown.figure_folder, page.number, index): region.figure
        for page in pages
        for index, region in enumerate(page.regions)
        if region.figure
    }


def warnings_json(warnings: Iterable[JobWarning]) -> list[Json]:
    return [
        {
            "bbox_2d" if key == "box" else key: list(value) if isinstance(value, tuple) else value
            for key, value in vars(warning).items()
            if value is not None
        }
        for warning in warnings
    ]


def _page_size(page: Page) -> Json:
    return {"page": page.number, "width": page.width, "height": page.height, "rotation": page.rotation}


def _page_info(page: Page, markdown: Markdown, options: ParseFields) -> Json:
    return {
        **_page_size(page),
        **({"label": page.label} if page.label else {}),
        "status": page.status,
        **({"confidence": page.confidence} if options.confidence else {}),
        "span": list(markdown.page_spans[page.number]),
        **({} if page.answers is None else {"answers": list(page.answers)}),
        **({"bookmarks": list(map(asdict, page.bookmarks))} if options.include_page_data and page.bookmarks else {}),
    }


def _region_json(page: Page, index: int, region: Region, markdown: Markdown, options: ParseFields) -> Json:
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
    if region.is_estimate and region.text:
        entry["estimate"] = True
    if region.ink:
        entry["ink"] = region.ink
    if region.numbers:
        entry["numbers"] = region.numbers
    if options.words and region.words is not None:
        entry["words"] = list(map(_word_json, region.words))
    if options.confidence:
        entry["confidence"] = region.likelihood.confidence
    if region.figure:
        entry["image_path"] = figure_path(markdown.figure_folder, page.number, index)
    if options.include_page_data and not region.formatted:
        entry["role"] = region.role
        entry |= {"level": region.level} if region.level else {}
        entry |= {"continues": True} if region.continues else {}
        entry |= {"print": asdict(region.print_style)} if region.print_style else {}
        entry |= {"text": region.text} if region.text != content else {}
    return entry


def _word_json(word: Word) -> Json:
    entry = {"text": word.text, "bbox_2d": word.box and list(word.box)} | (
        {"number": word.number} if word.number else {}
    )
    return entry | {"more_boxes": list(map(list, word.more_boxes))} if word.more_boxes else entry
