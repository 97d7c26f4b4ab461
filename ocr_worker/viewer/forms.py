"""The pages that a server gives: the review, the page for trying a file, and the list of routes."""

from ocr_worker.viewer.templates import VIEWER_SCRIPTS, render_page
from ocr_worker.wire import Json


def review_page_html(folder: str) -> str:
    return render_page("review.html", f"Review of {folder}", ("review.js",), connects=True)


def try_page_html(model: str, *, asks_for_key: bool) -> str:
    scripts = (*VIEWER_SCRIPTS, "try_page.js")
    return render_page("try.html", "glm-ocr-worker", scripts, connects=True, model=model, asks_for_key=asks_for_key)


def routes_html(description: Json) -> str:
    """`description` is OpenAPI's."""
    return render_page("routes.html", "glm-ocr-worker", (), description=description)
