"""A witness's words in reading order, each with its region and with its place on a level page."""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ocr_worker.checks.spelling import key_of, plain
from ocr_worker.checks.witness.values import SURE, Frame, Line, PrintedWord, Witness
from ocr_worker.model.boxes import Box, holds_middle, overlap

# In heights of a line: the widest gap between two words that belong together, and from one line to the next.
_NEAR, _LINE_SPACING = 1.5, 4
_UNSURE = 0.5


class Place(NamedTuple):
    """In pixels, on the page as it lies when print of this direction is level."""

    turn: int
    left: float
    top: float
    right: float
    bottom: float

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def middle(self) -> float:
        return (self.top + self.bottom) / 2

    def is_in_row_with(self, other: "Place") -> bool:
        shared = min(self.bottom, other.bottom) - max(self.top, other.top)
        return self.turn == other.turn and shared > 0.4 * min(self.height, other.height)

    def gap_to(self, other: "Place") -> float:
        """Across, in heights. It is negative for two that stand above each other."""
        return max(other.left - self.right, self.left - other.right) / max(1, self.height, other.height)

    def is_beside(self, other: "Place") -> bool:
        return self.is_in_row_with(other) and self.gap_to(other) < _NEAR

    def is_just_above(self, other: "Place") -> bool:
        spacing = (other.middle - self.middle) / max(1, self.height, other.height)
        return self.turn == other.turn and 0.7 < spacing < _LINE_SPACING and self.gap_to(other) < 0

    def distance_to(self, other: "Place") -> float:
        """In heights. Along a row is nearer than down the page."""
        down = abs(self.middle - other.middle) / max(1, self.height, other.height)
        return down + max(0, self.gap_to(other)) / 40 + 1000 * (self.turn != other.turn)


@dataclass(eq=False)
class SeenLine:
    # In the witness.
    index: int
    line: Line
    place: Place
    box: Box
    # The smallest region that holds its middle.
    region: int | None
    words: list["Seen"]
    # How far it sinks for each pixel of its length.
    slope: float

    def place_of(self, start: float, end: float) -> Place:
        turn, left, top, _, bottom = self.place
        lower = self.slope * (start + end - self.line.frame.length) / 2
        return Place(turn, left + start, top + lower, left + end, bottom + lower)

    @property
    def has_only_signs(self) -> bool:
        """As a row of dashes or stars. In another script the recogniser sees a few signs too, and nothing else."""
        signs = Counter("".join(each.spelled for each in self.words))
        are_many = 2 * signs.total() >= len(self.line.blots) or any(signs[each] > 3 for each in "*-=_~#")
        return are_many and not any(each.key for each in self.words)


@dataclass(eq=False)
class Seen:
    word: PrintedWord
    line: SeenLine
    spelled: str
    # Empty for a word of signs alone.
    key: str
    box: Box
    # Among the sheet's words.
    index: int = 0

    @functools.cached_property
    def place(self) -> Place:
        return self.line.place_of(self.word.start, self.word.end)

    @property
    def is_sure(self) -> bool:
        return self.word.certainty >= SURE

    @property
    def frame(self) -> Frame:
        return self.line.line.frame.part(self.word.start, self.word.end, 0, self.line.line.frame.height)


class Sheet:
    def __init__(self, witness: Witness, regions: Sequence[Box]) -> None:
        self.witness, self._regions = witness, sorted(enumerate(regions), key=lambda each: overlap(each[1], each[1]))
        by_region = defaultdict(list)
        for index, line in enumerate(witness.lines):
            seen = self._seen(index, line)
            by_region[len(regions) if seen.region is None else seen.region].append(seen)
        self.lines = [line for _, own in sorted(by_region.items()) for row in in_rows(own) for line in row]
        self.words = [word for line in self.lines for word in line.words]
        for index, word in enumerate(self.words):
            word.index = index

    @functools.cached_property
    def _skews(self) -> dict[int, float]:
        """By direction. Long lines count most."""
        by_turn = defaultdict[int, list[float]](list)
        for frame in (each.frame for each in self.witness.lines):
            by_turn[frame.turn] += [(frame.angle - frame.turn + 180) % 360 - 180] * (
                1 + int(frame.length / frame.height) // 4
            )
        return {turn: float(np.median(skews)) for turn, skews in by_turn.items()}

    def _seen(self, index: int, line: Line) -> SeenLine:
        frame, box = line.frame, self.witness.box(line.frame)
        level = math.radians(frame.turn + self._skews[frame.turn])
        x, y = frame.point(0, frame.height / 2)
        left, middle = x * math.cos(level) + y * math.sin(level), y * math.cos(level) - x * math.sin(level)
        slope = math.sin(math.radians(frame.angle) - level)
        top = middle + slope * frame.length / 2 - frame.height / 2
        place = Place(frame.turn, left, top, left + frame.length, top + frame.height)
        region = next((number for number, each in self._regions if holds_middle(each, box)), None)
        seen = SeenLine(index, line, place, box, region, [], slope)
        boxes = self.witness.boxes_along(frame, (each[1:3] for each in line.words))
        for word, own in zip(line.words, boxes, strict=True):
            # One unsure character is most often a mark or a speck.
            key = key_of(word.text) if len(word.text) > 1 or word.certainty >= _UNSURE else ""
            seen.words.append(Seen(word, seen, plain(word.text), key, own))
        return seen


def in_rows(lines: Sequence[SeenLine]) -> list[list[SeenLine]]:
    """From top to bottom, and each from left to right."""
    rows: list[list[SeenLine]] = []
    for line in sorted(lines, key=lambda each: (each.place.turn, each.place.middle)):
        if rows and rows[-1][0].place.is_in_row_with(line.place):
            rows[-1].append(line)
        else:
            rows.append([line])
    return [sorted(row, key=lambda each: each.place.left) for row in rows]


def in_columns(lines: Sequence[SeenLine], *, runs_left: bool) -> list[SeenLine]:
    """As prose is read: the page is cut at a gutter if it has one, and else at its widest gap between two rows."""
    for start, end in (("left", "right"), ("top", "bottom")):
        ordered = sorted(lines, key=lambda each: getattr(each.place, start))
        reached = itertools.accumulate((getattr(each.place, end) for each in ordered), max)
        gaps = [getattr(each.place, start) - edge for each, edge in zip(ordered[1:], reached, strict=False)]
        if gaps and max(gaps) > ordered[0].place.height:
            cut = gaps.index(max(gaps)) + 1
            parts = (ordered[:cut], ordered[cut:])[:: -1 if runs_left and start == "left" else 1]
            return [line for part in parts for line in in_columns(part, runs_left=runs_left)]
    return [line for row in in_rows(lines) for line in row[:: -1 if runs_left else 1]]
