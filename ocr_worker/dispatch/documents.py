"""How a document, or some of its pages, travels to the worker."""

import asyncio
import contextlib
import math
import os
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple, TypeVar

from image_input import file_source
from ocr_worker.dispatch.handover import Handover
from ocr_worker.documents.decoders import Decoders
from ocr_worker.documents.source import SourceFile
from ocr_worker.documents.subsets import CUT_FORMATS, subset
from ocr_worker.errors import CorruptDocument, InvalidInput, JobFailed, LimitExceeded
from ocr_worker.model.page_ranges import format_ranges, parse_ranges
from ocr_worker.model.results import Extraction, Reading
from ocr_worker.options import DocumentFields
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.sources.policy import Policy
from ocr_worker.wire import Json, data_url


class OwnFile(NamedTuple):
    """A copy that the client has made, and that LOCAL_INPUT_DIRS need not allow."""

    path: Path


Source = str | os.PathLike[str] | bytes | IO[bytes] | OwnFile
_Fields = TypeVar("_Fields", bound=DocumentFields)
# A PDF this small costs less to send whole than to cut.
_WORTH_CUTTING = 200_000


class TooLarge(Exception):
    """These pages do not fit one job, but fewer might."""


@dataclass
class Attempts:
    """What the jobs for one document have cost, whether or not their results were kept."""

    tokens: int = 0
    # From sending each job to its end, added up.
    seconds: float = 0
    # Why each job that failed or was lost did so.
    lost: list[str] = field(default_factory=list)
    # On the monotonic clock.
    first_sent_at: float = math.inf
    last_ended_at: float = -math.inf

    @contextlib.contextmanager
    def timing(self) -> Iterator[None]:
        self.first_sent_at = min(self.first_sent_at, began := time.monotonic())
        try:
            yield
        finally:
            self.last_ended_at = time.monotonic()
            self.seconds += self.last_ended_at - began

    def count(self, usage: Mapping[str, int] | None, failure: JobFailed | None) -> None:
        self.tokens += (usage or {}).get("total_tokens", 0)
        self.lost += [str(failure)] if failure else []


class Part(NamedTuple):
    """What one job gave. A job that failed may still have pages."""

    result: Reading | Extraction | None
    failure: JobFailed | None

    @property
    def usage(self) -> Mapping[str, int] | None:
        return self.result.summary.usage if self.result else self.failure.output.get("usage") if self.failure else None


@dataclass
class OpenDocument:
    """A document that the client has at hand."""

    address: str
    source: SourceFile
    job: Job
    decoders: Decoders
    # The largest file that a job can carry. None for a worker in this process, which reads it where it lies.
    most_bytes: int | None
    handover: Handover | None
    # What is undone when the document is closed.
    closing: contextlib.AsyncExitStack
    attempts: Attempts = field(default_factory=Attempts)
    # The caller reads the files in this PDF as documents of their own.
    attachments_are_read: bool = False
    # We have made this PDF from an office file or an email, so its own text is true.
    is_converted: bool = False
    _digest: str = ""
    _uploaded_url: str = ""
    _uploading: asyncio.Lock = field(default_factory=asyncio.Lock)

    @staticmethod
    @contextlib.asynccontextmanager
    async def open(
        given: Source, password: str | None, decoders: Decoders, handover: Handover | None, most_bytes: int | None
    ) -> AsyncIterator["OpenDocument"]:
        async with contextlib.AsyncExitStack() as closing:
            folder = closing.enter_context(scratch_folder("ocr-client-"))
            job = Job("client", folder, bucket=handover.bucket if handover else None)
            if isinstance(given, OwnFile):
                job.uploads = {(address := "own file"): given.path}
                decoders.policy.check_size(given.path.stat().st_size)
            elif isinstance(given, str | os.PathLike):
                address = given if isinstance(given, str) and not os.path.isfile(given) else file_source(Path(given))  # noqa: ASYNC240
            else:
                job.uploads = {
                    (address := "bytes"): await asyncio.to_thread(_saved, given, job.new_path(), decoders.policy)
                }
            (source,) = (await decoders.open(job, [address], password)).files
            yield OpenDocument(address, source, job, decoders, most_bytes, handover, closing)

    async def job_for(self, fields: _Fields, pages: Sequence[int], *, divisible: bool) -> _Fields:
        """With `divisible`, it raises TooLarge where fewer pages might fit one job."""
        trust = {"text_layer": "trust"} if self.is_converted and "text_layer" not in fields.model_fields_set else {}
        return fields.with_values(**trust, **await self._source_fields(pages, divisible=divisible))

    async def _source_fields(self, pages: Sequence[int], *, divisible: bool) -> Json:
        """The values of the job's fields that name these pages."""
        selection: Json = {"pages": parse_ranges(format_ranges(pages))}
        if self.most_bytes is None:
            return selection | {"url": file_source(self.source.bare_xml or self.source.path)}
        with self.source.unchanged() as path:
            size, first, last = (self.source.bare_xml or path).stat().st_size, pages[0], pages[-1]
        is_worth_cutting = self.source.format == "TIFF" or (self.source.format == "PDF" and size > _WORTH_CUTTING)
        # Some pages of an e-invoice would go without its XML.
        is_worth_cutting &= divisible or not self.source.is_e_invoice
        if is_worth_cutting and last - first + 1 < len(self.source.frames):
            # One damaged page fails the copy. The whole file then goes, and the worker reports that page.
            with contextlib.suppress(CorruptDocument):
                data = await self.decoders.decode(self.job, subset, self.source, first - 1, last - 1)
                if len(data) <= self.most_bytes:
                    return selection | {"url": data_url(data), "first_page": first}
        if size <= self.most_bytes:
            return selection | {"url": data_url(await asyncio.to_thread(self._content))}
        if self.source.format in CUT_FORMATS and divisible and len(pages) > 1:
            raise TooLarge
        if not self.address.lower().startswith(("http://", "https://")):
            return selection | {"url": await self._in_bucket()}
        # Each worker fetches the link itself, and must get the file that we checked.
        self._digest = self._digest or await asyncio.to_thread(self.source.digest)
        return selection | {"url": self.address, "sha256": self._digest}

    def _content(self) -> bytes:
        with self.source.unchanged() as path:
            return (self.source.bare_xml or path).read_bytes()

    async def _in_bucket(self) -> str:
        if self.handover is None:
            raise LimitExceeded(
                "this does not fit one request, which on RunPod is 10 MB. Set the BUCKET_* variables, or give a URL."
            )
        async with self._uploading:
            if not self._uploaded_url:
                upload = self.handover.uploaded(await asyncio.to_thread(self._content), self.decoders.policy)
                self._uploaded_url = await self.closing.enter_async_context(upload)
        return self._uploaded_url


def _saved(content: bytes | IO[bytes], path: Path, policy: Policy) -> Path:
    data = content.read() if hasattr(content, "read") else content
    if not isinstance(data, bytes | bytearray | memoryview):
        raise InvalidInput('a source is a path, a URL, bytes, or a file that was opened with "rb".')
    policy.check_size(path.write_bytes(data))
    return path
