"""The pages' answers as one value."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.model.findings import Candidate, Finding
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import child_pointer, leaves, shown

_ABSENT = (None, "")


@dataclass
class Merged:
    """The pages' answers as one: lists join, and the first page that has a single value gives it."""

    data: Any = None
    # The page that each value came from, by JSON pointer.
    origins: dict[str, int] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)

    def add(self, held: Any, new: Any, page: int, pointer: str = "") -> Any:
        if isinstance(new, dict) and isinstance(held, dict | None):
            held = held or {}
            return held | {
                key: self.add(held.get(key), value, page, child_pointer(pointer, key)) for key, value in new.items()
            }
        if isinstance(new, list) and isinstance(held, list | None):
            held = held or []
            # A page with no rows tends to echo the template's one empty row.
            rows = [row for row in new if any(value not in _ABSENT for _, value in leaves(row))]
            for index, row in enumerate(rows, len(held)):
                self.origins |= {each: page for each, _ in leaves(row, child_pointer(pointer, index))}
            return held + rows
        if new in _ABSENT:
            return new if held is None else held
        if held in _ABSENT:
            self.origins[pointer] = page
            return new
        if new != held:
            message = f"{pointer} is {held!r:.80} on an earlier page and {new!r:.80} on this one. The first is kept."
            candidates = (Candidate(self.origins.get(pointer, page), held), Candidate(page, new))
            self.warnings.append(
                Finding(
                    "values_disagree", message, page, second_reading=shown(new), pointer=pointer, candidates=candidates
                )
            )
        return held


def merge_answers(pages: Sequence[Page]) -> Merged:
    merged = Merged()
    for page in pages:
        for answer in page.answers or ():
            merged.data = merged.add(merged.data, answer, page.number)
    return merged
