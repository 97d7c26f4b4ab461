"""The page on which a person drops a file and watches it being read."""

from html import escape

from ocr_worker.viewer.document import SEARCH, html_document

_FORM = """<form id="drop">
<label class="button">Choose a file<input type="file" id="file"></label>
<span>or drop a PDF, a scan or a photo anywhere on this page.</span>
<label {key}>Key <input type="password" id="key" autocomplete="off"></label>
<label>PDF password <input type="password" id="password" autocomplete="off"></label>
<label><input type="checkbox" id="structure" checked> Join the pages into one document</label>
</form><p id="state" role="status"></p><p id="downloads"></p><main></main>"""


def try_page_html(model: str, *, asks_for_key: bool) -> str:
    header = f"<header><h1>glm-ocr-worker</h1><p>{escape(model)}</p>{SEARCH}</header>"
    body = header + _FORM.format(key="" if asks_for_key else "hidden")
    return html_document("glm-ocr-worker", body, ("viewer.js", "try_page.js"), "connect-src 'self' data:")
