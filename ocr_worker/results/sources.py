"""The way from a stored result back to its document, also inside an archive, an email or an office file."""

import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import JobFailed, WorkerError
from ocr_worker.inputs.kinds import kind_by_name, kind_of
from ocr_worker.inputs.listing import Found, Input
from ocr_worker.inputs.names import is_gone, is_url, path_of, printable
from ocr_worker.inputs.office.conversion import Office, office_for
from ocr_worker.inputs.walk import Visitor, Walk, Work
from ocr_worker.output.stored import Provenance
from ocr_worker.store.names import REPORT, result_name
from ocr_worker.store.report import read_report
from ocr_worker.store.rows import Row
from ocr_worker.store.store import Store


class SourceRequest(NamedTuple):
    """The document of one stored result, and what to do with it."""

    address: str
    # The outermost file that it lies in, or the document itself.
    outermost: str
    # None to take it on trust.
    digest: str | None
    work: Work


class SourceOpener:
    def __init__(self, session: Session, office: Office, password: str | None, moved_to: str | None = None) -> None:
        """`moved_to` is the folder that the sources are now in, or a file that is taken on trust for the one source."""
        self.session, self._office, self._password, self.moved_to = session, office, password, moved_to

    @staticmethod
    @contextlib.asynccontextmanager
    async def started(password: str | None, moved_to: str | None, at_once: int) -> AsyncIterator["SourceOpener"]:
        async with contextlib.aclosing(Session(None, None, at_once)) as session:
            with office_for(session.settings) as office:
                yield SourceOpener(session, office, password, moved_to)

    @property
    def has_one_source(self) -> bool:
        return bool(self.moved_to) and not os.path.isdir(self.moved_to or "")

    def request(self, store: Store, result: str, provenance: Provenance, work: Work) -> SourceRequest:
        """`result` is the name of its result's file."""
        if self.moved_to and self.has_one_source:
            return SourceRequest(path_of(self.moved_to), path_of(self.moved_to), None, work)
        if not provenance.source:
            return SourceRequest("", "", None, work)
        origin: Provenance | Row = provenance
        if is_gone(provenance.container or provenance.source):
            # A run over sources that have moved leaves their results alone, and notes the new place in its report.
            row = _rows_by_result(store, store.backend.version(REPORT)).get(result)
            origin = row if row and row.sha256 == provenance.sha256 else provenance
        address, outermost = path_of(origin.source), path_of(origin.container or origin.source)
        moved = _found_below(Path(os.path.abspath(self.moved_to)), outermost) if self.moved_to else outermost
        return SourceRequest(moved + address.removeprefix(outermost), moved, provenance.sha256 or None, work)

    async def visit(self, requests: Sequence[SourceRequest]) -> list[str | None]:
        """For documents of one outermost file, which is opened once. Says of each why its work could not be done."""
        if not (outermost := requests[0].outermost):
            return ["the result does not name its document. Give it with --source."] * len(requests)
        if not is_url(outermost) and not os.path.exists(outermost):  # noqa: ASYNC240
            return [f"{printable(outermost)} is not there. If it has moved, give it with --source."] * len(requests)
        kind = kind_by_name(outermost) if is_url(outermost) else kind_of(outermost, Path(outermost))
        found = Found((), [Input(outermost, outermost.rpartition("/")[2], kind or "document", True)])
        walk = Walk(self.session, self._office, found, self._password, visitor := _Documents(requests))
        walk.opens_attachments = any(each.address != outermost for each in requests)
        await walk.run()
        return visitor.errors


@functools.lru_cache(1)
def _rows_by_result(store: Store, _version: str | None) -> dict[str, Row]:
    return {result_name(name, row.task): row for row in read_report(store).documents if (name := row.name_in_store)}


def _found_below(folder: Path, address: str) -> str:
    """At the longest end of its old path that is there."""
    steps = address.split("/")
    paths = (folder.joinpath(*steps[start:]) for start in range(1, len(steps)))
    return next((path.as_posix() for path in paths if path.is_file()), address)


class _Documents(Visitor):
    """The visitor of a walk that leads to some results' documents."""

    def __init__(self, wanted: Sequence[SourceRequest]) -> None:
        self._wanted = wanted
        self.errors: list[str | None] = ["its source no longer holds it."] * len(wanted)
        # By address: those that are there, and those that are there or below it.
        self._at, self._within = defaultdict(list), defaultdict(list)
        for index, each in enumerate(wanted):
            steps = each.address.split("/")
            self._at[each.address].append(index)
            for count in range(1, len(steps) + 1):
                self._within["/".join(steps[:count])].append(index)

    def wants(self, address: str) -> bool:
        return address in self._within

    def has_a_result_for(self, address: str) -> bool:
        return address in self._within

    async def work_for(self, document: Input, digest: str) -> Work | None:
        async def work(opened: OpenDocument) -> None:
            for index in same:
                await self._wanted[index].work(opened)
                self.errors[index] = None

        for index in (here := self._at.get(document.address, ())):
            self.errors[index] = "the document has changed since it was read. Parse it again, or insist with --source."
        same = [index for index in here if self._wanted[index].digest in (None, digest)]
        return work if same else None

    def failed(self, document: Input, error: JobFailed | WorkerError | OSError, digest: str = "") -> None:
        error = JobFailed.of(error) if isinstance(error, WorkerError) else error
        why = error.message if isinstance(error, JobFailed) and error.code == "invalid_input" else str(error)
        for index in self._within.get(document.address, ()):
            self.errors[index] = self.errors[index] and why
