"""The corrections to one document, in the order in which they were made."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from ocr_worker.batch.folder import STATE
from ocr_worker.batch.older_formats import FORMAT_VERSION, check_version
from ocr_worker.errors import InvalidInput
from ocr_worker.model.boxes import Box
from ocr_worker.model.warnings import JobWarning
from ocr_worker.runtime.files import read_json, write_atomically
from ocr_worker.wire import Json, encode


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
    # The doubt that it settles, for one that was made in a review.
    doubt: str = ""

    def as_json(self) -> Json:
        entry = {name: value for name, value in vars(self).items() if name in ("old", "new") or value}
        return {
            "bbox_2d" if name == "box" else name: list(value) if name == "box" else value
            for name, value in entry.items()
        }

    @staticmethod
    def from_json(entry: Json) -> "Correction":
        plain = {each.name: entry[each.name] for each in fields(Correction) if each.name in entry}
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
        self._path = folder / STATE / "corrections" / f"{digest}.{task}.json"

    def read(self, result: Json) -> list[Correction]:
        """A result lists its corrections too, which serves where the state folder was lost."""
        try:
            stored = check_version(read_json(self._path), self._path) if self._path.exists() else result
            return list(map(Correction.from_json, stored.get("corrections", ())))
        except (TypeError, AttributeError):
            raise InvalidInput(f"{self._path} is damaged. Mend it, or delete it with its corrections.") from None

    @property
    def changed_at(self) -> float:
        return self._path.stat().st_mtime if self._path.exists() else 0

    def write(self, corrections: Sequence[Correction]) -> None:
        write_atomically(
            self._path,
            encode({"format_version": FORMAT_VERSION, "corrections": [each.as_json() for each in corrections]}),
        )
