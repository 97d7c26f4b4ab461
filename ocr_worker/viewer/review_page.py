"""The page on which a person settles a folder's doubts."""

from html import escape

from ocr_worker.viewer.document import html_document

_BODY = """<main id="review"><div id="doubt" hidden>
<h2 id="where"></h2><div id="print"></div><p id="line" dir="auto"></p><p id="message"></p><dl id="readings"></dl></div>
<p id="end" hidden></p>
<input id="typed" aria-label="Correction" autocomplete="off" autocapitalize="off" spellcheck="false" autofocus>
<p id="state" role="status"></p><div id="actions">
<button id="decide">Accept <kbd>Enter</kbd></button><button id="other">Second reading <kbd>↓</kbd></button>
<button id="back">Back <kbd>←</kbd></button><button id="skip">Skip <kbd>→</kbd></button>
<button id="undo">Undo <kbd>Ctrl+Z</kbd></button></div></main>"""


def review_page_html(title: str) -> str:
    header = f'<header><h1>Review of {escape(title)}</h1><p id="progress"></p></header>'
    return html_document(f"Review of {title}", header + _BODY, ("review.js",), "connect-src 'self'")
