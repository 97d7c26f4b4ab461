"""Where each extracted value stands in the parsed pages."""

import itertools
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.model.pointers import leaves
from ocr_worker.tasks.extract.printed import Printed, within
from ocr_worker.tasks.extract.text_index import Hit

# Of a value that stands in more places, only the first are weighed against each other.
_MOST_HITS = 200
_Found = Mapping[str, Sequence[Hit]]


@dataclass
class Located:
    # By each value's JSON pointer.
    hits: dict[str, Hit | None] = field(default_factory=dict)
    # By the pointer of each item of a list: the index of the row that has most of its values.
    rows: dict[str, int] = field(default_factory=dict)


def locate(data: Any, printed: Printed, hints: Mapping[str, int], *, any_sign: bool = False) -> Located:
    """`hints` names the page that each value was extracted from."""
    located, items, others = Located(), defaultdict[str, dict[str, Sequence[Hit]]](dict), dict[str, Sequence[Hit]]()
    for pointer, value in leaves(data):
        located.hits[pointer], everywhere = None, printed.find(value)
        if any_sign and not everywhere and type(value) in (int, float):
            everywhere = printed.find(-value)
        if hits := printed.on_page(everywhere, hints.get(pointer, 0)) or everywhere:
            is_in_a_row = (parent := pointer.rpartition("/")[0]).rpartition("/")[2].isdecimal()
            (items[parent] if is_in_a_row else others)[pointer] = hits
    for _, own in itertools.groupby(items, lambda item: item.rpartition("/")[0]):
        _locate_items({each: items[each] for each in own}, printed, located)
    taken = set(located.hits.values())

    def rank(hit: Hit) -> tuple[bool, bool]:
        return any(each.verdict != "confirmed" for each in printed.words(hit)), hit in taken

    located.hits |= {pointer: min(hits[:_MOST_HITS], key=rank) for pointer, hits in others.items()}
    return located


def _locate_items(items: Mapping[str, _Found], printed: Printed, located: Located) -> None:
    """For one list. An item that only repeats the print of earlier ones gets no place."""
    taken, last = set[Hit](), -1
    for item, found in items.items():
        if (row := _best_row(found, printed, taken, last)) is None:
            continue
        located.rows[item] = last = row
        for pointer, hits in found.items():
            near = within(hits, printed.rows[row].hit) or hits[:_MOST_HITS]
            located.hits[pointer] = hit = min(near, key=lambda each: (each in taken, abs(printed.row_of(each) - last)))
            taken.add(hit)


def _best_row(found: _Found, printed: Printed, taken: set[Hit], last: int) -> int | None:
    """`last` is that of the item before."""
    free = (
        list(itertools.islice((one for one in each if one not in taken), _MOST_HITS))
        for each in sorted(found.values(), key=len)
    )
    # One of the least ambiguous values may be wrong, and printed elsewhere.
    rows = {printed.row_of(hit) for hits in itertools.islice(filter(None, free), 2) for hit in hits}

    def rank(row: int) -> tuple[int, bool, int]:
        there = (within(hits, printed.rows[row].hit) for hits in found.values())
        return -sum(not taken.issuperset(each) for each in there), row < last, row

    return min(rows, key=rank, default=None)
