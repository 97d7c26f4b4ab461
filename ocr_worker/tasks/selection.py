"""A job's document, opened, with the pages that the job asks for."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from ocr_worker.documents.decoders import OpenedSources
from ocr_worker.documents.source import SourceFile
from ocr_worker.errors import SourceUnreachable
from ocr_worker.model.findings import Finding
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.model.results import Summary
from ocr_worker.options import DocumentFields
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.services import Services


@dataclass(frozen=True)
class Selection:
    sources: OpenedSources
    first_page: int
    numbers: list[int]
    warnings: list[Finding]

    def page(self, number: int) -> tuple[SourceFile, int]:
        return self.sources.pages[number - self.first_page]

    def summary(self, services: Services, job: Job, warnings: Sequence[Finding], pages_done: int) -> Summary:
        next_page = next(iter(self.numbers[pages_done:]), None)
        return Summary(
            len(self.sources.pages), services.model.name, job.usage(), job.timings(), tuple(warnings), next_page
        )


async def open_selection(services: Services, job: Job, fields: DocumentFields) -> Selection:
    job.deadline_s = fields.deadline_s or job.deadline_s
    try:
        async with asyncio.timeout(job.time_left()):
            sources = await services.decoders.open(job, fields.sources(), fields.password)
    except TimeoutError:
        raise SourceUnreachable('"deadline_s" passed before the source was fetched. Allow more time.') from None
    if fields.sha256 and [await asyncio.to_thread(each.digest) for each in sources.files] != [fields.sha256]:
        raise SourceUnreachable('the source has changed: it does not match "sha256". Send it again.')
    last = fields.first_page + len(sources.pages) - 1
    numbers, warnings = choose_pages(fields.pages, fields.first_page, last)
    services.decoders.check_page_count(len(numbers))
    ignored = [*job.warnings, *fields.warnings()]
    if (model := (fields.model_extra or {}).get("model")) and str(model).lower() not in services.model.name.lower():
        ignored.append(Finding("unknown_field", f'"model" was ignored. This worker serves {services.model.name}.'))
    return Selection(sources, fields.first_page, numbers, [*ignored, *sources.warnings, *warnings])
