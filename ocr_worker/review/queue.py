"""A folder's doubts in the order of their review, with what has been decided."""

import contextlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ocr_worker.batch.corrections.log import Correction
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.run import Listener
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import entry_of, find_results, read_result
from ocr_worker.errors import InvalidInput
from ocr_worker.review.doubts import Doubt, decided, doubts_of, may_have_doubts
from ocr_worker.wire import Json


class Queue:
    """Its methods block, and one runs at a time."""

    def __init__(self, folder: Folder, within: Path, listener: Listener) -> None:
        self._folder, self.doubts = folder, list[Doubt]()
        # By result and doubt, from the oldest to the latest.
        self.decisions: dict[tuple[Path, str], Correction] = {}
        # The results whose files do not show all their corrections yet.
        self.outdated: set[Path] = set()
        # The rules that a correction has settled. They keep their places, because an undo brings them back.
        self._gone: set[tuple[Path, str]] = set()
        entries = []
        for path in find_results(within):
            try:
                if may_have_doubts(result := read_result(path)):
                    self.doubts += doubts_of(path, entry := entry_of(folder, path, result), result)
                    entries += [(entry.corrected_at, path, entry.corrections)] if entry.corrections else []
                    self.outdated |= set() if entry.shows_its_corrections else {path}
            except (InvalidInput, LookupError, TypeError, ValueError, AttributeError) as error:
                listener.notice(
                    f"passed over: {error if isinstance(error, InvalidInput) else f'{printable(path)} is damaged.'}"
                )
        self.doubts.sort(key=lambda each: each.rank)
        self._indexes = {(each.path, each.id): index for index, each in enumerate(self.doubts)}
        for _, path, corrections in sorted(entries, key=lambda each: each[0]):
            self.decisions |= {(path, each.doubt): each for each in corrections if (path, each.doubt) in self._indexes}

    @property
    def total(self) -> int:
        return len(self.doubts) - len(self._gone)

    def position(self, index: int) -> int:
        """From 1."""
        return index + 1 - sum(self._indexes[each] < index for each in self._gone)

    def step(self, index: int, by: int) -> int | None:
        """The neighbour of that doubt, settled or not."""
        indexes = range(index + by, len(self.doubts) if by > 0 else -1, by)
        return next((each for each in indexes if self._key(each) not in self._gone), None)

    def next_open(self, after: int = -1) -> int | None:
        """It goes on from the start, for those that were skipped."""
        indexes: Iterable[int] = (each % len(self.doubts) for each in range(after + 1, after + 1 + len(self.doubts)))
        return next(
            (each for each in indexes if (key := self._key(each)) not in self.decisions and key not in self._gone), None
        )

    def decision_on(self, index: int) -> Correction | None:
        return self.decisions.get(self._key(index))

    def decide(self, index: int, typed: str | None, chosen: int) -> None:
        """It takes the place of an earlier decision on the same doubt."""
        doubt = self.doubts[index]
        with self._editing(doubt.path) as (entry, result):
            entry.corrections = [each for each in entry.corrections if each.doubt != doubt.id]
            entry.set_corrections([*entry.corrections, correction := decided(doubt, entry, result, typed, chosen)])
            self.decisions.pop(self._key(index), None)
            self.decisions[self._key(index)] = correction

    def undo(self) -> int | None:
        """Takes back the latest decision, and returns the index of its doubt."""
        if not (key := next(reversed(self.decisions), None)):
            return None
        with self._editing(key[0]) as (entry, _):
            entry.set_corrections([each for each in entry.corrections if each.doubt != key[1]])
            del self.decisions[key]
        return self._indexes[key]

    def _key(self, index: int) -> tuple[Path, str]:
        return self.doubts[index].path, self.doubts[index].id

    @contextlib.contextmanager
    def _editing(self, path: Path) -> Iterator[tuple[Entry, Json]]:
        entry = entry_of(self._folder, path, result := read_result(path))
        yield entry, result
        self.outdated.add(path)
        if not os.fspath(path).endswith(".extract.json"):
            return
        # A correction can settle a rule, change its values, or break one.
        now = {(path, each.id): each for each in doubts_of(path, entry, result) if each.warning.code == "check_failed"}
        rules = {
            key
            for key, index in self._indexes.items()
            if self.doubts[index].warning.code == "check_failed" and key[0] == path
        }
        self._gone = (self._gone | (rules - self.decisions.keys())) - now.keys()
        for key, doubt in now.items():
            if self._indexes.setdefault(key, len(self.doubts)) == len(self.doubts):
                self.doubts.append(doubt)
            self.doubts[self._indexes[key]] = doubt
