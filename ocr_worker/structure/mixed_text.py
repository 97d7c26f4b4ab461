"""A region that holds more than one block, as a page that was read whole does, as a region for each."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ocr_worker.model.region import Region
from ocr_worker.structure.plain_text import HEADING_MARKS

# Stretches whose line breaks and spaces mean something.
_VERBATIM = re.compile(
    r"(?P<code>^ {0,3}(?P<fence>`{3,})[\w+#.-]*[ \t]*\n.*?(?:(?P<closed>^ {0,3}(?P=fence)`*[ \t]*$)|\Z))"
    r"|(?P<formula>^[ \t]*(?:\$\$(?:(?!\$\$).)+\$\$|\\\[(?:(?!\\\]).)+\\\])[ \t]*$)"
    r"|(?P<html><table(?:\s[^<>]*)?>(?:[^<]++|<table\b(?:(?!<table\b).)*?</table>|<)*?(?:</table>|\Z))"
    r"|(?P<pipes>^[^\n|]*+\|[^\n]*+\n(?=[^\n]*\|)[ \t]*\|?(?:[ \t]*:?-+:?[ \t]*\|)*[ \t]*:?-+:?[ \t]*\|?[ \t]*$"
    r"(?:\n[^\n]*\|[^\n]*)*)",
    re.DOTALL | re.MULTILINE,
)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_PARAGRAPH_BREAK = re.compile(r"\n\s*\n(?=\S)|\n(?=#{1,6} )")


def verbatim_stretches(text: str) -> Iterator[re.Match[str]]:
    """Each has one of the groups "code", "formula", "html" and "pipes"."""
    # Most text has none, and this is a hundred times quicker than the search.
    return _VERBATIM.finditer(text if any(sign in text for sign in ("```", "$$", "\\[", "<table", "|")) else "")


def pipe_rows(text: str) -> list[list[str]]:
    """A pipe table's cells. The second row is the one that aligns the columns."""
    lines = (re.sub(r"^\||(?<!\\)\|$", "", line.strip()) for line in text.split("\n"))
    return [[cell.strip().replace("\\|", "|") for cell in _CELL_BORDER.split(line)] for line in lines]


def split_region(region: Region) -> list[Region]:
    if region.source == "text_layer" or region.figure or region.kind == "formula" or region.role == "code":
        return [region]
    text = region.text.strip()
    if region.role != "page" and region.kind != "table" and "<table" not in text:
        return [region]
    if region.kind == "table" and text.startswith("<table") and text.find("</table>") == len(text) - len("</table>"):
        return [region]
    pieces, position = [], 0
    for match in verbatim_stretches(text):
        pieces += _prose(region, text[position : match.start()])
        piece, position = replace(region, text=match[0].strip(), level=None), match.end()
        if match["code"]:
            pieces.append(replace(piece, kind="text", role="algorithm"))
        elif match["formula"]:
            pieces.append(replace(piece, kind="formula", role="formula"))
        else:
            pieces.append(replace(piece, kind="table", role="table"))
    if not pieces and region.kind == "table":
        return [region]
    return pieces + _prose(region, text[position:])


def _prose(region: Region, text: str) -> list[Region]:
    pieces = []
    for paragraph in filter(None, map(str.strip, _PARAGRAPH_BREAK.split(text))):
        if region.role == "page" and (marks := HEADING_MARKS.match(paragraph)):
            heading, _, paragraph = paragraph.partition("\n")
            level = len(marks[1])
            pieces.append(replace(region, role="title" if level == 1 else "heading", text=heading, level=level))
        if paragraph.strip():
            role = "paragraph" if region.role in ("page", "table") else region.role
            pieces.append(replace(region, kind="text", role=role, text=paragraph))
    return pieces
