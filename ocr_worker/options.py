"""The fields of each task, read as people type them.

A field with an `Option` is also a flag and an argument of the client, and an output folder stores it.
After adding one, run `make docs`.
"""

import difflib
import enum
import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    TypeAdapter,
    ValidationError,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from ocr_worker.errors import InvalidInput
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Rotation
from ocr_worker.model.page_ranges import ALL, Ranges, parse_ranges, ranges_text
from ocr_worker.settings import Settings
from ocr_worker.wire import Json


def _word(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _rotation(value: Any) -> Any:
    try:
        return float(str(value).strip().rstrip("°")) % 360
    except ValueError:
        return _word(value)


def _as_text(value: Any) -> Any:
    return str(value) if type(value) is int else value


def _source(value: Any) -> Any:
    return value["url"] if isinstance(value, dict) and "url" in value else value


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _names(value: Any) -> Any:
    names = value.replace(",", " ").split() if isinstance(value, str) else value
    return list(map(_word, names)) if isinstance(names, list | tuple) else names


Word = BeforeValidator(_word)
Flag = Annotated[bool, Word]
FLAG: TypeAdapter[bool] = TypeAdapter(Flag)
SourceText = Annotated[str, BeforeValidator(_source)]
_Text = Annotated[str, BeforeValidator(_as_text)]
_Count = Annotated[int, Field(ge=1)]
_Pages = Annotated[
    Ranges, BeforeValidator(parse_ranges, json_schema_input_type=str | list[int]), PlainSerializer(ranges_text)
]
TextLayer = Literal["off", "use", "check", "trust"]
DateOrder = Literal["dmy", "mdy"]
SCHEMA_NAMES = ("invoice", "receipt", "bank_statement")
_CHUNK_CHARACTERS = 2000
_SPLIT_FORMS = 'send "page", "blank", "barcode", {"on": "invoice_number"} or {"pages": ["1-2", "3"]}'
# Routing reads these, or OpenAI clients send them along with `messages`.
_ROUTING_FIELDS = frozenset({"task", "model"})


class Changes(enum.Flag):
    """What an option changes. An output folder goes by this to tell whether it must read a page again."""

    NOTHING = 0
    # What the model is asked, and so the text.
    READING = enum.auto()
    # Something more that is kept of each page. Pages that were read with it can be reused without it.
    EXTRAS = enum.auto()
    # What is written from the pages.
    OUTPUT = enum.auto()


@dataclass(frozen=True)
class Option:
    changes: Changes
    # None gives it no flag.
    help: str | None = ""
    # The setting whose value it takes if it is left out.
    setting: str = ""
    # For an option of the output: the values that change the reading too.
    reading_values: tuple[str, ...] = ()
    # For a list: the name of a flag that is given once for each item.
    flag: str = ""


class Fields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="allow", allow_inf_nan=False)

    @classmethod
    def read(cls, fields: Json) -> Self:
        """A field that is null or empty is one that was not sent."""
        try:
            return cls.model_validate({name: value for name, value in fields.items() if value not in (None, "")})
        except ValidationError as error:
            fault = error.errors()[0]
            reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
            raise InvalidInput(f'"{fault["loc"][0] if fault["loc"] else "input"}": {reason}.') from None

    @classmethod
    @functools.cache
    def options(cls) -> dict[str, Option]:
        fields = cls.model_fields.items()
        return {name: each for name, field in fields for each in field.metadata if isinstance(each, Option)}

    @classmethod
    def json_types(cls) -> dict[str, dict[str, Json]]:
        """For each field, the schemas that it takes, by their type. A choice among values has the type "enum"."""
        return {
            name: {
                "enum" if "enum" in each else each.get("type", "object"): each for each in schema.get("anyOf", [schema])
            }
            for name, schema in cls.model_json_schema()["properties"].items()
        }

    def with_values(self, **values: Any) -> Self:
        return self.model_copy(update=values)

    def without(self, *names: str) -> Self:
        """As if these fields had not been sent."""
        kept = {name: getattr(self, name) for name in self.model_fields_set.difference(names)}
        return self.model_construct(set(kept), **kept)

    def as_job(self) -> Json:
        """The fields that were set, for a request."""
        return self.model_dump(by_alias=True, exclude_unset=True)

    def with_settings(self, settings: Settings) -> Self:
        left_out = ((name, each.setting) for name, each in self.options().items() if getattr(self, name) is None)
        return self.with_values(**{name: getattr(settings, setting.lower()) for name, setting in left_out if setting})

    def warnings(self) -> list[Finding]:
        known = [*(field.alias or name for name, field in type(self).model_fields.items()), "task"]
        warnings = []
        for name in sorted((self.model_extra or {}).keys() - _ROUTING_FIELDS)[:20]:
            (nearest,) = difflib.get_close_matches(name[:60].lower(), known, 1, 0)
            warnings.append(
                Finding("unknown_field", f'"{name[:60]}" was ignored. The nearest known field is "{nearest}".')
            )
        return warnings


class DocumentFields(Fields):
    url: SourceText | None = None
    image: SourceText | None = None
    urls: Annotated[list[SourceText], BeforeValidator(_as_list)] = []
    pages: Annotated[_Pages, Option(Changes.NOTHING, 'such as "1-3,7,10-"')] = ALL
    first_page: Annotated[int, Field(ge=1, le=10**8)] = 1
    sha256: Annotated[str, Word] | None = None
    password: Annotated[_Text | None, Option(Changes.NOTHING, "for locked PDFs")] = None
    rotate: Annotated[Rotation, BeforeValidator(_rotation), Option(Changes.READING, "degrees clockwise")] = "auto"
    max_tokens: Annotated[_Count | None, Option(Changes.READING, "for each answer")] = None
    temperature: Annotated[Annotated[float, Field(ge=0, le=2)] | None, Option(Changes.READING)] = None
    repetition_penalty: Annotated[Annotated[float, Field(gt=0)] | None, Option(Changes.READING)] = None
    check_numbers: Annotated[
        Flag | None, Option(Changes.EXTRAS, "read every number twice, to catch a wrong digit (on)", "CHECK_NUMBERS")
    ] = None
    barcodes: Annotated[Flag, Option(Changes.EXTRAS, "read bar and QR codes")] = False
    deadline_s: Annotated[float, Field(gt=0)] | None = None

    def sources(self) -> list[str]:
        given = [each for each in ([self.url], [self.image], self.urls) if any(each)]
        if not given:
            raise InvalidInput('there is nothing to read. Send "url", "image", "urls" or "messages".')
        if any(each != given[0] for each in given):
            raise InvalidInput('send only one of "url", "image" and "urls". Several sources go in "urls".')
        return [source or "" for source in given[0]]

    def sampling(self) -> Json:
        """The sampling fields that the job itself set."""
        names = ("max_tokens", "temperature", "repetition_penalty")
        return {name: value for name in names if (value := getattr(self, name)) is not None}


class ChunkFields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_chars: _Count | None = None
    # These two are for the Python client, because a job cannot carry a function.
    max_tokens: _Count | None = None
    count_tokens: SkipJsonSchema[Callable[[str], int] | None] = None

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.max_tokens is None) != (self.count_tokens is None) or (self.max_tokens and self.max_chars):
            raise ValueError('give "max_chars" or, in the Python client, "max_tokens" with "count_tokens"')
        return self

    def allows(self, text: str) -> bool:
        return (self.count_tokens or len)(text) <= (self.max_tokens or self.max_chars or _CHUNK_CHARACTERS)


def _chunk_fields(value: Any) -> Any:
    if isinstance(value, dict | ChunkFields):
        return value
    try:
        return {} if FLAG.validate_python(value) else None
    except ValidationError:
        raise ValueError('send true, or an object such as {"max_chars": 2000}') from None


class ParseFields(DocumentFields):
    structure: Annotated[Flag, Option(Changes.OUTPUT, "true heading levels, and text joined across pages")] = False
    table_format: Annotated[Literal["html", "markdown"], Word, Option(Changes.OUTPUT)] = "html"
    tables: Annotated[Flag, Option(Changes.OUTPUT, "also write each table as CSV, and all as a workbook")] = False
    chunks: Annotated[
        ChunkFields | None,
        BeforeValidator(_chunk_fields, json_schema_input_type=bool | ChunkFields),
        Option(Changes.OUTPUT, "also write chunks for a search index, as JSON Lines"),
    ] = None
    formats: Annotated[
        list[str], BeforeValidator(_names), Option(Changes.OUTPUT, "also write these: text, docx, hocr or alto")
    ] = []
    words: Annotated[Flag, Option(Changes.OUTPUT, "give each word its box, in the JSON")] = False
    check_ink: Annotated[Flag | None, Option(Changes.READING, "catch invented and dropped text (on)", "CHECK_INK")] = (
        None
    )
    pdf: Annotated[Flag, Option(Changes.OUTPUT, "also write a searchable PDF")] = False
    layout: Annotated[Flag | None, Option(Changes.READING, "find regions, or read pages whole", "USE_GLMOCR_SDK")] = (
        None
    )
    prompt: Annotated[str | None, Option(Changes.READING, "for whole pages, with --no-layout")] = None
    headers_footers: Annotated[
        Literal["auto", "layout", "markdown", "skip"], Word, Option(Changes.OUTPUT, reading_values=("skip",))
    ] = "auto"
    figures: Annotated[Flag, Option(Changes.EXTRAS | Changes.OUTPUT, "save pictures (on with -o)")] = False
    read_figures: Annotated[Flag, Option(Changes.READING, "read the text in pictures")] = False
    text_layer: Annotated[TextLayer, Word, Option(Changes.READING, "take or check text against the PDF's own")] = (
        "check"
    )
    fast: Annotated[Flag, Option(Changes.READING, "the model reads only what the witness is unsure of")] = False
    confidence: Annotated[Flag, Option(Changes.EXTRAS, "a 0-1 figure for each region")] = False
    include_raw: Annotated[Flag, Option(Changes.NOTHING, None)] = True
    include_page_data: Annotated[Flag, Option(Changes.NOTHING, None)] = False
    stream: Flag = False
    progress: Flag = False

    @property
    def compares(self) -> bool:
        """Whether the text is held against a witness."""
        return bool(self.check_ink or self.check_numbers) or self.asks_for_the_layer

    @property
    def takes_the_layer(self) -> bool:
        return self.text_layer in ("use", "trust") or (self.fast and self.text_layer != "off")

    @property
    def asks_for_the_layer(self) -> bool:
        """The job itself names the check against a PDF's text, which then runs without the others too."""
        return self.text_layer == "check" and "text_layer" in self.model_fields_set


class Split(BaseModel):
    """Where one file is cut into documents. Exactly one of its ways is set."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    page: Flag = False
    blank: Flag = False
    # True for any barcode, or the text that a separator's begins with.
    barcode: bool | Annotated[_Text, Field(min_length=1)] = False
    on: Annotated[str, Field(min_length=1)] | None = None
    pages: Annotated[list[_Pages], BeforeValidator(_as_list), Field(min_length=1)] | None = None
    # With "blank". None leaves it to the places of the blank pages.
    two_sided: Flag | None = None

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if sum(map(bool, (self.page, self.blank, self.barcode, self.on, self.pages))) != 1:
            raise ValueError(_SPLIT_FORMS)
        if self.two_sided is not None and not self.blank:
            raise ValueError('"two_sided" is for a split at blank sheets')
        ranges = sorted((first, last or math.inf) for document in self.pages or () for first, last in document)
        if twice := next((two[0] for one, two in itertools.pairwise(ranges) if two[0] <= one[1]), None):
            raise ValueError(f"page {twice} is named twice")
        return self


def _split(value: Any) -> Any:
    if isinstance(value, str) and _word(value) in ("page", "blank", "barcode"):
        return {_word(value): True}
    if isinstance(value, dict | Split):
        return value
    raise ValueError(_SPLIT_FORMS)


class ExtractFields(DocumentFields):
    wanted: Any = Field(alias="schema")
    evidence: Annotated[Flag, Option(Changes.READING, "find each value in the parsed text (on)")] = True
    checks: Annotated[
        list[str],
        BeforeValidator(_as_list),
        Option(Changes.OUTPUT, 'a rule, such as "net + vat = total"', flag="check"),
    ] = []
    date_order: Annotated[
        DateOrder | None, Word, Option(Changes.OUTPUT, "for dates such as 03/11/2026 that their document leaves open")
    ] = None
    split: Annotated[
        Split | None,
        BeforeValidator(_split, json_schema_input_type=str | Split),
        Option(Changes.READING, 'cut each file into documents: at each "page", "blank" or "barcode", or as "1-2,3,4-"'),
    ] = None
    # For the parse that finds the evidence.
    text_layer: Annotated[TextLayer, Word] = "check"
    # The result is then that of a parse, with each page's answers. The client joins the pages of several jobs.
    include_page_data: Flag = False

    @property
    def reads_barcodes(self) -> bool:
        return self.barcodes or bool(self.split and self.split.barcode)


class LocateFields(Fields):
    image: SourceText | None = None
    url: SourceText | None = None
    user: _Text | None = None
    system: str | None = None
    messages: Any = None


JobFields = ParseFields | ExtractFields
OPTIONS = ParseFields.options() | ExtractFields.options()
# The client and an output folder can apply these to pages that were read without them.
OUTPUT_ONLY = [name for name, each in OPTIONS.items() if each.changes == Changes.OUTPUT and not each.reading_values]


def for_reading(fields: JobFields) -> JobFields:
    """Without the options that only choose the outputs."""
    options = fields.options().items()
    return fields.without(
        *(
            name
            for name, each in options
            if each.changes == Changes.OUTPUT and getattr(fields, name) not in each.reading_values
        )
    )
