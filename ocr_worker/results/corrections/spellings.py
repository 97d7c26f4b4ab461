"""Which words or values are the same print: those that are equal, or that a person corrected one to the other."""

from collections.abc import Hashable, Iterable


class Spellings:
    def __init__(self, pairs: Iterable[tuple[Hashable, Hashable]]) -> None:
        self._same: dict[Hashable, set[Hashable]] = {}
        for old, new in pairs:
            joined = self._same.get(old, {old}) | self._same.get(new, {new})
            self._same |= dict.fromkeys(joined, joined)

    def are_same(self, first: Hashable, second: Hashable) -> bool:
        return first == second or second in self._same.get(first, ())
