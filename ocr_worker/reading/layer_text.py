"""For `fast` and `"text_layer": "use"`: a PDF's own text for each region, where it is what the page shows."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.spelling import RAISED
from ocr_worker.checks.witness.pieces import is_raised
from ocr_worker.checks.witness.values import Frame
from ocr_worker.checks.witness.visibility import Layer, layer_of, on_strip
from ocr_worker.documents.pdf_characters import (
    Boxes,
    Character,
    Run,
    centres_in,
)
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.markup.scripts import has_no_spaces, line_joint
from ocr_worker.model.boxes import Box
from ocr_worker.reading.font_proofs import Glyph, Sample
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.values import Strip
from ocr_worker.structure.hyphens import hyphen_joint

_MATH_FONT = re.compile(r"CMMI|CMSY|CMEX|MSBM|Math|Symbol", re.IGNORECASE)
_HANGUL = re.compile("[\uac00-\ud7af]")
_LIGATURES = {code: unicodedata.normalize("NFKC", chr(code)) for code in range(0xFB00, 0xFB07)}
# A sample ends at the first space after so many characters.
_SAMPLE_LENGTH = 16
# As shares of a line's height: the narrowest gap that is a space, and the widest that is none.
_NARROWEST_SPACE, _WIDEST_LETTER_GAP = 0.08, 0.13


@dataclass(frozen=True)
class LayerText:
    """What a PDF's text layer holds for a region, or what the second reader is sure of there."""

    text: str
    # All of a PDF's characters there, which must be proved before the text is used.
    samples: tuple[Sample, ...]
    # Nothing in it needs the model: no formula, raised letter, table, right-to-left script or other ink.
    plain: bool
    source: Literal["text_layer", "second_reader"] = "text_layer"


def read_layer(
    source: SourceFile, frame: int, options: RenderOptions, strip: Strip, boxes: Sequence[Box]
) -> list[LayerText | None]:
    """None for a region whose text is missing, unmapped, covered or crossed out. Runs in the pool's processes."""
    if not (layer := layer_of(source, frame, options, strip)):
        return [None] * len(boxes)
    in_doubt = layer.in_doubt | (layer.strikes > 0)
    for picture in strip.pictures:
        # Text on or under a picture is, as a rule, a scanner's guess at that picture.
        in_doubt |= centres_in(layer.cells, on_strip(np.array([picture.box], float), strip)[0])
    mask = ink.ink_mask(pixels.load(strip))
    scale = np.array(mask.shape[::-1] * 2) / 1000
    # A font that is proved in one file says nothing about a font of the same name in another.
    fonts = {run: f"{source.path} {font}" for run, font in layer.fonts.items()}
    texts: list[LayerText | None] = []
    for box in boxes:
        inside = np.flatnonzero(centres_in(layer.cells, box))
        if not inside.size or in_doubt[inside].any():
            texts.append(None)
            continue
        chosen, places = _with_raised_digits(layer, inside.tolist())
        places *= scale
        plain = _is_plain(chosen, places) and _covers_the_ink(mask, box * scale, layer.cells[inside] * scale)
        samples = tuple(_samples(layer, inside.tolist(), places, strip, fonts) if plain else ())
        text = _text(chosen, places)
        texts.append(LayerText(joined_at_hyphens(text), samples, plain) if _looks_like_text(text) else None)
    return texts


def _samples(layer: Layer, indexes: list[int], places: Boxes, strip: Strip, fonts: dict[Run, str]) -> Iterator[Sample]:
    characters, (steps, _), starts = [layer.characters[each] for each in indexes], _steps_and_gaps(places), [0]
    for at, (each, step) in enumerate(zip(characters[1:], steps, strict=True), 1):
        if step > 0.5 or (each.space_before and at - starts[-1] >= _SAMPLE_LENGTH):
            starts.append(at)
    outlines = layer.outlines[indexes] * (strip.shape[1::-1] * 2) / 1000
    for start, stop in itertools.pairwise([*starts, len(indexes)]):
        lefts, tops, rights, bottoms = outlines[start:stop].T.tolist()
        left, top, right, bottom = min(lefts), min(tops), max(rights), max(bottoms)
        # A model leaves out the hyphen that breaks a word.
        own = (each for each in characters[start:stop] if each.text != "\xad")
        if glyphs := tuple(Glyph(fonts[each.run], each.text, _outline_of(each)) for each in own):
            yield Sample(Frame(left, top, 0, max(1, right - left), max(1, bottom - top)), glyphs)


def _outline_of(character: Character) -> tuple[int, ...]:
    """From its origin, in hundredths of its cell's longer side, and so the same at any size."""
    (left, bottom, right, top), (x, y), cell = character.outline, character.origin, character.cell
    scale = 100 / max(0.01, cell[2] - cell[0], cell[3] - cell[1])
    return round((left - x) * scale), round((bottom - y) * scale), round((right - x) * scale), round((top - y) * scale)


def _with_raised_digits(layer: Layer, indexes: list[int]) -> tuple[list[Character], Boxes]:
    """Each is spelled as in m², and then counts as a level character of the print that it follows."""
    chosen, places, base = [layer.characters[each] for each in indexes], layer.cells[indexes], 0
    for at, (index, each) in enumerate(zip(indexes, chosen, strict=True)):
        is_in_its_line = places[at, 3] > places[base, 1] and places[at, 0] > places[base, 0]
        if each.text.isdecimal() and is_in_its_line and is_raised(layer, index, indexes[base]):
            chosen[at] = replace(each, text=each.text.translate(RAISED), run=chosen[base].run)
            places[at, 1::2] = places[base, 1::2]
        else:
            base = at
    return chosen, places


def joined_at_hyphens(text: str) -> str:
    """Each hyphen at the end of a line is marked as a soft one, as a text layer marks it."""
    joined, *rest = text.split("\xad")
    for piece in rest:
        drops_hyphen, separator = hyphen_joint(joined, piece, text)
        joined += ("" if drops_hyphen else "-") + separator + piece
    return joined


def _looks_like_text(layer: str) -> bool:
    """A font with a wrong character map tends to give a jumble of punctuation."""
    marks = [each for each in layer if not each.isspace() and each not in ".,"]
    return sum(each.isalnum() for each in marks) >= 0.5 * len(marks)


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
    # A bullet is often set in a font of symbols.
    letters, runs = {each.text for each in chosen}, {each.run for each in chosen if each.text != "•"}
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
