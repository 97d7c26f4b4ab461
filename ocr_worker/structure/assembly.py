"""`assemble`: the one way from pages to a Document, on the worker and on the client."""

import itertools
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import cast

from ocr_worker.markup.marks import Mark
from ocr_worker.model.document import Block, Document, LeftOut, Part, Reason
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import FURNITURE
from ocr_worker.model.page import Page
from ocr_worker.options import ParseFields
from ocr_worker.structure.audit import unaccounted_words
from ocr_worker.structure.captions import attach_captions
from ocr_worker.structure.formulas import is_number_of
from ocr_worker.structure.grids import read_table
from ocr_worker.structure.headings import with_heading_levels
from ocr_worker.structure.hyphens import hyphen_joint
from ocr_worker.structure.lists import form_lists
from ocr_worker.structure.mixed_text import split_region
from ocr_worker.structure.paragraphs import join_paragraphs
from ocr_worker.structure.repeated_lines import RepeatedLines
from ocr_worker.structure.running_headers import read_margins
from ocr_worker.structure.tables import join_tables

_CAN_BREAK = frozenset({"paragraph", "reference", "footnote"})
_MALFORMED = "The table is cut off or is no plain grid, so it stays as the model wrote it."
# By page number and the region's index.
_ByRegion = Mapping[tuple[int, int], Reason]


@dataclass
class EarlierPages:
    """What the pages of a stream that came before have shown."""

    lines: RepeatedLines = field(default_factory=RepeatedLines)
    note_names: set[str] = field(default_factory=set)


def assemble(pages: Sequence[Page], options: ParseFields, earlier: EarlierPages | None = None) -> Document:
    """With `options.structure`, one document. Without it, each page on its own."""
    earlier = earlier or EarlierPages()
    pages, lines = [_with_own_note_names(each, earlier.note_names) for each in pages], earlier.lines
    repeated = {(page.number, index): reason for page in pages for index, reason in lines.on(page).items()}
    document = (_one_document if options.structure else _page_by_page)(pages, options, repeated)
    if not (words := unaccounted_words(document)):
        return document
    message = f"Putting the pages together would have changed {' '.join(words[:10])[:200]!r}, so they stand as read."
    blocks = [block for page in pages for index in range(len(page.regions)) for block in _as_read(page, index)]
    warnings = (*_malformed_tables(blocks), Finding("pages_unjoined", message))
    return Document(tuple(pages), tuple(blocks), warnings)


def _with_own_note_names(page: Page, taken: set[str]) -> Page:
    """Where each page counts its footnotes from 1, that of page 3 is named "1-p3"."""
    own = {each.target for region in page.regions for each in region.marks if each.kind == "note"}
    names = {each: f"{each}-p{page.number}" for each in own & taken}
    taken |= own

    def renamed(mark: Mark) -> Mark:
        return mark if mark.kind == "link" else mark._replace(target=names.get(mark.target, mark.target))

    regions = (replace(each, marks=tuple(map(renamed, each.marks))) for each in page.regions)
    return replace(page, regions=tuple(regions)) if names else page


def _as_read(page: Page, index: int) -> list[Block]:
    """One region by itself. Its tables still become grids, unless that would change their words."""
    alone = replace(page, regions=(region := page.regions[index],))
    if not region.text.strip() and not region.figure:
        return []
    blocks = _with_grids(_blocks([Part(page.number, index, piece) for piece in split_region(region)]))
    if unaccounted_words(Document((alone,), tuple(blocks))):
        return _blocks([Part(page.number, index, region)])
    return blocks


def _page_by_page(pages: Sequence[Page], options: ParseFields, repeated: _ByRegion) -> Document:
    needs_grids = options.table_format == "markdown"
    parts = [part for part in _parts(pages, split=needs_grids) if part.region.text.strip() or part.region.figure]
    labelled = {
        index: cast(Reason, part.region.role) for index, part in enumerate(parts) if part.region.role in FURNITURE
    }
    reasons = {"auto": _by_part(parts, repeated), "markdown": {}}.get(options.headers_footers, labelled)
    parts, left_out = _without(parts, reasons)
    blocks = _with_grids(_blocks(parts)) if needs_grids else _blocks(parts)
    return Document(tuple(pages), tuple(blocks), _malformed_tables(blocks) if needs_grids else (), tuple(left_out))


def _one_document(pages: Sequence[Page], options: ParseFields, repeated: _ByRegion) -> Document:
    # A picture that is not returned still has a caption, and still interrupts a paragraph.
    parts = [
        part
        for part in _parts(pages, split=True)
        if part.region.text.strip() or part.region.figure or part.region.role == "figure"
    ]
    margins = read_margins(parts, len(pages))
    proven = _by_part(parts, repeated) | {index: margins.reasons[index] for index in margins.proven}
    reasons = {"auto": proven, "markdown": {}}.get(options.headers_footers, margins.reasons)
    parts, in_margins = _without(margins.parts, reasons)
    blocks = _with_grids(_blocks(parts))
    warnings = _malformed_tables(blocks)
    blocks = with_heading_levels(attach_captions(blocks), {page.number: page for page in pages})
    follows = _unbroken_runs(pages, margins.first_pages)
    blocks, in_tables = join_tables(blocks, follows)
    blocks = form_lists(join_paragraphs(blocks, follows))
    left_out = sorted([*in_margins, *in_tables], key=lambda each: (each.page, each.region))
    return Document(tuple(pages), tuple(blocks), warnings, tuple(left_out))


def _by_part(parts: Sequence[Part], reasons: _ByRegion) -> dict[int, Reason]:
    return {index: reason for index, part in enumerate(parts) if (reason := reasons.get((part.page, part.index)))}


def _parts(pages: Sequence[Page], *, split: bool) -> Iterator[Part]:
    for page in pages:
        for index, region in enumerate(page.regions):
            yield from (Part(page.number, index, piece) for piece in (split_region(region) if split else [region]))


def _without(parts: Sequence[Part], reasons: Mapping[int, Reason]) -> tuple[list[Part], list[LeftOut]]:
    """`reasons` are by the indexes of the parts that go."""
    gone = ((parts[index], reason) for index, reason in reasons.items())
    left_out = [LeftOut(part.region.text, reason, part.page, part.index) for part, reason in gone if part.region.text]
    return [part for index, part in enumerate(parts) if index not in reasons], left_out


def _blocks(parts: Sequence[Part]) -> list[Block]:
    pages = itertools.groupby(parts, lambda part: part.page)
    return [block for _, on_page in pages for block in _blocks_of(list(on_page))]


def _blocks_of(parts: Sequence[Part]) -> list[Block]:
    """A block for each part of a page, except that formulas take their numbers and broken words are joined."""
    page_text = " ".join(part.region.text for part in parts)
    blocks: list[Block] = []
    for part in parts:
        if blocks and (joined := _joined(blocks[-1], part, page_text)):
            blocks[-1] = joined
        else:
            blocks.append(Block(part.region.role, (part,), part.region.heading_level))
    return blocks


def _joined(block: Block, part: Part, page_text: str) -> Block | None:
    first, second = block.parts[-1].region, part.region
    if len(block.parts) == 1 and (is_number_of(second, first) or is_number_of(first, second)):
        return Block("formula", (*block.parts, part))
    before, after = first.text.strip(), second.text.strip()
    word_is_broken = (
        not any(each.end >= len(first.text.rstrip()) for each in first.marks)
        and before.endswith("-")
        and before[-2:-1].isalpha()
        and after[:1].islower()
    )
    if word_is_broken and first.native_label == second.native_label and first.role == second.role in _CAN_BREAK:
        drops_hyphen, separator = hyphen_joint(before[:-1], after, page_text)
        return replace(block, parts=(*block.parts, replace(part, separator=separator, drops_hyphen=drops_hyphen)))
    return None


def _with_grids(blocks: Sequence[Block]) -> list[Block]:
    return [
        replace(each, table=read_table(each.parts[0])) if each.role == "table" or each.is_estimate else each
        for each in blocks
    ]


def _malformed_tables(blocks: Sequence[Block]) -> tuple[Finding, ...]:
    malformed = (each.parts[0] for each in blocks if each.role == "table" and not each.table)
    return tuple(Finding("table_malformed", _MALFORMED, part.page, part.index) for part in malformed)


def _unbroken_runs(pages: Sequence[Page], first_pages: Container[int]) -> Callable[[int, int], bool]:
    """Nothing is joined across a page that was not asked for or not fully read, or into another document."""
    run_of: dict[int, int] = {}
    for before, page in itertools.pairwise([None, *pages]):
        assert page
        goes_on = before and before.number == page.number - 1 and before.fully_read and page.fully_read
        run_of[page.number] = run_of[page.number - 1] if goes_on and page.number not in first_pages else page.number
    return lambda first, second: run_of[first] == run_of[second]
