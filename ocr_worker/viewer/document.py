"""The parts that every page of the viewer has. It is one HTML file that needs no network."""

import base64
import functools
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ocr_worker.model.boxes import Box
from ocr_worker.model.pointers import shown
from ocr_worker.model.warnings import JobWarning
from ocr_worker.wire import Json

VIEWER_SCRIPTS = ("words.js", "viewer.js", "search.js")
SEARCH = '<input type="search" placeholder="Search" aria-label="Search"><output></output>'
WARNING_STEPS = (
    '<nav hidden><button id="previous" aria-label="Previous warning" title="Previous warning (p)">‹</button>'
    '<button id="next" title="Next warning (n)">Next warning ›</button><span id="step" role="status"></span></nav>'
)


def html_document(title: str, body: str, scripts: Sequence[str] = VIEWER_SCRIPTS, policy: str = "") -> str:
    """`policy` adds to what the page may load, which is otherwise nothing."""
    style, *sources = map(_asset, ("viewer.css", *scripts))
    script = "\n".join(sources)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Whatever got past the cleaner could neither run nor load anything.
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; {policy}"
    return (
        f'<!doctype html><html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title><style>{style}</style>'
        f"{body}<script>{script}</script></html>"
    )


@functools.cache
def _asset(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


@functools.cache
def viewer_digest() -> str:
    """It changes with the viewer, so that stored pages are then written anew."""
    return hashlib.sha256("".join(map(_asset, ("viewer.css", *VIEWER_SCRIPTS))).encode()).hexdigest()


def header(title: str, result: Json, counts: dict[str, int], back: str | None) -> str:
    """`back` links to the index."""
    facts = [*(counted(number, noun) for noun, number in counts.items()), escape(str(result.get("model", "")))]
    facts.append("<b class=bad>incomplete</b>" if not result.get("complete") else part_read(result) or "complete")
    link = f'<a href="./{escape(back)}">‹ All documents</a>' if back else ""
    return f"<header>{link}<h1>{escape(title)}</h1><p>{' · '.join(facts)}</p>{SEARCH}{WARNING_STEPS}</header>"


def part_read(result: Json) -> str:
    """Empty unless only some of its document's pages were asked for."""
    read, total = result.get("pages") or 0, result.get("total_pages") or 0
    return f"{int(read):,} of {int(total):,} pages read" if 0 < read < total else ""


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def box_html(box: Box, classes: str, attributes: str = "", content: str = "") -> str:
    left, top, right, bottom = (float(edge) / 10 for edge in box)
    place = f"left:{left}%;top:{top}%;width:{right - left:.1f}%;height:{bottom - top:.1f}%"
    # Small boxes lie on top of large ones, so that each can be reached.
    depth = 10001 - round((right - left) * (bottom - top))
    return f'<div class="{classes}" {attributes} style="{place};z-index:{depth}">{content}</div>'


# A warning, and the name that ties its note to its box. The name is "" for one that has no place.
Numbered = tuple[JobWarning, str]


def warning_boxes(warnings: Iterable[Numbered]) -> str:
    return "".join(
        box_html(each.box, "flag", f'data-flag="{name}" title="{escape(each.code)}: {escape(each.message)}"')
        for each, name in warnings
        if each.box and name
    )


def warning_notes(warnings: Iterable[Numbered]) -> str:
    return "".join(
        f'<p class="warning" data-flag="{name}" tabindex="0"><b>{escape(each.code)}</b> {escape(each.message)}</p>'
        for each, name in warnings
    )


def without_places(warnings: Iterable[JobWarning]) -> list[Numbered]:
    return [(each, "") for each in warnings]


def sides(width: int, height: int, picture: str | None, boxes: str, texts: str) -> str:
    image = f'<img alt="" src="{escape(picture)}">' if picture else ""
    shape = f"aspect-ratio:{int(width) or 3}/{int(height) or 1}"
    sheet = f'<div class="sheet" style="{shape}">{image}{boxes}</div>'
    return f'<div class="sides">{sheet}<div class="texts">{texts}</div></div>'


def corrections_html(result: Json) -> str:
    return "".join(
        f'<p class="corrected">Corrected on page {int(each["page"])}: <del>{escape(shown(each["old"]))}</del> '
        f"<ins>{escape(shown(each['new']))}</ins></p>"
        for each in result.get("corrections", ())
        if each["old"] != each["new"]
    )
