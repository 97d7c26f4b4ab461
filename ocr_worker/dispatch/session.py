"""The client's work: opening documents, and sending their jobs to an endpoint or to a worker in this process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ocr_worker.dispatch.addresses import read_addresses
from ocr_worker.dispatch.documents import OpenDocument, OwnFile, Source
from ocr_worker.dispatch.endpoint import Endpoint
from ocr_worker.dispatch.endpoints import Endpoints
from ocr_worker.dispatch.handover import Handover
from ocr_worker.dispatch.splitting import SplitParse
from ocr_worker.documents.decoders import Decoders
from ocr_worker.errors import InvalidInput, JobFailed, WorkerError
from ocr_worker.export.exports import needs_words
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.model.results import Extraction, Reading
from ocr_worker.options import ExtractFields, JobFields, ParseFields
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.output.writer import extract_result, parse_result
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.scratch import remove_abandoned_folders, scratch_folder
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.s3 import S3, StoreFailed, is_s3
from ocr_worker.tasks.extract.records import RecordBuilder, extraction_of_xml_alone
from ocr_worker.tasks.extract.spec import ExtractSpec, read_spec
from ocr_worker.tasks.searchable import with_pdf, with_words
from ocr_worker.wire import Json

if TYPE_CHECKING:
    from ocr_worker.dispatch.local import LocalWorker


class Session:
    def __init__(
        self,
        endpoint: str | Sequence[str] | None,
        api_key: str | None,
        jobs: int,
        notify: Callable[[str], None] = lambda _: None,
    ) -> None:
        """`notify` is told when the client waits for a worker, backs off or sends a job again."""
        if jobs < 1:
            raise InvalidInput("--jobs must be at least 1.")
        self.settings, self.notify, self.is_local = load_settings(deployed=False), notify, not endpoint
        self.jobs = jobs if endpoint else min(jobs, self.settings.concurrency)
        self.bucket, self.decoders = Bucket.from_settings(self.settings), Decoders(self.settings)
        self._slots = asyncio.Semaphore(self.jobs)
        self.s3 = S3(self.bucket)
        self._handover = handover = (
            Handover(self.bucket, self.s3, notify) if self.bucket and self.bucket.can_sign else None
        )
        self.target: Endpoint | Endpoints | LocalWorker
        given = [endpoint] if endpoint and isinstance(endpoint, str) else endpoint or ()
        if len(addresses := read_addresses(given, api_key)) > 1:
            self.target = Endpoints(
                [Endpoint(each, handover, notify, is_one_of_many=True) for each in addresses], notify
            )
        elif endpoint:
            self.target = Endpoint(addresses[0], handover, notify)
        else:
            # Imported here, so that a client of an endpoint loads nothing of the worker.
            from ocr_worker.dispatch import local

            self.target = local.LocalWorker(self.settings)

    def check_key(self) -> None:
        if self.target.lacks_key:
            raise JobFailed("endpoint_refused", "there is no API key. Set RUNPOD_API_KEY.")

    async def aclose(self) -> None:
        self.s3.close()
        await self.target.close()
        await self.decoders.pool.close()
        # Windows cannot remove a folder while a decoder has one of its files open.
        remove_abandoned_folders()

    async def run(self, job_input: Any) -> Json:
        """Any one job, as it is given."""
        async with self._slots:
            result = await self.target.run(job_input, None)
        if "error" in result:
            raise JobFailed.from_result(result)
        return result

    async def parse(self, source: Source, fields: ParseFields) -> ParseResult:
        async with self.open(source, fields.password) as document:
            wanted, warnings = choose_pages(fields.pages, 1, len(document.source.frames))
            await (split := self.split(document, fields)).read(wanted, self.jobs)
            reading, failure = split.reading(wanted)
            if failure:
                raise failure
            return await self.result_of(document, reading.with_warnings(*warnings), fields)

    async def extract(self, source: Source, fields: ExtractFields) -> ExtractResult:
        async with self.open(source, fields.password) as document:
            spec = await off_loop(read_spec, fields)
            if not is_a_stack(document, spec):
                return await asyncio.to_thread(extract_result, await self.extract_whole(document, spec))
            numbers = choose_pages(fields.pages, 1, len(document.source.frames))[0]
            await (stack := self.stack_of(document, fields)).read(numbers, self.jobs)
            return await asyncio.to_thread(extract_result, await self.cut_stack(document, spec, stack))

    @contextlib.asynccontextmanager
    async def open(self, source: Source, password: str | None) -> AsyncIterator[OpenDocument]:
        """Fetch and check a document here, so that a bad one costs no GPU time."""
        try:
            async with contextlib.AsyncExitStack() as stack:
                if isinstance(source, str) and is_s3(source) and not self._handover:
                    copy = stack.enter_context(scratch_folder("ocr-client-")) / "file"
                    await asyncio.to_thread(self.s3.download, source, copy, self.decoders.policy.check_size)
                    source = OwnFile(copy)
                opening = OpenDocument.open(source, password, self.decoders, self._handover, self.target.most_bytes)
                yield await stack.enter_async_context(opening)
        except WorkerError as error:
            raise JobFailed.of(error) from (error if isinstance(error, StoreFailed) else None)

    def split(self, document: OpenDocument, fields: JobFields) -> SplitParse:
        return SplitParse(document, fields, self.target.read, self._slots, self.notify)

    async def with_page_details(self, document: OpenDocument, reading: Reading, output: ParseFields) -> Reading:
        """Adds what the client finds itself: bookmarks, page labels, and the words' places."""
        # A job that carries only some pages of a PDF carries neither its bookmarks nor its labels.
        bookmarks = await self.decoders.bookmarks(document.job, [document.source])
        labels = await self.decoders.labels(document.job, [document.source])
        pages = tuple(
            replace(page, bookmarks=bookmarks.get(page.number, ()), label=labels.get(page.number, ""))
            for page in reading.pages
        )
        if needs_words(output):
            pages = await with_words(self.decoders, document.job, document.source, pages)
        return replace(reading, pages=pages)

    async def with_pdf(self, document: OpenDocument, reading: Reading, output: ParseFields) -> Reading:
        if not output.pdf:
            return reading
        return await with_pdf(self.decoders, document.job, [document.source], 1, reading, bookmarks=output.structure)

    async def result_of(self, document: OpenDocument, reading: Reading, output: ParseFields) -> ParseResult:
        reading = await self.with_pdf(document, await self.with_page_details(document, reading, output), output)
        return await asyncio.to_thread(parse_result, reading, output)

    async def extract_whole(self, document: OpenDocument, spec: ExtractSpec) -> Extraction:
        """In one job, or in none."""
        if document.source.pages_are_ours and spec.takes_e_invoices:
            return await extraction_of_xml_alone(self.decoders, document.job, document.source, spec)
        fields = spec.fields
        numbers, past_end = choose_pages(fields.pages, 1, len(document.source.frames))
        job = await document.job_for(fields, numbers, divisible=False)
        async with self._slots:
            with document.source.unchanged(), document.attempts.timing():
                extraction, failure = part = await self.target.read(job, document)
        document.attempts.count(part.usage, failure)
        if failure:
            raise failure
        assert isinstance(extraction, Extraction)
        # The worker may have had only some of the pages, and does not know whether we read the attachments.
        own = (each for each in extraction.summary.warnings if each.code != "attachments_unread")
        warnings = tuple(dict.fromkeys([*own, *document.source.warnings, *past_end]))
        return replace(extraction, summary=replace(extraction.summary, warnings=warnings))

    def stack_of(self, document: OpenDocument, fields: ExtractFields) -> SplitParse:
        """The workers give each page's answers, and the client cuts the stack. A document may then span two jobs."""
        return self.split(document, fields.without("split").with_values(barcodes=fields.reads_barcodes))

    async def cut_stack(self, document: OpenDocument, spec: ExtractSpec, stack: SplitParse) -> Extraction:
        """Once the stack's pages have been read."""
        numbers, warnings = choose_pages(spec.fields.pages, 1, len(document.source.frames))
        reading, failure = stack.reading(numbers)
        if failure:
            raise failure
        summary, parsed = reading.with_warnings(*warnings).summary, len(numbers) * spec.fields.evidence
        return await RecordBuilder(self.decoders.pool, document.job, spec).extraction(reading.pages, summary, parsed)


def is_a_stack(document: OpenDocument, spec: ExtractSpec) -> bool:
    """An e-invoice is one document, whatever the job says of splitting."""
    return bool(spec.fields.split) and not (document.source.is_e_invoice and spec.takes_e_invoices)
