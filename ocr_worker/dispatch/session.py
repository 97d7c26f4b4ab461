"""The client's work: opening documents, and sending their jobs to an endpoint or to a worker in this process."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ocr_worker.dispatch.addresses import read_addresses
from ocr_worker.dispatch.documents import Attempts, OpenDocument, OwnFile, Source
from ocr_worker.dispatch.endpoint import Endpoint
from ocr_worker.dispatch.endpoints import Endpoints
from ocr_worker.dispatch.handover import Handover
from ocr_worker.dispatch.splitting import SplitParse
from ocr_worker.documents.decoders import Decoders
from ocr_worker.errors import InvalidInput, JobFailed, WorkerError
from ocr_worker.export.exports import needs_words
from ocr_worker.export.result import extraction_json, result_json, warnings_json
from ocr_worker.model.page_ranges import choose_pages
from ocr_worker.model.results import Reading
from ocr_worker.model.warnings import LEFT_UNREAD, MAKE_INCOMPLETE
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.runtime.scratch import remove_abandoned_folders, scratch_folder
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.s3 import S3, StoreFailed, is_s3
from ocr_worker.tasks.extract.records import Recorder, read_wanted
from ocr_worker.tasks.searchable import with_pdf, with_words
from ocr_worker.wire import Json, made_valid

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
        self._handover = handover = Handover(self.bucket, self.s3, notify) if self.bucket else None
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
        await self.target.close()
        await self.decoders.pool.close()
        # Windows cannot remove a folder while a decoder has one of its files open.
        remove_abandoned_folders()

    async def run(self, job_input: Any, document: OpenDocument | None = None) -> Json:
        attempts = document.attempts if document else Attempts()
        async with self._slots:
            with attempts.timing():
                result = await self.target.run(job_input, document)
        failure = JobFailed.from_result(result) if "error" in result else None
        attempts.count(result.get("usage"), failure)
        if failure:
            raise failure
        return result

    async def parse(self, source: Source, options: Json) -> Json:
        async with self.open(source, options) as document:
            fields = ParseFields.read({"include_raw": False, **options})
            wanted, warnings = choose_pages(fields.pages, 1, len(document.source.frames))
            await (split := self.split(document, options)).read(wanted, self.jobs)
            reading, failure = split.reading(wanted)
            if failure:
                raise failure
            return await self.result_of(document, reading.with_warnings(*warnings), fields)

    async def extract(self, source: Source, options: Json) -> Json:
        async with self.open(source, options) as document:
            return await self.extract_opened(document, options)

    @contextlib.asynccontextmanager
    async def open(self, source: Source, options: Mapping[str, Any]) -> AsyncIterator[OpenDocument]:
        """Fetch and check a document here, so that a bad one costs no GPU time."""
        try:
            password = ParseFields.read(dict(options)).password
            async with contextlib.AsyncExitStack() as stack:
                if isinstance(source, str) and is_s3(source) and not self.bucket:
                    copy = stack.enter_context(scratch_folder("ocr-client-")) / "file"
                    await asyncio.to_thread(self.s3.download, source, copy, self.decoders.policy.check_size)
                    source = OwnFile(copy)
                opening = OpenDocument.open(source, password, self.decoders, self._handover, self.target.most_bytes)
                yield await stack.enter_async_context(opening)
        except WorkerError as error:
            raise JobFailed.of(error) from (error if isinstance(error, StoreFailed) else None)

    def split(self, document: OpenDocument, options: Json) -> SplitParse:
        return SplitParse(document, options, self.target.read, self._slots, self.notify)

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

    async def result_of(self, document: OpenDocument, reading: Reading, output: ParseFields) -> Json:
        reading = await self.with_pdf(document, await self.with_page_details(document, reading, output), output)
        return await asyncio.to_thread(lambda: made_valid(result_json(reading, output))[0])

    async def extract_opened(self, document: OpenDocument, options: Json) -> Json:
        fields = (await off_loop(read_wanted, ExtractFields.read(options))).fields
        numbers, warnings = choose_pages(fields.pages, 1, len(document.source.frames))
        if fields.split:
            await (stack := self.stack_of(document, options)).read(numbers, self.jobs)
            return await self.cut_stack(document, options, stack)
        with document.source.unchanged():
            result = await self.run(options | await document.fields(numbers, divisible=False), document)
        if document.attachments_are_read:
            result = _without_attachment_warning(result)
        added = [
            each for each in warnings_json([*document.source.warnings, *warnings]) if each not in result["warnings"]
        ]
        complete = result["complete"] and not any(each["code"] in LEFT_UNREAD for each in added)
        return result | {"complete": complete, "warnings": [*result["warnings"], *added]}

    def stack_of(self, document: OpenDocument, options: Json) -> SplitParse:
        """The workers give each page's answers, and the client cuts the stack. A document may then span two jobs."""
        barcodes = {"barcodes": True} if ExtractFields.read(options).reads_barcodes else {}
        split = self.split(document, {name: value for name, value in options.items() if name != "split"} | barcodes)
        del split.options["include_raw"]
        return split

    async def cut_stack(self, document: OpenDocument, options: Json, stack: SplitParse) -> Json:
        """The result, once the stack's pages have been read."""
        wanted = await off_loop(read_wanted, ExtractFields.read(options))
        numbers, warnings = choose_pages(wanted.fields.pages, 1, len(document.source.frames))
        reading, failure = stack.reading(numbers)
        if failure:
            raise failure
        summary, parsed = reading.with_warnings(*warnings).summary, len(numbers) * wanted.fields.evidence
        extraction = await Recorder(self.decoders.pool, document.job, wanted).extraction(reading.pages, summary, parsed)
        return await asyncio.to_thread(lambda: made_valid(extraction_json(extraction))[0])


def _without_attachment_warning(result: Json) -> Json:
    warnings = [each for each in result["warnings"] if each["code"] != "attachments_unread" or "page" in each]
    if warnings == result["warnings"]:
        return result
    return result | {"warnings": warnings, "complete": not any(each["code"] in MAKE_INCOMPLETE for each in warnings)}
