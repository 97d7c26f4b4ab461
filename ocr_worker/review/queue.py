"""A folder's doubts in the order of their review, with what has been decided."""

import contextlib
import hashlib
import os
import time
from dataclasses import dataclass, field, replace
from pathlib import Path

from ocr_worker.batch.corrections.log import Correction
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.run import Listener
from ocr_worker.batch.store import Entry
from ocr_worker.batch.stored import entry_of, find_results, read_result
from ocr_worker.documents.source import file_stamp
from ocr_worker.errors import InvalidInput
from ocr_worker.model.pointers import shown
from ocr_worker.review.doubts import Doubt, decided, doubts_of, may_have_doubts
from ocr_worker.wire import Json

_DAMAGE = (InvalidInput, LookupError, TypeError, ValueError, AttributeError)


class Stale(InvalidInput):
    """The page that a decision came from does not show the doubt as it is now."""


@dataclass
class _Document:
    """The results that share their corrections: those of one file and its copies."""

    log: Path
    paths: list[Path] = field(default_factory=list)
    # Of those files, when they were last read.
    stamps: object = None
    keys: list[str] = field(default_factory=list)
    decisions: list[Correction] = field(default_factory=list)


class Queue:
    """Each doubt has a key, which names its document too. The methods block, and one runs at a time."""

    def __init__(self, folder: Folder, within: Path, listener: Listener) -> None:
        self._folder = folder
        self.doubts: dict[str, Doubt] = {}
        # A doubt that is gone, such as a rule that now holds, keeps its place, because an undo brings it back.
        self._order: list[str] = []
        self._document_of: dict[str, _Document] = {}
        self._documents: dict[Path, _Document] = {}
        for path in find_results(within):
            try:
                if may_have_doubts(result := read_result(path)):
                    log = (entry := entry_of(folder, path, result)).log_path
                    document = self._documents.setdefault(log, _Document(log))
                    self._add(document, path, entry, result)
                    document.paths.append(path)
                    document.stamps = _stamps(document)
            except _DAMAGE as error:
                listener.notice(
                    f"passed over: {error if isinstance(error, InvalidInput) else f'{printable(path)} is damaged.'}"
                )
        self._order.sort(key=lambda key: self.doubts[key].rank)
        # The results whose files may not show all their corrections yet, by their file of corrections.
        self.outdated = {log: each.paths for log, each in self._documents.items() if log.exists()}

    @property
    def settled(self) -> int:
        return sum(bool(each.decision) for each in self.doubts.values())

    def keys(self) -> list[str]:
        return [key for key in self._order if key in self.doubts]

    def step(self, key: str | None, by: int) -> str | None:
        """The neighbour of that doubt, settled or not. Before None is the last one."""
        order = self._order[::by]
        later = order[order.index(key) + 1 :] if key in self._document_of else order
        return next((each for each in later if each in self.doubts), None)

    def next_open(self, start: str | None = None) -> str | None:
        """From that doubt on. It goes on from the first, for those that were skipped."""
        index = self._order.index(start) if start in self._document_of else 0
        for key in (*self._order[index:], *self._order[:index]):
            if self._is_open(key) and self.current(key) and self._is_open(key):
                return key
        return None

    def current(self, key: str | None) -> Doubt | None:
        """As it is on disk now, where a run or another command may have changed it."""
        if key is None or key not in self._document_of:
            return None
        self._refresh(self._document_of[key])
        return self.doubts.get(key)

    def decide(self, key: str, state: str, typed: str | None, chosen: int) -> None:
        """`state` is that of the doubt as the person saw it. The decision is added to all the earlier ones."""
        if not (doubt := self.current(key)):
            raise Stale("this doubt is no longer there. It was settled elsewhere, or its document was read again.")
        if doubt.state != state:
            raise Stale(f"this doubt has changed since the page showed it. {_news(doubt, state)}")
        if chosen >= len(doubt.values):
            raise InvalidInput("this doubt has no such value.")
        if doubt.decision and typed is None:
            return
        entry = entry_of(self._folder, doubt.path, result := read_result(doubt.path))
        if _stamps(document := self._document_of[key]) != document.stamps:
            raise Stale("its document has just been written again.")
        # Later than every other decision, even if the clock has been set back.
        now = max(time.time(), *(each.decided_at + 0.001 for _, each in self._latest_decisions()), 0)
        correction = replace(decided(doubt, entry, result, typed, chosen), decided_at=now)
        self._set(document, entry, [*entry.corrections, correction])

    def undo(self) -> tuple[str, str] | None:
        """Takes back the latest decision. Returns the key of its doubt, and a sentence that says what it was."""
        for document in self._documents.values():
            self._refresh(document)
        if not (latest := self._latest_decisions()):
            return None
        document, decision = max(latest, key=lambda each: each[1].decided_at)
        entry = entry_of(self._folder, document.paths[0], read_result(document.paths[0]))
        index = max(index for index, each in enumerate(entry.corrections) if each.doubt)
        self._set(document, entry, entry.corrections[:index] + entry.corrections[index + 1 :])
        return _key(document, decision.doubt), f"Taken back in {printable(entry.name)}: {described(decision)}"

    def _latest_decisions(self) -> list[tuple[_Document, Correction]]:
        return [(each, each.decisions[-1]) for each in self._documents.values() if each.decisions]

    def _is_open(self, key: str) -> bool:
        return key in self.doubts and not self.doubts[key].decision

    def _set(self, document: _Document, entry: Entry, corrections: list[Correction]) -> None:
        entry.set_corrections(corrections)
        self.outdated[document.log], document.stamps = document.paths, None
        self._refresh(document)

    def _refresh(self, document: _Document) -> None:
        if document.stamps == (stamps := _stamps(document)):
            return
        for key in document.keys:
            del self.doubts[key]
        document.keys, document.decisions, document.stamps = [], [], stamps
        for path in document.paths:
            # A result that is gone, or that is now of other content, has none of these doubts.
            with contextlib.suppress(*_DAMAGE):
                entry = entry_of(self._folder, path, result := read_result(path))
                if entry.log_path == document.log:
                    self._add(document, path, entry, result)

    def _add(self, document: _Document, path: Path, entry: Entry, result: Json) -> None:
        document.decisions = [each for each in entry.corrections if each.doubt]
        for doubt in doubts_of(path, entry, result):
            if (key := _key(document, doubt.id)) not in self.doubts:
                self._order += [key] * (key not in self._document_of)
                self.doubts[key], self._document_of[key] = doubt, document
                document.keys.append(key)


def described(decision: Correction) -> str:
    return "Accepted." if decision.old == decision.new else f"Corrected to {shown(decision.new)}."


def _news(doubt: Doubt, seen_state: str) -> str:
    if not seen_state.startswith(doubt.reading):
        return "Its document was read again."
    if doubt.decision:
        return f"It was settled meanwhile: {described(doubt.decision)}"
    return f"It is open, and now says: {doubt.warning.message}"


def _key(document: _Document, doubt_id: str) -> str:
    return hashlib.sha256(os.fsencode(f"{document.log.name} {doubt_id}")).hexdigest()[:20]


def _stamps(document: _Document) -> object:
    return [file_stamp(each) for each in (document.log, *document.paths)]
