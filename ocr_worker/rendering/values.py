"""The values that pass between the worker and the processes that handle pixels."""

import contextlib
import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ocr_worker.errors import SourceUnreachable
from ocr_worker.model.boxes import Box, Polygon
from ocr_worker.model.region import PrintStyle, Region
from ocr_worker.model.warnings import JobWarning

if TYPE_CHECKING:
    from ocr_worker.rendering.geometry.lines import RegionInk

Rotation = Literal[0, 90, 180, 270, "auto"]
# "columns" is Chinese or Japanese that runs down the page, from right to left.
Arrangement = Literal["lines", "columns", "table", "page"]


@dataclass(frozen=True)
class SourceFile:
    """A file that is known to open."""

    path: Path
    format: str
    # Where each page is in the file: its index, or in a TIFF the offset of its directory. Previews are left out.
    frames: Sequence[int]
    password: str | None = field(default=None, repr=False)
    warnings: tuple[JobWarning, ...] = ()
    # As `file_stamp` gave it when the file was opened.
    stamp: tuple[int, ...] = ()
    # Where `path` is a copy without the padding: the digest with it, which is what output folders store.
    padded_digest: str = ""
    # The memory that decoding its largest page takes, where its header tells.
    decode_mb: int = 0

    @contextlib.contextmanager
    def unchanged(self) -> Iterator[Path]:
        """For every read of the file. A local file is read where it lies, and someone may save over it."""
        try:
            yield self.path
        finally:
            if self.stamp and file_stamp(self.path) != self.stamp:
                raise SourceUnreachable("the file changed while it was being read. Send it again.")

    def digest(self) -> str:
        if self.padded_digest:
            return self.padded_digest
        with self.unchanged() as path, path.open("rb") as file:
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
    rotate: Rotation = 0
    # Wipe what is left of a line whose text is taken from the PDF, so that the model does not read it too.
    erase_undrawn_lines: bool = False


@dataclass(frozen=True)
class Strip:
    """A page's pixels in a file. Only a long page has several strips. Grey pages have two dimensions."""

    path: Path
    shape: tuple[int, ...]
    # Where it starts and ends, as shares of the page's height.
    top: float = 0
    bottom: float = 1


@dataclass(frozen=True)
class RenderedPage:
    """A blank page has no strips."""

    width: int
    height: int
    rotation: int
    strips: tuple[Strip, ...]
    warnings: tuple[JobWarning, ...] = ()
    # Text that the PDF has and the pixels do not: comments, and characters that could not be drawn.
    regions: tuple[Region, ...] = ()


@dataclass(frozen=True)
class CropRules:
    """The model wants sides that are multiples of `patch`, and an area within these limits."""

    patch: int = 1
    min_pixels: int = 1
    max_pixels: int = 1 << 40
    format: str = "JPEG"
    # If set, a crop is trimmed to its ink, and shrinks until its lines of print are this many pixels high.
    line_height: int | None = None
    # For a model that enlarges every image to one width: how many times as wide as high an image costs least.
    cheapest_aspect: int = 0
    counts_strokes: bool = False


@dataclass(frozen=True)
class Crop:
    """The image that the model is sent for one region."""

    data_url: str
    # Where it starts and ends, as shares of the region that it was split from.
    top: float = 0
    bottom: float = 1
    # How much print it has, as `ink.stroke_count` gives it, if the rules ask for that.
    strokes: int | None = None


@dataclass(frozen=True)
class CropRequest:
    """What to take from a strip for one region."""

    box: Box
    polygon: Polygon = ()
    for_model: bool = True
    for_user: bool = False
    measure_print: bool = False
    # How its print is arranged, if its lines are to be found.
    lines: Arrangement | None = None
    # The model read it with its whole page, and so saw the words that the box cuts.
    is_read: bool = False
    is_stray: bool = False


@dataclass(frozen=True)
class CropResult:
    has_ink: bool
    # For the model.
    crop: Crop | None = None
    # For the user, as a data URL.
    figure: str | None = None
    print_style: PrintStyle | None = None
    ink: "RegionInk | None" = None


@dataclass(frozen=True)
class StrayPrint:
    """A block of print outside every region."""

    box: Box
    # An estimate.
    letters: int


@dataclass(frozen=True)
class LayerText:
    """What a PDF's text layer holds for a region."""

    text: str
    fonts: frozenset[str]
    # Nothing in it needs the model: no formula, superscript, table, right-to-left script or other ink.
    plain: bool
