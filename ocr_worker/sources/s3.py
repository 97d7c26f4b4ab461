"""The client's own way into S3, for a corpus. It has the user's credentials and no guards. Every call may block."""

import contextlib
import functools
import hashlib
import os
import random
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ocr_worker.errors import InvalidInput, SourceUnreachable
from ocr_worker.sources.bucket import Bucket, region_of

T = TypeVar("T")
_CONNECTIONS = 64
_ABSENT = ("404", "NoSuchKey", "InvalidRange")
# The store is overloaded, or a transfer broke off. Such a call is repeated for so many seconds.
_TEMPORARY = (
    *(
        "SlowDown",
        "Throttling",
        "ServiceUnavailable",
        "InternalError",
        "RequestTimeout",
        "429",
        "500",
        "502",
        "503",
        "504",
    ),
    *("IncompleteReadError", "ResponseStreamingError", "ConnectionClosedError", "ReadTimeoutError"),
)
_PATIENCE_S = 120
_OF_ONE_OBJECT = (
    "AccessDenied",
    "403",
    "InvalidObjectState",
    "KeyTooLongError",
    "IncompleteReadError",
    "ResponseStreamingError",
)
_ADVICE = {
    "NoCredentialsError": "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE.",
    "NoSuchBucket": "Check the bucket's name, and AWS_ENDPOINT_URL.",
    "EndpointConnectionError": "Check AWS_ENDPOINT_URL, and the network.",
}


class StoreFailed(SourceUnreachable):
    """The store as a whole is at fault, or refuses us. Other objects would fail too."""


class WriteRefused(StoreFailed):
    """Whatever is read from now on could not be kept."""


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
        self._bucket, self._lock, self._closed = bucket, threading.Lock(), threading.Event()

    def close(self) -> None:
        """No call waits for a busy store any longer."""
        self._closed.set()

    def listing(self, address: str, after: str = "") -> Iterator[Listed]:
        """Every object whose key begins so, and comes `after` that key, in the order of the keys."""
        bucket, prefix = split_address(address)
        position: dict[str, str] | None = {"StartAfter": after} if after else {}
        while position is not None:
            request = {"Bucket": bucket, "Prefix": prefix, **position}
            page = self._call(address, lambda client: client.list_objects_v2(**request)) or {}  # noqa: B023
            yield from (Listed(each["Key"], _etag(each), each["Size"]) for each in page.get("Contents", ()))
            position = {"ContinuationToken": page["NextContinuationToken"]} if page.get("IsTruncated") else None

    def etag(self, address: str) -> str | None:
        """None if there is no such object."""
        return self._call(address, lambda client: _etag(client.head_object(**_place(address))))

    def get(self, address: str, first_bytes: int = 0) -> bytes | None:
        """None if there is no such object."""
        part = {"Range": f"bytes=0-{first_bytes - 1}"} if first_bytes else {}
        return self._call(address, lambda client: bytes(client.get_object(**_place(address), **part)["Body"].read()))

    def digest(self, address: str) -> str | None:
        def read(client: Any) -> str:
            digest = hashlib.sha256()
            for piece in client.get_object(**_place(address))["Body"].iter_chunks(1 << 20):
                digest.update(piece)
            return digest.hexdigest()

        return self._call(address, read)

    def download(self, address: str, target: Path, check_size: Callable[[int], None]) -> str:
        """Returns the ETag of what it got. The object may have changed since it was listed."""

        def save(client: Any) -> str:
            reply = client.get_object(**_place(address))
            with contextlib.closing(reply["Body"]) as body, target.open("wb") as file:
                check_size(reply["ContentLength"])
                shutil.copyfileobj(body, file, 1 << 20)
            return _etag(reply)

        if (etag := self._call(address, save)) is None:
            raise SourceUnreachable(f"there is no {address}.")
        return etag

    def put(self, address: str, content: bytes | Path) -> str:
        """Returns its ETag. A file goes in parts if it is large."""
        if isinstance(content, Path):
            self._call(address, lambda client: client.upload_file(content, *split_address(address)), writes=True)
            return self.etag(address) or ""
        reply = self._call(address, lambda client: client.put_object(**_place(address), Body=content), writes=True)
        return _etag(reply or {})

    def copy(self, address: str, target: str) -> None:
        self._call(target, lambda client: client.copy(_place(address), *split_address(target)), writes=True)

    def delete(self, address: str) -> None:
        self._call(address, lambda client: client.delete_object(**_place(address)), writes=True)

    def _call(self, address: str, call: Callable[[Any], T], *, writes: bool = False) -> T | None:
        """None if there is no such object."""
        from boto3.exceptions import Boto3Error
        from botocore.exceptions import BotoCoreError, ClientError

        began = time.monotonic()
        while True:
            try:
                return call(self._client())
            except InvalidInput:
                raise
            except (Boto3Error, BotoCoreError, ClientError, ValueError) as error:
                reply = error if isinstance(error, ClientError) else error.__context__
                cause = (
                    str(reply.response["Error"].get("Code")) if isinstance(reply, ClientError) else type(error).__name__
                )
            if cause in _ABSENT:
                return None
            waited = time.monotonic() - began
            if cause not in _TEMPORARY or waited > _PATIENCE_S or self._closed.wait(random.uniform(0, min(10, waited))):
                raise _failure(address, cause, writes=writes)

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
        region = (
            os.environ.get("AWS_REGION") or session.region_name or region_of(os.environ.get("AWS_ENDPOINT_URL", ""))
        )
        return session.client("s3", region, config=plain.merge(own))


def _etag(reply: dict[str, Any]) -> str:
    return str(reply.get("ETag", "")).strip('"')


def _place(address: str) -> dict[str, str]:
    return dict(zip(("Bucket", "Key"), split_address(address), strict=True))


def _failure(address: str, cause: str, *, writes: bool) -> SourceUnreachable:
    advice = _ADVICE.get(cause, "Check the AWS credentials, their rights, and AWS_ENDPOINT_URL.")
    advice = f"It kept doing so for {_PATIENCE_S} s. Try again later." if cause in _TEMPORARY else advice
    kind = SourceUnreachable if cause in _OF_ONE_OBJECT else StoreFailed
    return (WriteRefused if writes and cause != "KeyTooLongError" else kind)(f"{address} failed with {cause}. {advice}")
