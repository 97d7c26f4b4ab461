"""Every document among the inputs, also those in zip files, emails and PDFs, opened and handed to a visitor."""

import asyncio
import contextlib
import functools
import os
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from image_input import fetch_source, file_source
from ocr_worker.dispatch.documents import OpenDocument, OwnFile, Source
from ocr_worker.dispatch.session import Session
from ocr_worker.documents.attachments import attachment_names, save_attachment
from ocr_worker.documents.formats import HEAD_BYTES
from ocr_worker.documents.source import file_digest
from ocr_worker.errors import InvalidInput, JobFailed, LimitExceeded, WorkerError
from ocr_worker.inputs.containers import Member, failing_member, zip_extent, zip_members
from ocr_worker.inputs.kinds import kind_by_name, kind_of, may_be_read, why_not, why_not_by_name
from ocr_worker.inputs.listing import Found, Input, PassedOver
from ocr_worker.inputs.mail import email_members
from ocr_worker.inputs.mime import part_count
from ocr_worker.inputs.names import distinct_names, is_url, member_name, shorten_path, stored_address
from ocr_worker.inputs.office.conversion import Office, find_libreoffice
from ocr_worker.runtime.concurrency import cancel, gather_all
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import MEGABYTE
from ocr_worker.sources.s3 import is_s3

Work = Callable[[OpenDocument], Awaitable[None]]

# Containers in one another.
MOST_DEPTH = 4
_TOO_DEEP = f"it has archives or emails more than {MOST_DEPTH} deep. Unpack it first."


class Visitor:
    stopped = False
    # It wants one record for each document, and a cover note has none.
    extracts = False

    async def is_done(self, outermost: Input) -> bool:
        """Whether it need not even be fetched."""
        return False

    def wants(self, address: str) -> bool:
        """For a file inside another."""
        return True

    def has_a_result_for(self, address: str) -> bool:
        """For a file inside another, which then keeps the name that it was given."""
        return False

    async def work_for(self, document: Input, digest: str) -> Work | None:
        """None if the document need not be opened."""
        raise NotImplementedError

    def failed(self, document: Input, error: JobFailed | WorkerError | OSError, digest: str = "") -> None:
        """`digest` is that of a file that was there, and could not be opened."""
        raise NotImplementedError

    def unpacked(self, container: Input) -> None:
        """It is no document itself."""

    def on_input_finished(self, outermost: Input, passed_over: list[PassedOver]) -> list[PassedOver]:
        """Is given the files in it that were passed over, and returns them as they are to be listed."""
        return passed_over


@dataclass
class _Outermost:
    """One file of the command line or its folders, with what may still be unpacked from it."""

    item: Input
    files: int
    size: float
    passed_over: list[PassedOver] = field(default_factory=list)
    # It has passed a limit, and nothing more is unpacked from it.
    is_refused: bool = False


class _OverTheLimit(LimitExceeded):
    """For an outermost container as a whole."""


class Walk:
    def __init__(self, session: Session, office: Office, found: Found, password: str | None, visitor: Visitor) -> None:
        self._session, self._office, self._found = session, office, found
        self._password, self._visitor = password, visitor
        self._open_documents = asyncio.Semaphore(session.jobs)
        # For each depth: the one container whose files are being taken, and the room for those that are in work.
        self._turns = [asyncio.Lock() for _ in range(MOST_DEPTH + 2)]
        self._room = [asyncio.Semaphore(session.jobs) for _ in range(MOST_DEPTH + 2)]
        self._reached: set[str] = set()
        self.opens_attachments = True

    async def run(self) -> None:
        left = iter(self._found.inputs)

        async def visit_some() -> None:
            for item in left:
                if self._visitor.stopped:
                    return
                if not await self._visitor.is_done(item):
                    await self._visit_outermost(item)

        await gather_all(visit_some() for _ in range(min(len(self._found.inputs), self._session.jobs)))

    async def _visit_outermost(self, item: Input) -> None:
        settings = self._session.settings
        outermost = _Outermost(item, settings.max_unpacked_files, settings.max_unpacked_mb * MEGABYTE)
        try:
            await self._visit(item, None, outermost, 0)
            outermost.passed_over = self._visitor.on_input_finished(outermost.item, outermost.passed_over)
        finally:
            self._found.passed_over += outermost.passed_over
        if item.only and item.only not in self._reached:
            self._visitor.failed(replace(item, address=item.only), InvalidInput(f"{item.name} holds no such document."))

    async def _visit(self, item: Input, member: Member | None, outermost: _Outermost, depth: int) -> None:
        try:
            with contextlib.ExitStack() as files:
                # Most documents need no folder of their own.
                folder = functools.cache(lambda: files.enter_context(scratch_folder("ocr-client-")))
                async with self._open_documents:
                    members = await self._open(item, member, folder, outermost, depth)
                if members:
                    await self._visit_members(self._wanted(item, members, outermost), outermost, depth + 1)
        except _OverTheLimit as error:
            if not outermost.is_refused:
                outermost.is_refused = True
                self._reached.add(outermost.item.only or "")
                self._visitor.failed(outermost.item, error)
        except (WorkerError, JobFailed, OSError) as error:
            self._reached.add(item.only or item.address)
            self._visitor.failed(item, error)

    async def _visit_members(self, members: Sequence[tuple[Input, Member]], outermost: _Outermost, depth: int) -> None:
        """The next container gets its turn when the last file of this one is in work, so that no job waits."""
        tasks: set[asyncio.Task[None]] = set()

        def on_end(task: asyncio.Task[None]) -> None:
            self._room[depth].release()
            if not task.cancelled() and not task.exception():
                tasks.discard(task)

        try:
            async with self._turns[depth]:
                for item, member in members:
                    if (
                        self._visitor.stopped
                        or outermost.is_refused
                        or any(each.done() and each.exception() for each in tasks)
                    ):
                        break
                    await self._room[depth].acquire()
                    tasks.add(task := asyncio.create_task(self._visit(item, member, outermost, depth)))
                    task.add_done_callback(on_end)
            await gather_all(list(tasks))
        finally:
            await cancel(*tasks)

    async def _open(
        self, item: Input, member: Member | None, folder: Callable[[], Path], outermost: _Outermost, depth: int
    ) -> list[Member]:
        """Visits a document. Returns the files that the item holds."""
        if self._visitor.stopped or outermost.is_refused:
            return []
        if member is None and item.kind == "document" and not is_s3(item.address):
            return await self._visit_document(item, _source(item), folder, depth)
        file = await (self._unpack(member, folder(), outermost) if member else self._fetch(outermost, folder))
        item = item if member else outermost.item
        kind = "office" if member and member.mail_text else kind_of(item.name, file) if file else None
        if not file or (kind is None and not item.is_named):
            outermost.passed_over.append(PassedOver(item.address, why_not(item.name)))
            self._visitor.unpacked(item)
            return []
        if kind in (None, "document"):
            is_copy = member or is_url(item.address)
            return await self._visit_document(item, OwnFile(file) if is_copy else _source(item), folder, depth)
        if kind == "office":
            await self._visit_office(item, file, folder())
            return []
        if depth >= MOST_DEPTH:
            raise _OverTheLimit(_TOO_DEEP)
        if kind == "email":
            self._check_size(file)
        members = await asyncio.to_thread(self._members_of, file, item.name, kind == "zip", outermost, depth)
        outermost.files -= len(members)
        self._visitor.unpacked(item)
        if not members:
            outermost.passed_over.append(PassedOver(item.address, "it is empty"))
        return members

    def _members_of(self, file: Path, name: str, is_zip: bool, outermost: _Outermost, depth: int) -> list[Member]:
        encoding = self._session.settings.zip_encoding
        # An email's parts, and the zip files in a zip file, are counted first, so that a refusal comes before any work.
        members, count = list[Member](), 0 if is_zip else part_count(file)
        if count <= outermost.files:
            members = zip_members(file, self._password, encoding) if is_zip else email_members(file, name)
            count = len(members)
        count, levels = zip_extent(file, outermost.files, MOST_DEPTH) if is_zip and not depth else (count, 1)
        if levels > MOST_DEPTH:
            raise _OverTheLimit(_TOO_DEEP)
        if count > outermost.files:
            raise _OverTheLimit(f"its {count:,} files or more pass MAX_UNPACKED_FILES. Unpack it first, or raise that.")
        return members

    def _check_size(self, file: Path) -> None:
        self._session.decoders.policy.check_size(file.stat().st_size)

    async def _fetch(self, outermost: _Outermost, folder: Callable[[], Path]) -> Path | None:
        """None for an object that is no document."""
        item = outermost.item
        policy, s3 = self._session.decoders.policy, self._session.s3
        if not is_url(item.address):
            return Path(item.address)
        if not is_s3(item.address):
            return await fetch_source(item.address, folder() / "file", policy, None)
        if not item.is_named and not kind_by_name(item.name):
            head = await asyncio.to_thread(s3.get, item.address, HEAD_BYTES)
            if not may_be_read(item.name, head or b""):
                return None
        etag = await asyncio.to_thread(s3.download, item.address, file := folder() / "file", policy.check_size)
        # It may have changed since it was listed.
        outermost.item = replace(item, stamp=item.stamp and etag)
        return file

    async def _unpack(self, member: Member, folder: Path, outermost: _Outermost) -> Path:
        self._session.decoders.policy.check_size(member.size)
        if member.size > outermost.size:
            raise _OverTheLimit("it unpacks to more than MAX_UNPACKED_MB. Unpack it first, or raise that.")
        outermost.size -= member.size
        await asyncio.to_thread(member.write_to, file := folder / "file")
        return file

    async def _visit_office(self, item: Input, file: Path, folder: Path) -> None:
        if item.only:
            return
        self._reached.add(item.address)
        self._check_size(file)
        # The original's digest, because every conversion gives other bytes.
        if work := await self._visitor.work_for(item, await asyncio.to_thread(file_digest, file)):
            pdf, warnings = await self._office.to_pdf(file, folder)
            async with self._session.open(OwnFile(pdf), None) as document:
                document.source = replace(document.source, warnings=(*document.source.warnings, *warnings))
                document.is_converted = True
                await work(document)

    async def _visit_document(
        self, item: Input, source: Source, folder: Callable[[], Path], depth: int
    ) -> list[Member]:
        members: list[Member] = []
        try:
            async with self._session.open(source, self._password) as document:
                own = tuple(each for each in document.source.warnings if each.code != "attachments_unread")
                if own != document.source.warnings and self.opens_attachments and depth < MOST_DEPTH:
                    members = await self._attachments(document, folder())
                    document.source, document.attachments_are_read = replace(document.source, warnings=own), True
                if not item.only:
                    self._reached.add(item.address)
                    if work := await self._visitor.work_for(item, await asyncio.to_thread(document.source.digest)):
                        await work(document)
        except JobFailed as error:
            # A cover sheet that fails does not keep its attachments from being read.
            self._reached.add(item.only or item.address)
            path = source.path if isinstance(source, OwnFile) else Path(item.address)
            self._visitor.failed(item, error, await asyncio.to_thread(_digest_if_there, path))
        return members

    async def _attachments(self, document: OpenDocument, folder: Path) -> list[Member]:
        decode, settings = functools.partial(self._session.decoders.decode, document.job), self._session.settings
        members, size = [], 0
        for index, name in enumerate(await decode(attachment_names, document.source)):
            if index >= settings.max_unpacked_files or size > settings.max_unpacked_mb * MEGABYTE:
                raise LimitExceeded("its attachments pass MAX_UNPACKED_FILES or MAX_UNPACKED_MB. Save them first.")
            try:
                await decode(save_attachment, document.source, index, saved := folder / f"attachment-{index}")
            except WorkerError as error:
                members.append(failing_member(name, error))
            else:
                is_its_data = document.source.is_e_invoice and name.lower().endswith(".xml")
                reason = "it is the e-invoice's data, which an extraction takes with its PDF" if is_its_data else None
                members.append(Member(name, saved.stat().st_size, saved.rename, reason))
                size += members[-1].size
        return members

    def _wanted(self, container: Input, members: Sequence[Member], outermost: _Outermost) -> list[tuple[Input, Member]]:
        wanted = []
        top = container.container or container.address
        inside = stored_address(container.address) if is_url(container.address) else container.address
        steps = distinct_names([self._step_of(each, inside) for each in members])
        for member, step in zip(members, steps, strict=True):
            address, name = f"{inside}/{step}", f"{container.name}/{shorten_path(step)}"
            if not self._visitor.wants(address):
                continue
            if container.only and not f"{container.only}/".startswith(f"{address}/"):
                if not address.startswith(f"{container.only}/"):
                    continue
                # A whole folder in the container is wanted.
                self._reached.add(container.only)
            reason = member.reason or why_not_by_name(step) or self._found.why_excluded(name)
            if reason := reason or (None if address == container.only else self._why_not_its_text(member)):
                outermost.passed_over.append(PassedOver(address, reason))
                continue
            only = container.only if (container.only or "").startswith(f"{address}/") else None
            if is_named := address == container.only:
                self._reached.add(address)
            wanted.append((Input(address, name, kind_by_name(step) or "document", is_named, top, only), member))
        return wanted

    def _why_not_its_text(self, member: Member) -> str | None:
        if member.mail_text == "cover_note" and self._visitor.extracts:
            return "it is the text of an email with attachments, and names no amount. To extract from it, name it"
        if member.mail_text not in (None, "alone") and not find_libreoffice():
            return "it is the email's own text. Install LibreOffice to read it"
        return None

    def _step_of(self, member: Member, inside: str) -> str:
        former = member_name(member.former_name or member.name)
        return former if self._visitor.has_a_result_for(f"{inside}/{former}") else member_name(member.name)


def _source(item: Input) -> str:
    return item.address if is_url(item.address) else file_source(Path(item.address))


def _digest_if_there(path: Path) -> str:
    return file_digest(path) if os.access(path, os.R_OK) and path.is_file() else ""
