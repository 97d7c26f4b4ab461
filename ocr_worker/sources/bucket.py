"""An S3 bucket, reached through signed URLs so that it gets the guards and limits of any other transfer."""

import asyncio
import functools
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ocr_worker.errors import InvalidInput
from ocr_worker.settings import Settings
from ocr_worker.sources.policy import Policy
from ocr_worker.sources.transfer import Transfer

# The longest life that S3 gives a signature.
_SEVEN_DAYS_S = 7 * 24 * 3600
_MALFORMED = "the S3 address is malformed. Check the endpoint, and s3://bucket/key."
_JOB_KEYS = ("endpointUrl", "bucketName", "accessId", "accessSecret")
_REGION = re.compile(
    r"\bs3[.-](?:dualstack\.)?([a-z0-9-]+)\.(?:amazonaws|backblazeb2|wasabisys)\.|([a-z0-9]+)\.digitaloceanspaces\."
)

_RUNPODS_STORE = re.compile(r"://s3api-([\w-]+)\.runpod\.io(?:[:/]|$)", re.IGNORECASE)
# A host that starts with a bucket's name, as RunPod documents BUCKET_ENDPOINT_URL.
_BUCKET_IN_HOST = re.compile(
    r"(.+)\.(s3(?:[.-][a-z0-9.-]+)?\.(?:amazonaws|backblazeb2|wasabisys)\.com(?:\.cn)?"
    r"|[a-z0-9]+\.digitaloceanspaces\.com|[0-9a-f]{32}(?:\.\w+)?\.r2\.cloudflarestorage\.com|storage\.googleapis\.com)"
)


def region_of(endpoint: str) -> str | None:
    """The region that a service's address names, or else the one in the environment."""
    if own := _RUNPODS_STORE.search(endpoint):
        return own[1].upper()
    named = _REGION.search(endpoint)
    return (named[1] or named[2]) if named else os.environ.get("AWS_REGION") or os.environ.get("AWS_DEFAULT_REGION")


@dataclass(frozen=True)
class _Address:
    """An endpoint URL, taken apart."""

    service: str
    # The bucket that the URL itself names, if any.
    bucket: str | None
    # Where a request names its bucket: "virtual" is in the host, and "path" in the path.
    style: str


@dataclass(frozen=True)
class Bucket:
    endpoint: str
    name: str | None
    access_key: str = field(repr=False)
    secret_key: str = field(repr=False)
    region: str | None = None

    @staticmethod
    def from_settings(settings: Settings) -> "Bucket | None":
        if not (settings.bucket_endpoint_url and settings.bucket_access_key_id and settings.bucket_secret_access_key):
            return None
        return Bucket(
            settings.bucket_endpoint_url,
            settings.bucket_name,
            settings.bucket_access_key_id.get_secret_value(),
            settings.bucket_secret_access_key.get_secret_value(),
            settings.bucket_region,
        )

    @staticmethod
    def from_job(config: Any) -> "Bucket":
        if not isinstance(config, dict) or not all(
            config.get(key) and isinstance(config[key], str) for key in _JOB_KEYS
        ):
            raise InvalidInput(f"s3Config needs {', '.join(_JOB_KEYS)}, each as text.")
        if not isinstance(region := config.get("region") or "", str):
            raise InvalidInput("s3Config's region must be text.")
        endpoint, name, access_key, secret_key = (config[key].strip() for key in _JOB_KEYS)
        return Bucket(endpoint, name, access_key, secret_key, region.strip() or None)

    @property
    def can_sign(self) -> bool:
        return not _RUNPODS_STORE.search(self.endpoint)

    @property
    def is_named(self) -> bool:
        return bool(self.name or self._address().bucket)

    def source_url(self, source: str) -> str:
        bucket, _, key = source.strip()[len("s3://") :].partition("/")
        return self._sign("get_object", bucket, key)

    async def upload(self, data: bytes, key: str, policy: Policy) -> str:
        """Store `data`, and return a signed URL for it."""
        put_url, get_url = await asyncio.to_thread(self.object_urls, key)
        await Transfer(policy).run(put_url, data=data)
        return get_url

    def object_urls(self, key: str) -> tuple[str, str]:
        """Where to put a new object, and where to get it afterwards."""
        bucket, key = self.location(key)
        return self._sign("put_object", bucket, key), self._sign("get_object", bucket, key)

    def location(self, key: str) -> tuple[str, str]:
        """The bucket for our own objects, and this key in it."""
        bucket = self._address().bucket or self.name or time.strftime("%m-%y")
        # As in RunPod's SDK, a second name is a folder in the endpoint's bucket.
        return bucket, key if self.name in (None, bucket) else f"{self.name}/{key}"

    def client(self, config: Any = None) -> Any:
        """boto3's. It has no guards, so only a bucket from the settings may be reached through it."""
        # Imported here: it takes a fifth of a second, and most jobs have no bucket.
        import boto3
        from botocore.config import Config

        address = self._address()
        return boto3.session.Session().client(
            "s3",
            endpoint_url=address.service,
            region_name=self.region or region_of(address.service) or "us-east-1",
            aws_access_key_id=self.access_key,
            aws_secret_access_key=self.secret_key,
            config=Config(
                signature_version="s3v4",
                s3={"addressing_style": address.style},
                connect_timeout=10,
                retries={"max_attempts": 2},
                # Many services that speak S3 refuse the checksums that boto3 adds by default.
                request_checksum_calculation="when_required",
            ).merge(config or Config()),
        )

    def _address(self) -> "_Address":
        try:
            url = urlsplit(self.endpoint.rstrip("/"))
        except ValueError:
            raise InvalidInput(_MALFORMED) from None
        host = url.netloc.lower()
        if match := _BUCKET_IN_HOST.fullmatch(host):
            return _Address(f"{url.scheme}://{match[2]}", match[1], "virtual")
        if host.startswith((f"{self.name}.s3.", f"{self.name}.s3-")):
            return _Address(f"{url.scheme}://{host.removeprefix(f'{self.name}.')}", self.name, "virtual")
        if url.path == f"/{self.name}":
            return _Address(f"{url.scheme}://{host}", self.name, "path")
        return _Address(self.endpoint, None, "path")

    @functools.cached_property
    def _signer(self) -> Any:
        return self.client()

    def _sign(self, action: str, bucket: str, key: str) -> str:
        from botocore.exceptions import BotoCoreError

        if not self.can_sign:
            raise InvalidInput("RunPod's own S3 has no signed URLs. Use another service, or a path in /runpod-volume.")
        try:
            return str(self._signer.generate_presigned_url(action, {"Bucket": bucket, "Key": key}, _SEVEN_DAYS_S))
        except InvalidInput:
            raise
        except (BotoCoreError, ValueError):
            raise InvalidInput(_MALFORMED) from None
