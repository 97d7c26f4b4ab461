"""Headers, footers and page numbers that were taken for text. They give themselves away by repeating."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ocr_worker.model.document import Part
from ocr_worker.model.labels import FURNITURE
from ocr_worker.structure.plain_text import letters_and_digits, plain_text

# Of 1000: how far from the top or the bottom one can stand, and by how much its place can vary.
_MARGIN, _DRIFT = 130, 20
_LONGEST = 200
_ROLES = frozenset({"paragraph", "title", "heading", "caption", "other", *FURNITURE})
# A book has one header on its left pages and another on its right ones.
_LEAST_SHARE_OF_PAGES = 0.4


def mark_running_headers(parts: Sequence[Part], page_count: int) -> list[Part]:
    """The same parts, with the role "header" or "footer" for those that repeat."""
    groups: dict[tuple[object, ...], list[int]] = defaultdict(list)
    for position, part in enumerate(parts):
        for key in _keys(part):
            groups[key].append(position)
    marked = list(parts)
    for (at_top, _, page_offset), positions in groups.items():
        tops = sorted(parts[position].region.box[1] for position in positions)
        positions = [each for each in positions if abs(parts[each].region.box[1] - tops[len(tops) // 2]) <= _DRIFT]
        pages = sorted({parts[position].page for position in positions})
        is_known = any(parts[position].region.role in FURNITURE for position in positions)
        least = 2 if is_known or page_count <= 3 else 3
        if len(pages) < least or len(pages) < _LEAST_SHARE_OF_PAGES * (pages[-1] - pages[0] + 1):
            continue
        # Words that no page calls a header may be the document's title, so they stand once.
        for position in positions if is_known or page_offset is not None else positions[1:]:
            if (region := parts[position].region).role not in FURNITURE:
                region = replace(region, role="header" if at_top else "footer", level=None)
                marked[position] = replace(parts[position], region=region)
    return marked


def _keys(part: Part) -> Iterator[tuple[object, ...]]:
    """Its side of the page and its text. A number may differ only by counting the pages, as no amount does."""
    region = part.region
    at_top = region.box[3] <= _MARGIN
    if region.role not in _ROLES or len(region.text) > _LONGEST or not (at_top or region.box[1] >= 1000 - _MARGIN):
        return
    text = plain_text(region)
    if words := letters_and_digits(text):
        yield at_top, words, None
    # "Chapter 2" on page 2 is a heading, and "Invoice 1002" after "Invoice 1001" is no page number.
    if region.role in ("paragraph", "other", *FURNITURE):
        for number in re.finditer(r"(?<![\d.,/-])\d{1,4}(?![\d.,])", text):
            before, after = letters_and_digits(text[: number.start()]), letters_and_digits(text[number.end() :])
            if _may_be_a_page_number(before, after):
                yield at_top, (before, after), int(number[0]) - part.page


def _may_be_a_page_number(before: str, after: str) -> bool:
    is_named = re.search(r"(?:page|pg|seite|p[áa]gina|strona|стр|第|^p)$", before)
    # Alone, or at one end of a running title.
    return bool(is_named) or (not before and not after) or (len(before + after) >= 20 and not (before and after))
