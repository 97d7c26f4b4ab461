"""Which sources a job may name, and how large they may be."""

import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from ocr_worker.errors import LimitExceeded
from ocr_worker.settings import MEGABYTE, Settings


@dataclass(frozen=True)
class Policy:
    max_bytes: int = 500_000_000
    timeout_s: float = 120
    allow_private: bool = True
    trusted_hosts: tuple[str, ...] = ()
    # None allows every folder.
    folders: tuple[str, ...] | None = None

    def check_size(self, size: int) -> None:
        if size > self.max_bytes:
            raise LimitExceeded(
                f"the source is larger than {self.max_bytes / 1e6:g} MB. Split it, or raise MAX_DOWNLOAD_MB."
            )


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
