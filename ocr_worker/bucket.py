"""An S3 bucket, reached through signed URLs so that it gets the guards and limits of any other transfer."""

import re
import time
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

from ocr_worker.errors import InvalidInput
from ocr_worker.settings import Settings

# The longest life that S3 gives a signature.
_SEVEN_DAYS_S = 7 * 24 * 3600
_JOB_KEYS = ("endpointUrl", "bucketName", "accessId", "accessSecret")
_REGION = re.compile(r"\bs3[.-]([a-z0-9-]+)\.(?:amazonaws|backblazeb2|wasabisys)\.|([a-z0-9]+)\.digitaloceanspaces\.")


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
        return Bucket(*(config[key].strip() for key in _JOB_KEYS))

    def as_s3_config(self) -> dict[str, str] | None:
        """For a job, so that a worker with no bucket of its own can return a large result."""
        if self.name is None:
            return None
        return dict(zip(_JOB_KEYS, (self.endpoint, self.name, self.access_key, self.secret_key), strict=True))

    def source_url(self, source: str) -> str:
        bucket, _, key = source.strip()[len("s3://") :].partition("/")
        return self._sign("get_object", bucket, key)

    def object_urls(self, key: str) -> tuple[str, str]:
        """Where to put a new object, and where to get it afterwards."""
        bucket = self.name or time.strftime("%m-%y")
        return self._sign("put_object", bucket, key), self._sign("get_object", bucket, key)

    def _sign(self, action: str, bucket: str, key: str) -> str:
        # Imported here: it takes a fifth of a second, and most jobs have no bucket.
        import boto3
        from botocore.config import Config
        from botocore.exceptions import BotoCoreError

        try:
            named = _REGION.search(urlsplit(self.endpoint).netloc)
            client = boto3.session.Session().client(
                "s3",
                endpoint_url=self.endpoint,
                region_name=self.region or (named and (named[1] or named[2])) or "us-east-1",
                aws_access_key_id=self.access_key,
                aws_secret_access_key=self.secret_key,
                config=Config(signature_version="s3v4", s3={"addressing_style": "path"}),
            )
            return str(client.generate_presigned_url(action, {"Bucket": bucket, "Key": key}, _SEVEN_DAYS_S))
        except (BotoCoreError, ValueError):
            raise InvalidInput("the S3 address is malformed. Check the endpoint, and s3://bucket/key.") from None
