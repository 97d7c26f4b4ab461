"""Moving the edges of a box that lies a little off, so that they cut no word."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box, box_around

# In pixels of the mask: how far around a box its words are looked for, and the room that is left around them.
_SEARCHED, _ROOM = 48, 2
# In heights of a letter: the widest gap within a word, and the highest mark that is still print.
_WORD_GAP, _HIGHEST = 0.4, 2.5
# In the same heights: how far a box may grow to each side, for a letter that it cuts, and for a word.
CUT_LETTER, CUT_WORD = 1, 4


def around_its_words(ink: NDArray[np.bool_], box: Box, others: Sequence[Box], letters_beside: float) -> Box:
    """Grown around the words that its edges cut, by up to so many letters' heights to each side.

    `ink` is the page's `ink_mask`. A word is the box's if its line's middle is, and its own is in none of the `others`.
    """
    size = np.array(ink.shape[::-1] * 2)
    left, top, right, bottom = edges = np.array(box) * size // 1000
    padded = np.concatenate(((edges[:2] - _ROOM).clip(0), edges[2:] + _ROOM))
    if np.count_nonzero(ink[padded[1] : padded[3], padded[0] : padded[2]]) == np.count_nonzero(
        ink[top:bottom, left:right]
    ):
        # Its edges cut nothing.
        return box_around([box, (1000 * padded / size).tolist()])
    origin = (edges[:2] - _SEARCHED).clip(0)
    area = np.ascontiguousarray(ink[origin[1] : bottom + _SEARCHED, origin[0] : right + _SEARCHED]).view(np.uint8)
    marks = _marks(area, origin)
    inside = marks[_have_middles_in(marks, edges) & (marks[:, 3] - marks[:, 1] > _ROOM)]
    if not len(inside):
        return box
    letter = float(np.percentile(inside[:, 3] - inside[:, 1], 75))
    words = _marks(cv2.morphologyEx(area, cv2.MORPH_CLOSE, np.ones((1, int(_WORD_GAP * letter) | 1), np.uint8)), origin)
    heights = words[:, 3] - words[:, 1]
    are_own = (letter / 2 <= heights) & (heights <= _HIGHEST * letter) & (words[:, 0] < right) & (words[:, 2] > left)
    are_own &= _have_middles_in(words, np.array((0, top, size[0], bottom)))
    are_others = _have_middles_in(words[:, None], np.array(others).reshape(-1, 4) * size // 1000).any(axis=1)
    are_own &= _have_middles_in(words, edges) | ~are_others
    if not are_own.any():
        return box
    own = np.concatenate((words[are_own, :2].min(axis=0) - _ROOM, words[are_own, 2:].max(axis=0) + _ROOM))
    furthest = edges + np.array((-letters_beside, -1, letters_beside, 1)) * letter
    limited = np.concatenate((np.maximum(own[:2], furthest[:2]), np.minimum(own[2:], furthest[2:])))
    return box_around([box, (1000 * limited / size).tolist()])


def into_a_picture(ink: NDArray[np.bool_], block: Box, picture: Box) -> Box:
    """Widens a block of print whose word the picture's box cuts. A model that is shown half a word makes up another."""
    size = np.array(ink.shape[::-1] * 2)
    left, top, right, bottom = edges = np.array(block) * size // 1000
    picture_left, picture_top, picture_right, picture_bottom = np.array(picture) * size // 1000
    if not picture_top <= (top + bottom) / 2 <= picture_bottom:
        return block
    has_ink, letter = ink[top:bottom].max(axis=0, initial=False), (bottom - top) // 2
    for side, step, distance in ((0, -1, left - picture_right), (2, 1, picture_left - right)):
        if abs(distance) <= letter:
            # The word goes on to the first gap, even where its letters touch the drawing.
            beyond = (has_ink[:left][::-1] if side == 0 else has_ink[right:])[: CUT_WORD * letter]
            marks = np.concatenate(([-1], np.flatnonzero(beyond)))
            gaps = np.flatnonzero(np.diff(marks) > max(2, _WORD_GAP * letter))
            edges[side] += step * (marks[gaps[0] if len(gaps) else -1] + 1 + _ROOM)
    return box_around([block, (1000 * edges / size).tolist()])


def _marks(area: cv2.typing.MatLike, origin: NDArray[np.int64]) -> NDArray[np.int64]:
    """Left, top, right and bottom of each, on the page's mask."""
    outlines, _ = cv2.findContours(area, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # The outline of a hole runs the other way round.
    boxes = np.array([cv2.boundingRect(each) for each in outlines if cv2.contourArea(each, True) <= 0]).reshape(-1, 4)
    return np.hstack((origin + boxes[:, :2], origin + boxes[:, :2] + boxes[:, 2:]))


def _have_middles_in(marks: NDArray[np.int64], edges: NDArray[np.int64]) -> NDArray[np.bool_]:
    middles = (marks[..., :2] + marks[..., 2:]) / 2
    return np.asarray(((edges[..., :2] <= middles) & (middles < edges[..., 2:])).all(axis=-1))
