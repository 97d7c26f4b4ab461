"""`assemble`: the one way from pages to a Document, on the worker and on the client."""

from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.model.document import Block, Document, Part
from ocr_worker.model.labels import FURNITURE, HEADING_LEVELS
from ocr_worker.model.page import Page
from ocr_worker.model.reading import OutputOptions
from ocr_worker.structure.formulas import is_number_of
from ocr_worker.structure.hyphens import hyphen_joint

_CAN_BREAK = frozenset({"paragraph", "reference", "footnote"})


def assemble(pages: Sequence[Page], options: OutputOptions) -> Document:
    return Document(tuple(pages), tuple(block for page in pages for block in _blocks_of(page, options)))


def _blocks_of(page: Page, options: OutputOptions) -> list[Block]:
    """A block for each region, except that formulas take their numbers and words that two regions share are joined."""
    parts = [
        Part(page.number, index, region)
        for index, region in enumerate(page.regions)
        if (region.text.strip() or region.figure) and (options.furniture_in_markdown or region.role not in FURNITURE)
    ]
    page_text = " ".join(part.region.text for part in parts)
    blocks: list[Block] = []
    for part in parts:
        if blocks and (joined := _joined(blocks[-1], part, page_text)):
            blocks[-1] = joined
        else:
            blocks.append(Block(part.region.role, (part,), part.region.level or HEADING_LEVELS.get(part.region.role)))
    return blocks


def _joined(block: Block, part: Part, page_text: str) -> Block | None:
    first, second = block.parts[-1].region, part.region
    if len(block.parts) == 1 and (is_number_of(second, first) or is_number_of(first, second)):
        return Block("formula", (*block.parts, part))
    before, after = first.text.strip(), second.text.strip()
    word_is_broken = before.endswith("-") and before[-2:-1].isalpha() and after[:1].islower()
    if word_is_broken and first.native_label == second.native_label and first.role in _CAN_BREAK:
        drops_hyphen, separator = hyphen_joint(before[:-1], after, page_text)
        return replace(block, parts=(*block.parts, replace(part, separator=separator, drops_hyphen=drops_hyphen)))
    return None
