"""Where a table's rows and columns stand on the page, and the values that are printed in another place than theirs."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from statistics import median, median_low

from ocr_worker.checks.comparing.sheet import Place, Seen
from ocr_worker.markup.cells import WrittenCell, WrittenTable

# Where something starts and ends: down the page for a row, and across it for a column.
Band = tuple[float, float]
# So many cells show where their row or their column stands.
_MOST_MEMBERS = 12
_MOST_APART = 0.8
ROWS, COLUMNS = 0, 1


def band_of(place: Place, axis: int) -> Band:
    return (place.left, place.right) if axis == COLUMNS else (place.top, place.bottom)


def gap_between(first: Band, second: Band) -> float:
    """As a share of the shorter one. It is negative where they overlap, down to -1."""
    return (max(first[0], second[0]) - min(first[1], second[1])) / max(
        1, min(first[1] - first[0], second[1] - second[0])
    )


class Grid:
    def __init__(self, table: WrittenTable, printed: Mapping[int, Sequence[Seen]]) -> None:
        """`printed` has the print of each word, by its index among its region's."""
        self.table, self._printed = table, printed
        self.places = {cell: _around(own) for cell in table.cells if (own := self._print_of(cell))}
        # By axis and index: the cells that lie in that row or column alone.
        self._members: tuple[dict[int, list[WrittenCell]], ...] = (defaultdict(list), defaultdict(list))
        for cell, axis in (
            (cell, axis) for cell in self.places for axis in (ROWS, COLUMNS) if len(_indexes(cell, axis)) == 1
        ):
            self._members[axis][_indexes(cell, axis)[0]].append(cell)

    def bands(self, axis: int) -> dict[int, Band]:
        return {index: band for index in self._members[axis] if (band := self._band(axis, index, None))}

    @property
    def has_other_rows(self) -> bool:
        """Whether most cells stand in no row with the next one, as when rows and columns have changed places."""
        neighbours = (pair for own in self._members[ROWS].values() for pair in itertools.pairwise(own))
        are_apart = [gap_between(*(band_of(self.places[each], ROWS) for each in pair)) > 0 for pair in neighbours]
        return len(are_apart) > 2 and sum(are_apart) > _MOST_APART * len(are_apart)

    def misplaced(self) -> Iterator[tuple[WrittenCell, int, int]]:
        """Each with the axis, and the row or the column that its print stands in."""
        bands = [self.bands(axis) for axis in (ROWS, COLUMNS)]
        for cell, place in self.places.items():
            for axis in (each for each in (ROWS, COLUMNS) if len(_indexes(cell, each)) == 1):
                index, own = _indexes(cell, axis)[0], band_of(place, axis)
                others = [each for each in self._sample(axis, index) if each is not cell]
                touched = sum(gap_between(own, band_of(self.places[each], axis)) < -0.3 for each in others)
                if 2 * touched > len(others):
                    continue
                nearest = sorted(bands[axis].keys() - {index}, key=lambda each: gap_between(own, bands[axis][each]))[:4]
                gap, other = min(((self._gap_to(own, axis, each), each) for each in nearest), default=(0, index))
                if expected := self._band(axis, index, cell):
                    own_gap = gap_between(own, expected)
                    # A column's heading need not stand right above its values.
                    is_there = own_gap > -0.1 and (gap < -0.5 or (axis == COLUMNS and 3 * max(gap, 0.2) < own_gap))
                    is_there = is_there and not self._is_printed_at(cell, axis, expected, bands[1 - axis])
                else:
                    is_there = axis == COLUMNS and gap < -0.5 and self._is_alone_at(cell, bands[axis][other])
                if is_there:
                    yield cell, axis, other
                    break

    def _is_alone_at(self, cell: WrittenCell, column: Band) -> bool:
        """Whether no other cell of its row is printed there."""
        others = (self.places[each] for each in self._members[ROWS].get(cell.rows.start, ()) if each is not cell)
        return all(gap_between(band_of(each, COLUMNS), column) >= 0 for each in others)

    def _print_of(self, cell: WrittenCell) -> list[Seen]:
        return [each for index in cell.words for each in self._printed.get(index, ())]

    def _sample(self, axis: int, index: int) -> list[WrittenCell]:
        members = self._members[axis][index]
        return members[:: 1 + len(members) // _MOST_MEMBERS]

    def _gap_to(self, band: Band, axis: int, index: int) -> float:
        return median_low(gap_between(band, band_of(self.places[each], axis)) for each in self._sample(axis, index))

    def _band(self, axis: int, index: int, without: WrittenCell | None) -> Band | None:
        own = [band_of(self.places[each], axis) for each in self._sample(axis, index) if each is not without]
        return (median(each[0] for each in own), median(each[1] for each in own)) if own else None

    def _is_printed_at(self, cell: WrittenCell, axis: int, expected: Band, across: Mapping[int, Band]) -> bool:
        """A value that stands twice may only have been paired with its other print."""
        crossing, keys = across.get(_indexes(cell, 1 - axis)[0]), {each.key for each in self._print_of(cell)}
        there = (
            each.key
            for own in self._printed.values()
            for each in own
            if each.key in keys and crossing and gap_between(band_of(each.place, 1 - axis), crossing) < 0
            if gap_between(band_of(each.place, axis), expected) < 0
        )
        return keys <= set(there)


def _indexes(cell: WrittenCell, axis: int) -> range:
    return cell.columns if axis == COLUMNS else cell.rows


def _around(words: Sequence[Seen]) -> Place:
    turns, lefts, tops, rights, bottoms = zip(*(each.place for each in words), strict=True)
    return Place(turns[0], min(lefts), min(tops), max(rights), max(bottoms))
