"""A file that is known to open, and the size at which its pages are wanted."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ocr_worker.errors import SourceUnreachable
from ocr_worker.model.findings import Finding


@dataclass(frozen=True)
class SourceFile:
    """A file that is known to open."""

    path: Path
    format: str
    # Where each page is in the file: its index, or in a TIFF the offset of its directory. Previews are left out.
    frames: Sequence[int]
    password: str | None = field(default=None, repr=False)
    warnings: tuple[Finding, ...] = ()
    # As `file_stamp` gave it when the file was opened.
    stamp: tuple[int, ...] = ()
    # Where `path` is a copy without the padding, or was made from XML: the digest that output folders store.
    original_digest: str = ""
    # The memory that decoding its largest page takes, where its header tells.
    decode_mb: int = 0
    # A PDF that names its pages, as "iv" or "A-3".
    has_labels: bool = False
    is_e_invoice: bool = False
    # For an e-invoice that came as XML: that file, and whether it carried no PDF, so that we have printed it.
    bare_xml: Path | None = None
    pages_are_ours: bool = False

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[Path]:
        """For every read of the file. A local file is read where it lies, and someone may save over it."""
        try:
            yield self.path
        finally:
            if self.stamp and file_stamp(self.path) != self.stamp:
                raise SourceUnreachable("the file changed while it was being read. Send it again.")

    def digest(self) -> str:
        with self.unchanged() as path:
            return self.original_digest or file_digest(path)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_stamp(path: Path) -> tuple[int, ...]:
    try:
        status = path.stat()
    except OSError:
        return ()
    return status.st_ino, status.st_size, status.st_mtime_ns


@dataclass(frozen=True)
class RenderOptions:
    dpi: int
    max_side: int
    max_megapixels: float
    # Degrees clockwise.
    rotate: int = 0
    # Wipe what is left of a line whose text is taken from the PDF, so that the model does not read it too.
    erase_undrawn_lines: bool = False
