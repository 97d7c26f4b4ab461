"""What a schema says of each of its fields, with the keywords of our own that begin with "x-"."""

from collections.abc import Iterator
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ocr_worker.errors import InvalidInput
from ocr_worker.model.pointers import child_pointer
from ocr_worker.wire import Json

# The way to a value. None stands for each item of a list.
Path = tuple[str | None, ...]
_BRANCHES = ("allOf", "anyOf", "oneOf")


class Facts(BaseModel):
    model_config = ConfigDict(frozen=True)

    path: Path
    types: frozenset[str]
    format: str = ""
    description: str = ""
    # Which page's value is taken if the pages disagree.
    page: Literal["first", "last"] | None = Field(None, alias="x-page")
    # The words that are printed beside it.
    labels: tuple[str, ...] = Field((), alias="x-labels", max_length=200)
    # Another value on a later page shows that a second document begins there.
    is_document_number: bool = Field(False, alias="x-document-number")
    # Its business term in an e-invoice.
    term: str = Field("", alias="x-en16931")
    # For the schema as a whole: its rules, and the fields that are the same only in a duplicate.
    checks: tuple[str, ...] = Field((), alias="x-checks")
    duplicates: tuple[str, ...] = Field((), alias="x-duplicates")

    @property
    def pointer(self) -> str:
        """With * for each item of a list."""
        return "".join(child_pointer("", "*" if step is None else step) for step in self.path)

    @property
    def is_single(self) -> bool:
        return self.types.isdisjoint(("object", "array"))

    @property
    def is_number(self) -> bool:
        return not self.types.isdisjoint(("number", "integer"))


def read_facts(schema: Json) -> dict[str, Facts]:
    """By pointer, in the schema's order. `schema` has no references left in it."""
    keywords: dict[Path, Json] = {}
    for path, own in _parts(schema, ()):
        named = own.get("type", ())
        types = {*([named] if isinstance(named, str) else named)}
        types |= {kind for kind, key in (("object", "properties"), ("array", "items")) if key in own}
        keywords[path] = own | keywords.get(path, {}) | {"types": types | keywords.get(path, {}).get("types", set())}
    facts = {(each := _facts(path, own)).pointer: each for path, own in keywords.items()}
    for name in facts[""].duplicates:
        if not any(each.is_single and dotted(each.path) == name and None not in each.path for each in facts.values()):
            raise InvalidInput(
                f'"schema": "x-duplicates" names {name[:80]!r}, which is no single value outside a list.'
            )
    return facts


def dotted(path: Path) -> str:
    return ".".join(step for step in path if step is not None)


def _parts(schema: Any, path: Path) -> Iterator[tuple[Path, Json]]:
    if isinstance(schema, dict):
        yield path, schema
        for branch in (each for key in _BRANCHES for each in schema.get(key, ())):
            yield from _parts(branch, path)
        for name, inner in schema.get("properties", {}).items():
            yield from _parts(inner, (*path, name))
        yield from _parts(schema.get("items"), (*path, None))


def _facts(path: Path, keywords: Json) -> Facts:
    ours = {key: value for key, value in keywords.items() if key.startswith("x-") or key in ("format", "description")}
    try:
        return Facts.model_validate(ours | {"path": path, "types": keywords["types"]})
    except ValidationError as error:
        fault, place = error.errors()[0], f" of {dotted(path)[:80]}" * bool(path)
        raise InvalidInput(f'"schema": "{fault["loc"][0]}"{place}: {fault["msg"]}.') from None
