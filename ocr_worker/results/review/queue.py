"""A folder's doubts in the order of their review, with what has been decided."""

import contextlib
import time
from dataclasses import dataclass, field, replace

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.model.pointers import shown
from ocr_worker.output.corrections import Correction
from ocr_worker.results.corrections.added_rows import adds_a_row
from ocr_worker.results.corrections.doubt_ids import short_digest
from ocr_worker.results.opening import document_of
from ocr_worker.results.refresh import DocumentName
from ocr_worker.results.review.doubts import Doubt, decided, doubts_of, is_asked
from ocr_worker.runtime.listener import Listener
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.listing import list_documents
from ocr_worker.store.store import Store


class Stale(InvalidInput):
    """The page that a decision came from does not show the doubt as it is now."""


@dataclass
class _Document:
    """The results that share their corrections: those of one file and its copies."""

    log_name: str
    task: str
    result_names: list[str] = field(default_factory=list)
    # Of those files, when they were last read.
    versions: object = None
    keys: list[str] = field(default_factory=list)
    decisions: list[Correction] = field(default_factory=list)


class Queue:
    """Each doubt has a key, which names its document too. The methods block, and one runs at a time."""

    def __init__(self, store: Store, folder: str, listener: Listener) -> None:
        self._store = store
        self.doubts: dict[str, Doubt] = {}
        # A doubt that is gone, such as a rule that now holds, keeps its place, because an undo brings it back.
        self._order: list[str] = []
        self._document_of: dict[str, _Document] = {}
        self._documents: dict[str, _Document] = {}
        # The documents whose files may not show all their corrections yet.
        self.outdated: set[DocumentName] = set()
        for each in list_documents(store, folder):
            if each.is_damaged:
                listener.notice(f"passed over: {store.backend.address}{printable(each.result_name)} is damaged.")
            if not each.stored or not (
                each.stored.provenance.corrections or any(map(is_asked, each.stored.result.findings()))
            ):
                continue
            try:
                stored = document_of(store, each.result_name, each.stored.task)
                document = self._documents.setdefault(stored.log_name, _Document(stored.log_name, stored.task))
                self._add(document, stored)
            except InvalidInput as error:
                listener.notice(f"passed over: {error}")
                continue
            document.result_names.append(each.result_name)
            document.versions = self._versions(document)
            self.outdated |= {(stored.name, stored.task)} if stored.corrections else set()
        self._order.sort(key=lambda key: self.doubts[key].rank)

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
        stored = document_of(self._store, doubt.result_name, doubt.task)
        if self._versions(document := self._document_of[key]) != document.versions:
            raise Stale("its document has just been written again.")
        # Later than every other decision, even if the clock has been set back.
        now = max(time.time(), *(each.decided_at + 0.001 for _, each in self._latest_decisions()), 0)
        correction = replace(decided(doubt, stored, typed, chosen), decided_at=now)
        self._set(document, stored, [*stored.corrections, correction])

    def undo(self) -> tuple[str, str] | None:
        """Takes back the latest decision. Returns the key of its doubt, and a sentence that says what it was."""
        for document in self._documents.values():
            self._refresh(document)
        if not (latest := self._latest_decisions()):
            return None
        document, decision = max(latest, key=lambda each: each[1].decided_at)
        stored = document_of(self._store, document.result_names[0], document.task)
        index = max(index for index, each in enumerate(stored.corrections) if each.doubt)
        self._set(document, stored, stored.corrections[:index] + stored.corrections[index + 1 :])
        return _key(document, decision.doubt), f"Taken back in {printable(stored.name)}: {described(decision)}"

    def latest(self) -> str:
        """What `undo` would take back, as far as is known here. Empty if there is nothing."""
        decisions = [each for _, each in self._latest_decisions()]
        return described(max(decisions, key=lambda each: each.decided_at)) if decisions else ""

    def _latest_decisions(self) -> list[tuple[_Document, Correction]]:
        return [(each, each.decisions[-1]) for each in self._documents.values() if each.decisions]

    def _is_open(self, key: str) -> bool:
        return key in self.doubts and not self.doubts[key].decision

    def _set(self, document: _Document, stored: StoredDocument, corrections: list[Correction]) -> None:
        stored.set_corrections(corrections)
        ending = stored.result_name.removeprefix(stored.name)
        self.outdated |= {(name.removesuffix(ending), stored.task) for name in document.result_names}
        document.versions = None
        self._refresh(document)

    def _versions(self, document: _Document) -> object:
        return [self._store.backend.version(each) for each in (document.log_name, *document.result_names)]

    def _refresh(self, document: _Document) -> None:
        if document.versions == (versions := self._versions(document)):
            return
        for key in document.keys:
            del self.doubts[key]
        document.keys, document.decisions, document.versions = [], [], versions
        for name in document.result_names:
            # A result that is gone, or that is now of other content, has none of these doubts.
            with contextlib.suppress(InvalidInput):
                if (stored := document_of(self._store, name, document.task)).log_name == document.log_name:
                    self._add(document, stored)

    def _add(self, document: _Document, stored: StoredDocument) -> None:
        document.decisions = [each for each in stored.corrections if each.doubt]
        for doubt in doubts_of(stored):
            if (key := _key(document, doubt.id)) not in self.doubts:
                self._order += [key] * (key not in self._document_of)
                self.doubts[key], self._document_of[key] = doubt, document
                document.keys.append(key)


def described(decision: Correction) -> str:
    if decision.old == decision.new:
        return "Accepted."
    if adds_a_row(decision):
        return "Added the row."
    if decision.old == "" and decision.pointer is None:
        return f"Added {decision.new}."
    return "Removed." if decision.new == "" else f"Corrected to {shown(decision.new)}."


def _news(doubt: Doubt, seen_state: str) -> str:
    if not seen_state.startswith(doubt.reading):
        return "Its document was read again."
    if doubt.decision:
        return f"It was settled meanwhile: {described(doubt.decision)}"
    return f"It is open, and now says: {doubt.finding.message}"


def _key(document: _Document, doubt_id: str) -> str:
    return short_digest(document.log_name, doubt_id)
