"""A Document as Markdown."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from urllib.parse import quote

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


def figure_path(folder: str, page: int, index: int) -> str:
    return f"{folder}/page{page}_region{index}.jpg"


def write_markdown(document: Document, figure_folder: str) -> Markdown:
    regions = {
        (page.number, index): region_markdown(region)
        for page in document.pages
        for index, region in enumerate(page.regions)
    }
    paragraphs: list[str] = []
    spans: dict[int, tuple[int, int]] = {}
    end = 0
    for block in document.blocks:
        for paragraph in filter(None, _paragraphs(block, regions, figure_folder)):
            start = end + len("\n\n") if paragraphs else 0
            end = start + len(paragraph)
            page = block.parts[0].page
            spans[page] = (spans[page][0] if page in spans else start, end)
            paragraphs.append(paragraph)
    end = 0
    for number in (page.number for page in document.pages):
        end = spans.setdefault(number, (end, end))[1]
    return Markdown("\n\n".join(paragraphs), spans, regions)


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
        text = (text.removesuffix("-") if part.drops_hyphen else text) + part.separator + regions[part.page, part.index]
    yield text
