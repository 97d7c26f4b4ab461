"""The page on which a person drops files and watches them being read."""

from html import escape

from ocr_worker.viewer.document import SEARCH, VIEWER_SCRIPTS, WARNING_STEPS, html_document

_FORM = """<form id="drop">
<label class="button">Choose files<input type="file" id="file" multiple></label>
<span>or drop PDFs, scans or photos anywhere on this page.</span>
<label {key}>Key <input type="password" id="key" autocomplete="off"></label>
<label>PDF password <input type="password" id="password" autocomplete="off"></label>
<label>Turn <select id="rotate"><option value="0">not at all<option value="90">right<option value="270">left
<option value="180">upside down<option value="auto">as needed</select></label>
<label><input type="checkbox" id="structure" checked> Join the pages into one document</label>
</form><p id="state" role="status"></p><main></main>"""


def try_page_html(model: str, *, asks_for_key: bool) -> str:
    header = f"<header><h1>glm-ocr-worker</h1><p>{escape(model)}</p>{SEARCH}{WARNING_STEPS}</header>"
    body = header + _FORM.format(key="" if asks_for_key else "hidden")
    return html_document("glm-ocr-worker", body, (*VIEWER_SCRIPTS, "try_page.js"), "connect-src 'self'")
