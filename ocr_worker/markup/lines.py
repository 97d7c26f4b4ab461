"""Prose as lines: headings and list items where they are meant, and paragraphs everywhere else."""

import itertools
import re
from dataclasses import dataclass
from typing import NamedTuple

from ocr_worker.markup.inline import Run, read_runs

_BULLET = re.compile(r"(?:[•▪◦●][ \t]*|·(?![·\d]| ·)[ \t]*)(?=\S)")
# Before an amount, a dash is a minus and a star is a footnote's mark.
_DASH_OR_STAR = re.compile(r"([-*])[ \t]+(?=[^\s\d$€£¥*-]|\*\*\w|\$[^\s\d])")
NUMBERED = re.compile(r"([1-9]\d{0,8})\.[ \t]+(?=\S)")
# "1.Scope" and "(a)范围", but not "3.14", "2.E5", "U.S." or "(s)he".
_TIGHT_MARKER = re.compile(r"^(\d{1,3}[.)]|\((?:\d{1,3}|[a-z])\))(?=[A-Z][a-z]|[\u3040-\u9fff\uac00-\ud7af])")
# "# of units" is no heading.
HEADING_MARKS = re.compile(r"(#{2,6}|#(?![ \t]+[a-z]))[ \t]+(?=\S)")


class Line(NamedTuple):
    """A paragraph, a heading or an item of a list."""

    runs: tuple[Run, ...]
    # For a heading, from 1.
    level: int = 0
    # For an item, such as "- " or "3. ".
    marker: str = ""
    # The markers of the items that it stands inside.
    inside: tuple[str, ...] = ()


@dataclass
class _OpenItem:
    """A list item that later lines may stand inside."""

    indent_read: int
    marker: str


def read_lines(text: str, *, literal: bool, whole_page: bool, is_note: bool) -> list[Line]:
    """A model marks the headings of a `whole_page` itself. A note may start with a star."""
    if text[:1].isalpha() and len(text.splitlines()) == 1:
        # Most regions are one line that starts with a word.
        return [Line(read_runs(text.strip(), literal=literal))]
    lines = [(len(line) - len(line.lstrip()), _TIGHT_MARKER.sub(r"\1 ", line.strip())) for line in text.splitlines()]
    lines = [(indent, line) for indent, line in lines if line]
    stars_are_bullets = not is_note and sum(line.startswith("* ") for _, line in lines) > 1
    out_of_step = _numbers_out_of_step(lines)
    found: list[Line] = []
    open_items: list[_OpenItem] = []
    for position, (indent, line) in enumerate(lines):
        marker, rest = ("", line) if position in out_of_step else _list_marker(line, stars_are_bullets)
        before = None
        while open_items and (not marker or open_items[-1].indent_read >= indent):
            before = open_items.pop()
        if (
            before
            and before.marker[0].isdigit()
            and marker[:1].isdigit()
            and int(marker[:-2]) != int(before.marker[:-2]) + 1
        ):
            marker, rest = "", line
            open_items.clear()
        heading = None if marker or literal else HEADING_MARKS.match(line)
        if heading and (whole_page or len(heading[1]) > 1):
            found.append(heading_line(line, len(heading[1]), literal=False))
        else:
            found.append(Line(read_runs(rest, literal=literal), 0, marker, tuple(item.marker for item in open_items)))
        open_items += [_OpenItem(indent, marker)] if marker else []
    return found


def _list_marker(line: str, stars_are_bullets: bool) -> tuple[str, str]:
    if numbered := NUMBERED.match(line):
        return f"{numbered[1]}. ", line[numbered.end() :]
    typed = _DASH_OR_STAR.match(line)
    if bullet := _BULLET.match(line) or (typed if typed and (typed[1] == "-" or stars_are_bullets) else None):
        # "- --" would be a rule.
        return ("- ", line[bullet.end() :]) if line[bullet.end() :].strip("- \t") else ("", line)
    return "", line


def _numbers_out_of_step(lines: list[tuple[int, str]]) -> set[int]:
    """The lines of each numbered run that does not count up by one. They are dates or the like, and no list."""
    found: set[int] = set()
    numbered = [(position, indent, NUMBERED.match(line)) for position, (indent, line) in enumerate(lines)]
    for (_, is_numbered), group in itertools.groupby(numbered, lambda each: (each[1], bool(each[2]))):
        run = [(position, int(match[1])) for position, _, match in group if match]
        if is_numbered and any(second != first + 1 for (_, first), (_, second) in itertools.pairwise(run)):
            found.update(position for position, _ in run)
    return found


def heading_line(text: str, level: int, *, literal: bool) -> Line:
    marks = None if literal else HEADING_MARKS.match(text)
    return Line(read_runs(" ".join(text[marks.end() if marks else 0 :].split()), literal=literal), level)
