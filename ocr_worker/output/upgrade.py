"""Loading a stored result. One of format 1 gains here what it lacks."""

from dataclasses import replace

from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.pointers import no_evidence, unsupported_values
from ocr_worker.model.region import Region
from ocr_worker.model.results import Record
from ocr_worker.model.verdicts import Coverage
from ocr_worker.output.reader import extraction_of, reading_of
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.output.stored import StoredResult
from ocr_worker.output.writer import extract_result, warning_entries
from ocr_worker.wire import Json


def load_result(content: Json) -> StoredResult | None:
    """None if it is no result, or is damaged."""
    # As RunPod's /status gives it.
    content = content["output"] if isinstance(content.get("output"), dict) else content
    try:
        stored = StoredResult.from_json(content)
        if isinstance(result := stored.result, ExtractResult):
            return stored if "verdict" in content else replace(stored, result=_upgraded_extraction(result))
        if len(result.page_info) != len(result.layout_json):
            return None
        return stored if "verdict" in content else _upgraded_parse(stored, result)
    except ValueError:
        return None


def _upgraded_parse(stored: StoredResult, result: ParseResult) -> StoredResult:
    reading, provenance = reading_of(result), stored.provenance
    pages = (replace(each, coverage=sum(map(_coverage, each.regions), Coverage())) for each in reading.pages)
    reading = replace(reading, pages=tuple(pages))
    verdicts = reading.page_verdicts(findings := result.findings())
    result = result.with_values(
        verdict=reading.verdict(findings) if result.complete else "failed",
        coverage=sum((page.coverage for page in reading.pages), Coverage()),
        warnings=warning_entries(findings),
        page_info=[
            info.with_values(verdict=verdicts[info.page], coverage=page.coverage)
            for info, page in zip(result.page_info, reading.pages, strict=True)
        ],
    )
    # The default was "layout" then, and a result did not name it.
    has_furniture = any(region.role in FURNITURE for page in reading.pages for region in page.regions)
    default = {"headers_footers": "layout" if has_furniture else "auto"}
    return StoredResult(provenance.with_values(options=default | provenance.options), result)


def _coverage(region: Region) -> Coverage:
    """Format 1 had compared only the widths of words, which confirms none of them."""
    own = region.coverage()
    return replace(own, numbers_confirmed=own.numbers) if region.numbers == "confirmed" else own


def _upgraded_extraction(result: ExtractResult) -> ExtractResult:
    extraction = extraction_of(result)
    upgraded = extract_result(replace(extraction, records=tuple(map(_upgraded_record, extraction.records))))
    return upgraded.with_values(pages=result.pages, total_pages=result.total_pages)


def _upgraded_record(record: Record) -> Record:
    """Format 1 had no warning for a rule that could not run, and at first did not say which value had no evidence."""
    kept = tuple(each for each in record.warnings if each.code != "no_evidence" or each.pointer)
    lacking = unsupported_values(record.data, record.evidence) if kept != record.warnings else ()
    not_run = (
        Finding("check_not_run", f"{each.rule} could not be checked.", rule=each.rule)
        for each in record.checks
        if each.passed is None
    )
    return replace(record, warnings=(*kept, *map(no_evidence, lacking), *not_run))
