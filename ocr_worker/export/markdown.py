"""A Document as Markdown, with the place of each block, page and region in it."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import quote

from ocr_worker.export.escaping import escape_start
from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.export.table_markup import table_markup
from ocr_worker.markup.inline import bare_latex
from ocr_worker.markup.lines import NUMBERED
from ocr_worker.model.document import NEW_PARAGRAPH, Block, Document, Part
from ocr_worker.model.region import ESTIMATE_NOTICE
from ocr_worker.model.table import Origin, Table
from ocr_worker.options import ParseFields
from ocr_worker.structure.formulas import number_in


class Segment(NamedTuple):
    """A stretch of a paragraph, with the regions that it came from."""

    text: str
    origins: tuple[Origin, ...]


@dataclass(frozen=True)
class Paragraph:
    segments: tuple[Segment, ...]
    # If it is a table.
    table: Table | None = None
    # If it is an item of a list: how many items it stands inside.
    depth: int = 0

    @cached_property
    def text(self) -> str:
        return "".join(segment.text for segment in self.segments)


class _OpenItem(NamedTuple):
    """An item of a list, which later items may stand inside."""

    marker_width: int
    number: int | None


class WrittenBlock(NamedTuple):
    block: Block
    paragraphs: tuple[Paragraph, ...]
    span: tuple[int, int]


@dataclass(frozen=True)
class Ending:
    """How a document's Markdown ends so far, for the pages that a stream adds to it."""

    offset: int = 0
    # The number of its last item, if it ends in a numbered list.
    list_number: int | None = None


START, FIGURES = Ending(), "imgs"


@dataclass(frozen=True)
class Markdown:
    text: str
    # Those that have something to show.
    blocks: tuple[WrittenBlock, ...]
    # From the first to the last character that came from each page, by page number.
    page_spans: Mapping[int, tuple[int, int]]
    # Each region's own Markdown, by page number and index.
    regions: Mapping[tuple[int, int], str]
    ending: Ending
    figure_folder: str


def figure_path(folder: str, page: int, index: int) -> str:
    return f"{folder}/page{page}_region{index}.jpg"


def write_markdown(document: Document, options: ParseFields, after: Ending = START, folder: str = FIGURES) -> Markdown:
    """The spans count on from `after`. Links to figures point into `folder`."""
    writer = _Writer(document, options, folder)
    texts, written = [], []
    spans: dict[int, tuple[int, int]] = {}
    end, list_number = after.offset, after.list_number
    for block in document.blocks:
        paragraphs, start = [], end + len("\n\n") if end else 0
        open_items: list[_OpenItem] = []
        for paragraph in (each for each in writer.paragraphs(block) if each.text):
            paragraph, list_number = _in_its_list(paragraph, open_items, list_number)
            end += len("\n\n") if end else 0
            for segment in paragraph.segments:
                for page in (origin.page for origin in segment.origins):
                    spans[page] = (spans[page][0] if page in spans else end, end + len(segment.text))
                end += len(segment.text)
            paragraphs.append(paragraph)
            texts.append(paragraph.text)
        if paragraphs:
            written.append(WrittenBlock(block, tuple(paragraphs), (start, end)))
    before = after.offset
    for number in (page.number for page in document.pages):
        before = spans.setdefault(number, (before, before))[1]
    return Markdown("\n\n".join(texts), tuple(written), spans, writer.regions, Ending(end, list_number), folder)


class _Writer:
    def __init__(self, document: Document, options: ParseFields, folder: str) -> None:
        self._options, self._folder = options, folder
        self._read = {(page.number, index): each for page in document.pages for index, each in enumerate(page.regions)}
        self.regions = {key: region_markdown(region) for key, region in self._read.items()}

    def paragraphs(self, block: Block) -> Iterator[Paragraph]:
        first = block.parts[0]
        if block.role == "table":
            yield from self._prose(block.captions)
        if first.region.figure:
            path = figure_path(self._folder, first.page, first.index)
            yield Paragraph((Segment(f"![]({quote(path)})", (first.origin,)),))
        if block.is_estimate:
            yield Paragraph((Segment(f"*{ESTIMATE_NOTICE}*", (first.origin,)),))
        if block.table:
            yield self._table(block.table, first)
        elif block.role == "formula" and len(block.parts) == 2:
            yield _numbered_formula(block.parts)
        elif block.level and self._options.structure:
            yield Paragraph((Segment(region_markdown(first.region, level=block.level), (first.origin,)),))
        else:
            yield from self._prose(block.parts)
        if block.role != "table":
            yield from self._prose(block.captions)

    def _prose(self, parts: Sequence[Part]) -> Iterator[Paragraph]:
        segments: list[Segment] = []
        depth = 0
        for index, part in enumerate(parts):
            if part.separator == NEW_PARAGRAPH and segments:
                yield Paragraph(tuple(segments), depth=depth)
                segments, depth = [], part.depth
            is_continued = index + 1 < len(parts) and parts[index + 1].separator != NEW_PARAGRAPH
            if segments or is_continued or part.region is not self._read[part.page, part.index]:
                text = region_markdown(part.region, joined=bool(segments) or is_continued)
            else:
                text = self.regions[part.page, part.index]
            if segments:
                kept = segments[-1].text.removesuffix("-") if part.drops_hyphen else segments[-1].text
                segments[-1:] = [segments[-1]._replace(text=kept), Segment(part.separator, ())]
            segments.append(Segment(text, (part.origin,)))
        yield Paragraph(tuple(segments), depth=depth)

    def _table(self, table: Table, first: Part) -> Paragraph:
        markup = table_markup(table, self._options.table_format)
        rows = (Segment(text, row.origins) for text, row in zip(markup.rows, table.body, strict=True))
        closing = Segment(markup.closing, table.body[-1].origins[-1:] if table.body else (first.origin,))
        return Paragraph((Segment(markup.opening, (first.origin,)), *rows, closing), table)


def _numbered_formula(parts: Sequence[Part]) -> Paragraph:
    pieces = (
        f"\\tag{{{number}}}" if (number := number_in(each.region)) else bare_latex(each.region.text) or ""
        for each in parts
    )
    return Paragraph((Segment(f"$$\n{' '.join(pieces)}\n$$", tuple(each.origin for each in parts)),))


def _in_its_list(
    paragraph: Paragraph, open_items: list[_OpenItem], list_number: int | None
) -> tuple[Paragraph, int | None]:
    """Indented to stand inside the items above it. `list_number` is that of the outermost list, before and after."""
    depth = min(paragraph.depth, len(open_items))
    before = list_number if not depth else open_items[depth].number if depth < len(open_items) else None
    paragraph, number = _after_list(paragraph, before)
    margin = " " * sum(item.marker_width for item in open_items[:depth])
    marker = NUMBERED.match(paragraph.text) or re.match("- ", paragraph.text)
    open_items[depth:] = [_OpenItem(marker.end(), number)] if marker else []
    if not margin:
        return paragraph, number
    first, *others = (each._replace(text=re.sub(r"\n(?=.)", f"\n{margin}", each.text)) for each in paragraph.segments)
    return Paragraph((first._replace(text=margin + first.text), *others)), list_number


def _after_list(paragraph: Paragraph, list_number: int | None) -> tuple[Paragraph, int | None]:
    """A renderer would count on from the list before, and show "5." as "4."."""
    if paragraph.table or not (paragraph.text[0].isdigit() or "\n\n" in paragraph.text):
        return paragraph, None
    start, *others = paragraph.segments
    first = NUMBERED.match(start.text)
    if first and list_number is not None and int(first[1]) != list_number + 1:
        # Its inner lists go one level out, or their indent would make them code.
        item, *rest = re.split(r"\n\n(?=\S)", start.text, maxsplit=1)
        text = "\n\n".join([escape_start(item.replace("\n" + " " * first.end(), "\n")), *rest])
        paragraph = Paragraph((start._replace(text=text), *others))
    last = NUMBERED.match(re.split(r"\n\n(?=\S)", paragraph.text)[-1])
    return paragraph, int(last[1]) if last else None
