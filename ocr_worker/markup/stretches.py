"""The code blocks, display formulas and tables in a text."""

import functools
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from ocr_worker.markup.inline import DISPLAY_FORMULA

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

_FORMULA = re.compile(rf"^[ \t]*+{DISPLAY_FORMULA}[ \t]*+$", re.MULTILINE)
_TABLE_TAG = re.compile(r"<table(?:\s[^<>]*)?>|</table>")
_CELL_BORDER = re.compile(r"(?<!\\)\|")


class Stretch(NamedTuple):
    """Text whose line breaks and spaces mean something."""

    kind: Literal["code", "formula", "html", "pipes"]
    text: str
    start: int = 0
    end: int = 0


def verbatim_stretches(text: str) -> Iterator[Stretch]:
    """In order. Of two that overlap, the one that starts first counts."""
    found = [*_html_tables(text), *_fences_and_pipe_tables(text)]
    if "$$" in text or "\\[" in text:
        found += [Stretch("formula", each[0].strip(), *each.span()) for each in _FORMULA.finditer(text)]
    position = 0
    for stretch in sorted(found, key=lambda each: each.start):
        if stretch.start >= position:
            position = stretch.end
            yield stretch


def _html_tables(text: str) -> Iterator[Stretch]:
    """Markdown would end one at a blank line, and would not see one that starts in mid-line."""
    start = depth = 0
    for tag in _TABLE_TAG.finditer(text):
        if tag[0] != "</table>":
            start, depth = start if depth else tag.start(), depth + 1
        elif depth and not (depth := depth - 1):
            yield Stretch("html", text[start : tag.end()], start, tag.end())
    if depth:
        yield Stretch("html", text[start:].strip(), start, len(text))


def _fences_and_pipe_tables(text: str) -> Iterator[Stretch]:
    # Most text has neither, and this is far quicker than parsing it.
    if "```" not in text and not ("|" in text and "-" in text):
        return
    line_starts = [0, *(each.end() for each in re.finditer(r"\r\n?|\n", text)), len(text)]
    for token in _block_parser().parse(text):
        if token.map and (token.type == "table_open" or token.markup.startswith("`")):
            first, last = token.map
            if token.type == "table_open":
                # A model leaves no blank line after its table, so a line with no bar is prose again.
                lines = range(first + 2, last)
                last = next(
                    (each for each in lines if "|" not in text[line_starts[each] : line_starts[each + 1]]), last
                )
            start, end = line_starts[first], line_starts[last]
            yield Stretch("code" if token.type == "fence" else "pipes", text[start:end].strip(), start, end)


@functools.cache
def _block_parser() -> "MarkdownIt":
    # Imported here: it takes a while to load, and most pages never need it.
    from markdown_it import MarkdownIt

    return MarkdownIt("zero").enable(["fence", "table"]).disable(["inline", "text_join"])


def pipe_rows(text: str) -> list[list[str]]:
    """A pipe table's cells, also those past the header's, which a parser drops. The second row aligns the columns."""
    lines = (re.sub(r"^\||(?<!\\)\|$", "", line.strip()) for line in re.split(r"\r\n?|\n", text))
    return [[cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(line)] for line in lines]
