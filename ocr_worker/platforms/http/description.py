"""The OpenAPI description of bodies that the routes read themselves."""

from typing import Any

from pydantic import BaseModel

from ocr_worker.wire import Json

_FILE = {"type": "string", "format": "binary"}
_ERROR = {"description": "An error, with a stable code. docs/errors.md explains each."}
# By name. The application adds them to its description.
SCHEMAS: Json = {}


def schema_of(model: type[BaseModel]) -> Json:
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    SCHEMAS.update(schema.pop("$defs", {}) | {model.__name__: schema})
    return {"$ref": f"#/components/schemas/{model.__name__}"}


def takes(json_schema: Json | None = None, form: Json | None = None, *, file: bool = False) -> dict[str, Any]:
    """A route's keyword arguments. `form` has the fields beside its file, and `file` allows a file's bare bytes."""
    content = {"application/json": {"schema": json_schema}} if json_schema else {}
    if form is not None:
        properties = {"file": _FILE, **form}
        content["multipart/form-data"] = {"schema": {"type": "object", "properties": properties, "required": ["file"]}}
    if file:
        content["application/octet-stream"] = {"schema": _FILE}
    return {"openapi_extra": {"requestBody": {"required": True, "content": content}}, "responses": {"default": _ERROR}}
