"""The client's own way into S3, for a corpus. It has the user's credentials and no guards. Every call may block."""

import contextlib
import functools
import hashlib
import io
import shutil
import threading
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

from ocr_worker.errors import InvalidInput, SourceUnreachable
from ocr_worker.sources.bucket import Bucket

_CONNECTIONS = 64
_ABSENT = ("404", "NoSuchKey", "InvalidRange")
# In an object's metadata: the MD5 of what we wrote.
_SEAL = "ocr-worker-md5"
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
            self._client().put_object(**_place(address), Body=data, Metadata={_SEAL: _md5(io.BytesIO(data))})

    def upload(self, address: str, path: Path) -> None:
        """In parts, if it is large."""
        with _reaching(address), path.open("rb") as file:
            seal = {"Metadata": {_SEAL: _md5(file)}}
            file.seek(0)
            self._client().upload_fileobj(file, *split_address(address), ExtraArgs=seal)

    def may_be_edited(self, address: str) -> bool:
        """False if there is no such object, or if it is still as `put` or `upload` left it."""
        with contextlib.suppress(FileNotFoundError), _reaching(address):
            head = self._client().head_object(**_place(address))
            if not (seal := {key.lower(): each for key, each in head.get("Metadata", {}).items()}.get(_SEAL)):
                return True
            # Most objects' ETag is their MD5, which saves the download.
            if head.get("ETag", "").strip('"') != seal:
                with contextlib.closing(self._client().get_object(**_place(address))["Body"]) as body:
                    return bool(_md5(body) != seal)
        return False

    def copy(self, address: str, target: str) -> None:
        with _reaching(target):
            self._client().copy(_place(address), *split_address(target))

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


def _md5(file: IO[bytes]) -> str:
    digest = hashlib.md5(usedforsecurity=False)
    while piece := file.read(1 << 20):
        digest.update(piece)
    return digest.hexdigest()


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
