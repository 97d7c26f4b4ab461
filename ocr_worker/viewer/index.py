"""The page that lists a folder's documents, worst first."""

import itertools
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from html import escape

from ocr_worker.model.warnings import HARMLESS, MAKE_INCOMPLETE
from ocr_worker.viewer.document import SEARCH, counted, html_document, part_read
from ocr_worker.viewer.page import LOW_CONFIDENCE
from ocr_worker.wire import Json

_STATES = ("failed", "interrupted", "not_tried", "incomplete", "complete")
# The script shows this many more at a time.
_SHOWN_AT_FIRST = 500


@dataclass(frozen=True)
class Listed:
    name: str
    state: str
    # To its own page, if it has one.
    link: str | None = None
    pages: int = 0
    # Warnings, of which only the code and the page matter.
    doubts: Sequence[Json] = ()
    error: str = ""
    # Such as "1 of 10 pages read".
    part_read: str = ""


def listed_result(name: str, link: str, result: Json) -> Listed:
    pages = list(zip(result.get("page_info", ()), result.get("layout_json") or itertools.repeat(()), strict=False))
    unsure = [
        {"code": "low confidence", "page": info["page"]}
        for info, regions in pages
        if any(each.get("confidence") is not None and each["confidence"] < LOW_CONFIDENCE for each in (info, *regions))
    ]
    state, count = "complete" if result.get("complete") else "incomplete", result.get("pages") or len(pages)
    return Listed(name, state, link, count, [*doubts(result.get("warnings", ())), *unsure], part_read=part_read(result))


def doubts(warnings: Iterable[Json]) -> list[Json]:
    return [{"code": each["code"], "page": each.get("page")} for each in warnings if each["code"] not in HARMLESS]


def severity(state: str, found: Sequence[Json]) -> tuple[int, int, int]:
    """Lower is worse."""
    return _STATES.index(state), -sum(each["code"] in MAKE_INCOMPLETE for each in found), -len(found)


def index_html(title: str, documents: Sequence[Listed], passed_over: int) -> str:
    ordered = sorted(documents, key=lambda each: (severity(each.state, each.doubts), not each.part_read, each.name))
    counts = Counter(map(_state, ordered))
    facts = [counted(len(ordered), "document"), *(f"{count:,} {state}" for state, count in counts.items())]
    facts += [f'<a href="report.json">{counted(passed_over, "file")} passed over</a>'] if passed_over else []
    rows = "".join(_row(each, is_hidden=number >= _SHOWN_AT_FIRST) for number, each in enumerate(ordered))
    body = (
        f"<header><h1>{escape(title)}</h1><p>{' · '.join(facts)}</p>{SEARCH}</header>"
        '<table id="documents"><thead><tr><th>Document</th><th>State</th><th>Pages</th><th>What needs a look</th></tr>'
        f'</thead><tbody data-step="{_SHOWN_AT_FIRST}">{rows}</tbody></table>'
        '<p><button id="more">Show more</button></p>'
    )
    return html_document(title, body, ("words.js", "index.js"))


def _state(document: Listed) -> str:
    if document.state != "complete":
        return document.state.replace("_", " ")
    return "partly read" if document.part_read else "doubtful" if document.doubts else "complete"


def _row(document: Listed, *, is_hidden: bool) -> str:
    page = min((int(each["page"]) for each in document.doubts if each["page"]), default=None)
    name = escape(document.name)
    if document.link:
        target = f"./{document.link}#page-{page}" if page else f"./{document.link}"
        name = f'<a href="{escape(target)}">{name}</a>'
    codes = Counter(each["code"] for each in document.doubts)
    listed = ", ".join(f"{code} ×{count}" if count > 1 else code for code, count in codes.items())
    why = " ".join(filter(None, [document.error, document.part_read, listed, f"(from page {page})" if page else ""]))
    tone = {"complete": "fine", "doubtful": "unsure", "partly read": "unsure"}.get(state := _state(document), "bad")
    cells = (
        f'<td dir="auto">{name}<td class="{tone}">{state}<td class="pages">{int(document.pages) or ""}<td>{escape(why)}'
    )
    return f"<tr{' hidden' * is_hidden}>{cells}</tr>"
