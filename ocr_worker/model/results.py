"""What each task gives."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from ocr_worker.errors import WorkerError
from ocr_worker.model.findings import Finding, has_loss, with_settled
from ocr_worker.model.page import Barcode, Page
from ocr_worker.model.pointers import printed_values, shown
from ocr_worker.model.verdicts import Coverage, Verdict, verdict_of, worst


@dataclass(frozen=True)
class Summary:
    """What a result says of the job, beside its pages."""

    total_pages: int
    model: str
    usage: Mapping[str, int] = field(default_factory=dict)
    timings: Mapping[str, float] = field(default_factory=dict)
    # Those that belong to no page.
    warnings: tuple[Finding, ...] = ()
    # The first requested page that is missing.
    next_page: int | None = None
    # Why the job failed. The pages that it had finished are still valid.
    error: WorkerError | None = None

    @property
    def complete(self) -> bool:
        """For the job only. See `Page.complete` for a page."""
        return self.next_page is None and not has_loss(self.warnings)


@dataclass(frozen=True)
class Reading:
    pages: tuple[Page, ...]
    summary: Summary
    # The searchable PDF, or its address in a bucket.
    pdf: bytes | str | None = None
    # The keys of the doubts that a person has accepted.
    accepted: frozenset[str] = frozenset()

    def findings(self, of_outputs: Iterable[Finding] = ()) -> tuple[Finding, ...]:
        of_pages = (each for page in self.pages for each in page.all_warnings())
        return with_settled((*self.summary.warnings, *of_pages, *of_outputs), self.accepted)

    def page_verdicts(self, findings: Sequence[Finding]) -> dict[int, Verdict]:
        by_page = defaultdict(list)
        for each in findings:
            by_page[each.page].append(each)
        return {
            page.number: verdict_of(
                by_page[page.number], is_complete=page.complete, is_confirmed=page.blank or page.coverage.is_enough
            )
            for page in self.pages
        }

    def verdict(self, findings: Sequence[Finding]) -> Verdict:
        own = verdict_of(findings, is_complete=self.complete and not self.summary.error, is_confirmed=bool(self.pages))
        return worst([own, *self.page_verdicts(findings).values()])

    @property
    def complete(self) -> bool:
        return self.summary.complete and all(page.complete for page in self.pages)

    @property
    def has_figures(self) -> bool:
        return any(region.figure for page in self.pages for region in page.regions)

    def with_warnings(self, *warnings: Finding) -> "Reading":
        return replace(self, summary=replace(self.summary, warnings=(*self.summary.warnings, *warnings)))

    def without_figures(self) -> "Reading":
        pages = (
            replace(page, regions=tuple(replace(each, figure=None) for each in page.regions)) for page in self.pages
        )
        return replace(self, pages=tuple(pages))


@dataclass(frozen=True)
class RuleOutcome:
    rule: str
    # None if it could not run.
    passed: bool | None


@dataclass(frozen=True)
class Record:
    """What was extracted from one document."""

    pages: tuple[int, ...]
    # In the shape of the user's schema.
    data: Any
    # By each value's JSON pointer: where it is printed.
    evidence: Mapping[str, Any]
    # About its values and its pages.
    warnings: tuple[Finding, ...]
    complete: bool
    checks: tuple[RuleOutcome, ...] = ()
    # The pointers of the values that the checks have confirmed in the print, or that a person has.
    confirmed: frozenset[str] = frozenset()
    # Its values are those of an e-invoice's XML.
    is_from_xml: bool = False
    # A digest of the values that the schema names in "x-duplicates". Empty if one of them is missing.
    fingerprint: str = ""

    @functools.cached_property
    def unchecked(self) -> list[str]:
        return [pointer for pointer in printed_values(self.data) if pointer not in self.confirmed]

    @property
    def coverage(self) -> Coverage:
        """Each value counts as one word or one number."""
        values = printed_values(self.data).items()
        return sum((Coverage.of([shown(each)], confirmed=key in self.confirmed) for key, each in values), Coverage())


@dataclass(frozen=True)
class Extraction:
    # One, unless the file was split.
    records: tuple[Record, ...]
    # Those that were parsed for the evidence.
    pages: tuple[Page, ...]
    summary: Summary
    # For a file that was split: the pages that are in no document.
    separators: tuple[int, ...] | None = None
    barcodes: tuple[Barcode, ...] | None = None

    @property
    def complete(self) -> bool:
        return self.summary.complete and all(each.complete for each in self.records)

    @property
    def verdict(self) -> Verdict:
        own = verdict_of(self.summary.warnings, is_complete=self.complete, is_confirmed=True)
        return worst([own, *map(self.verdict_of, self.records)])

    def findings_of(self, record: Record) -> list[Finding]:
        """Its own, and those about the whole file."""
        return [*(each for each in self.summary.warnings if each.page in (None, *record.pages)), *record.warnings]

    def verdict_of(self, record: Record) -> Verdict:
        is_confirmed = bool(record.confirmed) and not record.unchecked
        return verdict_of(self.findings_of(record), is_complete=record.complete, is_confirmed=is_confirmed)

    def page_verdicts(self) -> dict[int, Verdict]:
        """A finding or a value that has no page counts against every page of its document."""
        verdicts: dict[int, Verdict] = {}
        for record in self.records:
            findings, unchecked = self.findings_of(record), (record.evidence.get(each) for each in record.unchecked)
            has_unchecked = {place and place["page"] for place in unchecked}
            for page in record.pages:
                own = (each for each in findings if each.page in (None, page))
                is_confirmed = bool(record.confirmed) and has_unchecked.isdisjoint((None, page))
                verdicts[page] = verdict_of(own, is_complete=True, is_confirmed=is_confirmed)
        for page in self.separators or ():
            own = (each for each in self.summary.warnings if each.page == page)
            verdicts[page] = verdict_of(own, is_complete=True, is_confirmed=True)
        return verdicts


@dataclass(frozen=True)
class Location:
    # As shares of the screenshot's width and height.
    points: tuple[tuple[float, float], ...]
    answer: str
    warnings: tuple[Finding, ...]


@dataclass(frozen=True)
class EngineStatus:
    health: str
    failure: str | None
    # What llama.cpp or Ollama cannot do, if one of them is the engine.
    lacks: list[str]
    restarts: int
    speculation_dropped: bool
    requests_in_flight: int
    startup_seconds: dict[str, float]


@dataclass(frozen=True)
class Status:
    versions: dict[str, str | None]
    model: str
    profile: str
    device: str
    layout_device: str | None
    # "ready", "not downloaded yet", or why it does not work.
    second_reader: str
    second_reader_gpu_seconds: float | None
    settings: dict[str, Any]
    engine: EngineStatus
