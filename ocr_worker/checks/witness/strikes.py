"""Which of a PDF's characters are struck through, judged on the page as it is drawn without its text.

So it does not matter how the line was made: as a path, a thin rectangle, a picture or an annotation.
"""

import itertools

import numpy as np
from numpy.typing import NDArray

from ocr_worker.rendering.pixels import Pixels

# A line that goes on far beyond the text may be a rule or a chart's grid, so it only crosses the characters.
STRUCK, CROSSED = 1, 2
# In heights of a character's cell. Above the baseline: where a strike runs, and how far up nothing else may be drawn.
_LOWEST, _HIGHEST, _CLEAR_UP_TO = 0.13, 0.42, 0.62
# In the same unit: the most of that room that it fills, its least length, and how far it may go on beyond the text.
_THICKEST, _SHORTEST, _OVERHANG = 0.27, 0.3, 2.5
# Grey levels; and the share of a character's width that the line must cover.
_CONTRAST, _COVERED = 40, 0.75


def strikes_in(
    background: Pixels, cells: NDArray[np.int_], baselines: NDArray[np.float64], are_crossed: NDArray[np.bool_]
) -> NDArray[np.int8]:
    """STRUCK, CROSSED or 0 for each character. All is in pixels. Only rows with one of `are_crossed` are looked at."""
    strikes = np.zeros(len(cells), np.int8)
    if are_crossed.any():
        starts = [0, *(np.flatnonzero(np.abs(np.diff(baselines)) > 1) + 1).tolist(), len(cells)]
        for row in (slice(*each) for each in itertools.pairwise(starts) if are_crossed[slice(*each)].any()):
            heights = cells[row, 3] - cells[row, 1]
            for height in np.unique(heights).tolist():
                found = _in_a_row(background, cells[row], float(baselines[row.start]), height)
                strikes[row] = np.where(heights == height, found, strikes[row])
    return strikes


def _in_a_row(background: Pixels, cells: NDArray[np.int_], baseline: float, height: float) -> NDArray[np.int8]:
    strikes = np.zeros(len(cells), np.int8)
    top, high, low, bottom = (round(baseline - each * height) for each in (_CLEAR_UP_TO, _HIGHEST, _LOWEST, 0.04))
    if top < 0 or bottom > len(background) or not top < high - 1 < low:
        return strikes
    room = background[top:bottom].astype(np.int16)
    is_ink = np.abs(room - room[0]) >= _CONTRAST
    # Paper must show above the line and below it, or it is the edge of a shaded area. A second line may follow.
    is_line = is_ink[high - top : low - top + 1].any(axis=0) & ~is_ink[: high - top - 1].any(axis=0)
    is_line &= (is_ink[:-1] & ~is_ink[1:]).any(axis=0)
    is_line &= is_ink.sum(axis=0) <= _THICKEST * height + 1
    # A rule down the page does not end it.
    is_line |= np.convolve(is_line, np.ones(9), "same") >= 5
    edges = np.flatnonzero(np.diff(np.concatenate(([False], is_line, [False])))).reshape(-1, 2)
    for start, end in (each for each in edges.tolist() if each[1] - each[0] >= _SHORTEST * height):
        shared = np.minimum(cells[:, 2], end) - np.maximum(cells[:, 0], start)
        if (under := shared >= _COVERED * (cells[:, 2] - cells[:, 0] - 1).clip(1)).any():
            overhang = max(cells[under, 0].min() - start, end - cells[under, 2].max())
            strikes[under] = STRUCK if overhang <= _OVERHANG * height else CROSSED
    return strikes
