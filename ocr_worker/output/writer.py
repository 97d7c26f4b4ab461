"""A reading or an extraction as its result."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import replace

from ocr_worker.export.exports import ExportInput, needs_figures, wanted_exports
from ocr_worker.export.markdown import FIGURES, START, Markdown, figure_path, write_markdown
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Barcode, Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Extraction, Reading, Record, Summary
from ocr_worker.model.verdicts import Coverage, Verdict
from ocr_worker.options import ParseFields
from ocr_worker.output.schema import (
    BarcodeEntry,
    DocumentEntry,
    ExtractResult,
    FormFieldEntry,
    PageInfo,
    ParseResult,
    Raw,
    RegionEntry,
    StreamedPage,
    Totals,
    WarningEntry,
    present,
)
from ocr_worker.structure.assembly import EarlierPages, assemble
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

    def result(self, *, with_files: bool = True) -> ParseResult:
        """Without `with_files` it has neither "files" nor "images", which a folder keeps beside it."""
        markdown, pages, options = self._as_asked.markdown, self._reading.pages, self._options
        layout = [_layout(page, markdown, options) for page in pages]
        verdicts = self._reading.page_verdicts(findings := self._findings())
        return ParseResult(
            markdown=markdown.text,
            layout_json=layout,
            page_info=[PageInfo(**_page_keys(page, verdicts[page.number], markdown, options)) for page in pages],
            **self._totals(findings),
            **present(
                barcodes=_barcodes(code for page in pages for code in page.barcodes) if options.barcodes else None,
                form_fields=_form_fields(pages),
                files=self.data_urls() if options.formats and with_files else None,
                images=self.images() if options.figures and with_files else None,
                raw=Raw(json_result=layout, markdown_result=markdown.text) if options.include_raw else None,
                **self.keys(),
                **pdf_keys(self._reading.pdf),
            ),
        )

    def totals(self, *, with_document: bool) -> Totals:
        """Without `with_document`, the pages are not put together for that step's warnings."""
        return Totals(**self._totals(self._findings() if with_document else self._reading.findings()))

    def keys(self) -> dict[str, list[Json]]:
        return self._joined.keys if self.exports else {}

    def images(self) -> dict[str, str]:
        return _images(self._reading.pages, self._folder)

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

    def _findings(self) -> Sequence[Finding]:
        return self._reading.findings((self._joined if self.exports else self._as_asked).document.warnings)

    def _totals(self, findings: Sequence[Finding]) -> Json:
        reading = self._reading
        return _summary_keys(reading.summary, findings) | {
            "verdict": reading.verdict(findings),
            "coverage": sum((page.coverage for page in reading.pages), Coverage()),
            "complete": reading.complete,
            "pages": len(reading.pages),
            "total_pages": reading.summary.total_pages,
        }

    @functools.cached_property
    def _as_asked(self) -> ExportInput:
        return self._write(self._options)

    @functools.cached_property
    def _joined(self) -> ExportInput:
        written = self._as_asked if self._options.structure else self._write(self._options.with_values(structure=True))
        for each in self.exports:
            written.keys.update(each.keys(written))
        written.keys["left_out"] = [dict(vars(each)) for each in written.document.left_out]
        return written

    def _write(self, options: ParseFields) -> ExportInput:
        document = assemble(self._reading.pages, options)
        return ExportInput(document, write_markdown(document, options, START, self._folder), options, self._pictures)


class StreamedPages:
    """Writes a document's pages one by one, in their order, as the whole result would have them."""

    def __init__(self) -> None:
        self._ending, self._earlier = START, EarlierPages()

    def next_page(self, page: Page, options: ParseFields) -> StreamedPage:
        options, reading = options.with_values(structure=False), Reading((page,), Summary(1, ""))
        (page,) = (reading.without_figures() if _hides_figures(options) else reading).pages
        markdown = write_markdown(document := assemble([page], options, self._earlier), options, self._ending)
        self._ending, findings = markdown.ending, reading.findings(document.warnings)
        return StreamedPage(
            **_page_keys(page, reading.verdict(findings), markdown, options),
            markdown=markdown.text,
            layout=_layout(page, markdown, options),
            images=_images([page], markdown.figure_folder),
            warnings=warning_entries(findings),
            **present(
                barcodes=_barcodes(page.barcodes) if options.barcodes else None, form_fields=_form_fields([page])
            ),
        )


def parse_result(reading: Reading, options: ParseFields) -> ParseResult:
    return Outputs(reading, options).result()


def extract_result(extraction: Extraction) -> ExtractResult:
    records, verdicts = extraction.records, extraction.page_verdicts()
    values, findings = _record_keys(records[0]), list(records[0].warnings)
    if extraction.separators is not None:
        numbered = list(enumerate(records))
        findings = [replace(each, document=index) for index, record in numbered for each in record.warnings]
        values = {
            "data": [each.data for each in records],
            "evidence": {f"/{index}{key}": place for index, each in numbered for key, place in each.evidence.items()},
            "unchecked_values": [f"/{index}{key}" for index, each in numbered for key in each.unchecked],
            "documents": [_document(each, extraction.verdict_of(each)) for each in records],
            "separators": extraction.separators,
        }
    infos = [PageInfo(**_page_size(page), verdict=verdicts.get(page.number, "unchecked")) for page in extraction.pages]
    return ExtractResult(
        **values,
        verdict=extraction.verdict,
        coverage=sum((each.coverage for each in records), Coverage()),
        complete=extraction.complete,
        **_summary_keys(extraction.summary, [*extraction.summary.warnings, *findings]),
        **present(
            page_info=infos or None, barcodes=None if extraction.barcodes is None else _barcodes(extraction.barcodes)
        ),
    )


def warning_entries(findings: Iterable[Finding]) -> list[WarningEntry]:
    return list(map(WarningEntry.of, findings))


def warnings_json(findings: Iterable[Finding]) -> list[Json]:
    """For an answer that is no result of ours."""
    return [each.as_json() for each in warning_entries(findings)]


def pdf_keys(pdf: bytes | str | None) -> Json:
    return {"pdf": data_url(pdf, "application/pdf")} if isinstance(pdf, bytes) else present(pdf_url=pdf)


def _hides_figures(options: ParseFields) -> bool:
    """They were kept only for an export."""
    return needs_figures(options) and not options.figures


def _record_keys(record: Record) -> Json:
    keys = {"data": record.data, "evidence": record.evidence, "unchecked_values": record.unchecked}
    values_from = "xml" if record.is_from_xml else None
    return keys | present(checks=record.checks or None, values_from=values_from, fingerprint=record.fingerprint or None)


def _document(record: Record, verdict: Verdict) -> DocumentEntry:
    keys: Json = _record_keys(record) | {"checks": record.checks}
    return DocumentEntry(
        **keys, pages=record.pages, complete=record.complete, verdict=verdict, coverage=record.coverage
    )


def _summary_keys(summary: Summary, findings: Sequence[Finding]) -> Json:
    keys = {"warnings": warning_entries(findings), "model": summary.model, "usage": summary.usage}
    error = summary.error.as_result() if summary.error else {}
    return keys | present(timings=summary.timings, next_page=summary.next_page) | error


def _barcodes(barcodes: Iterable[Barcode]) -> list[BarcodeEntry]:
    return [BarcodeEntry(**vars(each)) for each in barcodes]


def _form_fields(pages: Iterable[Page]) -> list[FormFieldEntry] | None:
    return [FormFieldEntry(**vars(each), page=page.number) for page in pages for each in page.form_fields] or None


def _images(pages: Sequence[Page], folder: str) -> dict[str, str]:
    return {
        figure_path(folder, page.number, index): region.figure
        for page in pages
        for index, region in enumerate(page.regions)
        if region.figure
    }


def _page_size(page: Page) -> Json:
    return {"page": page.number, "width": page.width, "height": page.height, "rotation": page.rotation}


def _page_keys(page: Page, verdict: Verdict, markdown: Markdown, options: ParseFields) -> Json:
    keys = _page_size(page) | {"status": page.status, "verdict": verdict, "coverage": page.coverage}
    keys |= {"confidence": page.confidence} if options.confidence else {}
    return keys | present(
        label=page.label or None,
        span=markdown.page_spans[page.number],
        answers=page.answers,
        bookmarks=(options.include_page_data and page.bookmarks) or None,
    )


def _layout(page: Page, markdown: Markdown, options: ParseFields) -> list[RegionEntry]:
    return [_region(page, index, region, markdown, options) for index, region in enumerate(page.regions)]


def _region(page: Page, index: int, region: Region, markdown: Markdown, options: ParseFields) -> RegionEntry:
    left, top, right, bottom = region.box
    content = markdown.regions[page.number, index]
    more = present(
        estimate=(region.is_estimate and bool(region.text)) or None,
        ink=region.ink,
        numbers=region.numbers,
        print_in_picture=region.print_in_picture or None,
        image_path=region.figure and figure_path(markdown.figure_folder, page.number, index),
    )
    if options.words and region.words is not None:
        more["words"] = [
            {"text": each.text, "box": each.box, "verdict": each.verdict or "unchecked"}
            | present(
                number=each.verdict if region.numbers and each.is_number else None, more_boxes=each.more_boxes or None
            )
            for each in region.words
        ]
    if options.confidence:
        more["confidence"] = region.likelihood.confidence
    if options.include_page_data and not region.formatted:
        more |= present(
            role=region.role,
            level=region.level,
            continues=region.continues or None,
            print=region.print_style,
            text=None if region.text == content else region.text,
            marks=region.marks or None,
        )
    return RegionEntry(
        index=index,
        label=region.kind,
        native_label=region.native_label,
        content=None if region.status in ("skipped", "failed") else content,
        bbox_2d=region.box,
        polygon=region.polygon or ((left, top), (right, top), (right, bottom), (left, bottom)),
        score=region.score,
        status=region.status,
        source=region.source,
        **more,
    )
