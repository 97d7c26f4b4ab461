"""One part of a page: a paragraph, a table, a formula or a picture."""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ocr_worker.errors import WorkerError
from ocr_worker.markup.inline import bare_latex
from ocr_worker.markup.lines import Line, heading_line, read_lines
from ocr_worker.markup.marks import Mark, moved_marks, with_marks
from ocr_worker.markup.scripts import has_digit
from ocr_worker.markup.stretches import Stretch, verbatim_stretches
from ocr_worker.markup.words import printed_words
from ocr_worker.model.answer import Likelihood
from ocr_worker.model.boxes import Box, Polygon
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import HEADING_LEVELS, Kind, Role
from ocr_worker.model.verdicts import Coverage

Status = Literal["ok", "empty", "truncated", "failed", "skipped"]
InkVerdict = Literal["matched", "mismatched", "unchecked"]
WordVerdict = Literal["confirmed", "doubted", "unchecked"]
# What stands before an estimate in every output.
ESTIMATE_NOTICE = "The model's estimate from the picture:"
_CHECKBOXES = {"checked_box": "☑ ", "unchecked_box": "☐ "}


class Word(NamedTuple):
    text: str
    # None for a word that stands nowhere, or whose place could not be found.
    box: Box | None
    # For a word that goes on in the next line.
    more_boxes: tuple[Box, ...] = ()
    # None if it was only placed, and not compared.
    verdict: WordVerdict | None = None

    @property
    def is_number(self) -> bool:
        return has_digit(self.text)


def worst_number(words: Sequence[Word]) -> WordVerdict | None:
    worst_first: tuple[WordVerdict, ...] = ("doubted", "unchecked", "confirmed")
    return next((each for each in worst_first if any(word.verdict == each and word.is_number for word in words)), None)


@dataclass(frozen=True)
class PrintStyle:
    # The height of its tall letters, in thousandths of the page's shorter side.
    size: float
    # The width of its strokes, as a share of that height.
    weight: float


@dataclass(frozen=True)
class Region:
    kind: Kind
    role: Role
    # The model's own name for it.
    native_label: str
    box: Box
    polygon: Polygon = ()
    score: float | None = None
    # A heading's level, where the model gives one.
    level: int | None = None
    # Measured on the ink, for a heading.
    print_style: PrintStyle | None = None
    status: Status = "skipped"
    # As the model or the PDF gave it.
    text: str = ""
    # What the file itself states about stretches of that text.
    marks: tuple[Mark, ...] = ()
    # True for a region that was rebuilt from a result with no page data: its text is finished Markdown.
    formatted: bool = False
    source: Literal["model", "text_layer", "second_reader", "correction"] | None = None
    # Its text is no print: it is a chart's values as the model estimates them, or its description of a picture.
    is_estimate: bool = False
    # The model says that it goes on from the region before.
    continues: bool = False
    likelihood: Likelihood = field(default_factory=Likelihood)
    # Whether its text fits its ink, and its words with their boxes. Each is None unless it was asked for.
    ink: InkVerdict | None = None
    words: tuple[Word, ...] | None = None
    # The verdict on its worst number. None unless it has digits, and that was asked for.
    numbers: WordVerdict | None = None
    # For a picture: the text that the witness read in it.
    print_in_picture: str = ""
    # Its picture, as a data URL.
    figure: str | None = None
    error: WorkerError | None = None
    warnings: tuple[Finding, ...] = ()

    @property
    def printed_text(self) -> str:
        return "" if self.is_estimate else self.text

    @property
    def searchable_text(self) -> str:
        return self.printed_text or self.print_in_picture

    @property
    def is_plain_text(self) -> bool:
        """It is from a witness, which writes no markup."""
        return self.source in ("text_layer", "second_reader")

    @property
    def marked_text(self) -> str:
        return with_marks(self.text, self.marks)

    def with_text(self, text: str) -> "Region":
        """For a change to one stretch of it."""
        return replace(self, text=text, marks=moved_marks(self.marks, self.text, text))

    def with_unplaced_words(self) -> "Region":
        return replace(self, words=tuple(Word(each, None) for each in printed_words(self.searchable_text)))

    def coverage(self) -> Coverage:
        """What the witness has confirmed of its text. It needs the region's words."""
        texts = printed_words(self.printed_text)
        if self.source in ("text_layer", "correction"):
            return Coverage.of(texts, confirmed=True)
        confirmed = Coverage.of([each.text for each in self.words or () if each.verdict == "confirmed"], confirmed=True)
        return Coverage.of(texts, confirmed=False) + replace(confirmed, words=0, numbers=0)

    @property
    def heading_level(self) -> int | None:
        return self.level or HEADING_LEVELS.get(self.role)

    @functools.cached_property
    def content(self) -> tuple[Line | Stretch, ...]:
        """Its text with the markup parsed. Every output is written from this."""
        text, literal = (
            (self.text if self.kind == "formula" else self.marked_text)
            .strip()
            .replace("\r\n", "\n")
            .replace("\r", "\n"),
            self.is_plain_text or self.source == "correction",
        )
        if not text:
            return ()
        if self.kind == "formula":
            return (Stretch("formula", text if (latex := bare_latex(text)) is None else f"$$\n{latex}\n$$"),)
        if self.role == "code" and not text.startswith("```"):
            fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
            return (Stretch("code", f"{fence}\n{text}\n{fence}"),)
        if level := self.heading_level:
            return (heading_line(text, level, literal=literal),)
        if self.role == "list_item" and not re.match(r"[•▪◦●]|- (?!\d)|\d+[.)] ", text):
            text = f"• {text}"
        text, found, position = _CHECKBOXES.get(self.role, "") + text, list[Line | Stretch](), 0
        kinds = {"literal": literal, "whole_page": self.role == "page", "is_note": self.role in ("footnote", "note")}
        for stretch in () if literal else verbatim_stretches(text):
            found += [*read_lines(text[position : stretch.start], **kinds), stretch]
            position = stretch.end
        return (*found, *read_lines(text[position:], **kinds))
