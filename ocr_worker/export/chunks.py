"""A Document in chunks for a search index. Each lies within one section, and knows the pages and boxes of its text."""

import bisect
import enum
import hashlib
import itertools
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from ocr_worker.export.chunk_notes import Note, Notes
from ocr_worker.export.exports import Export, ExportInput
from ocr_worker.export.markdown import Markdown, Paragraph, WrittenBlock
from ocr_worker.export.structure import origins_json
from ocr_worker.export.table_markup import table_markup
from ocr_worker.markup.inline import FORMULA
from ocr_worker.model.boxes import box_around
from ocr_worker.model.region import ESTIMATE_NOTICE
from ocr_worker.model.table import Origin, Table
from ocr_worker.options import ChunkFields
from ocr_worker.structure.plain_text import plain_text
from ocr_worker.wire import Json, json_lines

_STRUCK = r"(?<!\\)~~(?P<struck>[^~\n]+)~~|<del>(?P<deleted>[^<\n]+)</del>"
# Formulas, links, struck text, and the rows of a malformed table.
_NEVER_CUT = rf"{FORMULA}|(?<!\\)!?\[(?:[^\[\]\\\n]|\\.)*\]\([^)\s]+\)|{_STRUCK}|<tr\b(?:(?!<tr\b).)*?</tr>"
_CUTS = re.compile(
    rf"(?P<kept>{_NEVER_CUT})|(?P<line>(?<!\s)\s*\n\s*)"
    r"|(?P<sentence>(?<=[.!?؟।])[ \t]+(?![a-z])|(?<=[。！？])(?![」』）”]))"
    r"|(?P<word>[ \t]+|(?<=[\u3040-\u9fff，、；])(?=[\u3040-\u9fff]))",
    re.DOTALL,
)
_HAS_UNCUTTABLE = re.compile(_NEVER_CUT, re.DOTALL)
_FENCED = re.compile(r"((`{3,})[^\n]*\n)(.*)(\n\2`*)", re.DOTALL)
# A better place to end a chunk is taken only if the chunk is still this full.
_LEAST_FILL = 0.4


class _Cut(enum.IntEnum):
    """What a cut before a unit would part, from the best place to the worst."""

    BLOCKS = enum.auto()
    LINES = enum.auto()
    SENTENCES = enum.auto()
    WORDS = enum.auto()
    HEADING_AND_ITS_TEXT = enum.auto()


@dataclass(frozen=True, eq=False)
class _Frame:
    """What goes around a table's rows or a code block's lines, in each chunk that has some of them."""

    opening: str
    closing: str


@dataclass(frozen=True, slots=True)
class _Unit:
    # What stands before it, unless it starts a chunk.
    gap: str
    text: str
    origins: tuple[Origin, ...]
    cut: _Cut
    frame: _Frame | None = None
    # Those that it cites.
    notes: tuple[Note, ...] = ()


def _chunks(markdown: Markdown, limit: ChunkFields, table_format: str) -> Iterator[Json]:
    notes = Notes(markdown.blocks, limit)
    for headings, blocks in _sections(markdown.blocks):
        estimates = {each.block.parts[0].origin[:2] for each in blocks if each.block.is_estimate}
        units: list[_Unit] = []
        after_heading = False
        for written in blocks:
            for index, paragraph in enumerate(notes.without_them(written.paragraphs)):
                inner_cut = _Cut.LINES if written.block.role == "list" else _Cut.WORDS
                cut = _Cut.HEADING_AND_ITS_TEXT if after_heading else inner_cut if index else _Cut.BLOCKS
                first, *others = (
                    replace(each, notes=cited)
                    if (cited := notes.cited_in(each.text, each.origins, is_a_row=bool(paragraph.table)))
                    else each
                    for each in _units(paragraph, limit, table_format)
                )
                units += [replace(first, gap="\n\n", cut=cut), *others]
                # An estimate stays with the line that calls it one.
                after_heading = written.block.level is not None or paragraph.text == f"*{ESTIMATE_NOTICE}*"
        start = 0
        while start < len(units):
            end = _end_of_chunk(units, start, limit)
            cited_notes = (note for unit in units[start:end] for note in unit.notes)
            of_notes = [each for note in cited_notes for each in note.origins]
            origins = _merged([*(each for unit in units[start:end] for each in unit.origins), *of_notes])
            yield {
                "text": _text(units[start:end]),
                "headings": list(headings),
                "pages": sorted({origin.page for origin in origins}),
                "origins": origins_json(origins),
                **({"estimate": True} if any(each[:2] in estimates for each in origins) else {}),
            }
            start = end


def _sections(blocks: Sequence[WrittenBlock]) -> Iterator[tuple[tuple[str, ...], list[WrittenBlock]]]:
    """A heading that leads straight to a deeper one stays with it."""
    path: list[tuple[int, str]] = []
    section: list[WrittenBlock] = []
    for written in blocks:
        if level := written.block.level:
            if section and (section[-1].block.level or level) >= level:
                yield tuple(text for _, text in path), section
                section = []
            path = [*(each for each in path if each[0] < level), (level, plain_text(written.block.parts[0].region))]
        section.append(written)
    if section:
        yield tuple(text for _, text in path), section


def _units(paragraph: Paragraph, limit: ChunkFields, table_format: str) -> list[_Unit]:
    if paragraph.table:
        return _rows(paragraph.table, table_format)
    text = paragraph.text
    origins = tuple(each for segment in paragraph.segments for each in segment.origins)
    if (fenced := _FENCED.fullmatch(text)) and not limit.allows(text):
        frame = _Frame(fenced[1], fenced[4])
        lines = (_Unit("\n", line, origins, _Cut.LINES, frame) for line in fenced[3].split("\n"))
        return [piece for line in lines for piece in _within_limit(line, limit)]
    ends = list(itertools.accumulate(len(segment.text) for segment in paragraph.segments))

    def unit(gap_start: int, start: int, end: int, cut: _Cut) -> _Unit:
        segments = paragraph.segments[bisect.bisect_right(ends, start) : bisect.bisect_left(ends, end) + 1]
        return _Unit(
            text[gap_start:start], text[start:end], tuple(each for part in segments for each in part.origins), cut
        )

    units = []
    for gap_start, start, end, cut in _stretches(text, 0, len(text), ("line", "sentence")):
        # Twice, so that there is room for a heading beside it.
        if limit.allows(text[start:end] * 2):
            units.append(unit(gap_start, start, end, cut))
            continue
        first, *others = _stretches(text, start, end, ("word",))
        for word in (unit(gap_start, *first[1:3], cut), *(unit(*each) for each in others)):
            units += _within_limit(word, limit)
    return units


def _stretches(text: str, start: int, end: int, kinds: tuple[str, ...]) -> list[tuple[int, int, int, _Cut]]:
    """The text between cuts of these kinds: where the gap before each starts, its own span, and the cut before it."""
    found, gap_start, cut = [], start, _Cut.WORDS
    for match in _CUTS.finditer(text, start, end):
        if match.lastgroup in kinds and start < match.start() and match.end() < end:
            found.append((gap_start, start, match.start(), cut))
            gap_start, start = match.span()
            cut = {"line": _Cut.LINES, "sentence": _Cut.SENTENCES}.get(match.lastgroup or "", _Cut.WORDS)
        elif match["kept"] and match[0].startswith("<tr") and start < match.start():
            # The rows of a malformed table.
            found.append((gap_start, start, match.start(), cut))
            gap_start, start, cut = match.start(), match.start(), _Cut.LINES
    return [*found, (gap_start, start, end, cut)]


def _within_limit(unit: _Unit, limit: ChunkFields) -> list[_Unit]:
    """A line of code, or a run with no space in it, that is longer than a whole chunk has to be cut somewhere."""
    if len(unit.text) < 2 or limit.allows(_text([unit])):
        return [unit]
    if unit.frame is None and _HAS_UNCUTTABLE.search(unit.text):
        return [piece for half in _struck_halves(unit) for piece in _within_limit(half, limit)] or [unit]
    spaces = [match.end() for match in re.finditer(r"\S +(?=\S)", unit.text)]
    middle = min(spaces or [len(unit.text) // 2], key=lambda position: abs(2 * position - len(unit.text)))
    halves = replace(unit, text=unit.text[:middle]), replace(unit, gap="", text=unit.text[middle:], cut=_Cut.WORDS)
    return [piece for half in halves for piece in _within_limit(half, limit)]


def _struck_halves(unit: _Unit) -> list[_Unit]:
    """Each half of a long struck text is struck by itself. There are none for anything else that cannot be cut."""
    found = _HAS_UNCUTTABLE.search(unit.text)
    if not found or not (group := next(filter(found.group, ("struck", "deleted")), None)):
        return []
    spaces = [at for at in range(*found.span(group)) if unit.text[at] == " "]
    if not spaces:
        return []
    at, (opening, closing) = spaces[len(spaces) // 2], ("~~", "~~") if group == "struck" else ("<del>", "</del>")
    second = replace(unit, gap=" ", text=opening + unit.text[at + 1 :], cut=_Cut.WORDS)
    return [replace(unit, text=unit.text[:at] + closing), second]


def _rows(table: Table, table_format: str) -> list[_Unit]:
    markup = table_markup(table, table_format, rows_stand_alone=True)
    frame = _Frame(markup.opening, markup.closing)
    units = [_Unit("", text, row.origins, _Cut.LINES, frame) for text, row in zip(markup.rows, table.body, strict=True)]
    first, *others = units or [_Unit("", "", (), _Cut.LINES, frame)]
    # The header is cited where it was printed, and not by each chunk that repeats it.
    return [replace(first, origins=(*(each for row in table.header for each in row.origins), *first.origins)), *others]


def _end_of_chunk(units: Sequence[_Unit], start: int, limit: ChunkFields) -> int:
    def is_too_long(end: int) -> bool:
        return not limit.allows(_text(units[start:end]))

    # A tokenizer's count is no sum of its parts' counts, so whole texts are measured, and as few as will do.
    count = 2
    while start + count < len(units) and not is_too_long(start + count):
        count *= 2
    ends = range(start + count // 2 + 1, min(start + count, len(units)) + 1)
    last = ends.start - 1 + bisect.bisect_left(ends, True, key=is_too_long)
    if last >= len(units):
        return len(units)
    filled = list(itertools.accumulate(len(unit.text) for unit in units[start:last]))
    choices = [end for end, size in enumerate(filled, start + 1) if size >= _LEAST_FILL * filled[-1]]
    return min(reversed(choices), key=lambda end: units[end].cut)


def _text(units: Sequence[_Unit]) -> str:
    pieces: list[str] = []
    frame = None
    for unit in units:
        gap = unit.gap if pieces else ""
        if unit.frame is not frame:
            gap = (frame.closing if frame else "") + gap + (unit.frame.opening if unit.frame else "")
            frame = unit.frame
        pieces += [gap, unit.text]
    text = "".join(pieces) + (frame.closing if frame else "")
    notes = dict.fromkeys(note.text for unit in units for note in unit.notes)
    return "\n\n".join([text, *(each for each in notes if each not in text)])


def _merged(origins: Iterable[Origin]) -> tuple[Origin, ...]:
    """One for each region, around all that the chunk has of it."""
    boxes: dict[tuple[int, int], list[Sequence[float]]] = {}
    for origin in origins:
        boxes.setdefault((origin.page, origin.region), []).append(origin.box)
    return tuple(Origin(page, region, box_around(each)) for (page, region), each in boxes.items())


def _keys(written: ExportInput) -> dict[str, list[Json]]:
    limit, table_format = written.options.chunks or ChunkFields(), written.options.table_format
    chunks, seen = list(_chunks(written.markdown, limit, table_format)), Counter[str]()
    labels = {page.number: page.label for page in written.document.pages if page.label}
    for chunk in chunks:
        if labels:
            chunk["page_labels"] = [labels.get(page, str(page)) for page in chunk["pages"]]
        # A chunk keeps its id as long as it keeps its text and its place.
        seen[content := json.dumps([chunk["text"], chunk["headings"], chunk["pages"]])] += 1
        chunk["id"] = hashlib.sha256(f"{seen[content]} {content}".encode()).hexdigest()[:32]
    return {"chunks": chunks}


EXPORT = Export("chunks", _keys, lambda written: {".chunks.jsonl": json_lines(written.keys["chunks"])})
