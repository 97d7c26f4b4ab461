"""`assemble`: the one way from pages to a Document, on the worker and on the client."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace

from ocr_worker.model.document import Block, Document, Part
from ocr_worker.model.labels import FURNITURE, HEADING_LEVELS
from ocr_worker.model.page import Page
from ocr_worker.model.reading import OutputOptions
from ocr_worker.model.warnings import JobWarning
from ocr_worker.structure.captions import attach_captions
from ocr_worker.structure.formulas import is_number_of
from ocr_worker.structure.grids import read_table
from ocr_worker.structure.headings import with_heading_levels
from ocr_worker.structure.hyphens import hyphen_joint
from ocr_worker.structure.mixed_text import split_region
from ocr_worker.structure.paragraphs import form_lists, join_paragraphs
from ocr_worker.structure.running_headers import mark_running_headers
from ocr_worker.structure.tables import join_tables

_CAN_BREAK = frozenset({"paragraph", "reference", "footnote"})
_MALFORMED = "The table is cut off or is no plain grid, so it stays as the model wrote it."


def assemble(pages: Sequence[Page], options: OutputOptions) -> Document:
    """With `options.structure`, one document. Without it, each page on its own."""
    needs_grids = options.structure or options.table_format == "markdown"
    parts = [
        Part(page.number, index, piece)
        for page in pages
        for index, region in enumerate(page.regions)
        for piece in (split_region(region) if needs_grids else [region])
        # A picture that is not returned still has a caption, and still interrupts a paragraph.
        if piece.text.strip() or piece.figure or (options.structure and piece.role == "figure")
    ]
    if options.structure:
        parts = mark_running_headers(parts, len(pages))
    if not options.furniture_in_markdown:
        parts = [part for part in parts if part.region.role not in FURNITURE]
    blocks = [
        block for _, on_page in itertools.groupby(parts, lambda part: part.page) for block in _blocks_of(list(on_page))
    ]
    warnings: list[JobWarning] = []
    if needs_grids:
        blocks = [_with_grid(block, warnings) if block.role == "table" else block for block in blocks]
    if options.structure:
        blocks = with_heading_levels(attach_captions(blocks), {page.number: page for page in pages})
        follows = _unbroken_runs(pages)
        blocks = form_lists(join_paragraphs(join_tables(blocks, follows), follows))
    return Document(tuple(pages), tuple(blocks), tuple(warnings))


def _blocks_of(parts: Sequence[Part]) -> list[Block]:
    """A block for each part of a page, except that formulas take their numbers and broken words are joined."""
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
    if word_is_broken and first.native_label == second.native_label and first.role == second.role in _CAN_BREAK:
        drops_hyphen, separator = hyphen_joint(before[:-1], after, page_text)
        return replace(block, parts=(*block.parts, replace(part, separator=separator, drops_hyphen=drops_hyphen)))
    return None


def _with_grid(block: Block, warnings: list[JobWarning]) -> Block:
    (part,) = block.parts
    if (table := read_table(part)) is None:
        warnings.append(JobWarning("table_malformed", _MALFORMED, part.page, part.index))
    return replace(block, table=table)


def _unbroken_runs(pages: Sequence[Page]) -> Callable[[int, int], bool]:
    """Nothing is joined across a page that was not asked for, or not fully read."""
    run_of: dict[int, int] = {}
    for before, page in itertools.pairwise([None, *pages]):
        assert page
        goes_on = before and before.number == page.number - 1 and before.fully_read and page.fully_read
        run_of[page.number] = run_of[page.number - 1] if goes_on else page.number
    return lambda first, second: run_of[first] == run_of[second]
