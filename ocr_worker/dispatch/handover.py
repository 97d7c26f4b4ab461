"""The client's bucket as the way to a worker and back, for what does not fit a request or a result.

A worker gets signed URLs for single objects, and never the bucket's keys. Each object is deleted after its use.
"""

import asyncio
import contextlib
import uuid
from collections.abc import AsyncIterator, Callable
from typing import Any, NamedTuple

from ocr_worker.errors import WorkerError
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.policy import Policy
from ocr_worker.sources.s3 import S3, is_s3
from ocr_worker.sources.transfer import Transfer

# The fields that are a source, or that lead to one in a chat's messages.
_HOLD_SOURCES = frozenset({"url", "image", "urls", "openai_input", "messages", "content", "image_url"})


class SignedObject(NamedTuple):
    # As s3://bucket/key.
    address: str
    put_url: str
    get_url: str


class Handover:
    def __init__(self, bucket: Bucket, s3: S3, notify: Callable[[str], None]) -> None:
        self.bucket, self._s3, self._notify = bucket, s3, notify

    @property
    def takes_results(self) -> bool:
        return self.bucket.is_named

    async def new_object(self, folder: str) -> SignedObject:
        """It does not exist until something is put there."""
        key = f"{folder}/{uuid.uuid4().hex}"
        urls = await asyncio.to_thread(self.bucket.object_urls, key)
        return SignedObject("s3://{}/{}".format(*self.bucket.location(key)), *urls)

    async def delete(self, signed: SignedObject) -> None:
        try:
            await asyncio.to_thread(self._s3.delete, signed.address)
        except WorkerError as error:
            self._notify(f"warning: a copy stays in the bucket, because it could not be deleted: {error}")

    @contextlib.asynccontextmanager
    async def uploaded(self, data: bytes, policy: Policy) -> AsyncIterator[str]:
        """A signed URL for a source, which is in the bucket until the block ends."""
        signed = await self.new_object("sources")
        try:
            await Transfer(policy).run(signed.put_url, data=data)
            yield signed.get_url
        finally:
            await self.delete(signed)

    def with_signed_sources(self, job_input: Any) -> Any:
        """With a signed URL in the place of each s3:// source. It may block."""
        if isinstance(job_input, dict):
            return {
                # Content that is a string is a message's text.
                name: self.with_signed_sources(value)
                if name in _HOLD_SOURCES and not (name == "content" and isinstance(value, str))
                else value
                for name, value in job_input.items()
            }
        if isinstance(job_input, list):
            return list(map(self.with_signed_sources, job_input))
        return self.bucket.source_url(job_input) if is_s3(job_input) else job_input
