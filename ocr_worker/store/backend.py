"""What the store needs of a disk or a bucket. A name has / between its steps, and every call may block."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

# The folder of our own state.
STATE = ".ocr-worker"
# There is one for each document, and few runs need many of them. So a bucket does not list them.
MANIFESTS = "manifests"


class Backend(Protocol):
    # For messages.
    address: str
    # How many files it pays to read at once.
    parallel_reads: int

    def in_use(self, share: str = "") -> AbstractContextManager[None]:
        """Raises InvalidInput if results could not be kept here now. Shards name their `share`."""

    def locked(self) -> AbstractContextManager[object]:
        """Around the writing of a file that several processes share."""

    def take_stock(self) -> None:
        """From now on `version` may go by what is there now, and by our own writes."""

    def names(self, folder: str = "") -> Iterator[str]:
        """Of the files below that folder, in order. Hidden folders below it may be left out."""

    def version(self, name: str) -> str | None:
        """It changes when the file does. None if there is no such file."""

    def read(self, name: str, first_bytes: int = 0) -> bytes | None: ...

    def digest(self, name: str) -> str | None:
        """The SHA-256 of its content."""

    def write(self, name: str, content: bytes | Path) -> None:
        """Whole or not at all."""

    def copy(self, name: str, target: str) -> None: ...

    def delete(self, name: str) -> None: ...
