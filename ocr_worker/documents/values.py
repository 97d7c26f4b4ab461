"""The values that pass between the worker and the processes that handle pixels."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ocr_worker.notices import Notice

# Left, top, right and bottom, from 0 to 1000.
Box = tuple[int, int, int, int]
Polygon = tuple[tuple[int, int], ...]
Rotation = Literal[0, 90, 180, 270, "auto"]
WHOLE: Box = (0, 0, 1000, 1000)


@dataclass(frozen=True)
class Source:
    """A file that is known to open."""

    path: Path
    format: str
    # The index in the file of each of its pages. An image's preview frames are left out.
    frames: tuple[int, ...]
    password: str | None = field(default=None, repr=False)
    notices: tuple[Notice, ...] = ()

    def digest(self) -> str:
        with self.path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class RenderOptions:
    dpi: int
    max_side: int
    max_megapixels: float
    rotate: Rotation = 0


@dataclass(frozen=True)
class Strip:
    """A page's pixels in a file, or a band of a long page. Grey pages have two dimensions."""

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
    notices: tuple[Notice, ...] = ()


@dataclass(frozen=True)
class CropRules:
    """The model wants sides that are multiples of `patch`, and an area within these limits."""

    patch: int = 1
    min_pixels: int = 1
    max_pixels: int = 1 << 40
    format: str = "JPEG"


@dataclass(frozen=True)
class Crop:
    data_url: str
    # Where it starts and ends, as shares of the region that it was split from.
    top: float = 0
    bottom: float = 1


@dataclass(frozen=True)
class Cut:
    """What to take from a strip for one region."""

    box: Box
    polygon: Polygon = ()
    for_model: bool = True
    for_user: bool = False


@dataclass(frozen=True)
class Cutout:
    has_ink: bool
    crop: Crop | None = None
    figure: str | None = None


@dataclass(frozen=True)
class LayerText:
    """What a PDF's text layer holds for a region."""

    text: str
    fonts: frozenset[str]
    # Nothing in it needs the model: no formula, superscript, table, right-to-left script or other ink.
    plain: bool


def within(box: Box, top: float, bottom: float) -> Box:
    """A box on a band, as a box on the whole."""
    return (box[0], place(box[1], top, bottom), box[2], place(box[3], top, bottom))


def place(y: int, top: float, bottom: float) -> int:
    return round(1000 * top + y * (bottom - top))
