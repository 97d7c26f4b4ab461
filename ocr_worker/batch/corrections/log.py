"""The corrections to one document, in the order in which they were made."""

import json
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from ocr_worker.batch.folder import STATE
from ocr_worker.batch.older_formats import FORMAT_VERSION, check_version
from ocr_worker.errors import InvalidInput
from ocr_worker.model.boxes import Box, turned_box
from ocr_worker.model.warnings import JobWarning
from ocr_worker.runtime.files import locked, read_json, write_atomically
from ocr_worker.wire import Json, encode


@dataclass(frozen=True)
class Anchor:
    """What tells a correction's place on the paper from every other.

    The corrected words cannot tell it. They are wrong, and may well be printed rightly in another row.
    """

    # In a text, the words of its line "before" and "after" it. In an extraction, the other values of its row.
    labels: Mapping[str, Any] = field(default_factory=dict)
    # How many places have these same labels, and which of them it is. With 0, no place matches.
    count: int = 1
    index: int = 0
    # Of its page, as it was read. The boxes are on the page after that turn.
    rotation: int = 0
    # In an extraction: its pointer with * for each index, the first page of its document, and the evidence for its
    # row or else for itself.
    column: str = ""
    first_page: int = 1
    place: Json | None = None

    def box_after(self, box: Box, rotation: int) -> Box:
        """In a reading that has turned the page so."""
        return turned_box(box, (rotation - self.rotation) % 360)


@dataclass(frozen=True)
class Correction:
    page: int
    # Words, or in an extraction a value. `old` is empty for print that the text lacked, and equal to `new` for a doubt
    # that was looked at and dismissed.
    old: Any
    new: Any
    # That of the words, of the value, or else of their region.
    box: Box | None = None
    # In a text: the words on both sides, and how many equal words come before it in its region.
    before: str = ""
    after: str = ""
    occurrence: int = 0
    # In an extraction.
    pointer: str | None = None
    # For one that was made in a review: the doubt, and the time in seconds since 1970.
    doubt: str = ""
    decided_at: float = 0
    # For a failed rule that was accepted: its warning's message, which has the values that the person saw.
    accepts: str = ""
    # None in what an earlier release stored, until `upgraded` has seen it.
    anchor: Anchor | None = None

    def as_json(self) -> Json:
        entry = {name: value for name, value in vars(self).items() if name in ("old", "new") or value}
        entry |= {"anchor": vars(self.anchor)} if self.anchor else {}
        return {
            "bbox_2d" if name == "box" else name: list(value) if name == "box" else value
            for name, value in entry.items()
        }

    @staticmethod
    def from_json(entry: Json) -> "Correction":
        plain = {each.name: entry[each.name] for each in fields(Correction) if each.name in entry}
        plain |= {"anchor": Anchor(**entry["anchor"])} if "anchor" in entry else {}
        return Correction(**plain, box=tuple(entry["bbox_2d"]) if entry.get("bbox_2d") else None)

    def unplaced(self) -> JobWarning:
        old, new = (json.dumps(each, ensure_ascii=False)[:200] for each in (self.old, self.new))
        message = (
            f"The correction of {old} to {new} on page {self.page} has no place in this reading, and is not applied."
        )
        return JobWarning("correction_unplaced", message)


class CorrectionLog:
    """Its file is named by the document's content, so it goes on to apply when the source is renamed."""

    def __init__(self, folder: Path, task: str, digest: str) -> None:
        self.path = folder / STATE / "corrections" / f"{digest}.{task}.json"

    def read(self, result: Json) -> list[Correction]:
        """A result lists its corrections too, which serves where the state folder was lost."""
        try:
            stored = check_version(read_json(self.path), self.path) if self.path.exists() else result
            return list(map(Correction.from_json, stored.get("corrections", ())))
        except (TypeError, AttributeError):
            raise InvalidInput(f"{self.path} is damaged. Mend it, or delete it with its corrections.") from None

    @property
    def written_at(self) -> float:
        return self.path.stat().st_mtime if self.path.exists() else 0

    def replace(self, seen: Sequence[Correction], corrections: Sequence[Correction]) -> bool:
        """False if it no longer has the ones that were `seen`, because another process has changed it."""
        with locked(self.path.with_name("lock")):
            if self.path.exists() and self.read({}) != list(seen):
                return False
            listed = [each.as_json() for each in corrections]
            write_atomically(self.path, encode({"format_version": FORMAT_VERSION, "corrections": listed}))
        return True


class Spellings:
    """Tells whether two words or values are the same print: they are equal, or a person corrected one to the other."""

    def __init__(self, pairs: Iterable[tuple[Hashable, Hashable]]) -> None:
        self._same: dict[Hashable, set[Hashable]] = {}
        for old, new in pairs:
            joined = self._same.get(old, {old}) | self._same.get(new, {new})
            self._same |= dict.fromkeys(joined, joined)

    def are_same(self, first: Hashable, second: Hashable) -> bool:
        return first == second or second in self._same.get(first, ())
