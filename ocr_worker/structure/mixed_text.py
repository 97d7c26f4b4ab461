"""A region that holds more than one block, as a page that was read whole does, as a region for each."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ocr_worker.markup.lines import HEADING_MARKS
from ocr_worker.markup.stretches import verbatim_stretches
from ocr_worker.model.region import Region

# A blank line before one that is not indented, or a heading.
_PARAGRAPH_BREAK = re.compile(r"\n[^\S\n]*+\n(?=\S)|\n(?=#{1,6} )")


def split_region(region: Region) -> list[Region]:
    if region.is_plain_text or region.figure or region.kind == "formula" or region.role == "code":
        return [region]
    if region.is_estimate:
        return [region]
    text = region.text.strip()
    if region.role != "page" and region.kind != "table" and "<table" not in text:
        return [region]
    if region.kind == "table" and text.startswith("<table") and text.find("</table>") == len(text) - len("</table>"):
        return [region]
    pieces, position = [], 0
    for stretch in verbatim_stretches(text):
        pieces += _prose(region, text[position : stretch.start])
        piece, position = replace(region, text=stretch.text, level=None), stretch.end
        if stretch.kind == "code":
            pieces.append(replace(piece, kind="text", role="algorithm"))
        elif stretch.kind == "formula":
            pieces.append(replace(piece, kind="formula", role="formula"))
        else:
            pieces.append(replace(piece, kind="table", role="table"))
    if not pieces and region.kind == "table":
        return [region]
    return list(_with_their_marks(region, [*pieces, *_prose(region, text[position:])]))


def _with_their_marks(region: Region, pieces: Sequence[Region]) -> Iterator[Region]:
    end = 0
    for piece in pieces:
        if region.marks:
            end = (start := region.text.index(piece.text, end)) + len(piece.text)
            inside = (each for each in region.marks if start <= each.start < end)
            marks = tuple(each._replace(start=each.start - start, end=min(end, each.end) - start) for each in inside)
            is_a_note = any(each.kind == "note" and not each.start for each in marks)
            piece = replace(piece, marks=marks, role="footnote" if is_a_note else piece.role)
        yield piece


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
