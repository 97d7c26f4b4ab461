"""How far a reading is from the known text."""

import html
import re
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from ocr_worker.model.boxes import overlap
from ocr_worker.proving.known_pages import KnownPage
from ocr_worker.wire import Json

# Commands that set only a formula's spaces or its font.
_LATEX_LOOK = r"\\[,;:! ]|\\(?:q?quad|mathrm|mathit|text|displaystyle)\b"
# Tags, the line under a pipe table's header, and the signs of Markdown and LaTeX. A price's dollar sign is text.
_MARKUP = re.compile(rf"{_LATEX_LOOK}|" + r"</?\w+[^<>]*>|-{3,}|\\[()\[\]]|\$(?!\d)|[#*|\\{}^_]")
_NUMBER = re.compile(r"(?:(?<!\w)-)?\d+(?:[.,:]\d+)*")


@dataclass(frozen=True)
class Errors:
    """The edits that would mend a reading, beside the length of the true text."""

    edits: int = 0
    length: int = 0

    def __add__(self, other: "Errors") -> "Errors":
        return Errors(self.edits + other.edits, self.length + other.length)

    @property
    def rate(self) -> float | None:
        return round(self.edits / self.length, 4) if self.length else None


def character_errors(truth: str, markdown: str) -> Errors:
    """Spaces do not count."""
    return _between("".join(truth.split()), "".join(_plain(markdown).split()))


def digit_errors(truth: str, markdown: str) -> Errors:
    """A number's sign and marks count as digits."""
    return _between("".join(_NUMBER.findall(truth)), "".join(_NUMBER.findall(_plain(markdown))))


def words_in_place(page: KnownPage, regions: list[Json]) -> int:
    """How many of the page's words have a box on a line that holds them."""
    found = [word for region in regions for word in region.get("words", ()) if word["bbox_2d"]]
    return sum(
        any(
            word["text"] == text and 2 * overlap(word["bbox_2d"], box) >= overlap(word["bbox_2d"], word["bbox_2d"]) > 0
            for word in found
        )
        for (line, *_), box in zip(page.texts, page.boxes, strict=True)
        for text in line.split()
    )


def bare_formulas(markdown: str) -> str:
    return re.sub(rf"{_LATEX_LOOK}|[\s{{}}]", "", markdown)


def _plain(markdown: str) -> str:
    return html.unescape(_MARKUP.sub(" ", markdown)).replace("−", "-")


def _between(truth: str, read: str) -> Errors:
    return Errors(Levenshtein.distance(truth, read), len(truth))
