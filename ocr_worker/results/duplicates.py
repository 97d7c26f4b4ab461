"""Which extracted documents repeat an earlier one: with the same bytes, or with the same fingerprint."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.inputs.names import is_gone
from ocr_worker.model.findings import Finding
from ocr_worker.model.results import Extraction
from ocr_worker.output.schema import ExtractResult, WarningEntry
from ocr_worker.store.rows import Identity


class _Original(NamedTuple):
    file: str
    pages: str
    # The outermost file that it lies in.
    source: str


class Duplicates:
    """Is shown a folder's files in the order in which they came."""

    def __init__(self) -> None:
        self._originals: dict[object, _Original] = {}

    def findings(
        self, file: str, digest: str, source: str, former_names: Collection[str], documents: Sequence[Identity]
    ) -> list[Finding]:
        findings = []
        for index, each in enumerate(documents):
            own = _Original(file, each.pages, source)
            same_file = self._twin((digest, each.pages), own, former_names) if digest else None
            same_values = self._twin(each.fingerprint, own, former_names) if each.fingerprint else None
            if twin := same_values or same_file:
                name = f"{twin.file}, page {twin.pages}" if twin.pages else twin.file
                message = f"It is the same {'file' if twin is same_file else 'document'} as {name}."
                page, document = (each.first_page, index) if each.pages else (None, None)
                findings.append(Finding("duplicate", message, page, text=name, document=document))
        return findings

    def _twin(self, key: object, own: _Original, former_names: Collection[str]) -> _Original | None:
        first = self._originals.setdefault(key, own)
        # A file that was renamed or moved is still one document.
        if first.file in former_names and first.file != own.file and is_gone(first.source):
            self._originals[key] = first = own
        return None if first is own else first


def with_duplicates(result: ExtractResult, findings: Iterable[Finding]) -> ExtractResult:
    """In place of those that it had."""
    others = (each for each in result.warnings if each.code != "duplicate")
    return result.with_values(warnings=[*others, *map(WarningEntry.of, findings)])


def with_any_unmarked(extraction: Extraction, findings: Iterable[Finding]) -> Extraction:
    """For results that could not be marked: those of shards, and those that are stored nowhere."""
    records = list(extraction.records)
    for finding in findings:
        record = records[index := finding.document or 0]
        if not any(each.code == "duplicate" for each in record.warnings):
            records[index] = replace(record, warnings=(*record.warnings, replace(finding, document=None)))
    return replace(extraction, records=tuple(records))
