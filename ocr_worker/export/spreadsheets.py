"""Extracted data and tables as CSV, in which no text becomes a formula."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from ocr_worker.export.columns import Keys, column_names
from ocr_worker.export.extract_rows import OWN_COLUMNS, Extracted, document_rows

# A signed amount, or a dash for "none", has no operator, bracket or cell's name, and so can run nothing.
_CURRENCY = r"(?:[$¢-¥\u20a0-\u20bf₪฿元円]|[A-Z]{1,2}\$|[A-Z]{3}(?![\w.]))"
_SIGNED_NUMBER = re.compile(
    rf"[-+－＋] ?(?:{_CURRENCY} ?)?[.,]?\d[\d.,'’ \xa0\u202f]*(?:%|‰|{_CURRENCY}|[kKM]|kr\.?|zł|Kč|Ft|,?-)?|-"
)


def extracts_csv(files: Sequence[Extracted]) -> bytes:
    rows = document_rows(files)
    values = [dict(_cells(row.record.data, ())) if row.record else {} for row in rows]
    columns = column_names((keys for each in values for keys in each), "data", OWN_COLUMNS)
    header = [*(rows[0].own if rows else ()), *columns.values()]
    return csv_file(
        [header, *([*row.own.values(), *map(own.get, columns)] for row, own in zip(rows, values, strict=True))]
    )


def csv_file(rows: Iterable[Iterable[Any]]) -> bytes:
    text = io.StringIO()
    csv.writer(text).writerows(map(_as_text, row) for row in rows)
    # Without the byte order mark, Excel takes UTF-8 for the local code page.
    return text.getvalue().encode("utf-8-sig", "replace")


def _cells(value: Any, keys: Keys) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _cells(inner, (*keys, key))
    else:
        yield keys, value


def _as_text(value: Any) -> str:
    if not isinstance(value, str):
        return "" if value is None else json.dumps(value, ensure_ascii=False)
    # A spreadsheet would run it as a formula.
    is_formula = value.lstrip().startswith(tuple("=+-@＝＋－＠")) or value.startswith(("\t", "\r"))
    return f"'{value}" if is_formula and not _SIGNED_NUMBER.fullmatch(value) else value
