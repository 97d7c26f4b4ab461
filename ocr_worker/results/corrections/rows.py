"""Which value of an extraction a correction is for. A row is known by its other values, and never by its index."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ocr_worker.model.boxes import are_on_one_line
from ocr_worker.model.pointers import child_pointer
from ocr_worker.model.results import Record
from ocr_worker.output.corrections import Anchor, Correction
from ocr_worker.results.corrections.spellings import Spellings
from ocr_worker.wire import Json

# Rows that agree in all else are told apart by so many of their neighbours, above and below.
_NEIGHBOURS = 3


class Rows:
    """Of one record, as it was read."""

    def __init__(self, record: Record, rotations: Mapping[int, int]) -> None:
        self._record, self._rotations = record, rotations
        self._first_page = record.pages[0] if record.pages else 1
        self._values: Json = {}
        # By pointer: the pointer with * for each index, and the items of lists that the value lies in.
        self._columns: dict[str, str] = {}
        self._items: dict[str, tuple[str, ...]] = {}
        # By item: its own values' pointers. By column: all its pointers.
        self._in_item: dict[str, list[str]] = defaultdict(list)
        self._in_column: dict[str, list[str]] = defaultdict(list)
        for pointer, column, items, value in _walk(record.data, "", "", ()):
            self._values[pointer], self._columns[pointer], self._items[pointer] = value, column, items
            self._in_item[items[-1] if items else ""].append(pointer)
            self._in_column[column].append(pointer)
        self._anchors: dict[str, dict[str, Anchor]] = {}

    def anchor_of(self, pointer: str) -> Anchor:
        return self._anchors_in(self._columns[pointer])[pointer]

    def pointer_of(self, correction: Correction, spellings: Spellings) -> str | None:
        """None unless exactly one value is surely the one that was corrected."""
        if not (wanted := correction.anchor):
            return None
        alike = {
            pointer: each
            for pointer, each in self._anchors_in(wanted.column).items()
            if (each.count, each.index) == (wanted.count, wanted.index)
        }
        found = [pointer for pointer, each in alike.items() if each.labels == wanted.labels] or [
            pointer for pointer, each in alike.items() if _are_same(wanted, each, spellings)
        ]
        return (
            found[0] if len(found) == 1 and self._is_at(wanted, alike[found[0]], bool(self._items[found[0]])) else None
        )

    def _is_at(self, wanted: Anchor, found: Anchor, is_in_a_list: bool) -> bool:
        is_same_document = wanted.first_page == found.first_page
        if not (wanted.place and found.place):
            return is_same_document
        box = wanted.box_after(tuple(wanted.place["bbox_2d"]), found.rotation)
        if wanted.place["page"] == found.place["page"] and are_on_one_line(box, tuple(found.place["bbox_2d"])):
            return True
        # A document has such a value only once, though it may be printed twice.
        return is_same_document and not is_in_a_list

    def _anchors_in(self, column: str) -> dict[str, Anchor]:
        if column not in self._anchors:
            alike = defaultdict(list)
            for pointer in self._in_column.get(column, ()):
                alike[json.dumps(self._labels(pointer), sort_keys=True)].append(pointer)
            self._anchors[column] = {
                pointer: self._anchor(pointers, index)
                for pointers in alike.values()
                for index, pointer in enumerate(pointers)
            }
        return self._anchors[column]

    def _anchor(self, alike: Sequence[str], index: int) -> Anchor:
        pointer, evidence = alike[index], self._record.evidence
        near = range(max(0, index - _NEIGHBOURS), min(len(alike), index + _NEIGHBOURS + 1))
        neighbours = {f"{each - index:+}": self._values[alike[each]] for each in near if each != index}
        # The row's longest text is the least likely to be printed twice.
        own_row = [each for each in self._others(pointer) if self._items[each] == self._items[pointer]]
        texts = [each for each in own_row if isinstance(self._values[each], str) and evidence.get(each)]
        place = evidence.get(max(texts, key=lambda each: len(self._values[each]), default=pointer))
        return Anchor(
            self._labels(pointer) | neighbours,
            len(alike),
            index,
            self._rotations.get(place["page"], 0) if place else 0,
            self._columns[pointer],
            self._first_page,
            place,
        )

    def _others(self, pointer: str) -> list[str]:
        """The other values of its row, and of the rows that its list lies in."""
        return [each for item in self._items[pointer] for each in self._in_item[item] if each != pointer]

    def _labels(self, pointer: str) -> Json:
        return {self._columns[each]: self._values[each] for each in self._others(pointer)}


def spellings_of(corrections: Sequence[Correction]) -> Spellings:
    return Spellings(
        ((each.anchor.column, each.old), (each.anchor.column, each.new)) for each in corrections if each.anchor
    )


def _are_same(wanted: Anchor, found: Anchor, spellings: Spellings) -> bool:
    """A schema may have gained a field since. One that it has lost may be the one that told the row."""
    return bool(wanted.labels) and all(
        name in found.labels and spellings.are_same((column, value), (column, found.labels[name]))
        for name, value in wanted.labels.items()
        # A neighbour is in the value's own column.
        for column in [name if name.startswith("/") else wanted.column]
    )


def _walk(
    data: Any, pointer: str, column: str, items: tuple[str, ...]
) -> Iterator[tuple[str, str, tuple[str, ...], Any]]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _walk(value, child_pointer(pointer, key), child_pointer(column, key), items)
    elif isinstance(data, list):
        for index, value in enumerate(data):
            yield from _walk(value, item := child_pointer(pointer, index), f"{column}/*", (*items, item))
    else:
        yield pointer, column, items, data
