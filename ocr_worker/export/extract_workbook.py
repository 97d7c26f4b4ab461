"""Extracted data in a workbook that lasts. Its rows are added and updated in place, around a person's own work."""

import io
import itertools
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import openpyxl

from ocr_worker.export.extract_rows import Table, TableRow
from ocr_worker.export.kept_sheet import KeptSheet, has_formulas, in_cell_form
from ocr_worker.export.row_matching import Matched, match_documents, match_items
from ocr_worker.export.workbooks import free_title

# By a sheet's title: its rows as we wrote them.
Written = Mapping[str, Sequence[TableRow]]
_REPLACED = "Another file of this name has been read since, and this document is not in it."
_SUPERSEDED = "A new reading of its file has no such row. It is kept because it was worked on."


def opened_workbook(content: bytes | None) -> Any:
    """None if there is none, or if it does not open."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return openpyxl.load_workbook(io.BytesIO(content)) if content else None
    # It raises whatever its zip and XML parsers do.
    except Exception:
        return None


def updated_workbook(
    book: Any, tables: Sequence[Table], written: Written, *, is_untouched: bool
) -> tuple[bytes, Written]:
    """`book` is None for a new one. `is_untouched` says that nobody has saved it since we did."""
    if book is None:
        (book := openpyxl.Workbook()).remove(book.active)
    closes_gaps, now_written, documents = not has_formulas(book.worksheets), dict[str, Sequence[TableRow]](), None
    sheets, former_names = {each.title.casefold(): each for each in book.worksheets}, dict[str, str]()
    for table in map(in_cell_form, tables):
        title = free_title(table.title, now_written)
        sheet = sheets.get(title.casefold()) or book.create_sheet(title)
        kept = KeptSheet(sheet, table, written.get(title, ()), is_untouched=is_untouched)
        matched = match_items(kept.rows, table.rows, documents) if documents else match_documents(kept.rows, table.rows)
        now_written[title], documents = list(_update(kept, matched, former_names)), documents or matched
        kept.finish(closes_gaps=closes_gaps)
    book.save(file := io.BytesIO())
    return file.getvalue(), {**written, **now_written}


def _update(sheet: KeptSheet, matched: Matched, former_names: dict[str, str]) -> Iterator[TableRow]:
    """Gives the rows as they are written. `former_names` has what the rows of each earlier reading are now called."""
    names = {str(each.cells["_document"]) for each in sheet.rows}
    yield from (each for each in matched.absent if each.digest)
    for row, failure in matched.failed:
        yield sheet.amend(row, failure.cells, failure.cells.get("_why", ""))
    outdated = [(each, _REPLACED) for each in matched.replaced]
    for row in matched.superseded:
        if sheet.has_a_persons_work(row):
            outdated.append((row, _SUPERSEDED))
        else:
            sheet.empty(row)
    for row, why in outdated:
        name = str(row.cells["_document"])
        choices = (f"{name} (earlier {number})" for number in itertools.count(1))
        former = former_names.setdefault(name, next(each for each in choices if each not in names))
        yield sheet.amend(row, {"_document": former, "_verdict": "review", "_why": why}, why)
    for old, new in matched.pairs:
        sheet.write(old, new)
        yield new
