"""From a map of where print stands to the frame of each line, and from a frame to the line's own pixels."""

import math
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.witness.values import Frame
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pixels import Pixels

# The height of the recogniser's input.
LINE_HEIGHT = 48
# The map marks the core of each line. It is cut at the first level, and a core needs the second on average.
_CUT, _LEAST_SCORE = 0.2, 0.25
# A core grows by this many times its area over its perimeter, and by this share of its height at both ends.
_GROWTH, _MORE_AT_ENDS = 1.5, 0.1
# A core that is so many times as long as it is high shows its own direction.
_LONG = 4
# In heights of its ink: the paper that the recogniser expects around a line.
_ROOM = 0.25
_MOST_LINES = 5000


def frames_in(likelihood: NDArray[np.float32], page: Pixels) -> list[tuple[Frame, float]]:
    """Each with the map's mean inside it. Which end a line starts at is not known yet: it runs right, or down."""
    scale = np.array(page.shape[1::-1], np.float32) / likelihood.shape[::-1]
    mask = (likelihood > _CUT).view(np.uint8)
    cores = []
    for outline in cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]:
        x, y, across, down = cv2.boundingRect(outline)
        area = np.s_[y : y + down, x : x + across]
        is_a_hole = cv2.contourArea(outline, True) > 0
        if (
            min(across, down) >= 3
            and not is_a_hole
            and (score := cv2.mean(likelihood[area], mask[area])[0]) > _LEAST_SCORE
        ):
            cores.append((((outline[:, 0] + 0.5) * scale).astype(np.float32), score))
    cores = sorted(cores, key=lambda each: -each[1])[:_MOST_LINES]
    directions = [_direction(points) for points, _ in cores]
    long = [index for index, each in enumerate(directions) if each is not None]
    middles = np.array([points.mean(axis=0) for points, _ in cores]).reshape(-1, 2)

    def direction_near(index: int) -> float:
        nearest = long and long[int(np.abs(middles[long] - middles[index]).sum(axis=1).argmin())]
        return cast(float, directions[nearest]) if isinstance(nearest, int) else 0

    return [
        (_frame(points, direction_near(index) if own is None else own, float(scale.mean())), score)
        for index, ((points, score), own) in enumerate(zip(cores, directions, strict=True))
    ]


def _direction(points: NDArray[np.float32]) -> float | None:
    """From -45 to 135 degrees. None for a short core."""
    _, (across, down), angle = cv2.minAreaRect(points)
    if max(across, down) < _LONG * max(2, min(across, down)):
        return None
    return float(angle + 90 * (down > across) + 45) % 180 - 45


def _frame(points: NDArray[np.float32], angle: float, map_pixel: float) -> Frame:
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    along, down = (points @ np.array([[cos, -sin], [sin, cos]])).T
    length, height = float(np.ptp(along)) + map_pixel, float(np.ptp(down)) + map_pixel
    if height > 2.5 * length:
        # The long line beside it runs the other way.
        return _frame(points, (angle + 135) % 180 - 45, map_pixel)
    growth = _GROWTH * length * height / (2 * (length + height)) + map_pixel / 2
    at_ends = growth + _MORE_AT_ENDS * (height + 2 * growth)
    left, right, top, bottom = map(float, (along.min(), along.max(), down.min(), down.max()))
    return Frame(0, 0, angle, 0, 0).part(left - at_ends, right + at_ends, top - growth, bottom + growth)


def with_room(ink: Frame) -> Frame:
    spare = _ROOM * max(ink.height, 10)
    return ink.part(-1.5 * spare, ink.length + 1.5 * spare, -spare, ink.height + spare)


def cut_out(page: Pixels, frame: Frame) -> Pixels:
    """Level, grey, dark on light and `LINE_HEIGHT` high."""
    # Large print is cut out at its own size and then shrunk, so that thin strokes are kept.
    scale = max(1, LINE_HEIGHT / frame.height)
    (x, y), cos, sin = frame[:2], math.cos(math.radians(frame.angle)), math.sin(math.radians(frame.angle))
    to_page = np.array([[cos / scale, -sin / scale, x], [sin / scale, cos / scale, y]])
    to_page[:, 2] += to_page[:, :2].sum(axis=1) / 2 - 0.5
    size = min(32000, max(1, round(frame.length * scale))), max(1, round(frame.height * scale))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    line = cast(Pixels, cv2.warpAffine(page, to_page, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))
    line = _with_most_contrast(pixels.resize(line, max(8, round(LINE_HEIGHT * size[0] / size[1])), LINE_HEIGHT))
    # There is more paper than ink, so the median lies on the paper's side of the mean.
    (median,), mean = pixels.grey_levels_at(sample := line[::2, ::2].copy(), (0.5,)), cv2.mean(sample)[0]
    return cast(Pixels, cv2.bitwise_not(line)) if median < mean - 1 else line


def _with_most_contrast(line: Pixels) -> Pixels:
    """Red on blue has the same grey as its paper."""
    grey = pixels.grey(line)
    if line.ndim == 2:
        return grey
    deviations = cv2.meanStdDev(line[::3])[1].ravel()
    stronger = np.flatnonzero(deviations > 2 * cv2.meanStdDev(grey[::3])[1].item())
    return np.ascontiguousarray(line[..., stronger[0]]) if len(stronger) else grey
