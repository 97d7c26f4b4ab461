"""The one step that brings every stale output of a store up to date. It makes up for any earlier try that failed."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.model.findings import Finding
from ocr_worker.options import ParseFields
from ocr_worker.results.duplicates import Duplicates, with_duplicates
from ocr_worker.results.files import reading_as_read
from ocr_worker.results.opening import open_document
from ocr_worker.results.saving import formats_without_source, save_extraction, save_reading, stored_extraction
from ocr_worker.results.sources import SourceOpener
from ocr_worker.results.tables import refresh_tables
from ocr_worker.results.view import View, viewed_in
from ocr_worker.runtime.listener import Listener
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.names import result_name
from ocr_worker.store.report import read_report, write_report
from ocr_worker.store.rows import Brief, ReportContent, Row
from ocr_worker.store.store import Store

# A document's name in its store, and its task.
DocumentName = tuple[str, str]


@dataclass
class Refresh:
    """Its caller has the store in use."""

    store: Store
    opener: SourceOpener
    listener: Listener
    # By the name of a result: why some of its files are still stale.
    left_stale: dict[str, str] = field(default_factory=dict)
    has_rewritten: bool = False

    async def documents(self, names: Iterable[DocumentName] = (), report: ReportContent | None = None) -> ReportContent:
        """The files and the row of each document that has changed since the report, and of `names`."""
        report = report or await asyncio.to_thread(read_report, self.store)
        briefs = dict[DocumentName, tuple[str, Brief]]()

        def updated(row: Row) -> Row:
            digest, brief = briefs.get((row.name_in_store or "", row.task), ("", None))
            if not brief or row.outdates(digest):
                return row
            return row.with_values(**{name: getattr(brief, name) for name in brief.model_fields_set}, sha256=digest)

        for name in dict.fromkeys([*names, *await asyncio.to_thread(self._changed, report.documents)]):
            briefs |= await self._document(name, None)
        for name, duplicates in await asyncio.to_thread(_with_other_duplicates, map(updated, report.documents)):
            briefs |= await self._document(name, duplicates)
        if briefs and (now := list(map(updated, report.documents))) != report.documents:
            await asyncio.to_thread(write_report, self.store, report := report.with_values(documents=now))
        return report

    async def _document(
        self, name: DocumentName, duplicates: Sequence[Finding] | None
    ) -> dict[DocumentName, tuple[str, Brief]]:
        """Its digest and its brief, if it has a result. `duplicates` take the place of those that it had."""
        try:
            document = await asyncio.to_thread(open_document, self.store, *name)
            if document.stored and (document.is_stale or duplicates is not None):
                await self._rewrite(document, duplicates)
        except InvalidInput as error:
            self._leave_stale(result_name(*name), f"{printable(name[0])} stays as it was: {error}")
            return {}
        if not document.is_stale:
            self.left_stale.pop(document.result_name, None)
        if not document.stored:
            return {}
        return {name: (document.digest, await asyncio.to_thread(Brief.of, document.stored.result, document))}

    async def overviews(self) -> list[Path]:
        """The viewer's pages, and the workbooks and CSV files. Returns those of the latter that it wrote."""
        if viewed := await asyncio.to_thread(viewed_in, self.store):
            # What else the viewer says was said when its pages were first written.
            await View(self.opener, None, Listener(), self.listener.notice).write_all(viewed)
        return await asyncio.to_thread(refresh_tables, self.store)

    def _changed(self, rows: Iterable[Row]) -> list[DocumentName]:
        named = ((row.name_in_store, row.task) for row in rows if not row.is_current(self.store))
        return [(name, task) for name, task in named if name and self.store.has(result_name(name, task))]

    async def _rewrite(self, document: StoredDocument, duplicates: Sequence[Finding] | None) -> None:
        assert document.stored
        provenance, self.has_rewritten = document.stored.provenance, True
        if document.task == "extract":
            result, spec = await asyncio.to_thread(stored_extraction, document)
            result = result if duplicates is None else with_duplicates(result, duplicates)
            await asyncio.to_thread(save_extraction, document, provenance, result, spec)
            return
        fields, as_read = ParseFields.read(provenance.options), await asyncio.to_thread(reading_as_read, document)

        async def save(source: OpenDocument | None) -> None:
            await save_reading(self.opener.session, document, provenance, fields, as_read, source)

        error = None
        if (possible := formats_without_source(fields, as_read)).formats != fields.formats or fields.pdf:
            (error,) = await self.opener.visit(
                [self.opener.request(self.store, document.result_name, provenance, save)]
            )
            if not error:
                return
        await save(None)
        if document.is_stale:
            lacking = ["searchable PDF"] * fields.pdf + [
                f"{each} file" for each in fields.formats if each not in possible.formats
            ]
            message = f"the {' and the '.join(lacking)} of {printable(document.name)} stays as it was: {error}"
            self._leave_stale(document.result_name, message)

    def _leave_stale(self, result: str, message: str) -> None:
        if self.left_stale.get(result) != message:
            self.listener.notice(f"warning: {message}")
        self.left_stale[result] = message


def _with_other_duplicates(rows: Iterable[Row]) -> list[tuple[DocumentName, list[Finding]]]:
    """The extractions that are marked otherwise than they should be, with the marks that they should have."""
    duplicates, found = Duplicates(), []
    for row in (each for each in rows if each.identities and each.sha256):
        former_names = row.files.former_names if row.files else ()
        wanted = duplicates.findings(row.name, row.sha256, row.container or row.source, former_names, row.identities)
        held = [each for each in row.warnings if each.code == "duplicate"]
        if (
            [each.message for each in wanted] != [each.message for each in held]
            and row.files
            and (name := row.name_in_store)
        ):
            found.append(((name, row.task), wanted))
    return found
