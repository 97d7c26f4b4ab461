"""Which table or figure each caption belongs to."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.model.document import Block
from ocr_worker.structure.plain_text import plain_text

LABEL = re.compile(
    r"(?:(?P<table>tab(?:le|elle|leau|la|ella|ela)?|таблица|[续續]?表|표)"
    r"|(?P<figure>fig(?:ure|ura)?|abb(?:ildung)?|chart|рис(?:унок)?|[图圖図]|그림))"
    r"\.? ?(?:[A-Z]\.?)?(?:\d+(?:[.-]\d+)*|[IVX]+\b)(?P<ends>\s*[.:：–—|(（]|$|(?-i: [^a-z]))?",
    re.IGNORECASE,
)
# Of 1000: the widest gap between a caption and what it belongs to.
_WIDEST_GAP = 80


def attach_captions(blocks: Sequence[Block]) -> list[Block]:
    return [
        block
        for _, page in itertools.groupby(blocks, lambda each: each.parts[0].page)
        for block in _on_page(list(page))
    ]


def _on_page(blocks: list[Block]) -> list[Block]:
    targets = [index for index, block in enumerate(blocks) if block.role in ("table", "figure")]
    if not targets:
        return blocks
    pairs = []
    for index, block in enumerate(blocks):
        label = LABEL.match(plain_text(block.parts[0].region)) if block.role in ("caption", "paragraph") else None
        # "Table 1 shows" starts a sentence, and "Table 1:" a caption.
        if block.role == "caption" or (label and label["ends"] is not None and len(block.parts) == 1):
            for target in targets:
                fits = label is None or bool(label[blocks[target].role])
                if fits and (gap := _gap(blocks, index, target)) <= _WIDEST_GAP:
                    # Between two, a table's caption is above it and a figure's below it.
                    is_usual_side = (index < target) == (blocks[target].role == "table")
                    pairs.append((label is None, gap - 5 * is_usual_side, index, target))
    owners: dict[int, int] = {}
    for _, _, caption, target in sorted(pairs):
        if caption not in owners and target not in owners.values():
            owners[caption] = target
    captions = {target: blocks[caption].parts for caption, target in owners.items()}
    return [
        replace(block, captions=captions[index]) if index in captions else block
        for index, block in enumerate(blocks)
        if index not in owners
    ]


def _gap(blocks: Sequence[Block], caption: int, target: int) -> int:
    first, second = blocks[caption].parts[0], blocks[target].parts[0]
    if first.index == second.index:
        # Both are from a page that was read whole, so only their order is known.
        return 0 if abs(caption - target) == 1 else 1000
    a, b = first.region.box, second.region.box
    return max(0, a[1] - b[3], b[1] - a[3]) + max(0, a[0] - b[2], b[0] - a[2])
