"""An OpenAPI description as a page that needs no network."""

import json
from html import escape

from ocr_worker.viewer.document import html_document
from ocr_worker.wire import Json


def routes_html(description: Json) -> str:
    routes = "".join(
        f"<tr><td><code>{method.upper()} {escape(path)}</code><td>{escape(each.get('description') or each['summary'])}"
        f"<td>{_type(each.get('requestBody', {}).get('content', {}).get('application/json', {}).get('schema', {}))}"
        for path, methods in description["paths"].items()
        for method, each in methods.items()
    )
    schemas = "".join(
        f'<h2 id="{escape(name)}">{escape(name)}</h2><table><tr><th>Field<th>Type<th>Default{_fields(schema)}</table>'
        for name, schema in description["components"]["schemas"].items()
        if "properties" in schema
    )
    links = '<a href="openapi.json">openapi.json</a> · <a href="./">Try a file</a>'
    header = f"<header><h1>glm-ocr-worker</h1><p>{links}</p></header>"
    return html_document(
        "glm-ocr-worker", f"{header}<table><tr><th>Route<th>What it does<th>JSON{routes}</table>{schemas}", ()
    )


def _fields(schema: Json) -> str:
    return "".join(
        f"<tr><td><code>{escape(name)}</code><td>{_type(each)}"
        f"<td>{escape(json.dumps(each['default'])) if 'default' in each else ''}"
        for name, each in schema["properties"].items()
    )


def _type(schema: Json) -> str:
    if name := escape(schema.get("$ref", "").rpartition("/")[2]):
        return f'<a href="#{name}">{name}</a>'
    if "enum" in schema:
        return escape(", ".join(map(json.dumps, schema["enum"])))
    return " or ".join(map(_type, schema.get("anyOf", ()))) or escape(str(schema.get("type", "")))
