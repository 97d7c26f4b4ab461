"""A result as an output folder stores it: with where it is from, and how it was read."""

import json
from dataclasses import dataclass

from ocr_worker.errors import InvalidInput
from ocr_worker.options import DocumentFields
from ocr_worker.output.corrections import Corrections
from ocr_worker.output.schema import ExtractResult, Model, ParseResult, Result
from ocr_worker.wire import Json, encode

# Of result files and of a folder's state. Every later release must open what an earlier one wrote.
FORMAT_VERSION = 2


class NewerFormat(InvalidInput):
    pass


class PageOptions(Model):
    pages: str
    options: Json
    settings: Json | None
    # They were read again by their numbers, so only another such run replaces them.
    correction: bool


class Provenance(Model):
    """A result from the API has none of it."""

    format_version: int = FORMAT_VERSION
    source: str = ""
    sha256: str = ""
    former_names: list[str] = []
    container: str | None = None
    etag: str | None = None
    # What follows the document's name in the names of its other files.
    endings: list[str] = []
    options: Json = {}
    settings: Json | None = None
    page_options: list[PageOptions] = []
    # It was read again by its name, so a run over its folder leaves it alone.
    corrected: bool = False
    corrections: Corrections = []


@dataclass(frozen=True)
class StoredResult:
    provenance: Provenance
    result: Result

    @staticmethod
    def from_json(content: Json) -> "StoredResult":
        """Raises ValueError if it is no result."""
        own = {name: value for name, value in content.items() if name not in Provenance.model_fields}
        kind: type[Result] = ParseResult if "layout_json" in own else ExtractResult
        return StoredResult(Provenance.model_validate(content), kind.model_validate(own))

    def as_bytes(self) -> bytes:
        return encode({"format_version": FORMAT_VERSION} | self.provenance.as_json() | self.result.as_json())

    @property
    def task(self) -> str:
        return "parse" if isinstance(self.result, ParseResult) else "extract"

    def page_rotations(self) -> dict[int, int]:
        """By page number. An extraction without evidence does not list its pages."""
        listed = {info.page: info.rotation for info in self.result.page_info if info.width}
        if listed or isinstance(self.result, ParseResult):
            return listed
        rotate = DocumentFields.read({"rotate": self.provenance.options.get("rotate")}).rotate
        pages = [place.page for place in self.result.evidence.values() if place] or [1]
        return dict.fromkeys(pages, rotate if isinstance(rotate, int) else 0)


def read_versioned(data: bytes | None, name: object) -> Json:
    """The JSON object in a file of ours. It is empty if the file is missing or damaged."""
    try:
        content = json.loads(data or b"")
    except ValueError:
        return {}
    if isinstance(content, dict) and content.get("format_version", 1) not in range(1, FORMAT_VERSION + 1):
        raise NewerFormat(f"{name} was written by a newer ocr-worker. Upgrade, or choose another folder.")
    return content if isinstance(content, dict) else {}
