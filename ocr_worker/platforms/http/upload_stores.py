"""Where uploads lie: on this server's disk, or in the bucket that all its replicas share. Every call may block."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ocr_worker.errors import WorkerError
from ocr_worker.sources.bucket import Bucket
from ocr_worker.wire import Json

_PREFIX = "uploads/"


class DiskStore:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._facts: dict[str, Json] = {}

    def put(self, name: str, path: Path, facts: Json) -> None:
        shutil.move(path, self._folder / name)
        self._facts[name] = facts

    def facts(self, name: str) -> Json | None:
        return self._facts.get(name)

    def copy(self, name: str, target: Path) -> None:
        # A second name for the same bytes takes no room.
        os.link(self._folder / name, target)

    def delete(self, name: str) -> None:
        self._facts.pop(name, None)
        (self._folder / name).unlink(missing_ok=True)

    def sizes(self) -> dict[str, int]:
        return {name: facts["bytes"] for name, facts in self._facts.copy().items()}


class BucketStore:
    """An upload is one object, and its facts are that object's metadata."""

    def __init__(self, bucket: Bucket) -> None:
        self._bucket, self._client = bucket, bucket.client()

    def put(self, name: str, path: Path, facts: Json) -> None:
        with _reaching_the_bucket(), path.open("rb") as file:
            self._client.put_object(
                **self._place(name), Body=file, Metadata={"facts": json.dumps(facts).encode().hex()}
            )

    def facts(self, name: str) -> Json | None:
        with contextlib.suppress(FileNotFoundError), _reaching_the_bucket():
            metadata = self._client.head_object(**self._place(name))["Metadata"]
            return dict(json.loads(bytes.fromhex({key.lower(): text for key, text in metadata.items()}["facts"])))
        return None

    def copy(self, name: str, target: Path) -> None:
        with _reaching_the_bucket(), target.open("wb") as file:
            shutil.copyfileobj(self._client.get_object(**self._place(name))["Body"], file)

    def chunks(self, name: str) -> Iterator[bytes]:
        with _reaching_the_bucket():
            body = self._client.get_object(**self._place(name))["Body"]
        return _chunks_of(body)

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError), _reaching_the_bucket():
            self._client.delete_object(**self._place(name))

    def sizes(self) -> dict[str, int]:
        bucket, prefix = self._bucket.location(_PREFIX)
        with _reaching_the_bucket():
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
            return {
                each["Key"].removeprefix(prefix): each["Size"] for page in pages for each in page.get("Contents", ())
            }

    def _place(self, name: str) -> dict[str, Any]:
        return dict(zip(("Bucket", "Key"), self._bucket.location(_PREFIX + name), strict=True))


Store = DiskStore | BucketStore


def _chunks_of(body: Any) -> Iterator[bytes]:
    with contextlib.closing(body):
        yield from body.iter_chunks(1 << 18)


@contextlib.contextmanager
def _reaching_the_bucket() -> Iterator[None]:
    from botocore.exceptions import BotoCoreError, ClientError

    try:
        yield
    except (BotoCoreError, ClientError) as error:
        cause = error.response["Error"].get("Code") if isinstance(error, ClientError) else type(error).__name__
        if cause in ("404", "NoSuchKey"):
            raise FileNotFoundError from None
        raise WorkerError(f"the bucket failed with {cause}. Check the BUCKET_* variables.") from None
