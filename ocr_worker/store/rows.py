"""The content of report.json. docs/folders.md describes each key."""

from collections import Counter
from typing import Literal

from ocr_worker.inputs.names import unlinked
from ocr_worker.model.findings import KINDS, Finding
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.verdicts import Verdict
from ocr_worker.output.schema import ExtractResult, Model, ParseResult, Result, WarningEntry, present
from ocr_worker.store.document import StoredDocument, files_version
from ocr_worker.store.names import is_inside
from ocr_worker.store.store import Store
from ocr_worker.wire import Json

State = Literal["complete", "incomplete", "failed", "interrupted", "not_tried"]


class Files(Model):
    """By this a run sees that a document is as the report says, without reading its result."""

    version: str
    endings: list[str]
    # Some of its pages, or all, were read again by name.
    keeps_corrections: bool = False
    former_names: list[str] = []


class Identity(Model):
    """What tells a duplicate of one extracted document."""

    # Both are set only in a file that is split.
    pages: str = ""
    first_page: int = 1
    fingerprint: str = ""

    @staticmethod
    def all_in(result: ExtractResult) -> list["Identity"]:
        if not result.documents:
            return [Identity(**present(fingerprint=result.fingerprint or None))]
        return [
            Identity(
                pages=format_ranges(each.pages), first_page=min(each.pages, default=1), fingerprint=each.fingerprint
            )
            for each in result.documents
        ]


class Brief(Model):
    """What the report and the command's last lines say of a result."""

    # A report of format 1 has none. The next run that goes through the folder adds it.
    verdict: Verdict | None = None
    pages: int = 0
    unchecked_pages: int = 0
    warnings: list[WarningEntry] = []
    files: Files | None = None
    # For an extraction.
    identities: list[Identity] = []

    @staticmethod
    def of(result: Result, document: StoredDocument | None = None) -> "Brief":
        files = None
        if document and document.stored and document.is_whole:
            provenance = document.stored.provenance
            version = files_version(document.store, document.name, document.task, document.digest, provenance.endings)
            is_corrected = provenance.corrected or any(each.correction for each in provenance.page_options)
            more = present(keeps_corrections=is_corrected or None, former_names=provenance.former_names or None)
            files = Files(version=version, endings=provenance.endings, **more)
        unchecked = (
            sum(each.verdict == "unchecked" for each in result.page_info) if isinstance(result, ParseResult) else 0
        )
        return Brief(
            verdict=result.verdict,
            pages=result.pages,
            unchecked_pages=unchecked,
            warnings=result.warnings,
            files=files,
            **present(identities=Identity.all_in(result) if isinstance(result, ExtractResult) else None),
        )

    def findings(self) -> list[Finding]:
        return [each.finding() for each in self.warnings]


class _Names(Model):
    name: str
    # Its name as a URL.
    file: str
    source: str
    task: str
    state: State


class Row(Brief, _Names):
    tokens: int = 0
    seconds: float = 0
    error: str | None
    lost_attempts: list[str] = []
    sha256: str = ""
    container: str = ""
    # Of the outermost file that it lies in, with the options of the run that went through that file.
    stamp: str = ""

    @property
    def key(self) -> tuple[str, str]:
        return self.task, self.file

    @property
    def name_in_store(self) -> str | None:
        name = unlinked(self.file)
        return name if is_inside(name) and is_inside(self.sha256) else None

    def is_current(self, store: Store) -> bool:
        if not self.files or not (name := self.name_in_store):
            return False
        return self.files.version == files_version(store, name, self.task, self.sha256, self.files.endings)

    def outdates(self, digest: str) -> bool:
        """Whether its source has been replaced by one that failed, since the result with this digest was read."""
        return self.state == "failed" and self.verdict in (None, "failed") and self.sha256 != digest

    def as_json(self) -> Json:
        nouns = (KINDS[each.code].counted_as for each in self.warnings if each.code in KINDS and not each.settled)
        return super().as_json() | {
            f"{noun.replace(' ', '_')}s": count for noun, count in Counter(nouns).items() if noun
        }


class PassedOverRow(Model):
    source: str
    reason: str
    stamp: str = ""


class Rate(Model):
    pages_per_second: float
    pages: int


class RunTotals(Model):
    task: str
    engine: str
    began: str
    finished: bool
    # How many are in each state, and how many have each verdict.
    documents: dict[str, int]
    verdicts: dict[str, int] = {}
    pages: int
    # From the first job to the last result, with any wait for a worker.
    seconds: float
    pages_per_second: float | None
    tokens: int
    dollars: float | None
    # Those of the engine that change a reading, where they are known.
    settings: Json | None = None
    # RunPod's version of the endpoint that had those settings.
    deployment: str | None = None
    # For a shard: such as "3/16", and when it wrote this.
    shard: str = ""
    written: float = 0


class ReportContent(Model):
    format_version: int
    run: RunTotals | None = None
    # By task and engine.
    rates: dict[str, Rate] = {}
    # The shards' runs that it has taken in.
    shards: dict[str, RunTotals] = {}
    documents: list[Row]
    passed_over: list[PassedOverRow] = []

    def as_json(self) -> Json:
        head = self.model_dump(mode="json", exclude_unset=True, exclude={"documents", "passed_over"})
        documents, passed_over = ([each.as_json() for each in rows] for rows in (self.documents, self.passed_over))
        return head | {"documents": documents, "passed_over": passed_over}
