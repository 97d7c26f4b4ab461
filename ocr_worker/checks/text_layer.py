"""A PDF's own text for each region, where it is what the page shows. Runs in the pool's processes."""

import itertools
import re
import unicodedata
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import pypdfium2.raw as raw
from numpy.typing import NDArray

from ocr_worker.documents.pdf import opened_page
from ocr_worker.documents.pdf_characters import (
    Boxes,
    Character,
    centres_in,
    font_file,
    page_boxes,
    pixel_edges,
    read_characters,
)
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.markup.scripts import has_no_spaces, line_joint
from ocr_worker.model.boxes import Box
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.pdf import draw
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Strip

_MATH_FONT = re.compile(r"CMMI|CMSY|CMEX|MSBM|Math|Symbol", re.IGNORECASE)
_HANGUL = re.compile("[\uac00-\ud7af]")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# Grey levels.
_VISIBLE_CONTRAST = 32
# As shares of a line's height: the narrowest gap that is a space, and the widest that is none.
_NARROWEST_SPACE, _WIDEST_LETTER_GAP = 0.08, 0.13


@dataclass(frozen=True)
class LayerText:
    """What a PDF's text layer holds for a region."""

    text: str
    fonts: frozenset[str]
    # Nothing in it needs the model: no formula, superscript, table, right-to-left script or other ink.
    plain: bool


def read_layer(
    source: SourceFile, frame: int, options: RenderOptions, rotation: int, strip: Strip, boxes: Sequence[Box]
) -> list[LayerText | None]:
    """None for a region whose text is missing, unmapped, covered or crossed out."""
    shown = pixels.grey(pixels.load(strip))
    with opened_page(source, frame) as page:
        characters = read_characters(text_page := page.get_textpage())
        if not characters:
            return [None] * len(boxes)
        bounds = [picture.get_bounds() for picture in page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE])]
        cells, outlines, pictures = (
            _on_strip(page_boxes(page, rotation, rectangles), strip)
            for rectangles in ([each.cell for each in characters], [each.outline for each in characters], bounds)
        )
        font_ids = _font_ids(characters)
        text_page.close()
        background = pixels.turn(pixels.grey(_without_text(page, characters, options)), rotation)
    top = round(strip.top * len(background))
    in_doubt = _not_plainly_shown(characters, outlines, shown, background[top : top + len(shown)])
    for picture in pictures:
        # Text on or under a picture is, as a rule, a scanner's guess at that picture.
        in_doubt |= centres_in(cells, picture)
    mask = ink.ink_mask(shown)
    scale = np.array(mask.shape[::-1] * 2) / 1000
    texts: list[LayerText | None] = []
    for box in boxes:
        inside = np.flatnonzero(centres_in(cells, box))
        if not inside.size or in_doubt[inside].any():
            texts.append(None)
            continue
        chosen, places = [characters[index] for index in inside], cells[inside] * scale
        # Text that is not all of the ink cannot replace the model, but its numbers can still be checked.
        plain = _is_plain(chosen, places) and _covers_the_ink(mask, box * scale, places)
        texts.append(LayerText(_text(chosen, places), frozenset(font_ids[each.run] for each in chosen), plain))
    return texts


def _on_strip(boxes: Boxes, strip: Strip) -> Boxes:
    boxes[:, 1::2] = (boxes[:, 1::2] - 1000 * strip.top) / (strip.bottom - strip.top)
    return boxes


def _font_ids(characters: Sequence[Character]) -> dict[Any, str]:
    """By run. A merged file can hold two fonts of one name, so an embedded font is known by its data too."""
    by_font: dict[bytes, str] = {}
    ids = {}
    for run in {each.run for each in characters}:
        font = raw.FPDFTextObj_GetFont(run.handle)
        if (key := bytes(font)) not in by_font:
            by_font[key] = f"{run.font} {zlib.crc32(font_file(run)) if raw.FPDFFont_GetIsEmbedded(font) == 1 else ''}"
        ids[run] = by_font[key]
    return ids


def _without_text(page: Any, characters: Sequence[Character], options: RenderOptions) -> Pixels:
    for run in {each.run for each in characters}:
        raw.FPDFPageObj_SetIsActive(run.handle, False)
    return draw(page, options)


def _not_plainly_shown(
    characters: Sequence[Character], outlines: Boxes, shown: Pixels, background: Pixels
) -> NDArray[np.bool_]:
    """For each character: whether it is unmapped, adds no ink, or has a line, a bar or another character across it."""
    in_doubt = np.array([each.unmapped or not each.run.visible for each in characters])
    in_doubt |= _count_in(cv2.absdiff(shown, background) >= _VISIBLE_CONTRAST, pixel_edges(outlines, shown)) == 0
    # The middle alone, because an underline may touch a letter's tail, and neighbours may touch each other.
    middles = pixel_edges(outlines, shown, inset=0.3)
    edges_down = cv2.absdiff(background[1:], background[:-1]) >= _VISIBLE_CONTRAST / 2
    edges_across = cv2.absdiff(background[:, 1:], background[:, :-1]) >= _VISIBLE_CONTRAST / 2
    in_doubt |= _count_in(edges_down, middles - (0, 0, 0, 1)) + _count_in(edges_across, middles - (0, 0, 1, 0)) > 0
    # Each middle is painted with its index. One that is then partly another run's has been printed over.
    last_drawn = np.full(shown.shape, -1, np.int32)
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


def _count_in(mask: NDArray[np.bool_], boxes: NDArray[np.int_]) -> NDArray[np.int_]:
    """How many pixels of the mask each box holds."""
    sums = np.asarray(cv2.integral(mask.view(np.uint8)))
    left, top, right, bottom = boxes.clip(0, mask.shape[::-1] * 2).T
    return np.asarray(sums[bottom, right] - sums[top, right] - sums[bottom, left] + sums[top, left], int)


def _covers_the_ink(mask: NDArray[np.bool_], box: Boxes, places: Boxes) -> bool:
    """Form values and drawn letters leave ink with no character."""
    uncovered = mask.copy()
    for left, top, right, bottom in places.clip(1).astype(int).tolist():
        uncovered[top - 1 : bottom + 2, left - 1 : right + 2] = False
    left, top, right, bottom = box.astype(int).tolist()
    rest = uncovered[top:bottom, left:right]
    # Rules and underlines are ink too, but they fill much of their row or column.
    rest = rest[rest.mean(axis=1) < 0.5][:, rest.mean(axis=0) < 0.8] if rest.size else rest
    return int(np.count_nonzero(rest)) < 12


def _steps_and_gaps(places: Boxes) -> tuple[list[float], list[float]]:
    """From each character to the next, downwards and across, as shares of a line's height."""
    line = max(1e-6, float(np.median(places[:, 3] - places[:, 1])))
    return (np.diff(places[:, 3]) / line).tolist(), ((places[1:, 0] - places[:-1, 2]) / line).tolist()


def _text(chosen: Sequence[Character], places: Boxes) -> str:
    text, (steps, _) = chosen[0].text, _steps_and_gaps(places)
    # A line that stops well short of the others ends a paragraph or an item.
    stops_short = places[:, 2] < places[:, 2].max() - 6 * np.median(places[:, 3] - places[:, 1])
    for index, each in enumerate(chosen[1:]):
        if steps[index] <= 0.5:
            made_up_in_cjk = each.space_before == "made up" and has_no_spaces(text[-1]) and has_no_spaces(each.text)
            text += " " if each.space_before and not made_up_in_cjk else ""
        elif text[-1] != "\xad":
            text += "\n" if stops_short[index] or each.text in "•·" else line_joint(text, each.text)
        text += each.text
    return text.translate(_LIGATURES)


def _is_plain(chosen: Sequence[Character], places: Boxes) -> bool:
    letters, runs = {each.text for each in chosen}, {each.run for each in chosen}
    return not (
        any(_MATH_FONT.search(run.font) for run in runs)
        or len({round(run.size, 1) for run in runs}) > 1
        or any(unicodedata.bidirectional(each) in ("R", "AL") or unicodedata.combining(each) for each in letters)
        or any(unicodedata.category(each) == "Sk" for each in letters)
        or any(map(_spacing_in_doubt, itertools.pairwise(chosen), *_steps_and_gaps(places)))
    )


def _spacing_in_doubt(pair: tuple[Character, Character], step: float, gap: float) -> bool:
    first, second = pair
    if step > 0.5:
        # Korean has spaces, but breaks its lines inside words as well.
        return second.space_before != "real" and all(_HANGUL.match(each.text) for each in pair)
    if abs(step) > 0.25 or abs(gap) > 2:
        # Raised or lowered, out of order, or set in columns.
        return True
    if has_no_spaces(first.text) and has_no_spaces(second.text):
        return gap > 0.5 and second.space_before != "real"
    if second.space_before:
        # A made-up space must stand for a gap. Slanted letters reach over a real one.
        return gap < _NARROWEST_SPACE and (second.space_before == "made up" or first.text.isdigit())
    return gap > _WIDEST_LETTER_GAP
