"""A result back to the reading or the extraction that it was written from."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ocr_worker.errors import WorkerError
from ocr_worker.model.answer import Likelihood
from ocr_worker.model.findings import Finding, has_loss
from ocr_worker.model.page import Barcode, FormField, Page
from ocr_worker.model.pointers import printed_values
from ocr_worker.model.region import Region, Word
from ocr_worker.model.results import Extraction, Reading, Record, Summary
from ocr_worker.model.verdicts import Coverage
from ocr_worker.output.schema import (
    BarcodeEntry,
    DocumentEntry,
    ExtractResult,
    PageInfo,
    ParseResult,
    RegionEntry,
    Totals,
)
from ocr_worker.profiles.choice import role_of_any_label

# By page and region, either of which may be None.
_Findings = Mapping[tuple[int | None, int | None], list[Finding]]


def reading_of(result: ParseResult) -> Reading:
    findings: _Findings = defaultdict(list)
    for each in result.findings():
        findings[each.page, each.region].append(replace(each, page=None, region=None))
    barcodes = defaultdict(list)
    for code in _barcodes(result.barcodes):
        barcodes[code.page].append(code)
    fields = defaultdict(list)
    for one in result.form_fields:
        fields[one.page].append(FormField(one.name, one.type, one.value, one.box))
    pages = (
        replace(
            _page(info, layout, result.images, findings),
            barcodes=tuple(barcodes[info.page]),
            form_fields=tuple(fields[info.page]),
        )
        for info, layout in zip(result.page_info, result.layout_json, strict=True)
    )
    return Reading(tuple(pages), _summary(result, findings[None, None]))


def extraction_of(result: ExtractResult) -> Extraction:
    """Its pages have only their sizes."""
    findings = defaultdict(list)
    for each in result.findings():
        is_of_the_file = each.kind.scope != "page" and each.page is None
        index = each.document if result.documents else None if is_of_the_file else 0
        findings[index].append(replace(each, document=None))
    pages = tuple(Page(each.page, each.width, each.height, each.rotation) for each in result.page_info)
    if result.documents:
        records = [_record(each, each.pages, findings[at], each.complete) for at, each in enumerate(result.documents)]
    else:
        is_complete = result.complete or (
            has_loss(findings[None]) and not has_loss(findings[0]) and not result.next_page
        )
        records = [_record(result, tuple(page.number for page in pages), findings[0], is_complete)]
    barcodes = None if result.barcodes is None else _barcodes(result.barcodes)
    return Extraction(tuple(records), pages, _summary(result, findings[None]), result.separators, barcodes)


def _record(
    values: DocumentEntry | ExtractResult, pages: tuple[int, ...], findings: list[Finding], is_complete: bool
) -> Record:
    evidence = {pointer: place and place.as_json() for pointer, place in values.evidence.items()}
    unchecked = values.unchecked_values
    confirmed = frozenset(() if unchecked is None else printed_values(values.data).keys() - unchecked)
    more = values.checks, confirmed, values.values_from == "xml", values.fingerprint
    return Record(pages, values.data, evidence, tuple(findings), is_complete, *more)


def _summary(result: Totals, findings: Iterable[Finding]) -> Summary:
    return Summary(result.total_pages, result.model, result.usage, result.timings, tuple(findings), result.next_page)


def _barcodes(entries: Iterable[BarcodeEntry]) -> tuple[Barcode, ...]:
    return tuple(Barcode(**dict(each)) for each in entries)


def _page(info: PageInfo, layout: list[RegionEntry], images: Mapping[str, str], findings: _Findings) -> Page:
    regions = tuple(_region(entry, images, findings[info.page, entry.index]) for entry in layout)
    return Page(
        number=info.page,
        width=info.width,
        height=info.height,
        rotation=info.rotation,
        blank=info.status == "blank",
        regions=regions,
        warnings=tuple(findings[info.page, None]),
        coverage=info.coverage or Coverage(),
        confidence=info.confidence,
        label=info.label,
        bookmarks=info.bookmarks,
        answers=info.answers,
        error=WorkerError("the page failed.") if info.status == "failed" else None,
    )


def _region(entry: RegionEntry, images: Mapping[str, str], findings: list[Finding]) -> Region:
    words = (Word(each.text, each.box, each.more_boxes, each.verdict or each.number) for each in entry.words or ())
    return Region(
        kind=entry.label,
        role=entry.role or role_of_any_label(entry.native_label),
        native_label=entry.native_label,
        box=entry.box,
        polygon=entry.polygon,
        score=entry.score,
        level=entry.level,
        print_style=entry.print,
        status=entry.status,
        text=(entry.content if entry.text is None else entry.text) or "",
        marks=entry.marks,
        formatted=entry.role is None,
        source=entry.source,
        is_estimate=entry.estimate,
        continues=entry.continues,
        likelihood=Likelihood.of_confidence(entry.confidence),
        ink=entry.ink,
        numbers=entry.numbers,
        print_in_picture=entry.print_in_picture,
        words=None if entry.words is None else tuple(words),
        figure=images.get(entry.image_path or ""),
        warnings=tuple(findings),
    )
