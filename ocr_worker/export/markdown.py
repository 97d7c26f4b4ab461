"""A Document as Markdown."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from ocr_worker.export.escaping import escape_start
from ocr_worker.export.prose import NUMBERED
from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.model.document import Block, Document
from ocr_worker.structure.formulas import bare_latex, number_in


@dataclass(frozen=True)
class Markdown:
    text: str
    # Where each page's text starts and ends in it, by page number.
    page_spans: Mapping[int, tuple[int, int]]
    # Each region's own Markdown, by page number and index.
    regions: Mapping[tuple[int, int], str]
    ending: "Ending"


@dataclass(frozen=True)
class Ending:
    """How a document's Markdown ends so far, for the pages that a stream adds to it."""

    offset: int = 0
    # The number of its last item, if it ends in a numbered list.
    list_number: int | None = None


def figure_path(folder: str, page: int, index: int) -> str:
    return f"{folder}/page{page}_region{index}.jpg"


def write_markdown(document: Document, figure_folder: str, after: Ending) -> Markdown:
    """The spans count on from `after`."""
    regions = {
        (page.number, index): region_markdown(region)
        for page in document.pages
        for index, region in enumerate(page.regions)
    }
    paragraphs: list[str] = []
    spans: dict[int, tuple[int, int]] = {}
    end, list_number = after.offset, after.list_number
    for block in document.blocks:
        for paragraph in filter(None, _paragraphs(block, regions, figure_folder)):
            paragraph, list_number = _after_list(paragraph, list_number)
            start = end + len("\n\n") if end else 0
            end = start + len(paragraph)
            page = block.parts[0].page
            spans[page] = (spans[page][0] if page in spans else start, end)
            paragraphs.append(paragraph)
    end = after.offset
    for number in (page.number for page in document.pages):
        end = spans.setdefault(number, (end, end))[1]
    return Markdown("\n\n".join(paragraphs), spans, regions, Ending(end, list_number))


def _after_list(paragraph: str, list_number: int | None) -> tuple[str, int | None]:
    """A renderer would count on from the list before, and show "5." as "4."."""
    first = NUMBERED.match(paragraph)
    if first and list_number is not None and int(first[1]) != list_number + 1:
        # Its inner lists go one level out, or their indent would make them code.
        item, *rest = re.split(r"\n\n(?=\S)", paragraph, maxsplit=1)
        paragraph = "\n\n".join([escape_start(item.replace("\n" + " " * first.end(), "\n")), *rest])
    last = NUMBERED.match(re.split(r"\n\n(?=\S)", paragraph)[-1])
    return paragraph, int(last[1]) if last else None


def _paragraphs(block: Block, regions: Mapping[tuple[int, int], str], figure_folder: str) -> Iterator[str]:
    first = block.parts[0]
    if first.region.figure:
        yield f"![]({quote(figure_path(figure_folder, first.page, first.index))})"
    if block.role == "formula" and len(block.parts) == 2:
        numbers = [number_in(part.region) for part in block.parts]
        pieces = (
            f"\\tag{{{number}}}" if number else bare_latex(part.region.text) or ""
            for part, number in zip(block.parts, numbers, strict=True)
        )
        yield f"$$\n{' '.join(pieces)}\n$$"
        return
    text = ""
    for part in block.parts:
        own = regions[part.page, part.index] if len(block.parts) == 1 else region_markdown(part.region, joined=True)
        text = (text.removesuffix("-") if part.drops_hyphen else text) + part.separator + own
    yield text
