"""The OpenAPI description of bodies that the routes read themselves."""

from typing import Any

from pydantic import TypeAdapter

from ocr_worker.wire import Json

_FILE = {"type": "string", "format": "binary"}
_ERROR = {"description": "An error, with a stable code. docs/errors.md explains each."}
# By name. The application adds them to its description.
SCHEMAS: Json = {}


def schema_of(model: type) -> Json:
    schema = TypeAdapter(model).json_schema(ref_template="#/components/schemas/{model}")
    # Our own form of "every page" is none that a job may send.
    if isinstance((pages := schema["properties"].get("pages", {})).get("default"), list):
        pages["default"] = "1-"
    SCHEMAS.update(schema.pop("$defs", {}) | {model.__name__: schema})
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def takes(
    json_schema: Json | None = None, form: Json | None = None, *, file: bool = False, gives: Json | None = None
) -> dict[str, Any]:
    """A route's keyword arguments. `form` has the fields beside its file, and `file` allows a file's bare bytes."""
    content = {"application/json": {"schema": json_schema}} if json_schema else {}
    if form is not None:
        properties = {"file": _FILE, **form}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": properties, "required": ["file"]}}
    if file:
        content["application/octet-stream"] = {"schema": _FILE}
    result = {200: {"content": {"application/json": {"schema": gives}}}} if gives else {}
    return {
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
        "responses": {**result, "default": _ERROR},
    }
