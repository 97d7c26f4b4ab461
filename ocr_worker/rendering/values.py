"""The values that pass between the worker and the processes that handle pixels."""

from dataclasses import dataclass, field
from pathlib import Path

from ocr_worker.documents.pdf_places import Picture
from ocr_worker.documents.pdf_stated import Stated
from ocr_worker.model.boxes import Box, Polygon
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import PrintStyle, Region


@dataclass(frozen=True)
class Strip:
    """A page's pixels in a file. Only a long page has several strips. Grey pages have two dimensions."""

    path: Path
    shape: tuple[int, ...]
    # Where it starts and ends, as shares of the page's height.
    top: float = 0
    bottom: float = 1
    # Those of a PDF's page, with their boxes on the whole page.
    pictures: tuple[Picture, ...] = field(default=(), compare=False)

    def pictures_at(self, x: float, y: float) -> list[Picture]:
        """The point is in the strip's pixels."""
        x, y = 1000 * x / self.shape[1], 1000 * (self.top + (self.bottom - self.top) * y / self.shape[0])
        return [each for each in self.pictures if each.box[1] <= y < each.box[3] and each.box[0] <= x < each.box[2]]


@dataclass(frozen=True)
class RenderedPage:
    """A blank page has no strips."""

    width: int
    height: int
    rotation: int
    strips: tuple[Strip, ...]
    warnings: tuple[Finding, ...] = ()
    # Text that the PDF has and the pixels do not: comments, and characters that could not be drawn.
    regions: tuple[Region, ...] = ()
    stated: Stated = field(default_factory=Stated)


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
    longest_side: int | None = None


@dataclass(frozen=True)
class PrintAmount:
    # One to three for a letter.
    strokes: int
    # Ruled cells, empty or not.
    cells: int


@dataclass(frozen=True)
class Crop:
    """The image that the model is sent for one region."""

    data_url: str
    # Where it starts and ends, as shares of the region that it was split from.
    top: float = 0
    bottom: float = 1
    # If the rules ask for it.
    amount: PrintAmount | None = None


@dataclass(frozen=True)
class CropRequest:
    """What to take from a strip for one region."""

    box: Box
    polygon: Polygon = ()
    for_model: bool = True
    for_user: bool = False
    measure_print: bool = False
    # The direction of its print, in degrees clockwise. The model is shown it upright.
    turn: int = 0


@dataclass(frozen=True)
class CropResult:
    has_ink: bool
    # For the model.
    crop: Crop | None = None
    # For the user, as a data URL.
    figure: str | None = None
    print_style: PrintStyle | None = None
