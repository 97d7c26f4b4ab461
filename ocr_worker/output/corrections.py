"""A person's corrections, as a result and a folder store them."""

import json
from collections.abc import Iterable
from typing import Annotated, Any

from pydantic import ConfigDict, Field, PlainSerializer, TypeAdapter
from pydantic.dataclasses import dataclass

from ocr_worker.model.boxes import Box, turned_box
from ocr_worker.model.findings import Finding
from ocr_worker.wire import Json

_CONFIG = ConfigDict(validate_by_name=True, serialize_by_alias=True)


@dataclass(frozen=True, config=_CONFIG)
class Anchor:
    """What tells a correction's place on the paper from every other.

    The corrected words cannot tell it. They are wrong, and may well be printed rightly in another row.
    """

    # In a text, the words of its line "before" and "after" it. In an extraction, the other values of its row.
    labels: Json = Field(default_factory=dict)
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


@dataclass(frozen=True, config=_CONFIG)
class Correction:
    page: int
    # Words, or in an extraction a value. `old` is empty for print that the text lacked, and equal to `new` for a doubt
    # that was looked at and dismissed.
    old: Any
    new: Any
    # That of the words, of the value, or else of their region.
    box: Annotated[Box | None, Field(validation_alias="bbox_2d", serialization_alias="bbox_2d")] = None
    # In a text: the words on both sides, and how many equal words come before it in its region.
    before: str = ""
    after: str = ""
    occurrence: int = 0
    # In an extraction.
    pointer: str | None = None
    # For one that was made in a review: the doubt, and the time in seconds since 1970.
    doubt: str = ""
    decided_at: float = 0
    # The key of a finding that was accepted as it stands. Such a correction changes no text.
    accepts: str = ""
    # None in format 1, until `with_anchors` has seen it.
    anchor: Anchor | None = None

    def unplaced(self) -> Finding:
        old, new = (json.dumps(each, ensure_ascii=False)[:200] for each in (self.old, self.new))
        message = (
            f"The correction of {old} to {new} on page {self.page} has no place in this reading, and is not applied."
        )
        return Finding("correction_unplaced", message)


_LIST = TypeAdapter(list[Correction])
Corrections = Annotated[
    list[Correction], PlainSerializer(lambda each: _LIST.dump_python(each, mode="json", exclude_defaults=True))
]


def accepted_keys(corrections: Iterable[Correction]) -> frozenset[str]:
    return frozenset(each.accepts for each in corrections if each.accepts)
