"""A job's sources, fetched and opened, as one run of numbered pages."""

import asyncio
import contextlib
import errno
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from image_input import fetch_source
from ocr_worker.documents.bookmarks import read_bookmarks, read_labels
from ocr_worker.documents.formats import DECODERS
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.errors import CorruptDocument, LimitExceeded, WorkerError
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Bookmark
from ocr_worker.runtime.child import Arguments, CallFailed, ChildLost, R
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.pool import Pool
from ocr_worker.runtime.scratch import remove_abandoned_folders
from ocr_worker.settings import Settings
from ocr_worker.sources.policy import source_policy

_DOWNLOADS_AT_ONCE = 4


@dataclass(frozen=True)
class OpenedSources:
    files: tuple[SourceFile, ...]
    # Each page's source, and its frame in that source.
    pages: tuple[tuple[SourceFile, int], ...]

    @property
    def warnings(self) -> list[Finding]:
        return [warning for source in self.files for warning in source.warnings]


class Decoders:
    """Opens sources, and runs the pixel work on them in a pool of processes."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.policy = source_policy(settings)
        self.pool = Pool(settings)
        remove_abandoned_folders()

    def options(self, rotate: int = 0) -> RenderOptions:
        settings = self._settings
        return RenderOptions(settings.pdf_dpi, settings.max_image_side, settings.max_megapixels, rotate)

    def check_page_count(self, count: int) -> None:
        if count > self._settings.max_pages:
            raise LimitExceeded(
                f'the job has {count} pages, and MAX_PAGES is {self._settings.max_pages}. Split it with "pages".'
            )

    async def open(self, job: Job, sources: Sequence[str], password: str | None = None) -> OpenedSources:
        self.check_page_count(len(sources))
        downloads = asyncio.Semaphore(_DOWNLOADS_AT_ONCE)

        async def open_one(number: int, source: str) -> SourceFile:
            try:
                async with downloads:
                    path = job.uploads.get(source) or await fetch_source(
                        source, job.new_path(), self.policy, job.bucket
                    )
                return await self.decode(job, inspect, path, password, self._settings.max_megapixels, job.new_path())
            except WorkerError as error:
                if len(sources) == 1:
                    raise
                raise type(error)(f"source {number} of {len(sources)}: {error}") from None

        with job.stage("fetch"):
            opened = await gather_all(open_one(number, source) for number, source in enumerate(sources, 1))
        return OpenedSources(tuple(opened), tuple((source, frame) for source in opened for frame in source.frames))

    async def bookmarks(
        self, job: Job, files: Sequence[SourceFile], first_page: int = 1
    ) -> dict[int, tuple[Bookmark, ...]]:
        """By page number."""
        by_page: dict[int, tuple[Bookmark, ...]] = {}
        for file in files:
            # An outline that cannot be read leaves the headings to their numbers and their print.
            with contextlib.suppress(CorruptDocument):
                found = await self.decode(job, read_bookmarks, file) if file.format == "PDF" else {}
                by_page |= {first_page + index: bookmarks for index, bookmarks in found.items()}
            first_page += len(file.frames)
        return by_page

    async def labels(self, job: Job, files: Sequence[SourceFile], first_page: int = 1) -> dict[int, str]:
        """By page number."""
        by_page: dict[int, str] = {}
        for file in files:
            with contextlib.suppress(CorruptDocument):
                by_page |= enumerate(await self.decode(job, read_labels, file) if file.has_labels else (), first_page)
            first_page += len(file.frames)
        return by_page

    async def decode(self, job: Job, function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        """Run pixel work in the pool. The file is blamed only where a decoder fails, crashes or hangs on it."""
        megabytes = max((each.decode_mb for each in arguments if isinstance(each, SourceFile)), default=0)
        try:
            return await self.pool.run(job, function, *arguments, megabytes=megabytes)
        except CallFailed as error:
            if error.errno == errno.ENOSPC:
                raise WorkerError("the worker's disk is full. Give it a larger one, or lower CONCURRENCY.") from None
            opens_the_file = any(isinstance(each, SourceFile | Path) for each in arguments)
            if not opens_the_file or not (isinstance(error, ChildLost) or error.package in DECODERS):
                raise error.as_internal() from None
            raise CorruptDocument(f"the decoder failed: {error}. Export the file again.") from None
