"""A PDF's own text as a witness, wherever the page shows it. Runs in the pool's processes."""

import itertools
import re
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from ocr_worker.checks.spelling import RAISED, is_ideograph
from ocr_worker.checks.witness.drawn_boxes import empty_boxes
from ocr_worker.checks.witness.pieces import pieces_in
from ocr_worker.checks.witness.shapes import shapes_in
from ocr_worker.checks.witness.values import Frame, Line, PrintedWord, Witness
from ocr_worker.checks.witness.visibility import Layer, layer_of
from ocr_worker.documents.pdf_characters import Boxes, boxes_between, pixel_edges
from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.rendering import pixels
from ocr_worker.rendering.values import Strip

# In heights of a character's cell: the gaps that end a word and a line, and how far up a raised character stands.
_WORD_GAP, _LINE_GAP, _RAISED_BY = 0.14, 1.2, 0.15
# A PDF often holds these otherwise than they are read: loose accents, and scripts that join or reorder their letters.
_OFTEN_HELD_OTHERWISE = re.compile("[\u0590-\u17ff\ufb1d-\ufdff\ufe70-\ufeff¨¯´¸ˆˇ˘˙˚˛˜˝]")
_UNSURE = 0.5
# In degrees. A watermark slants more.
_MOST_SKEW = 15


def pdf_witness(source: SourceFile, frame: int, options: RenderOptions, strip: Strip) -> Witness | None:
    """All other print is in it as shapes. None for a page with no visible text."""
    if not (layer := layer_of(source, frame, options, strip)):
        return None
    page, lines, shown = pixels.grey(pixels.load(strip)), list[Line](), list[int]()
    scale, level_lines = np.array(page.shape[::-1] * 2) / 1000, list[list[list[int]]]()
    doubts = layer.in_doubt.tolist()
    for angle, run in itertools.groupby(range(len(layer.characters)), layer.angles.__getitem__):
        own = list(run)
        cells, outlines = (_levelled(each[own] * scale, angle) for each in (layer.cells, layer.outlines))
        for words in _words_by_line(layer, own, cells):
            level_lines += [] if angle % 360 else [[[own[at] for at in word] for word in words]]
            # A word with a character in doubt is left to the second reader.
            in_doubt = (any(doubts[own[each[0]] : own[each[-1]] + 1]) for each in words)
            for is_in_doubt, some in itertools.groupby(zip(in_doubt, words, strict=True), lambda each: each[0]):
                if not is_in_doubt:
                    kept = [word for _, word in some]
                    lines.append(_line(layer, own, kept, cells, outlines, angle))
                    shown += own[kept[0][0] : kept[-1][-1] + 1]
    if not lines and not layer.strikes.any():
        return None
    # Behind the characters that were read stands the page as it is drawn without its text.
    rest, edges = page.copy(), pixel_edges(layer.outlines[shown], page) + np.array((-2, -2, 2, 2))
    for left, top, right, bottom in edges.clip(0).tolist():
        rest[top:bottom, left:right] = layer.background[top:bottom, left:right]
    shapes = list(shapes_in(rest))
    is_read = not any(len(each.blots) > 1 for each in shapes)
    pieces = (*pieces_in(layer, level_lines), *empty_boxes(layer, page, shapes))
    return Witness(page.shape[1], len(page), (*lines, *shapes), is_read=is_read, pieces=pieces)


def _levelled(boxes: Boxes, angle: float) -> Boxes:
    """As they stand when the page is turned so that text of this direction runs to the right."""
    cos, sin = np.cos(np.radians(angle)), np.sin(np.radians(angle))
    return boxes_between(boxes.reshape(-1, 2) @ np.array([[cos, -sin], [sin, cos]]))


def _words_by_line(layer: Layer, own: Sequence[int], cells: Boxes) -> Iterator[list[list[int]]]:
    """Each word is its indexes in `own`."""
    heights, middles = cells[:, 3] - cells[:, 1], (cells[:, 1] + cells[:, 3]) / 2
    sizes = np.maximum(heights[1:], heights[:-1]).clip(1)
    # Text that runs to the left has its gaps on the other side.
    gaps = np.maximum(cells[1:, 0] - cells[:-1, 2], cells[:-1, 0] - cells[1:, 2]) / sizes
    characters = layer.characters[own[0] : own[-1] + 1]
    are_ideographs = np.array([not each.text.isascii() and is_ideograph(each.text) for each in characters])
    follow_a_space = np.array([each.space_before == "real" for each in characters])
    ends_a_line = (gaps > _LINE_GAP) | (np.abs(np.diff(middles)) > sizes / 2)
    ends_a_word = ends_a_line | (gaps > _WORD_GAP) | follow_a_space[1:] | are_ideographs[1:] | are_ideographs[:-1]
    words, starts_of_lines = list[list[int]](), set((np.flatnonzero(ends_a_line) + 1).tolist())
    for start, stop in itertools.pairwise([0, *(np.flatnonzero(ends_a_word) + 1).tolist(), len(own)]):
        if start in starts_of_lines:
            yield words
            words = []
        words.append(list(range(start, stop)))
    yield words


def _line(
    layer: Layer, own: Sequence[int], words: list[list[int]], cells: Boxes, outlines: Boxes, angle: float
) -> Line:
    whole = outlines[words[0][0] : words[-1][-1] + 1]
    (left, top), (right, bottom) = whole[:, :2].min(axis=0).tolist(), whole[:, 2:].max(axis=0).tolist()
    printed, lefts, rights = [], whole[:, 0].tolist(), whole[:, 2].tolist()
    for word in words:
        text, part = _text(layer, own, word, cells), slice(word[0] - words[0][0], word[-1] + 1 - words[0][0])
        certainty = _UNSURE if _OFTEN_HELD_OTHERWISE.search(text) else 1
        printed.append(PrintedWord(text, min(lefts[part]) - left, max(rights[part]) - left, certainty))
    fonts = Counter(layer.fonts[layer.characters[own[word[0]]].run] for word in words)
    return Line(
        Frame(0, 0, angle, 0, 0).part(left, right, top, max(bottom, top + 1)),
        tuple(printed),
        np.array(sorted((each.start, each.end) for each in printed), np.float32),
        is_plain_print=abs((angle + 45) % 90 - 45) <= _MOST_SKEW,
        font=fonts.most_common(1)[0][0],
    )


def _text(layer: Layer, own: Sequence[int], word: list[int], cells: Boxes) -> str:
    letters, base = layer.characters[own[word[0]] : own[word[-1]] + 1], word[0]
    if len({each.run for each in letters}) == 1:
        return unicodedata.normalize("NFC", "".join([each.text for each in letters]))
    text = ""
    for index, each in zip(word, letters, strict=True):
        (_, top, _, foot), (_, own_top, _, own_foot) = cells[base], cells[index]
        is_raised = foot - own_foot > _RAISED_BY * (foot - top) and own_foot - own_top < 0.9 * (foot - top)
        text, base = text + (each.text.translate(RAISED) if is_raised else each.text), base if is_raised else index
    return unicodedata.normalize("NFC", text)
