"""For `fast`: the second reader's text for each region, where it is sure of every character. Runs in the pool."""

import itertools
import re
from collections.abc import Iterator, Sequence

import cv2
import numpy as np

from ocr_worker.checks.witness.frames import cut_out, with_room
from ocr_worker.checks.witness.values import Frame, Line, Steps, Witness
from ocr_worker.model.boxes import Box, box_around, holds_middle
from ocr_worker.reading.layer_text import LayerText, joined_at_hyphens
from ocr_worker.rendering import ink, pixels
from ocr_worker.rendering.pixels import Pixels
from ocr_worker.rendering.values import Strip

# Chosen from the curve in docs/performance.md.
LEAST_CERTAINTY = 0.8
# Latin letters, digits and the signs of prose. Any other may belong to a formula or to another script.
_PLAIN = re.compile(r"[A-Za-zÀ-ÖØ-öø-ž0-9.,;:!?'\"‘’“”„«»()\[\]/%&@§$€£¥•–—-]+")
# The recogniser reads a raised or lowered character as a level one, as in m² or in a footnote's mark.
_MAY_BE_RAISED = re.compile(r"[^\W\d][.,;:)”]*\d")
# In heights of a line: how far below the one before it the next one stands at least, and when one stops short.
_NEXT_ROW, _SHORT_BY = 0.7, 8
# In pixels of the mask of ink.
_LOWEST_MARK = 4
# For a line as it is cut out.
_THICKER_THAN_A_STROKE = np.ones((12, 12), np.uint8)
_SPACE = ord(" ")


def read_sure_text(witness: Witness, strip: Strip, boxes: Sequence[Box]) -> list[LayerText | None]:
    return [
        LayerText(found[0], (), plain=True, source="second_reader") if found and found[1] >= LEAST_CERTAINTY else None
        for found in texts_with_certainty(witness, strip, boxes)
    ]


def texts_with_certainty(witness: Witness, strip: Strip, boxes: Sequence[Box]) -> Iterator[tuple[str, float] | None]:
    """Each with the certainty of its weakest character. None for a region that holds anything but lines of prose."""
    page = pixels.grey(pixels.load(strip))
    by_region, unplaced = [list[Line]() for _ in boxes], _unread_marks(witness, page)
    for line in witness.lines:
        words = witness.boxes_along(line.frame, [each[1:3] for each in line.words] or [(0, line.frame.length)])
        # A line may run on into the next column. On a skewed page, it may lie in the boxes of two regions.
        homes = [index for index, box in enumerate(boxes) if all(holds_middle(box, each) for each in words)]
        if len(homes) == 1:
            by_region[homes[0]].append(line)
        else:
            unplaced += words
    for box, own in zip(boxes, by_region, strict=True):
        lines = _in_order(own) if own and not any(holds_middle(box, each) for each in unplaced) else []
        if lines and all(_is_prose(each) and not _has_a_blot(page, each) for each in lines):
            yield _text(lines), min(certainty_of(Steps.unpacked(word.steps)) for line in lines for word in line.words)
        else:
            yield None


def _unread_marks(witness: Witness, page: Pixels) -> list[Box]:
    """Those of a letter's shape that lie in no line."""
    mask = ink.ink_mask(page).view(np.uint8)
    for corners in (with_room(each.frame).corners() for each in witness.lines):
        cv2.fillConvexPoly(mask, np.rint(np.array(corners) * len(mask) / witness.height).astype(np.int32), 0)
    marks = ink.glyph_boxes(mask.view(np.bool_), _LOWEST_MARK)
    edges = np.hstack([marks[:, :2], marks[:, :2] + marks[:, 2:4]]) * 1000 / (mask.shape[::-1] * 2)
    return [box_around([each]) for each in edges.tolist()]


def certainty_of(steps: Steps) -> float:
    """How sure it is of the weakest character of a word, and that no other character stands between two of them."""
    best = np.concatenate(([_SPACE], steps.characters[:, 0], [_SPACE]))
    # It does not matter at which of two neighbouring steps a character is seen.
    near = np.stack((best[:-2], best[1:-1], best[2:], np.zeros_like(best[2:])), axis=1)
    are_others = (steps.characters[:, :, None] != near[:, None, :]).all(axis=2)
    runs = itertools.groupby(
        zip(best[1:-1].tolist(), steps.probabilities[:, 0].tolist(), strict=True), lambda each: each[0]
    )
    peaks = [max(each for _, each in run) for code, run in runs if code not in (0, _SPACE)]
    return float(min([*peaks, 1 - (steps.probabilities * are_others).sum(axis=1).max(initial=0)]))


def _in_order(lines: Sequence[Line]) -> list[Line]:
    """Empty if two stand in one row, as the cells of a table do."""
    longest = max(lines, key=lambda each: each.frame.length).frame
    ordered = sorted(lines, key=lambda each: _seen_from(longest, each.frame.middle)[1])
    steps = np.diff([_seen_from(longest, each.frame.middle)[1] for each in ordered])
    return ordered if (steps > _NEXT_ROW * longest.height).all() else []


def _seen_from(frame: Frame, point: tuple[float, float]) -> tuple[float, float]:
    """How far along the frame's direction it lies, and how far down."""
    turned = complex(point[0] - frame.x, point[1] - frame.y) * np.exp(-1j * np.radians(frame.angle))
    return float(turned.real), float(turned.imag)


def _is_prose(line: Line) -> bool:
    if line.font or not line.words or not line.is_plain_print or line.frame.turn:
        return False
    spans, middles = np.array([each[1:3] for each in line.words]), line.blots.mean(axis=1)[:, None]
    has_all_its_ink = ((spans[:, 0] <= middles) & (middles <= spans[:, 1])).any(axis=1).all()
    texts = (each.text for each in line.words)
    return bool(has_all_its_ink) and all(
        _PLAIN.fullmatch(each) and not _MAY_BE_RAISED.search(each) and not line.may_hide_a_mark(each) for each in texts
    )


def _has_a_blot(page: Pixels, line: Line) -> bool:
    """The recogniser passes over what a blot or a bar covers, and is sure of the rest."""
    mask = cv2.threshold(cut_out(page, with_room(line.frame)), 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1]
    return bool(cv2.erode(mask, _THICKER_THAN_A_STROKE, borderValue=0).any())


def _text(lines: Sequence[Line]) -> str:
    """A line that stops well short of the others ends a paragraph or an item."""
    longest = max(lines, key=lambda each: each.frame.length).frame
    ends = [_seen_from(longest, each.frame.point(each.frame.length, 0))[0] for each in lines]
    text, *others = (" ".join(word.text for word in line.words) for line in lines)
    for end, following in zip(ends, others, strict=False):
        if re.search(r"\w-$", text):
            text = f"{text[:-1]}\xad{following}"
        else:
            is_short = end < max(ends) - _SHORT_BY * longest.height
            text += ("\n" if is_short or following.startswith("•") else " ") + following
    return joined_at_hyphens(text)
