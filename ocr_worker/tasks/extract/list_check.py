"""Holds each extracted list against the printed rows that its items stand in: for rows and cells that it lacks."""

import contextlib
import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any

import jsonpointer

from ocr_worker.model.findings import Candidate, Finding
from ocr_worker.model.pointers import child_pointer, leaves, shown
from ocr_worker.tasks.extract.date_order import Dates
from ocr_worker.tasks.extract.evidence import Located
from ocr_worker.tasks.extract.numbers import amount_of, find_numbers
from ocr_worker.tasks.extract.printed import WHOLE, Column, Printed, within
from ocr_worker.tasks.extract.text_index import Hit
from ocr_worker.wire import Json

_MOST_FINDINGS = 200


def check_lists(data: Any, printed: Printed, located: Located, dates: Dates) -> list[Finding]:
    rows = defaultdict[str, dict[int, int]](dict)
    for item, row in located.rows.items():
        pointer, _, index = item.rpartition("/")
        rows[pointer][int(index)] = row
    # The items of a list inside another stand in several places, between those of its siblings.
    outermost = (each for each in rows if not any(step.isdecimal() for step in each.split("/")))
    checks = (_List(data, each, rows[each], printed, located, dates) for each in outermost)
    findings = (one for each in checks if each.is_of_objects for one in (*each.missing_rows(), *each.other_cells()))
    return list(itertools.islice(findings, _MOST_FINDINGS))


class _List:
    def __init__(
        self, data: Any, pointer: str, rows: Mapping[int, int], printed: Printed, located: Located, dates: Dates
    ) -> None:
        """`rows` has the printed row of each item, by its index."""
        self._data, self._pointer, self._rows = data, pointer, rows
        self._printed, self._located, self._dates = printed, located, dates
        self._items = jsonpointer.resolve_pointer(data, pointer)
        self.is_of_objects = isinstance(self._items, list) and all(isinstance(each, dict) for each in self._items)
        self._numeric = {row: printed.numeric_cells(printed.rows[row]) for row in rows.values()}
        self._columns = self._find_columns() if self.is_of_objects else {}

    def _find_columns(self) -> dict[str, Column]:
        """For each field, the column that most of its values stand in."""
        votes, counts = defaultdict[str, Counter[Column]](Counter), Counter[str]()
        for index, row in self._rows.items():
            cells = self._printed.rows[row].cells or self._numeric[row]
            for name in self._single_values(index):
                counts[name] += 1
                votes[name].update(column for column, cell in cells.items() if self._stands_in(index, name, cell))
        # Of two columns that have the same values, an earlier field takes the earlier one.
        columns: dict[str, Column] = {}
        for name, own in ((name, own) for name, own in votes.items() if own):
            best = max(own, key=lambda each: (own[each], each not in columns.values()))
            columns |= {name: best} if 2 * own[best] > counts[name] else {}
        return columns

    def _single_values(self, index: int) -> Json:
        return {name: each for name, each in self._items[index].items() if not isinstance(each, dict | list | None)}

    def _stands_in(self, index: int, name: str, cell: Hit) -> bool:
        own = self._located.hits.get(self._at(index, name))
        hits = self._printed.find(self._single_values(index).get(name))
        return bool(within(hits, cell) or (own and within([own], cell)))

    def _at(self, index: int, name: str) -> str:
        return child_pointer(child_pointer(self._pointer, index), name)

    def other_cells(self) -> Iterator[Finding]:
        """Cells in a field's column that have another number than the item, which may have none."""
        for (index, row), (name, column) in itertools.product(self._rows.items(), self._columns.items()):
            if not (cell := self._numeric[row].get(column)) or name not in self._items[index]:
                continue
            # A line has no empty cells, so its columns shift.
            is_line = self._printed.rows[row].cells is None
            rivals = (each for each in self._items[index] if is_line or self._columns.get(each) == column)
            value, pointer = self._items[index][name], self._at(index, name)
            is_nothing = value is None and self._numbers_in(cell) == {0}
            if not is_nothing and not any(self._stands_in(index, each, cell) for each in rivals):
                yield other_value(pointer, value, cell, self._printed, "in its row", self._value_in(name, cell))

    def missing_rows(self) -> Iterator[Finding]:
        """Rows that have numbers wherever one of the items' rows has, and that hold no item."""
        shapes = {frozenset(own) for each in self._numeric.values() if (own := _telling(each))}
        hits = self._located.hits.items()
        taken = {*self._located.rows.values()} | {
            self._printed.row_of(hit)
            for at, hit in hits
            if hit and at.rpartition("/")[0] in self._located.rows
            if self._printed.rows[self._printed.row_of(hit)].cells is None
        }
        totals, last, has_ended = self._totals(), max(self._rows.values()), False
        for number, row in enumerate(self._printed.rows if shapes else ()):
            if number in taken or not (cells := _telling(self._printed.numeric_cells(row))):
                continue
            amounts = [self._numbers_in(each) for each in cells.values() if not self._dates.at(each)]
            if amounts and all(each & totals for each in amounts):
                has_ended |= number > last
                continue
            fitting = [each for each in shapes if each <= cells.keys()]
            # After the total, only a table's row with several numbers is still taken for an item.
            if fitting and (not has_ended or (row.cells and max(map(len, fitting)) > 1)):
                yield self._missing(number, row.cells or self._printed.numeric_cells(row))

    def _totals(self) -> set[Decimal]:
        """The numbers outside the lists, and what the items add up to at any point."""
        values = [each for at, each in leaves(self._data) if not any(map(str.isdecimal, at.split("/")))]
        totals = {one for each in values for one in _as_numbers(each)}
        for name in dict.fromkeys(name for each in self._items for name in each):
            own = [min(numbers) for each in self._items if (numbers := _as_numbers(each.get(name)))]
            sums = list(itertools.accumulate(own))
            totals.update(sums[1:] or sums)
        return totals

    def _numbers_in(self, cell: Hit) -> set[Decimal]:
        return _as_numbers(self._printed.text_of(cell))

    def _missing(self, number: int, cells: Mapping[Column, Hit]) -> Finding:
        row, page = self._printed.rows[number], self._printed.page_of(self._printed.rows[number].hit)
        item = dict.fromkeys(self._items[0]) | {
            name: self._value_in(name, cells.get(column)) for name, column in self._columns.items()
        }
        texts = [name for name in item if name not in self._columns and isinstance(self._items[0][name], str)]
        if row.cells is None and texts:
            inside = {word for each in cells.values() for word in self._printed.quoted(each).split()}
            item[texts[0]] = " ".join(each for each in self._printed.quoted(row.hit).split() if each not in inside)
        index = max((index + 1 for index, own in self._rows.items() if own < number), default=0)
        quoted = self._printed.quoted(row.hit)
        return Finding(
            "row_missing",
            f"{self._pointer or 'The list'} has no item for this printed row: {quoted:.300}",
            page,
            box=self._printed.box(row.hit),
            second_reading=quoted,
            candidates=(Candidate(page, item),),
            missing_at=child_pointer(self._pointer, index),
        )

    def _value_in(self, name: str, cell: Hit | None) -> Any:
        """Of the kind that the field's other values have."""
        example = next((each[name] for each in self._items if each.get(name) is not None), None)
        if not cell or example is None or not (text := self._printed.quoted(cell)):
            return None
        if isinstance(example, str):
            return self._dates.as_written_like(example, cell) or text
        return as_number(self._printed.text_of(cell), example)


def _telling(cells: Mapping[Column, Hit]) -> dict[Column, Hit]:
    """A whole number in a line may as well be part of a description."""
    return {column: each for column, each in cells.items() if column[0] != WHOLE}


def other_value(pointer: str, value: Any, hit: Hit, printed: Printed, where: str, other: Any) -> Finding:
    """`other` is the print as a value of the field, or None if that is not clear."""
    page, quoted = printed.page_of(hit), printed.quoted(hit)
    return Finding(
        "other_value_printed",
        f"{pointer} is {'missing' if value is None else shown(value)[:80]}, and the print has {quoted:.80} {where}.",
        page,
        box=printed.box(hit),
        second_reading=quoted if other is None else shown(other),
        pointer=pointer,
    )


def as_number(text: str, example: Any) -> int | float | None:
    """None unless the text can be read in only one way."""
    amounts = {amount_of(text.strip(" |"), decimal_comma=each) for each in (False, True)}
    if len(amounts) > 1 or (amount := amounts.pop()) is None:
        return None
    return int(amount) if isinstance(example, int) and amount == int(amount) else float(amount)


def _as_numbers(value: Any) -> set[Decimal]:
    """Without their signs."""
    if isinstance(value, str):
        return {abs(number) for _, number in find_numbers(value.casefold())}
    with contextlib.suppress(ArithmeticError):
        return {abs(Decimal(str(value)))}
    return set()
