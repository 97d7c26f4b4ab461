"""Making skewed or bent lines level, by moving each upright band of a mask up or down."""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.mask import BAND, Integers, Mask

# Bands this far apart are compared, at up to this many rows up or down. That covers about 5 degrees.
_DISTANCE, _MOST_ROWS = 3, 9


def slope_of(bands: NDArray[np.uint8]) -> float:
    """The rows by which lines fall from one band to the next."""
    distance = min(_DISTANCE, bands.shape[1] - 1)
    reach = _MOST_ROWS * distance // _DISTANCE
    profiles = np.pad(bands.T.astype(np.float32), ((0, 0), (reach, reach)))
    first, second = profiles[:-distance].ravel(), profiles[distance:].ravel()
    if not len(first) or not (agreement := np.correlate(second, first[reach:-reach])).any():
        return 0
    best = int(agreement[1:-1].argmax()) + 1
    before, peak, after = agreement[best - 1 : best + 2].tolist()
    between = (after - before) / (4 * peak - 2 * before - 2 * after) if peak > max(before, after) else 0
    return float(best - reach + between) / distance


def follow_lines(bands: NDArray[np.uint8], slope: float) -> Integers:
    """How far the lines have fallen in each band. Each band is fitted to those on its left."""
    height, count = bands.shape
    margin = int((abs(slope) + 1) * count) + 4
    profiles = np.pad(bands.T.astype(np.float32), ((0, 0), (2 * margin, 2 * margin)))
    seen, fall, falls = np.zeros(height + 2 * margin, np.float32), 0.0, []
    for profile in profiles:
        start = margin + round(fall)
        up, level, down = np.correlate(profile[start - 1 : start + 1 + len(seen)], seen).tolist()
        step = 0 if 1.01 * level >= max(up, down) else 1 if down > up else -1
        seen = 0.8 * seen + profile[start + step : start + step + len(seen)]
        falls.append(round(fall) + step)
        fall += 0.5 * step + slope
    return np.array([fall - max(falls) for fall in falls])


def levelled(mask: Mask, falls: Integers) -> Mask:
    """Row y of the result is row y + fall of the mask. No fall is above 0."""
    result = np.zeros((len(mask) - falls.min(), mask.shape[1]), np.uint8)
    edges = [0, *(np.flatnonzero(np.diff(falls)) + 1).tolist(), len(falls)]
    for first, end in pairwise(edges):
        columns = slice(first * BAND, end * BAND)
        result[-falls[first] : len(mask) - falls[first], columns] = mask[:, columns]
    return result


def leans_of(height: int, slope: float) -> Integers:
    """How far each row must move right, for the columns of a skewed page to stand upright."""
    leans = np.round(np.arange(height) * slope / BAND).astype(np.int64)
    return leans - int(leans.min())


def upright(mask: Mask, leans: Integers) -> Mask:
    result = np.zeros((len(mask), mask.shape[1] + -(-leans.max() // BAND) * BAND), np.uint8)
    edges = [0, *(np.flatnonzero(np.diff(leans)) + 1).tolist(), len(leans)]
    for first, end in pairwise(edges):
        result[first:end, leans[first] : leans[first] + mask.shape[1]] = mask[first:end]
    return result
