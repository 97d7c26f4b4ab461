"""Whether a date such as 03/11/2026 begins with its day or its month. The document's other dates decide."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import jsonpointer

from ocr_worker.model.findings import Candidate, Finding
from ocr_worker.model.pointers import ISO_DATE, leaves
from ocr_worker.model.results import Record
from ocr_worker.options import DateOrder
from ocr_worker.tasks.extract.evidence import Located
from ocr_worker.tasks.extract.printed import Printed, within
from ocr_worker.tasks.extract.text_index import Hit

_ORDERS: tuple[DateOrder, ...] = ("dmy", "mdy")
_HAS_ITS_YEAR = re.compile(r"\d+\D+\d+\D+\d")


class Dates:
    def __init__(self, printed: Printed) -> None:
        self._printed = printed
        # For each printed date: its reading in each order. One that says its own order has it under "".
        self._readings: dict[Hit, dict[str, str]] = defaultdict(dict)
        for hit, date, order in printed.index.dates:
            self._readings[hit][order] = max(date.isoformat(), self._readings[hit].get(order, ""))
        certain, shown = {each[""] for each in self._readings.values() if "" in each}, set[str]()
        for hit, own in self._readings.items():
            if "" not in own and _HAS_ITS_YEAR.match(printed.text_of(hit)):
                possible = [order for order, date in own.items() if len(own) == 1 or date in certain]
                shown.update(possible if len(possible) == 1 else ())
        self._order = shown.pop() if len(shown) == 1 else ""

    def at(self, cell: Hit) -> list[str]:
        """What the first date in it can be, day first. There are two if nothing says which."""
        own = next((self._readings[each] for each in within(self._printed.index.date_hits, cell)), {})
        return [own[self._order]] if self._order in own else list(dict.fromkeys(own[each] for each in sorted(own)))

    def as_written_like(self, example: str, cell: Hit) -> str | None:
        dates = self.at(cell) if ISO_DATE.fullmatch(example) else []
        return dates[0] if len(dates) == 1 else None

    def findings(self, data: Any, located: Located) -> Iterator[Finding]:
        """A date that was read in the wrong order gets `date_corrected`, with the right one as its second reading."""
        for pointer, value in leaves(data):
            if not (isinstance(value, str) and ISO_DATE.fullmatch(value) and (hit := located.hits.get(pointer))):
                continue
            is_in_a_row = pointer.rpartition("/")[0] in located.rows
            if any(self._is_just(value, each) for each in ([hit] if is_in_a_row else self._printed.find(value))):
                continue
            # The year of a date such as 03/11/26 stays as the model has it.
            dates, page = [value[:4] + each[4:] for each in self.at(hit)], self._printed.page_of(hit)
            quoted, finding = self._printed.quoted(hit), Finding("date_ambiguous", "", page, pointer=pointer)
            if len(dates) == 1:
                message = f"{pointer} is {dates[0]} and not {value}, as the document's other dates show for {quoted}."
                yield replace(finding, code="date_corrected", message=message, text=value, second_reading=dates[0])
            elif dates:
                message = f"{pointer} is printed as {quoted}, which can be {dates[0]} or {dates[1]}."
                yield replace(
                    finding,
                    message=f'{message} Say which with --date-order, or "date_order": "dmy" or "mdy".',
                    second_reading=next(each for each in dates if each != value),
                    candidates=tuple(Candidate(page, each) for each in dates),
                )

    def _is_just(self, value: str, hit: Hit) -> bool:
        return [each[4:] for each in self.at(hit)] == [value[4:]]


def with_date_order(record: Record, order: DateOrder | None) -> Record:
    """The user's word settles the dates that the document leaves open."""
    data, warnings = record.data, []
    for each in record.warnings:
        if order and each.code == "date_ambiguous" and each.pointer and each.candidates:
            date = each.candidates[_ORDERS.index(order)].value
            data = jsonpointer.set_pointer(data, each.pointer, date, inplace=data is not record.data)
        else:
            warnings.append(each)
    return replace(record, data=data, warnings=tuple(warnings))
