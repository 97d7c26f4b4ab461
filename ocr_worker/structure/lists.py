"""List items that belong together, nested by their indents."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace

from ocr_worker.model.document import NEW_PARAGRAPH, Block, Part

_MARKER = re.compile(r"[•▪◦●]|- (?!\d)|\d{1,3}\. ")
# Of 1000. An item moves by less where "9." becomes "10.", and by more into another column.
_LEAST_INDENT, _MOST_INDENT = 14, 150


def form_lists(blocks: Sequence[Block]) -> list[Block]:
    result: list[Block] = []
    for are_items, group in itertools.groupby(blocks, _is_item):
        members = list(group)
        result += [Block("list", tuple(_nested(members)))] if are_items else members
    return result


def _is_item(block: Block) -> bool:
    has_marker = block.role == "paragraph" and _MARKER.match(block.parts[0].region.text.lstrip())
    return block.role == "list_item" or bool(has_marker)


def _nested(items: Sequence[Block]) -> Iterator[Part]:
    # Where each item starts that the next one may stand inside, from the outermost.
    starts: list[int] = []
    for item in items:
        start = _start(item.parts[0])
        while starts and start - starts[-1] < _LEAST_INDENT:
            starts.pop()
        if starts and start - starts[-1] > _MOST_INDENT:
            starts.clear()
        yield from (replace(item.parts[0], separator=NEW_PARAGRAPH, depth=len(starts)), *item.parts[1:])
        starts.append(start)


def _start(part: Part) -> int:
    """How far from the page's edge its lines begin, in the direction of its script."""
    first_letter = next(filter(str.isalpha, part.region.text), "a")
    left, _, right, _ = part.region.box
    return 1000 - right if unicodedata.bidirectional(first_letter) in ("R", "AL") else left
