"""An output folder that is a prefix in a bucket."""

import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.inputs.names import on_disk, printable
from ocr_worker.sources.s3 import S3, Listed, split_address
from ocr_worker.store.backend import MANIFESTS, STATE

_UNLISTED = f"{STATE}/{MANIFESTS}/"
_VERSION_LENGTH = 16


class BucketPrefix:
    parallel_reads = 16

    def __init__(self, address: str, s3: S3) -> None:
        (bucket, key), self._s3 = split_address(address), s3
        self.address = f"s3://{bucket}/{key.rstrip('/')}".rstrip("/") + "/"
        # By the hash of each name, because a corpus has millions of them.
        self._versions: dict[int, str] | None = None

    @contextlib.contextmanager
    def in_use(self, share: str = "") -> Iterator[None]:
        """There is no lock. A trial write shows at once if the results could not be kept."""
        try:
            self.write(trial := f"{STATE}/trial-{share}", b"")
            self.delete(trial)
        except WorkerError as error:
            raise InvalidInput(f"-o: {error}") from None
        yield

    def locked(self) -> contextlib.nullcontext[None]:
        return contextlib.nullcontext()

    def take_stock(self) -> None:
        self._versions = {hash(name): each.etag[:_VERSION_LENGTH] for name, each in self._listing("")}

    def names(self, folder: str = "") -> Iterator[str]:
        return (on_disk(name) for name, _ in self._listing(folder and f"{folder}/"))

    def _listing(self, start: str) -> Iterator[tuple[str, Listed]]:
        prefix = split_address(self.address)[1]
        for each in self._s3.listing(self.address + _key(start)):
            if each.key.startswith(prefix + _UNLISTED):
                rest = self._s3.listing(self.address + _key(start), after=f"{prefix}{_UNLISTED}~")
                yield from ((later.key[len(prefix) :], later) for later in rest)
                return
            yield each.key[len(prefix) :], each

    def version(self, name: str) -> str | None:
        if self._versions is not None:
            return self._versions.get(hash(_key(name)))
        return (etag := self._s3.etag(self.address + _key(name))) and etag[:_VERSION_LENGTH]

    def read(self, name: str, first_bytes: int = 0) -> bytes | None:
        return self._s3.get(self.address + _key(name), first_bytes)

    def digest(self, name: str) -> str | None:
        return self._s3.digest(self.address + _key(name))

    def write(self, name: str, content: bytes | Path) -> None:
        etag = self._s3.put(self.address + _key(name), content)
        if self._versions is not None:
            self._versions[hash(_key(name))] = etag[:_VERSION_LENGTH]

    def copy(self, name: str, target: str) -> None:
        self._s3.copy(self.address + _key(name), self.address + _key(target))

    def delete(self, name: str) -> None:
        self._s3.delete(self.address + _key(name))
        if self._versions is not None:
            self._versions.pop(hash(_key(name)), None)


def _key(name: str) -> str:
    return name if name.isascii() else printable(os.fsencode(name).decode(errors="surrogateescape"))
