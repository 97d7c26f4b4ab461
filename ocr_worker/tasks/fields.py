"""The fields of each task, read as people type them."""

import difflib
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, ValidationError, model_validator
from pydantic.json_schema import SkipJsonSchema

from ocr_worker.errors import InvalidInput
from ocr_worker.export.wire import Json
from ocr_worker.model.page_ranges import ALL, Ranges, parse_ranges
from ocr_worker.model.reading import ChunkLimit, OutputOptions
from ocr_worker.model.warnings import JobWarning
from ocr_worker.rendering.values import Rotation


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


Word = BeforeValidator(_word)
Flag = Annotated[bool, Word]
FLAG: TypeAdapter[bool] = TypeAdapter(Flag)
SourceText = Annotated[str, BeforeValidator(_source)]
# Routing reads these, or OpenAI clients send them along with `messages`.
_ROUTING_FIELDS = frozenset({"task", "model"})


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

    def warnings(self) -> list[JobWarning]:
        known = [*(field.alias or name for name, field in type(self).model_fields.items()), "task"]
        warnings = []
        for name in sorted((self.model_extra or {}).keys() - _ROUTING_FIELDS)[:20]:
            (nearest,) = difflib.get_close_matches(name[:60].lower(), known, 1, 0)
            warnings.append(
                JobWarning("unknown_field", f'"{name[:60]}" was ignored. The nearest known field is "{nearest}".')
            )
        return warnings


class DocumentFields(Fields):
    url: SourceText | None = None
    image: SourceText | None = None
    urls: Annotated[list[SourceText], BeforeValidator(_as_list)] = []
    pages: Annotated[Ranges, BeforeValidator(parse_ranges, json_schema_input_type=str | list[int])] = ALL
    first_page: Annotated[int, Field(ge=1, le=10**8)] = 1
    sha256: Annotated[str, Word] | None = None
    password: Annotated[str, BeforeValidator(_as_text)] | None = None
    rotate: Annotated[Rotation, BeforeValidator(_rotation)] = 0
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    temperature: Annotated[float, Field(ge=0, le=2)] | None = None
    repetition_penalty: Annotated[float, Field(gt=0)] | None = None
    deadline_s: Annotated[float, Field(gt=0)] | None = None

    def sources(self) -> list[str]:
        given = [each for each in ([self.url], [self.image], self.urls) if any(each)]
        if not given:
            raise InvalidInput('there is nothing to read. Send "url", "image", "urls" or "messages".')
        if any(each != given[0] for each in given):
            raise InvalidInput('send only one of "url", "image" and "urls". Several sources go in "urls".')
        return [source or "" for source in given[0]]

    def sampling(self) -> Json:
        return self.model_dump(include={"max_tokens", "temperature", "repetition_penalty"}, exclude_none=True)


class ChunkFields(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    max_chars: Annotated[int, Field(ge=1)] | None = None
    # These two are for the Python client, because a job cannot carry a function.
    max_tokens: Annotated[int, Field(ge=1)] | None = None
    count_tokens: SkipJsonSchema[Callable[[str], int] | None] = None

    @model_validator(mode="after")
    def _has_one_limit(self) -> Self:
        if (self.max_tokens is None) != (self.count_tokens is None) or (self.max_tokens and self.max_chars):
            raise ValueError('give "max_chars" or, in the Python client, "max_tokens" with "count_tokens"')
        return self

    def limit(self) -> ChunkLimit:
        return ChunkLimit(self.max_tokens or self.max_chars or ChunkLimit.most, self.count_tokens or len)


def _chunk_fields(value: Any) -> Any:
    if isinstance(value, dict):
        return value
    try:
        return {} if FLAG.validate_python(value) else None
    except ValidationError:
        raise ValueError('send true, or an object such as {"max_chars": 2000}') from None


class ParseFields(DocumentFields):
    structure: Flag = False
    table_format: Annotated[Literal["html", "markdown"], Word] = "html"
    tables: Flag = False
    chunks: Annotated[ChunkFields | None, BeforeValidator(_chunk_fields, json_schema_input_type=bool | ChunkFields)] = (
        None
    )
    words: Flag = False
    check_ink: Flag | None = None
    pdf: Flag = False
    layout: Flag | None = None
    prompt: str | None = None
    headers_footers: Annotated[Literal["layout", "markdown", "skip"], Word] = "layout"
    figures: Flag = False
    read_figures: Flag = False
    text_layer: Annotated[Literal["off", "use", "check"], Word] = "off"
    confidence: Flag = False
    include_raw: Flag = True
    include_page_data: Flag = False
    stream: Flag = False
    progress: Flag = False

    def output(self) -> OutputOptions:
        return OutputOptions(
            structure=self.structure,
            table_format=self.table_format,
            tables=self.tables,
            chunks=self.chunks.limit() if self.chunks else None,
            furniture_in_markdown=self.headers_footers == "markdown",
            figures=self.figures,
            words=self.words,
            pdf=self.pdf,
            confidence=self.confidence,
            raw=self.include_raw,
            page_data=self.include_page_data,
        )


class ExtractFields(DocumentFields):
    wanted: Any = Field(alias="schema")
    evidence: Flag = True


class LocateFields(Fields):
    image: SourceText | None = None
    url: SourceText | None = None
    user: Annotated[str, BeforeValidator(_as_text)] | None = None
    system: str | None = None
    messages: Any = None
