"""The parts that every page of the viewer has. It is one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from html import escape
from pathlib import Path

from ocr_worker.model.boxes import Box
from ocr_worker.model.warnings import JobWarning

SEARCH = '<input type="search" placeholder="Search" aria-label="Search"><output></output>'


def html_document(title: str, body: str, scripts: Sequence[str] = ("viewer.js",), policy: str = "") -> str:
    """`policy` adds to what the page may load, which is otherwise nothing."""
    style, *sources = (Path(__file__).with_name(name).read_text("utf-8") for name in ("viewer.css", *scripts))
    script = "\n".join(sources)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Whatever got past the cleaner could neither run nor load anything.
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'; {policy}"
    return (
        f'<!doctype html><html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title><style>{style}</style>'
        f"{body}<script>{script}</script></html>"
    )


def header(title: str, model: object, complete: object, counts: dict[str, int]) -> str:
    facts = [*(counted(number, noun) for noun, number in counts.items()), escape(str(model))]
    state = "complete" if complete else "<b class=bad>incomplete</b>"
    return f"<header><h1>{escape(title)}</h1><p>{' · '.join([*facts, state])}</p>{SEARCH}</header>"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def box_html(box: Box, classes: str, attributes: str = "", content: str = "") -> str:
    left, top, right, bottom = (float(edge) / 10 for edge in box)
    place = f"left:{left}%;top:{top}%;width:{right - left:.1f}%;height:{bottom - top:.1f}%"
    # Small boxes lie on top of large ones, so that each can be reached.
    depth = 10001 - round((right - left) * (bottom - top))
    return f'<div class="{classes}" {attributes} style="{place};z-index:{depth}">{content}</div>'


def warning_boxes(warnings: Iterable[JobWarning]) -> str:
    return "".join(
        box_html(each.box, "flag", f'title="{escape(each.code)}: {escape(each.message)}"')
        for each in warnings
        if each.box
    )


def warning_notes(warnings: Iterable[JobWarning]) -> str:
    return "".join(f'<p class="warning"><b>{escape(each.code)}</b> {escape(each.message)}</p>' for each in warnings)


def sides(width: int, height: int, picture: str | None, boxes: str, texts: str) -> str:
    image = f'<img alt="" src="{escape(picture)}">' if picture else ""
    shape = f"aspect-ratio:{int(width) or 3}/{int(height) or 1}"
    sheet = f'<div class="sheet" style="{shape}">{image}{boxes}</div>'
    return f'<div class="sides">{sheet}<div class="texts">{texts}</div></div>'
