"""Extracted data and tables as CSV, in which no text becomes a formula."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any

from ocr_worker.export.extract_rows import OWN_COLUMNS, Table
from ocr_worker.export.workbooks import free_title

# A signed amount, or a dash for "none", has no operator, bracket or cell's name, and so can run nothing.
_CURRENCY = r"(?:[$¢-¥\u20a0-\u20bf₪฿元円]|[A-Z]{1,2}\$|[A-Z]{3}(?![\w.]))"
_SIGNED_NUMBER = re.compile(
    rf"[-+－＋] ?(?:{_CURRENCY} ?)?[.,]?\d[\d.,'’ \xa0\u202f]*(?:%|‰|{_CURRENCY}|[kKM]|kr\.?|zł|Kč|Ft|,?-)?|-"
)


def csv_files(tables: Sequence[Table], name: str) -> dict[str, bytes]:
    """By name. Beside `rows.csv`, which has the documents, `rows.items.csv` has the list `items`."""
    stem, dot, ending = name.rpartition(".") if "." in name.rpartition("/")[2][1:] else (name, "", "")
    titles: list[str] = []
    for table in tables[1:]:
        titles.append(free_title(re.sub(r"[^\w.-]", "_", table.title), titles))
    names = [name, *(f"{stem}.{each}{dot}{ending}" for each in titles)]
    return {own: _table_as_csv(table) for own, table in zip(names, tables, strict=True)}


def _table_as_csv(table: Table) -> bytes:
    """Our own columns come first, so that a new field moves none of them."""
    columns = sorted(table.columns, key=lambda each: each not in OWN_COLUMNS)
    return csv_file(itertools.chain([columns], (map(row.cells.get, columns) for row in table.rows)))


def csv_file(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8-sig", "replace")


def _as_text(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run it as a formula.
    is_formula = value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else value
