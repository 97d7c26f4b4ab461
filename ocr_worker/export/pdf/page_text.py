"""The drawing commands that put a page's words where they are printed, unseen."""

import itertools
import math
import re
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ocr_worker.export.pdf.font import DESCENT, SPACE_WIDTH, WIDTH, InvisibleFont
from ocr_worker.export.word_lines import goes_on_in_line
from ocr_worker.markup.scripts import has_no_spaces, is_right_to_left
from ocr_worker.model.boxes import Box, turned_box
from ocr_worker.model.region import Region, Word

# As shares of the print's size: the gap that readers take for a space, and how far a word may stand off its line.
_LEAST_GAP, _MOST_DRIFT = 0.2, 0.15
_Edges = tuple[float, float, float, float]
_Placed = tuple[str, _Edges]
# In a right-to-left word, numbers and Latin letters still run from left to right.
_LEFT_TO_RIGHT_OR_ONE = re.compile(r"[A-Za-z\d]+(?:[.,:/-][A-Za-z\d]+)*|.", re.DOTALL)


@dataclass(frozen=True)
class Sheet:
    """A PDF page's visible area, and how far it must turn clockwise to stand as it was read."""

    left: float
    bottom: float
    right: float
    top: float
    rotation: int

    def turned(self, degrees: int) -> "Sheet":
        return Sheet(self.left, self.bottom, self.right, self.top, (self.rotation + degrees) % 360)

    @property
    def aspect(self) -> float:
        """The upright page's height over its width."""
        ratio = (self.top - self.bottom) / (self.right - self.left)
        return 1 / ratio if self.rotation % 180 else ratio

    def matrix(self) -> tuple[float, ...]:
        """From 0 to 1000 on the upright page, counted from its bottom left, to the PDF's points."""
        across, up = (self.right - self.left) / 1000, (self.top - self.bottom) / 1000
        return {
            0: (across, 0, 0, up, self.left, self.bottom),
            90: (0, up, -across, 0, self.right, self.bottom),
            180: (-across, 0, 0, -up, self.right, self.top),
            270: (0, -up, across, 0, self.left, self.top),
        }[self.rotation]

    def point(self, x: float, y: float) -> tuple[float, float]:
        """For a point of a box, whose y counts from the top."""
        a, b, c, d, e, f = self.matrix()
        return a * x + c * (1000 - y) + e, b * x + d * (1000 - y) + f


def draw_regions(regions: Sequence[Region], sheet: Sheet, font: InvisibleFont, font_name: str) -> bytes:
    commands = []
    for region in regions:
        # A column of Chinese or Japanese is a line, on a page that is turned to the left.
        turn = 270 if region.role == "vertical_text" else 0
        words = [word._replace(box=word.box and turned_box(word.box, turn)) for word in region.words or ()]
        if placed := list(_placed(words, turned_box(region.box, turn))):
            matrix = " ".join(f"{value:.5f}" for value in sheet.turned(turn).matrix())
            commands += [f"q {matrix} cm BT 3 Tr", *_show(placed, font, font_name, sheet.turned(turn).aspect), "ET Q"]
    return "\n".join([*commands, ""]).encode() if commands else b""


def _placed(words: Sequence[Word], region_box: Box) -> Iterator[_Placed]:
    """A word with no box can still be found: it is squeezed in beside its neighbour."""
    first = next((word.box for word in words if word.box), None)
    if first is None:
        yield from _spread([word.text for word in words], region_box)
        return
    edge, top, bottom = first[0] - 1.0, first[1], first[3]
    for word in words:
        if word.box:
            _, top, edge, bottom = word.box
            yield word.text, word.box
        else:
            yield word.text, (edge + 0.2, top, edge := edge + 0.4, bottom)


def _spread(words: Sequence[str], box: Box) -> Iterator[_Placed]:
    """In even lines over an unchecked region, so that a search marks about the right part of it."""
    left, top, right, bottom = box
    length = sum(len(word) + 1 for word in words)
    line_count = max(1, round(math.sqrt(0.4 * length * (bottom - top) / max(1, right - left))))
    lines: list[list[str]] = [[] for _ in range(line_count)]
    position = 0
    for word in words:
        lines[position * line_count // length].append(word)
        position += len(word) + 1
    height = (bottom - top) / line_count
    for number, line in enumerate(lines):
        x, step = float(left), (right - left) / max(1, sum(len(word) + 1 for word in line) - 1)
        for word in reversed(line) if is_right_to_left("".join(line)) else line:
            yield word, (x, top + number * height, x + step * len(word), top + (number + 1) * height)
            x += step * (len(word) + 1)


def _lines(placed: Sequence[_Placed]) -> list[list[_Placed]]:
    lines, runs_left = list[list[_Placed]](), is_right_to_left("".join(text for text, _ in placed))
    for word in placed:
        if lines and goes_on_in_line(lines[-1][-1][1], word[1], runs_left=runs_left):
            lines[-1].append(word)
        else:
            lines.append([word])
    return lines


def _show(placed: Sequence[_Placed], font: InvisibleFont, font_name: str, aspect: float) -> Iterator[str]:
    """Readers take words for one line only if they have one size, and nearly one baseline."""
    x = y = 0.0
    for line in _lines(placed):
        size = round(max(1, statistics.median_low(bottom - top for _, (_, top, _, bottom) in line)), 1)
        yield f"{font_name} {size:g} Tf"
        if runs_left := is_right_to_left("".join(text for text, _ in line)):
            # A PDF holds characters from left to right, and its readers turn them round.
            line = _from_left_to_right(line)
        middle = statistics.median((top + bottom) / 2 for _, (_, top, _, bottom) in line)
        for (text, (left, top, right, bottom)), following in zip(line, [*line[1:], None], strict=True):
            drawn = "".join(reversed(_LEFT_TO_RIGHT_OR_ONE.findall(text))) if is_right_to_left(text) else text
            goes_on = has_no_spaces(text[-1]) and (following is None or has_no_spaces(following[0][0]))
            # A reader would take a gap for a space.
            right = following[1][0] if goes_on and following and following[1][0] > left else right
            if following and not goes_on and following[1][0] > left:
                # And it would drop a space that leaves no gap.
                right = min(right, max((left + right) / 2, following[1][0] - _LEAST_GAP * size * aspect))
            level = min(max((top + bottom) / 2, middle - _MOST_DRIFT * size), middle + _MOST_DRIFT * size)
            baseline = round(1000 - level - size * (0.5 - DESCENT / 1000), 1)
            stretch = 100 * max(0.2, right - left) / (size * len(drawn) * WIDTH / 1000)
            step = f"{round(left - x, 1):g} {round(baseline - y, 1):g} Td"
            x, y = x + round(left - x, 1), baseline
            shown = f"<{font.encode(drawn + ' ' * (not goes_on))}>Tj"
            shown = _last_word_first(text, font) if runs_left and " " in text and text.isascii() else shown
            yield f"{stretch:.{0 if stretch > 20 else 2}f} Tz {step}{shown}"


def _from_left_to_right(line: Sequence[_Placed]) -> list[_Placed]:
    """A right-to-left line. Several Latin words still run from left to right, and so become one phrase."""
    placed: list[_Placed] = []
    for is_latin, group in itertools.groupby(line, lambda word: word[0].isascii() and not word[0][0].isdigit()):
        words = list(group)
        lefts, tops, rights, bottoms = zip(*(box for _, box in words), strict=True)
        phrase = " ".join(text for text, _ in words), (min(lefts), min(tops), max(rights), max(bottoms))
        placed += [phrase] if is_latin else words
    return sorted(placed, key=lambda word: word[1][0])


def _last_word_first(phrase: str, font: InvisibleFont) -> str:
    """PDFium turns a right-to-left line round by the order of its words, and poppler by their places."""
    steps, position = [], 0
    for word in reversed(list(re.finditer(r"\S+", phrase))):
        steps.append(f"{position - WIDTH * word.start()}<{font.encode(word[0] + ' ')}>")
        position = WIDTH * word.end() + SPACE_WIDTH
    return f"[{''.join(steps)}]TJ"
