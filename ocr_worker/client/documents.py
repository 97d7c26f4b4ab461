"""How a document, or some of its pages, travels to the worker."""

import asyncio
import base64
import contextlib
import uuid
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from image_input import file_source
from ocr_worker.client.attempts import Attempts
from ocr_worker.errors import CorruptDocument, LimitExceeded
from ocr_worker.export.wire import Json
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.rendering.renderer import Renderer
from ocr_worker.rendering.subsets import CUT_FORMATS, subset
from ocr_worker.rendering.values import SourceFile
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.sources.bucket import Bucket

# A PDF this small costs less to send whole than to cut.
_WORTH_CUTTING = 200_000


class TooLarge(Exception):
    """These pages do not fit one job, but fewer might."""


@dataclass
class OpenDocument:
    """A document that the client has at hand."""

    address: str
    source: SourceFile
    job: Job
    renderer: Renderer
    # The largest file that a job can carry. None for a worker in this process, which reads it where it lies.
    most_bytes: int | None
    attempts: Attempts = field(default_factory=Attempts)
    # The caller reads the files in this PDF as documents of their own.
    attachments_are_read: bool = False
    _digest: str = ""
    _uploaded: asyncio.Future[str] | None = None

    @staticmethod
    @contextlib.asynccontextmanager
    async def open(
        address: str, password: str | None, renderer: Renderer, bucket: Bucket | None, most_bytes: int | None
    ) -> AsyncIterator["OpenDocument"]:
        with scratch_folder("ocr-client-") as folder:
            job = Job("client", folder, bucket=bucket)
            (source,) = (await renderer.open(job, [address], password)).files
            yield OpenDocument(address, source, job, renderer, most_bytes)

    async def fields(self, pages: Sequence[int], *, divisible: bool) -> Json:
        """The job fields that name these pages."""
        selection = {"pages": format_ranges(pages)}
        if self.most_bytes is None:
            return selection | {"url": file_source(self.source.path)}
        with self.source.unchanged() as path:
            size, first, last = path.stat().st_size, pages[0], pages[-1]
        is_worth_cutting = self.source.format == "TIFF" or (self.source.format == "PDF" and size > _WORTH_CUTTING)
        if is_worth_cutting and last - first + 1 < len(self.source.frames):
            # One damaged page fails the copy. The whole file then goes, and the worker reports that page.
            with contextlib.suppress(CorruptDocument):
                data = await self.renderer.decode(self.job, subset, self.source, first - 1, last - 1)
                if len(data) <= self.most_bytes:
                    return selection | {"url": _inline(data), "first_page": first}
        if size <= self.most_bytes:
            return selection | {"url": _inline(await asyncio.to_thread(self._content))}
        if self.source.format in CUT_FORMATS and divisible and len(pages) > 1:
            raise TooLarge
        if not self.address.lower().startswith(("http://", "https://")):
            return selection | {"url": await self._in_bucket()}
        # Each worker fetches the link itself, and must get the file that we checked.
        self._digest = self._digest or await asyncio.to_thread(self.source.digest)
        return selection | {"url": self.address, "sha256": self._digest}

    def _content(self) -> bytes:
        with self.source.unchanged() as path:
            return path.read_bytes()

    async def _in_bucket(self) -> str:
        if self.job.bucket is None:
            raise LimitExceeded(
                "this does not fit one request, which on RunPod is 10 MB. Set the BUCKET_* variables, or give a URL."
            )
        self._uploaded = self._uploaded or asyncio.ensure_future(self._upload(self.job.bucket))
        return await self._uploaded

    async def _upload(self, bucket: Bucket) -> str:
        data = await asyncio.to_thread(self._content)
        return await bucket.upload(data, f"sources/{uuid.uuid4().hex}", self.renderer.policy)


def _inline(data: bytes) -> str:
    return "data:application/octet-stream;base64," + base64.b64encode(data).decode()
