"""Lines of prose as Markdown: headings and lists where they are meant, and plain text everywhere else."""

import itertools
import re
from dataclasses import dataclass

from ocr_worker.export.escaping import escape_inline, escape_start
from ocr_worker.structure.plain_text import HEADING_MARKS

_BULLET = re.compile(r"(?:[•▪◦●][ \t]*|·(?![·\d]| ·)[ \t]*)(?=\S)")
# Before an amount, a dash is a minus and a star is a footnote's mark.
_DASH_OR_STAR = re.compile(r"([-*])[ \t]+(?=[^\s\d$€£¥*-]|\*\*\w|\$[^\s\d])")
NUMBERED = re.compile(r"([1-9]\d{0,8})\.[ \t]+(?=\S)")
# "1.Scope" and "(a)范围", but not "3.14", "2.E5", "U.S." or "(s)he".
_TIGHT_MARKER = re.compile(r"^(\d{1,3}[.)]|\((?:\d{1,3}|[a-z])\))(?=[A-Z][a-z]|[\u3040-\u9fff\uac00-\ud7af])")
# Inline code is matched only to be passed over.
_DOLLARS = re.compile(r"`[^`\n]+`|(?<![\\$])\$([^$\n]+)\$(?!\$)")


@dataclass(frozen=True)
class Style:
    # The text is a PDF's own, so nothing in it is markup.
    literal: bool = False
    # The model read a whole page, and so marks its headings itself.
    whole_page: bool = False
    # A footnote may start with a star.
    is_note: bool = False
    # More text will be joined to its first or last line.
    joined: bool = False


@dataclass
class _OpenItem:
    """A list item that later lines may stand inside."""

    indent_read: int
    marker: str


def prose_markdown(text: str, style: Style) -> str:
    """Each line becomes a paragraph or a list item, because Markdown would run single lines together."""
    if text[:1].isalpha() and len(text.splitlines()) == 1:
        # Most regions are one line that starts with a word.
        return inline_markdown(text.strip(), style)
    lines = [(len(line) - len(line.lstrip()), _TIGHT_MARKER.sub(r"\1 ", line.strip())) for line in text.splitlines()]
    lines = [(indent, line) for indent, line in lines if line]
    stars_are_bullets = not style.is_note and sum(line.startswith("* ") for _, line in lines) > 1
    out_of_step = _numbers_out_of_step(lines)
    paragraphs: list[str] = []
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
        margin = " " * sum(len(item.marker) for item in open_items)
        open_items += [_OpenItem(indent, marker)] if marker else []
        paragraphs.append(margin + marker + _line(rest, style, may_be_heading=not marker))
    return "\n\n".join(paragraphs)


def heading_markdown(text: str, level: int, style: Style) -> str:
    title = inline_markdown(" ".join(text.split()), style)
    # A renderer drops a closing run of #.
    return f"{'#' * level} " + re.sub(r"(^| )(#+)$", r"\1\\\2", title)


def inline_markdown(line: str, style: Style) -> str:
    if "$" in line and not style.literal:
        line = _DOLLARS.sub(_tighten_formula, line)
    return escape_inline(line, literal=style.literal, joined=style.joined)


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


def _line(line: str, style: Style, *, may_be_heading: bool) -> str:
    heading = HEADING_MARKS.match(line) if may_be_heading and not style.literal else None
    if heading and (style.whole_page or len(heading[1]) > 1):
        return heading_markdown(line[heading.end() :], len(heading[1]), style)
    return escape_start(inline_markdown(line, style))


def _tighten_formula(match: re.Match[str]) -> str:
    """Markdown takes `$ x $` for plain text. Two prices in one line must stay as they are."""
    inner, line = (match[1] or "").strip(), match.string
    before, after = line[max(0, match.start() - 2) : match.start()], line[match.end() : match.end() + 2]
    has_latex = re.search(r"[\\^_]", inner)
    has_words = re.search(r"(?<![\\{a-zA-Z])[a-zA-Z]{3}|[^\x00-\x7f]", inner)
    beside_amount = re.search(r"\d ?$", before) or re.match(r" ?\d", after)
    if not inner or inner.endswith("\\") or (not has_latex and (has_words or beside_amount)):
        return match[0]
    return f"${inner}$"
