"""Extracted data and tables as CSV and as workbooks, in which no text becomes a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ocr_worker.export.wire import Json
from ocr_worker.tasks.extract.evidence import unsupported_values

_OWN_COLUMNS = ("_document", "_complete", "_unsupported", "_error")
# A signed number, or a dash for "none", is no formula.
_SIGNED_NUMBER = re.compile(r"-\d[\d.,]*%?|-")
_CELL_LENGTH = 32767


def extracts_csv(rows: Sequence[tuple[str, Json | None, str]]) -> bytes:
    """Each row is a document's name, its result if it has one, and its error."""
    records = []
    for name, result, error in rows:
        unsupported = unsupported_values(result["data"], result["evidence"]) if result else []
        own = (name, bool(result and result["complete"]), " ".join(unsupported), error)
        records.append(dict(zip(_OWN_COLUMNS, own, strict=True)) | dict(_cells(result["data"], "") if result else ()))
    columns = list(dict.fromkeys(column for record in records for column in record))
    return _csv([columns, *([record.get(column) for column in columns] for record in records)])


def table_csv(table: Json) -> bytes:
    return _csv([*table["header"], *table["rows"]])


def tables_workbook(tables: Sequence[Json]) -> bytes:
    """A sheet for each table, named by its number and its pages. Every cell is text, as it was printed."""
    # Imported here: it is slow to import, and only --tables needs it.
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    workbook, bold = Workbook(write_only=True), Font(bold=True)
    for number, table in enumerate(tables, 1):
        pages = sorted(origin["page"] for origin in table["origins"])
        sheet = workbook.create_sheet(f"Table {number}, p. {pages[0]}" + f"-{pages[-1]}" * (pages[-1] > pages[0]))
        sheet.freeze_panes = f"A{len(table['header']) + 1}"
        for index, row in enumerate([*table["header"], *table["rows"]]):
            # What does not fit a cell goes on after the row's last one.
            rests = [
                text[at : at + _CELL_LENGTH] for text in row for at in range(_CELL_LENGTH, len(text), _CELL_LENGTH)
            ]
            cells = []
            for text in [*(text[:_CELL_LENGTH] for text in row), *rests]:
                cell = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", text.encode(errors="replace").decode()))
                cell.data_type = "s"
                if index < len(table["header"]):
                    cell.font = bold
                cells.append(cell)
            sheet.append(cells)
    workbook.save(file := io.BytesIO())
    return file.getvalue()


def _csv(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8-sig", "replace")


def _cells(value: Any, column: str) -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(inner, f"{column}.{key}" if column else key)
    else:
        yield column or "data", value


def _as_text(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run it as a formula.
    is_formula = value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else value
