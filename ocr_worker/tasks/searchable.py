"""Giving a reading its words and its searchable PDF, on a worker or on a client."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from ocr_worker.documents.decoders import Decoders
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.errors import CorruptDocument, WorkerError
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.results import Reading
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.job import Job

# For each page, beyond RENDER_TIMEOUT_S.
_SECONDS_A_PAGE = 2
# An image at its full size takes so many times the memory of one that shrinks as it is decoded.
_FULL_SIZE = 2


async def with_words(decoders: Decoders, job: Job, source: SourceFile, pages: Sequence[Page]) -> tuple[Page, ...]:
    """Places the words of the pages that have none, as those of a stored result."""

    async def placed(page: Page) -> Page:
        if all(region.words is not None for region in page.regions) or page.number > len(source.frames):
            return page
        options = decoders.options(page.rotation)
        try:
            return await decoders.decode(
                job, _page_with_words, source, source.frames[page.number - 1], options, page, job.new_path()
            )
        except CorruptDocument:
            return replace(page, regions=tuple(each.with_unplaced_words() for each in page.regions))

    return tuple(await gather_all(map(placed, pages)))


async def with_pdf(
    decoders: Decoders, job: Job, sources: Sequence[SourceFile], first_page: int, reading: Reading, *, bookmarks: bool
) -> Reading:
    """The text has been paid for, so a PDF that cannot be written costs only a warning."""
    request = (tuple(sources), first_page, reading.pages, bookmarks, decoders.options())
    path, seconds = job.new_path(), _SECONDS_A_PAGE * sum(len(source.frames) for source in sources)
    megabytes = _FULL_SIZE * max(source.decode_mb for source in sources)
    try:
        with job.stage("pdf"):
            warnings = await decoders.pool.run(
                job, _write_pdf, path, *request, more_seconds=seconds, megabytes=megabytes
            )
    except (CallFailed, WorkerError) as error:
        warning = Finding("pdf_failed", f"The searchable PDF could not be written: {str(error).rstrip('.')}.")
        return reading.with_warnings(warning)
    return replace(reading.with_warnings(*warnings), pdf=await asyncio.to_thread(path.read_bytes))


def _page_with_words(source: SourceFile, frame: int, options: RenderOptions, page: Page, path: Path) -> Page:
    # This and the next run in a decoder's process. They import there, so that the client's own loads no OpenCV.
    from ocr_worker.checks.placing import page_with_words

    return page_with_words(source, frame, options, page, path)


def _write_pdf(path: Path, *request: Any) -> list[Finding]:
    from ocr_worker.export.pdf.searchable import PdfRequest, write_searchable_pdf

    return write_searchable_pdf(PdfRequest(*request), path)
