"""A job's document, opened, with the pages that the job asks for."""

import asyncio
from dataclasses import dataclass

from ocr_worker.documents.document import Document
from ocr_worker.documents.orientation import require_detector
from ocr_worker.documents.page_ranges import choose_pages
from ocr_worker.documents.values import Source
from ocr_worker.errors import SourceUnreachable
from ocr_worker.job import Job
from ocr_worker.jobs.fields import DocumentFields
from ocr_worker.notices import Notice
from ocr_worker.services import Services


@dataclass(frozen=True)
class Selection:
    document: Document
    first_page: int
    numbers: list[int]
    notices: list[Notice]

    def page(self, number: int) -> tuple[Source, int]:
        return self.document.pages[number - self.first_page]


async def open_selection(services: Services, job: Job, fields: DocumentFields) -> Selection:
    if fields.rotate == "auto":
        require_detector()
    job.deadline_s = fields.deadline_s or job.deadline_s
    try:
        async with asyncio.timeout(job.time_left()):
            document = await services.documents.open(job, fields.sources(), fields.password)
    except TimeoutError:
        raise SourceUnreachable('"deadline_s" passed before the source was fetched. Allow more time.') from None
    last = fields.first_page + len(document.pages) - 1
    numbers, notices = choose_pages(fields.pages, fields.first_page, last)
    services.documents.check_page_count(len(numbers))
    return Selection(document, fields.first_page, numbers, [*fields.notices(), *document.notices, *notices])
