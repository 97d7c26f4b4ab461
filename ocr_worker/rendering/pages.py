"""A file to upright pages of the right size. Everything here runs in the pool's processes."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from ocr_worker.documents.pdf import check_pictures_decode
from ocr_worker.documents.pdf_places import Picture
from ocr_worker.documents.pdf_stated import Stated
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.errors import InvalidInput
from ocr_worker.model.boxes import turned_box
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region
from ocr_worker.rendering import ink, pixels, sizing
from ocr_worker.rendering.images import decode_image
from ocr_worker.rendering.pdf import render_pdf
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import CropRules, RenderedPage

# Pixels from the top to the bottom of a line of print. Below this, letters run into each other.
_LEAST_LINE_HEIGHT = 7
_PREVIEW_WIDTH = 1100
_LONGEST_JPEG_SIDE = 65000


@dataclass(frozen=True)
class _Upright:
    pixels: Pixels
    # The page's size before it shrank.
    width: int
    height: int
    rotation: int
    regions: tuple[Region, ...]
    warnings: tuple[Finding, ...]
    stated: Stated
    pictures: tuple[Picture, ...]


def render_page(source: SourceFile, frame: int, options: RenderOptions, stem: Path) -> RenderedPage:
    """Leaves each strip's pixels in a file named after `stem`, for the detector and the cropper."""
    page = _upright(source, frame, options)
    image, warnings = page.pixels, page.warnings
    # Print that shrank away must not pass for a blank page.
    lost_print = any(warning.code == "downscaled" for warning in warnings)
    rows = _strip_rows(image, options)
    with_ink = [(top, bottom) for top, bottom in rows if not ink.is_blank(image[top:bottom])] or rows * lost_print
    if not with_ink and source.format == "PDF":
        check_pictures_decode(source, frame)
    strips = tuple(
        pixels.store(
            image[top:bottom], stem.with_suffix(f".{top}"), top / len(image), bottom / len(image), page.pictures
        )
        for top, bottom in with_ink
    )
    return RenderedPage(page.width, page.height, page.rotation, strips, warnings, page.regions, page.stated)


def upright_pixels(source: SourceFile, frame: int, options: RenderOptions) -> Pixels:
    return _upright(source, frame, options).pixels


def render_inline(source: SourceFile, frame: int, options: RenderOptions) -> list[str]:
    """The page as data URLs: one, or a long page's strips."""
    page = _upright(source, frame, options).pixels
    return [pixels.encode(page[top:bottom]) for top, bottom in _strip_rows(page, options)]


def render_preview(source: SourceFile, frame: int, options: RenderOptions) -> str:
    """The whole page as one data URL, at a size for a screen."""
    page = _upright(source, frame, options).pixels
    scale = min(1, _PREVIEW_WIDTH / page.shape[1], _LONGEST_JPEG_SIDE / len(page))
    return pixels.encode(pixels.resize(page, max(1, round(page.shape[1] * scale)), max(1, round(len(page) * scale))))


def render_exact(source: SourceFile, frame: int, options: RenderOptions, rules: CropRules) -> tuple[str, int, int]:
    """The page as one data URL, at the size that a model's processor will leave alone; and that size."""
    page = _upright(source, frame, options).pixels
    if max(page.shape[:2]) > 200 * min(page.shape[:2]):
        raise InvalidInput("the image is over 200 times as long as it is wide. Crop it.")
    width, height = pixels.patch_size(page.shape[1], len(page), rules)
    return pixels.encode(pixels.resize(page, width, height), rules.format), width, height


def _upright(source: SourceFile, frame: int, options: RenderOptions) -> _Upright:
    regions: tuple[Region, ...] = ()
    pictures: tuple[Picture, ...] = ()
    warnings, stated = list[Finding](), Stated()
    if source.format == "PDF":
        drawn = render_pdf(source, frame, options)
        page, shrunk, regions, warnings = drawn.pixels, drawn.shrunk, drawn.regions, list(drawn.warnings)
        width, height, stated, pictures = page.shape[1], len(page), drawn.stated, drawn.pictures
    else:
        page, (width, height) = decode_image(source, frame, options)
    page = pixels.without_unused_colour(page)
    if abs(page.shape[1] / len(page) * height / width - 1) > 0.1:
        page = pixels.resize(page, width, height)
    page = before_shrinking = pixels.turn(page, rotation := options.rotate)
    if rotation in (90, 270):
        width, height = height, width
    if source.format != "PDF":
        scale = sizing.image_scale(width, height, options)
        page = pixels.resize(page, max(1, int(width * scale + 1e-6)), max(1, int(height * scale + 1e-6)))
        shrunk = scale < 0.75
    if shrunk and _print_is_lost(page, before_shrinking):
        setting = "PDF_DPI" if source.format == "PDF" else "MAX_IMAGE_SIDE"
        message = (
            f"At {page.shape[1]}×{len(page)}, the print is too small to read. Raise {setting}, or send it in parts."
        )
        warnings.append(Finding("downscaled", message))
    regions = tuple(replace(region, box=turned_box(region.box, rotation)) for region in regions)
    return _Upright(page, width, height, rotation, regions, tuple(warnings), stated, pictures)


def _print_is_lost(page: Pixels, before_shrinking: Pixels) -> bool:
    if (height := ink.line_height(page)) is not None:
        return height < _LEAST_LINE_HEIGHT
    return ink.is_blank(page) and not ink.is_blank(before_shrinking)


def _strip_rows(page: Pixels, options: RenderOptions) -> list[tuple[int, int]]:
    """The first and last row of each strip. Only a long page has more than one."""
    cuts, most = [0], sizing.strip_height(options)
    if sizing.is_long(page.shape[1], len(page), options) and page.shape[1] > 2:
        # Never less than it is wide, or a wide receipt would come in slivers.
        most = max(most, page.shape[1], 64)
        while (left := len(page) - cuts[-1]) > most:
            reach = min(most, left - most // 4)
            cuts.append(ink.row_between_lines(page, cuts[-1] + reach * 2 // 3, cuts[-1] + reach)[0])
    return list(itertools.pairwise([*cuts, len(page)]))
