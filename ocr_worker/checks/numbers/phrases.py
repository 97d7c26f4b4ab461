"""A page cut into phrases: the parts of its lines that wide gaps or rules keep apart, such as a table's cells.

The regions' boxes are not used, because a box that is a little off would cut a number.
Everything here runs in the pool's processes.
"""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.ink.mask import Integers, runs_of
from ocr_worker.checks.numbers.chains import find_chains
from ocr_worker.checks.numbers.page_mask import level_page
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.rendering.pixels import Pixels

# In heights of a letter: the paper around a phrase in its image.
_ABOVE, _BELOW, _BESIDE = 0.25, 0.3, 0.3
# In the same heights: how far from its last letter a sign may begin, and end.
_SIGN_GAP, _SIGN_REACH = 0.55, 1.3


@dataclass(frozen=True)
class Phrase:
    # Level, and dark on light.
    image: Pixels
    # From a pixel of the image to the page, from 0 to 1000.
    to_page: NDArray[np.float64]
    # For each column of the image, whether it has ink.
    inked: NDArray[np.bool_]
    # In pixels of the levelled page: its left, the middle of its letters, and their height.
    left: int
    middle: float
    height: float
    # From one character to the next, in the same pixels.
    pitch: float

    @property
    def box(self) -> Box:
        return self.box_between(0, 1)

    def gaps(self, least: float) -> list[float]:
        """The middle of each gap in its ink that is at least so many letters high, as a share of its width."""
        starts, ends = runs_of(self.inked)
        is_wide = starts[1:] - ends[:-1] >= least * self.height
        return list((starts[1:] + ends[:-1])[is_wide] / 2 / len(self.inked))

    def box_between(self, start: float, end: float) -> Box:
        """Around the ink between two shares of its width."""
        first, last = round(start * len(self.inked)), round(end * len(self.inked))
        if len(columns := np.flatnonzero(self.inked[first:last])):
            first, last = first + int(columns[0]), first + int(columns[-1]) + 1
        rows = (0.5 * _ABOVE * self.height, len(self.image) - 0.3 * _BELOW * self.height)
        corners = np.array([(x, y, 1) for x in (first, last) for y in rows]) @ self.to_page.T
        return box_around([[*corners.min(axis=0).tolist(), *corners.max(axis=0).tolist()]])


def find_phrases(pixels: Pixels) -> list[Phrase]:
    if not (page := level_page(pixels)):
        return []
    layers = cast(Pixels, cv2.merge((page.pixels, 255 * page.ink, 255 * page.rules_across, 255 * page.rules_down)))
    return [_phrase(chain, layers, page.to_page) for chain in find_chains(page)]


def _phrase(chain: Integers, layers: Pixels, to_page: NDArray[np.float64]) -> Phrase:
    """`layers` has the page's pixels, its letters, and its two kinds of rule."""
    x, y, across, down = chain.T
    left, right, slope = int(x[0]), int((x + across).max()), 0.0
    if len(chain) > 5 and right - left > 8 * np.median(down):
        half, bottoms = len(chain) // 2, y + down
        slope = float(np.median((bottoms[-half:] - bottoms[:half]) / np.maximum(1, x[-half:] - x[:half])))
    tops = y - slope * (x - left)
    top, bottom = float(np.percentile(tops, 12)), float(np.percentile(tops + down, 60))
    height = bottom - top
    reach = round((_SIGN_REACH + _BESIDE) * height)
    to_level = np.array([(1, 0, left - reach), (slope, 1, round(top - _ABOVE * height - slope * reach)), (0, 0, 1)])
    size = (right - left + 2 * reach, round((1 + _ABOVE + _BELOW) * height))
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    cut = cv2.warpAffine(layers, to_level[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    image, (ink, rule, upright_rule) = np.array(cut[..., 0], np.uint8), np.moveaxis(cut[..., 1:] > 127, 2, 0)
    inked = ink[round(_ABOVE * height) : round((_ABOVE + 1) * height) + 1].any(axis=0)
    walls = upright_rule.mean(axis=0) > 0.5
    start = reach - _sign_width(inked[:reach][::-1], walls[:reach][::-1], height)
    end = size[0] - reach + _sign_width(inked[-reach:], walls[-reach:], height)
    own = np.s_[:, start:end]
    paper = np.median(image[own][~ink[own]]) if not ink[own].all() else 255
    image[rule | upright_rule] = paper
    if ink[own].any() and image[own][ink[own]].mean() > paper:
        image, paper = 255 - image, 255 - paper
    # A lone digit is read badly without paper around it.
    margin = round(max(_BESIDE * height, (2.4 * height - (end - start)) / 2))
    # A pixel more on each side keeps the soft edge of the outer strokes.
    start, end = max(0, start - 1), end + 1
    to_level = to_level @ np.array([(1, 0, start - margin), (0, 1, 0), (0, 0, 1)])
    pitch = float(np.clip(np.median(np.diff(x)) if len(x) > 2 else height * 0.7, 0.5 * height, 0.72 * height))
    framed = np.pad(image[:, start:end], ((0, 0), (margin, margin)), constant_values=int(paper))
    return Phrase(
        framed, (to_page @ to_level)[:2], np.pad(inked[start:end], margin), left, top + height / 2, height, pitch
    )


def _sign_width(inked: NDArray[np.bool_], walls: NDArray[np.bool_], height: float) -> int:
    """How far beyond a phrase's last letter its low marks go, such as a minus. The columns lead away from it."""
    width = 0
    for start, end in zip(*runs_of(inked & ~np.logical_or.accumulate(walls)), strict=True):
        if start - width > _SIGN_GAP * height or end == len(inked):
            break
        width = int(end)
    return width
