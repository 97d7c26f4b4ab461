"""Which of a workbook's rows is which of the rows that it should have now. A person's notes must stay with theirs."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.export.extract_rows import OWN_COLUMNS, TableRow

# Of one document's rows that have changed, only so many are compared with each other.
_MOST_COMPARED = 300
# A document's name and its pages.
Parent = tuple[str, str]


@dataclass
class Matched:
    # Each row that the table should have, with the one that is there for it, if any.
    pairs: list[tuple[TableRow | None, TableRow]] = field(default_factory=list)
    # Those that are there for a file which is in the table no more.
    absent: list[TableRow] = field(default_factory=list)
    # Those of a file that is now read otherwise, and those of an earlier file of the same name.
    superseded: list[TableRow] = field(default_factory=list)
    replaced: list[TableRow] = field(default_factory=list)
    # Those whose result cannot be had just now, each with the row that says why.
    failed: list[tuple[TableRow, TableRow]] = field(default_factory=list)


def match_documents(old: Sequence[TableRow], new: Sequence[TableRow]) -> Matched:
    matched, earlier, now = Matched(), _grouped(old, _name), _grouped(new, _name)
    renamed = {rows[0].digest: name for name, rows in earlier.items() if name not in now and rows[0].digest}
    for name, rows in now.items():
        own = earlier.pop(name, None) or earlier.pop(renamed.get(rows[0].digest), [])
        if not _values(rows[0]) and rows[0].cells.get("_verdict") == "failed" and any(map(_values, own)):
            matched.failed += [(each, rows[0]) for each in own]
            continue
        # The row of a file that failed has no values, and is taken by whatever is read under its name.
        is_same = not own or not any(map(_values, own)) or own[0].digest in ("", rows[0].digest)
        keys: list[Callable[[TableRow], Hashable]] = [_values, lambda row: row.fingerprint]
        keys += [lambda row: row.cells.get("_pages")] * is_same
        # A file's only row is its document's, whatever has changed in it.
        keys += [lambda _: True] * (is_same and len(own) == 1 and (len(rows) == 1 or not _values(own[0])))
        (matched.superseded if is_same else matched.replaced).extend(_pair(own, rows, keys, matched, is_same))
    matched.absent = [row for rows in earlier.values() for row in rows]
    return matched


def match_items(old: Sequence[TableRow], new: Sequence[TableRow], documents: Matched) -> Matched:
    """An item is known by its values, because a new reading may give it another number."""
    matched, earlier = Matched(), _grouped(old, parent_of)
    former = {parent_of(now): parent_of(row) for row, now in documents.pairs if row}
    for parent, rows in _grouped(new, parent_of).items():
        matched.superseded += _pair(earlier.pop(former.get(parent), []), rows, [_values], matched, True)
    for parent in (*former.values(), *map(parent_of, documents.superseded)):
        matched.superseded += earlier.pop(parent, [])
    matched.replaced = [row for each in documents.replaced for row in earlier.pop(parent_of(each), [])]
    matched.absent = [row for rows in earlier.values() for row in rows]
    return matched


def parent_of(row: TableRow) -> Parent:
    return _name(row), str(row.cells.get("_pages", ""))


def _name(row: TableRow) -> str:
    return str(row.cells["_document"])


def _values(row: TableRow) -> frozenset[tuple[str, Any]]:
    return frozenset(each for each in row.cells.items() if each[0] not in OWN_COLUMNS)


def _grouped(rows: Iterable[TableRow], key: Callable[[TableRow], Hashable]) -> dict[Any, list[TableRow]]:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return groups


def _pair(
    old: Collection[TableRow],
    new: Sequence[TableRow],
    keys: Sequence[Callable[[TableRow], Hashable]],
    matched: Matched,
    by_likeness: bool,
) -> list[TableRow]:
    """Adds the pairs to `matched`, and returns the old rows that are left. Each key is tried on what is still free."""
    left, found = {id(each): each for each in old}, dict[int, TableRow]()
    for key in (each for each in keys if left):
        free = _grouped(left.values(), key)
        for index, row in enumerate(new):
            if index not in found and (own := key(row)) and free[own]:
                found[index] = left.pop(id(free[own].pop(0)))
    rest = itertools.islice((index for index in range(len(new)) if index not in found), _MOST_COMPARED * by_likeness)
    scored = (
        (-len(_values(row) & _values(new[index])), index, order, row)
        for index in rest
        for order, row in enumerate(itertools.islice(left.values(), _MOST_COMPARED))
    )
    for shared, index, _, row in sorted(scored):
        if -2 * shared >= max(1, len(_values(row))) and index not in found and id(row) in left:
            found[index] = left.pop(id(row))
    matched.pairs += [(found.get(index), row) for index, row in enumerate(new)]
    return list(left.values())
