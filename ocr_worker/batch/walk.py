"""Every document among the inputs, also those in zip files, emails and PDFs, opened and handed to a visitor."""

import asyncio
import functools
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol, TypeVar

from image_input import fetch_source, file_source
from ocr_worker.batch.containers import Member, email_members, zip_members
from ocr_worker.batch.inputs import Found, Input, PassedOver
from ocr_worker.batch.kinds import kind_by_name, kind_of, why_not, why_not_by_name
from ocr_worker.batch.names import is_url, member_name, shorten_path, stored_address, with_hash_suffix
from ocr_worker.batch.office import Office
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.documents.attachments import attachment_names, save_attachment
from ocr_worker.documents.source import file_digest
from ocr_worker.errors import InvalidInput, JobFailed, LimitExceeded, WorkerError
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import MEGABYTE

T = TypeVar("T")
Work = Callable[[OpenDocument], Awaitable[None]]

# Containers in one another.
MOST_DEPTH = 4


class Visitor(Protocol):
    stopped: bool

    async def work_for(self, document: Input, digest: str) -> Work | None:
        """None if the document need not be opened."""

    def failed(self, document: Input, error: JobFailed | OSError) -> None: ...

    def unpacked(self, container: Input) -> None: ...


@dataclass
class _Allowance:
    """What may still be unpacked from one outermost container."""

    files: int
    size: float


class Walk:
    def __init__(self, session: Session, office: Office, found: Found, password: str | None, visitor: Visitor) -> None:
        self._session, self._office, self._found = session, office, found
        self._password, self._visitor = password, visitor
        self._open_documents = asyncio.Semaphore(session.jobs)
        self._reached: set[str] = set()
        self.opens_attachments = True

    async def run(self) -> None:
        await self._side_by_side(self._found.inputs, self._visit_outermost)

    async def _side_by_side(self, items: Sequence[T], visit: Callable[[T], Awaitable[None]]) -> None:
        left = iter(items)

        async def visit_some() -> None:
            for item in left:
                if self._visitor.stopped:
                    return
                await visit(item)

        await gather_all(visit_some() for _ in range(min(len(items), self._session.jobs)))

    async def _visit_outermost(self, item: Input) -> None:
        settings = self._session.settings
        allowance = _Allowance(settings.max_unpacked_files, settings.max_unpacked_mb * MEGABYTE)
        await self._visit(item, None, allowance, 0)
        if item.only and item.only not in self._reached:
            error = InvalidInput(f"{item.name} holds no such document.")
            self._visitor.failed(replace(item, address=item.only), JobFailed.of(error))

    async def _visit(self, item: Input, member: Member | None, allowance: _Allowance, depth: int) -> None:
        try:
            with scratch_folder("ocr-client-") as folder:
                async with self._open_documents:
                    members = await self._open(item, member, folder, allowance, depth)
                await self._side_by_side(
                    self._wanted(item, members), lambda each: self._visit(*each, allowance, depth + 1)
                )
        except (WorkerError, JobFailed, OSError) as error:
            self._reached.add(item.only or item.address)
            self._visitor.failed(item, JobFailed.of(error) if isinstance(error, WorkerError) else error)

    async def _open(
        self, item: Input, member: Member | None, folder: Path, allowance: _Allowance, depth: int
    ) -> list[Member]:
        """Visits a document. Returns the files that the item holds."""
        if self._visitor.stopped:
            return []
        if member is None and item.kind == "document":
            return await self._visit_document(item, _source(item), folder, depth)
        file = await (self._unpack(member, folder, allowance) if member else self._fetch(item, folder))
        if (kind := kind_of(item.name, file)) is None and not item.is_named:
            self._found.passed_over.append(PassedOver(item.address, why_not(item.name)))
            return []
        if kind in (None, "document"):
            return await self._visit_document(item, file_source(file), folder, depth)
        if kind == "office":
            await self._visit_office(item, file, folder)
            return []
        if depth >= MOST_DEPTH:
            raise LimitExceeded(f"it lies inside {MOST_DEPTH} other archives or emails. Unpack them first.")
        if kind == "email":
            self._check_size(file)
        members = await asyncio.to_thread(
            lambda: zip_members(file, self._password) if kind == "zip" else email_members(file)
        )
        if (files_left := allowance.files - len(members)) < 0:
            raise LimitExceeded(f"its {len(members):,} files pass MAX_UNPACKED_FILES. Unpack it first, or raise that.")
        allowance.files = files_left
        self._visitor.unpacked(item)
        if not members:
            self._found.passed_over.append(PassedOver(item.address, "it is empty"))
        return members

    def _check_size(self, file: Path) -> None:
        self._session.decoders.policy.check_size(file.stat().st_size)

    async def _fetch(self, item: Input, folder: Path) -> Path:
        if not is_url(item.address):
            return Path(item.address)
        return await fetch_source(item.address, folder / "file", self._session.decoders.policy, self._session.bucket)

    async def _unpack(self, member: Member, folder: Path, allowance: _Allowance) -> Path:
        self._session.decoders.policy.check_size(member.size)
        if member.size > allowance.size:
            raise LimitExceeded("its archive unpacks to more than MAX_UNPACKED_MB. Unpack it first, or raise that.")
        allowance.size -= member.size
        await asyncio.to_thread(member.write_to, file := folder / "file")
        return file

    async def _visit_office(self, item: Input, file: Path, folder: Path) -> None:
        if item.only:
            return
        self._reached.add(item.address)
        self._check_size(file)
        # The original's digest, because every conversion gives other bytes.
        if work := await self._visitor.work_for(item, await asyncio.to_thread(file_digest, file)):
            async with self._session.open(await self._office.to_pdf(file, folder), {}) as document:
                await work(document)

    async def _visit_document(self, item: Input, source: str, folder: Path, depth: int) -> list[Member]:
        members: list[Member] = []
        try:
            async with self._session.open(source, {"password": self._password}) as document:
                own = tuple(each for each in document.source.warnings if each.code != "attachments_unread")
                if own != document.source.warnings and self.opens_attachments and depth < MOST_DEPTH:
                    members = await self._attachments(document, folder)
                    document.source, document.attachments_are_read = replace(document.source, warnings=own), True
                if not item.only:
                    self._reached.add(item.address)
                    if work := await self._visitor.work_for(item, await asyncio.to_thread(document.source.digest)):
                        await work(document)
        except JobFailed as error:
            # A cover sheet that fails does not keep its attachments from being read.
            if not members:
                raise
            self._visitor.failed(item, error)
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
                members.append(Member(name, 0, functools.partial(_raise, error)))
            else:
                members.append(Member(name, saved.stat().st_size, saved.rename))
                size += members[-1].size
        return members

    def _wanted(self, container: Input, members: Iterable[Member]) -> list[tuple[Input, Member]]:
        wanted, uses = [], Counter[str]()
        top = container.container or container.address
        inside = stored_address(container.address) if is_url(container.address) else container.address
        for member in members:
            step = member_name(member.name)
            uses[key := step.casefold()] += 1
            step = step if uses[key] == 1 else with_hash_suffix(step, str(uses[key]))
            address, name = f"{inside}/{step}", f"{container.name}/{shorten_path(step)}"
            if container.only and not f"{container.only}/".startswith(f"{address}/"):
                if not address.startswith(f"{container.only}/"):
                    continue
                # A whole folder in the container is wanted.
                self._reached.add(container.only)
            if reason := member.reason or why_not_by_name(step) or self._found.why_excluded(name):
                self._found.passed_over.append(PassedOver(address, reason))
                continue
            only = container.only if (container.only or "").startswith(f"{address}/") else None
            if is_named := address == container.only:
                self._reached.add(address)
            wanted.append((Input(address, name, kind_by_name(step) or "document", is_named, top, only), member))
        return wanted


def _source(item: Input) -> str:
    return item.address if is_url(item.address) else file_source(Path(item.address))


def _raise(error: WorkerError, _: Path) -> None:
    raise error
