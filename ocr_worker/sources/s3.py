"""The client's own way into S3, for a corpus. It has the user's credentials and no guards. Every call may block."""

import contextlib
import functools
import shutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ocr_worker.errors import InvalidInput, SourceUnreachable
from ocr_worker.sources.bucket import Bucket

_CONNECTIONS = 64
_ABSENT = ("404", "NoSuchKey", "InvalidRange")
_ADVICE = {
    "NoCredentialsError": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.",
    "NoSuchBucket": "Check the bucket's name, and AWS_ENDPOINT_URL.",
    "EndpointConnectionError": "Check AWS_ENDPOINT_URL, and the network.",
}


class StoreFailed(SourceUnreachable):
    """The store as a whole is at fault, or refuses us. Other objects would fail too."""


class Listed(NamedTuple):
    key: str
    etag: str
    size: int


def is_s3(address: object) -> bool:
    return isinstance(address, str) and address[:5].lower() == "s3://"


def split_address(address: str) -> tuple[str, str]:
    """The bucket and the key. A key is taken as it stands, with no escapes."""
    bucket, _, key = address[len("s3://") :].partition("/")
    if not bucket:
        raise InvalidInput("an S3 address names its bucket, as in s3://bucket/folder/.")
    return bucket, key


class S3:
    def __init__(self, bucket: Bucket | None) -> None:
        """The BUCKET_* settings win, where they are set. Otherwise boto3 looks in its usual places."""
        self._bucket, self._lock = bucket, threading.Lock()

    def listing(self, address: str) -> Iterator[Listed]:
        """Every object whose key begins so, in the order of the keys."""
        bucket, prefix = split_address(address)
        with _reaching(address):
            for page in self._client().get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix):
                yield from (
                    Listed(each["Key"], each["ETag"].strip('"'), each["Size"]) for each in page.get("Contents", ())
                )

    def etag(self, address: str) -> str | None:
        """None if there is no such object."""
        with contextlib.suppress(FileNotFoundError), _reaching(address):
            return str(self._client().head_object(**_place(address))["ETag"]).strip('"')
        return None

    def get(self, address: str, first_bytes: int = 0) -> bytes | None:
        """None if there is no such object."""
        part = {"Range": f"bytes=0-{first_bytes - 1}"} if first_bytes else {}
        with contextlib.suppress(FileNotFoundError), _reaching(address):
            return bytes(self._client().get_object(**_place(address), **part)["Body"].read())
        return None

    def download(self, address: str, target: Path, check_size: Callable[[int], None]) -> None:
        try:
            with _reaching(address):
                reply = self._client().get_object(**_place(address))
                with contextlib.closing(reply["Body"]) as body, target.open("wb") as file:
                    check_size(reply["ContentLength"])
                    shutil.copyfileobj(body, file, 1 << 20)
        except FileNotFoundError:
            raise SourceUnreachable(f"there is no {address}.") from None

    def put(self, address: str, data: bytes) -> None:
        with _reaching(address):
            self._client().put_object(**_place(address), Body=data)

    def upload(self, address: str, path: Path) -> None:
        """In parts, if it is large."""
        with _reaching(address), path.open("rb") as file:
            self._client().upload_fileobj(file, *split_address(address))

    def delete(self, address: str) -> None:
        with contextlib.suppress(FileNotFoundError), _reaching(address):
            self._client().delete_object(**_place(address))

    def _client(self) -> Any:
        with self._lock:
            return self._connected

    @functools.cached_property
    def _connected(self) -> Any:
        # Imported here: it takes a fifth of a second, and most runs have no bucket.
        import boto3
        from botocore.config import Config

        own = Config(
            max_pool_connections=_CONNECTIONS,
            retries={"mode": "standard", "max_attempts": 4},
            parameter_validation=False,
        )
        if self._bucket:
            return self._bucket.client(own)
        # Many services that speak S3 refuse the checksums that boto3 adds by default.
        plain = Config(
            connect_timeout=10,
            request_checksum_calculation="when_required",
            response_checksum_validation="when_required",
        )
        session = boto3.session.Session()
        # Nothing here uses a date, and parsing each object's takes most of a listing's time.
        session._session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
        return session.client("s3", config=plain.merge(own))


def _place(address: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), split_address(address), strict=True))


@contextlib.contextmanager
def _reaching(address: str) -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError, ValueError) as error:
        if isinstance(error, InvalidInput):
            raise
        cause = str(error.response["Error"].get("Code")) if isinstance(error, ClientError) else type(error).__name__
        if cause in _ABSENT:
            raise FileNotFoundError from None
        is_one_object = cause in ("AccessDenied", "403", "InvalidObjectState", "KeyTooLongError", "IncompleteReadError")
        advice = _ADVICE.get(cause, "Check the AWS credentials, their rights, and AWS_ENDPOINT_URL.")
        raise (SourceUnreachable if is_one_object else StoreFailed)(
            f"{address} failed with {cause}. {advice}"
        ) from None
