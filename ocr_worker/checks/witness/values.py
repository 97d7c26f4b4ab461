"""What a witness has seen: lines of words, each with its place and its certainty. Lengths are in pixels."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ocr_worker.model.boxes import Box, box_within_page

# A word with this certainty may contradict the model.
SURE = 0.9
# So many characters are kept of each of the recogniser's steps.
KEPT = 5
PACKED_STEP = 8 * KEPT


class Steps(NamedTuple):
    """For each step along a line: the few characters that the recogniser finds likeliest, and their probabilities."""

    # Code points, the likeliest first. 0 stands for no character.
    characters: NDArray[np.int32]
    probabilities: NDArray[np.float32]

    def packed(self) -> bytes:
        """`PACKED_STEP` bytes for each step. Small arrays would be slow to pass between processes."""
        return np.hstack((self.characters, self.probabilities.view(np.int32))).tobytes()

    @staticmethod
    def unpacked(data: bytes) -> "Steps":
        numbers = np.ndarray((len(data) // PACKED_STEP, 2 * KEPT), np.int32, data)
        return Steps(numbers[:, :KEPT], numbers[:, KEPT:].view(np.float32))


class PrintedWord(NamedTuple):
    text: str
    # Along its line.
    start: float
    end: float
    # The mean of its characters'. It is 1 for a PDF's own text.
    certainty: float
    # From `Steps.packed`. It is empty for a PDF's own text.
    steps: bytes = b""


class Frame(NamedTuple):
    """A rectangle that may lie askew."""

    # Its upper left corner, as its text is read.
    x: float
    y: float
    # The direction of its text, in degrees clockwise.
    angle: float
    length: float
    height: float

    def point(self, along: float, down: float) -> tuple[float, float]:
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        return self.x + along * cos - down * sin, self.y + along * sin + down * cos

    @property
    def middle(self) -> tuple[float, float]:
        return self.point(self.length / 2, self.height / 2)

    @property
    def turn(self) -> int:
        """The right angle that is nearest to its direction."""
        return round(self.angle / 90) * 90 % 360

    def part(self, start: float, end: float, top: float, bottom: float) -> "Frame":
        return Frame(*self.point(start, top), self.angle, end - start, bottom - top)

    def corners(self, spare: float = 0) -> list[tuple[float, float]]:
        """Clockwise, with so much room on every side."""
        start, end, top, bottom = -spare, self.length + spare, -spare, self.height + spare
        return [self.point(*each) for each in ((start, top), (end, top), (end, bottom), (start, bottom))]

    def reversed(self) -> "Frame":
        return Frame(*self.point(self.length, self.height), (self.angle + 180) % 360, self.length, self.height)


@dataclass(frozen=True)
class Line:
    """Print that stands together: a line of a column, or of a table's cell."""

    # As high as its ink.
    frame: Frame
    # Without any, or with none that is sure, only its shape is known.
    words: tuple[PrintedWord, ...] = ()
    # Where each run of ink starts and ends.
    blots: NDArray[np.float32] = field(default_factory=lambda: np.empty((0, 2), np.float32))
    # False for what a model may rightly pass over: a watermark, print from the back, or a mark that may be dirt.
    is_plain_print: bool = True
    # For a PDF's own text.
    font: str | None = None
    # It was scanned with so few pixels that the recogniser can miss a decimal mark and still be sure.
    is_coarse: bool = False

    def may_hide_a_mark(self, word: str) -> bool:
        """Whether a word of it, such as 24, could be printed as 2.4."""
        return self.is_coarse and bool(re.fullmatch(r"\D*\d\d+\D*", word))

    def as_shape(self) -> "Line":
        return replace(self, words=(), font=None)

    def __reduce__(self) -> tuple[Any, ...]:
        """Every line passes between processes several times, and plain tuples are far quicker to pickle."""
        words, blots = list(map(tuple, self.words)), self.blots.tobytes()
        return _line_from, (tuple(self.frame), words, blots, self.is_plain_print, self.font, self.is_coarse)


def _line_from(
    frame: Any, words: list[Any], blots: bytes, is_plain_print: bool, font: str | None, is_coarse: bool
) -> Line:
    runs = np.frombuffer(blots, np.float32).reshape(-1, 2)
    return Line(Frame._make(frame), tuple(map(PrintedWord._make, words)), runs, is_plain_print, font, is_coarse)


class Piece(NamedTuple):
    """Characters of a PDF that are struck, that a longer line crosses, that tie a footnote, or that are a checkbox."""

    kind: Literal["struck", "crossed", "cites", "note", "ticked", "unticked"]
    box: Box
    # For "cites" and "note", the footnote's label. "cites" may have several, with commas.
    text: str = ""
    # For those two: the word that the label follows or precedes, and its box. For "note", the box of its last word too.
    # A checkbox that is drawn has the box of its label's nearest character.
    word: str = ""
    word_box: Box | None = None
    last_box: Box | None = None


@dataclass(frozen=True)
class Witness:
    """For one strip."""

    width: int
    height: int
    lines: tuple[Line, ...] = ()
    # False if some of its print was only found, because there is no second reader.
    is_read: bool = True
    # It has more print than the second reader reads of one strip.
    is_too_much: bool = False
    # What a PDF's own text shows beside its words.
    pieces: tuple[Piece, ...] = ()

    @cached_property
    def only_places_words(self) -> bool:
        return self.is_too_much or not (self.is_read or any(each.font for each in self.lines))

    @cached_property
    def turned_lines(self) -> list[Line]:
        return [each for each in self.lines if each.frame.turn]

    def box(self, frame: Frame) -> Box:
        return self.boxes_along(frame, [(0, frame.length)])[0]

    def boxes_along(self, frame: Frame, spans: Iterable[tuple[float, float]]) -> list[Box]:
        """One for each start and end along the frame."""
        cos, sin = math.cos(math.radians(frame.angle)), math.sin(math.radians(frame.angle))
        across, down = 1000 / self.width, 1000 / self.height
        left, right = sorted((frame.x, frame.x - frame.height * sin))
        top, bottom = sorted((frame.y, frame.y + frame.height * cos))
        boxes = []
        for start, end in spans:
            x1, x2, y1, y2 = start * cos, end * cos, start * sin, end * sin
            if x1 > x2:
                x1, x2 = x2, x1
            if y1 > y2:
                y1, y2 = y2, y1
            boxes.append(
                box_within_page((left + x1) * across, (top + y1) * down, (right + x2) * across, (bottom + y2) * down)
            )
        return boxes
