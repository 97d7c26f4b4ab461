"""Which of a PDF's characters the page plainly shows. Runs in the pool's processes."""

import math
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from ocr_worker.checks.witness.strikes import STRUCK, strikes_in
from ocr_worker.checks.witness.symbol_boxes import name_the_boxes
from ocr_worker.documents.pdf import opened_page
from ocr_worker.documents.pdf_characters import (
    Boxes,
    Character,
    Run,
    font_file,
    page_boxes,
    pixel_edges,
    read_characters,
    size_on_page,
    upright_text_page,
)
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pdf import draw
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Strip

# Grey levels.
_VISIBLE_CONTRAST = 32
# Only a letter's middle counts, because an underline may touch its tail, and neighbours may touch each other.
_MIDDLE = 0.3
# The share of a font's size that is above its baseline, and how many times its height a cell may grow to.
_ASCENT, _MOST_GROWTH = 0.8, 2.5


@dataclass(frozen=True)
class Layer:
    """A page's characters. Each box is from 0 to 1000 on one strip."""

    characters: list[Character]
    # That of a level character is as high as its font's size, or higher.
    cells: Boxes
    outlines: Boxes
    # For each character: how far down its baseline is, and what `strikes_in` says of it.
    baselines: NDArray[np.float64]
    strikes: NDArray[np.int8]
    # For each character: whether it is unmapped, adds no ink, or has a bar or another character across it.
    in_doubt: NDArray[np.bool_]
    # By run.
    fonts: dict[Any, str]
    # For each character: the direction of its text, in degrees clockwise.
    angles: list[int]
    # The strip in grey, as it is drawn without any text.
    background: Pixels


def layer_of(source: SourceFile, frame: int, options: RenderOptions, strip: Strip) -> Layer | None:
    """None for a page with no visible text."""
    rotation = options.rotate
    with opened_page(source, frame) as page:
        characters = read_characters(text_page := upright_text_page(page, rotation))
        # Each with the index of one of its characters.
        runs = {each.run: each.index for each in characters}
        if not any(each.visible for each in runs):
            return None
        rectangles = ([each.cell for each in characters], [each.outline for each in characters])
        cells, outlines, origins = (
            on_strip(page_boxes(page, rotation, each), strip)
            for each in (*rectangles, [each.origin * 2 for each in characters])
        )
        fonts, turn = _font_ids(runs), page.get_rotation() + rotation
        by_run = {
            run: round((math.degrees(raw.FPDFText_GetCharAngle(text_page.raw, index)) + turn) % 360)
            for run, index in runs.items()
        }
        page_height = page.get_size()[rotation % 180 == 0] * (strip.bottom - strip.top)
        sizes = {run: 1000 * size_on_page(text_page, index) / page_height for run, index in runs.items()}
        text_page.close()
        background = pixels.turn(pixels.grey(_without_text(page, runs, options)), rotation)
    shown, top = pixels.grey(pixels.load(strip)), round(strip.top * len(background))
    is_crossed = _are_crossed(outlines, background := background[top : top + len(shown)])
    name_the_boxes(characters, runs, outlines, shown, background)
    is_level = np.array(angles := [by_run[each.run] for each in characters]) % 360 == 0
    _fill_the_line(cells, origins[:, 1], np.array([sizes[each.run] for each in characters]) * is_level)
    adds_no_ink = _count_differing(shown, background, _VISIBLE_CONTRAST, pixel_edges(outlines, shown)) == 0
    baselines = origins[:, 1] * len(shown) / 1000
    strikes = strikes_in(background, pixel_edges(cells, shown), baselines, is_crossed & is_level & ~adds_no_ink)
    # Behind a scan's hidden text, any stroke of the print may pass for a strike.
    strikes[adds_no_ink] = 0
    in_doubt = _not_plainly_shown(characters, outlines, shown) | adds_no_ink | (is_crossed & (strikes != STRUCK))
    return Layer(characters, cells, outlines, origins[:, 1], strikes, in_doubt, fonts, angles, background)


def on_strip(boxes: Boxes, strip: Strip) -> Boxes:
    boxes[:, 1::2] = (boxes[:, 1::2] - 1000 * strip.top) / (strip.bottom - strip.top)
    return boxes


def _fill_the_line(cells: Boxes, baselines: NDArray[np.float64], sizes: NDArray[np.float64]) -> None:
    """A font that is embedded in part can have cells of half its size. A Type 3 font can claim any size."""
    heights = cells[:, 3] - cells[:, 1]
    low = (heights < sizes) & (sizes < _MOST_GROWTH * heights)
    cells[low, 1] = np.minimum(cells[:, 1], baselines - _ASCENT * sizes)[low]
    cells[low, 3] = np.maximum(cells[:, 3], baselines + (1 - _ASCENT) * sizes)[low]


def _font_ids(runs: Iterable[Run]) -> dict[Any, str]:
    """By run. A merged file can hold two fonts of one name, so an embedded font is known by its data too."""
    by_font: dict[bytes, str] = {}
    ids = {}
    for run in runs:
        font = raw.FPDFTextObj_GetFont(run.handle)
        if (key := bytes(font)) not in by_font:
            by_font[key] = f"{run.font} {zlib.crc32(font_file(run)) if raw.FPDFFont_GetIsEmbedded(font) == 1 else ''}"
        ids[run] = by_font[key]
    return ids


def _without_text(page: Any, runs: Iterable[Run], options: RenderOptions) -> Pixels:
    for run in runs:
        raw.FPDFPageObj_SetIsActive(run.handle, False)
    return draw(page, options)


def _not_plainly_shown(characters: Sequence[Character], outlines: Boxes, shown: Pixels) -> NDArray[np.bool_]:
    in_doubt = np.array([each.unmapped or not each.run.visible for each in characters])
    middles = pixel_edges(outlines, shown, inset=_MIDDLE)
    # Each middle is painted with its index. One that is then partly another run's has been printed over.
    last_drawn = np.full(shown.shape, -1, np.int16 if len(characters) < 1 << 15 else np.int32)
    for index, (left, top, right, bottom) in enumerate(middles.tolist()):
        last_drawn[top:bottom, left:right] = index
    drawn = last_drawn[last_drawn >= 0]
    areas = (middles[:, 2] - middles[:, 0]) * (middles[:, 3] - middles[:, 1])
    for index in np.flatnonzero(np.bincount(drawn, minlength=len(characters)) < areas):
        left, top, right, bottom = middles[index]
        other = last_drawn[top:bottom, left:right].max()
        if characters[other].run is not characters[index].run:
            in_doubt[[index, other]] = True
    return in_doubt


def _are_crossed(outlines: Boxes, background: Pixels) -> NDArray[np.bool_]:
    """By an edge of anything that is no text."""
    middles = pixel_edges(outlines, background, inset=_MIDDLE)
    down = _count_differing(background[1:], background[:-1], _VISIBLE_CONTRAST // 2, middles - (0, 0, 0, 1))
    across = _count_differing(background[:, 1:], background[:, :-1], _VISIBLE_CONTRAST // 2, middles - (0, 0, 1, 0))
    return down + across > 0


def _count_differing(first: Pixels, second: Pixels, least: int, boxes: NDArray[np.int_]) -> NDArray[np.int_]:
    """In each box: at how many pixels the two differ by so many grey levels."""
    mask = cv2.threshold(cv2.absdiff(first, second), least - 1, 1, cv2.THRESH_BINARY)[1]
    x, y, across, down = cv2.boundingRect(mask)
    if not across:
        return np.zeros(len(boxes), int)
    sums = np.asarray(cv2.integral(mask[y : y + down, x : x + across]))
    left, top, right, bottom = (boxes - (x, y, x, y)).clip(0, (across, down) * 2).T
    return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left], int)
