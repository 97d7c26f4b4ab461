"""Downloads and uploads off the event loop, under the worker's settings. Cancelling one hangs it up."""

import asyncio
import os
from pathlib import Path
from urllib.parse import urlsplit

from image_input import Policy, Transfer, fetch
from ocr_worker.bucket import Bucket
from ocr_worker.errors import InvalidInput
from ocr_worker.settings import MEGABYTE, Settings


def source_policy(settings: Settings) -> Policy:
    folders = settings.local_input_dirs
    if folders is None and settings.deployed:
        # A worker that was started in / must not open the whole disk.
        folders = ("/runpod-volume", "/workspace", *({os.getcwd()} - {"/"}))
    own_bucket = urlsplit(settings.bucket_endpoint_url or "").netloc
    private = settings.allow_private_urls
    return Policy(
        max_bytes=int(settings.max_download_mb * MEGABYTE),
        timeout_s=settings.download_timeout_s,
        allow_private=not settings.deployed if private is None else private,
        trusted_hosts=(*settings.trusted_hosts, *filter(None, [own_bucket])),
        folders=folders,
    )


async def fetch_source(source: str, target: Path, policy: Policy, bucket: Bucket | None) -> Path:
    if source[:64].lstrip().lower().startswith("s3://"):
        if bucket is None:
            raise InvalidInput("an s3:// source needs credentials. Send s3Config, or set the BUCKET_* variables.")
        source = await asyncio.to_thread(bucket.source_url, source)
    with Transfer(policy) as transfer:
        return await asyncio.to_thread(fetch, source, target, transfer)


async def upload(data: bytes, key: str, policy: Policy, bucket: Bucket) -> str:
    """Store `data`, and return a signed URL for it."""
    put_url, get_url = await asyncio.to_thread(bucket.object_urls, key)
    with Transfer(policy) as transfer:
        await asyncio.to_thread(transfer.upload, put_url, data)
    return get_url
