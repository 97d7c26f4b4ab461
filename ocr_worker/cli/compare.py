"""`ocr-worker compare`: two folders side by side, and then their differences."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from ocr_worker.inputs.names import printable
from ocr_worker.results.compare import Comparison, Difference, compare
from ocr_worker.runtime.terminal import print_output

_KINDS = {"number": "Numbers", "text": "Other text", "order": "The same words in another order"}
_LONGEST_TEXT, _MOST_NAMED = 160, 10


def show_comparison(first: Path, second: Path, limit: int, *, as_json: bool) -> None:
    comparison = compare(first, second)
    if as_json:
        print_output(json.dumps(comparison, default=vars, ensure_ascii=False, indent=1))
    else:
        print(*map(printable, (*_totals(comparison), *_differences(comparison.differences, limit))), sep="\n")


def _totals(comparison: Comparison) -> Iterator[str]:
    a, b = comparison.a, comparison.b
    rows = [("", f"A: {a.folder}", f"B: {b.folder}"), ("Model", ", ".join(a.models), ", ".join(b.models))]
    rows += [(name.title(), f"{vars(a)[name]:,}", f"{vars(b)[name]:,}") for name in ("pages", "incomplete", "tokens")]
    rows += [(code, f"{a.warnings[code]:,}", f"{b.warnings[code]:,}") for code in sorted(a.warnings + b.warnings)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield f"Documents compared: {comparison.documents:,}"
    yield from ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    for label, names in (
        ("Only in A", a.only_here),
        ("Only in B", b.only_here),
        ("Not compared", comparison.not_compared),
    ):
        yield from (f"{label}: {name}" for name in names[:_MOST_NAMED])
        yield from [f"{label}: {len(names) - _MOST_NAMED:,} more, which --json lists"] * (len(names) > _MOST_NAMED)


def _differences(differences: list[Difference], limit: int) -> Iterator[str]:
    counts, listed = Counter[str](each.kind for each in differences), differences[: limit if limit > 0 else None]
    for kind, title in _KINDS.items():
        yield from ("", f"{title}: {counts[kind] or 'no'} difference{'s' * (counts[kind] != 1)}")
        for each in (each for each in listed if each.kind == kind):
            place = [each.document, each.page and f"page {each.page}", each.bbox_2d and f"at {list(each.bbox_2d)}"]
            after = each.after and (each.after if each.after.startswith("/") else f'after "{_short(each.after)}"')
            yield "  " + ", ".join(str(part) for part in (*place, after) if part)
            yield from (f"    A: {_short(each.a) or '(nothing)'}", f"    B: {_short(each.b) or '(nothing)'}")
    if len(listed) < len(differences):
        yield from ("", f"{len(differences) - len(listed):,} more are not listed. --limit 0 lists all.")


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[: _LONGEST_TEXT - 1]}…"
