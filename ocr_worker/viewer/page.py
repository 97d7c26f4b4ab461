"""A parse result as one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Iterable
from html import escape
from pathlib import Path

from ocr_worker.export.rebuild import rebuild
from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page
from ocr_worker.model.warnings import JobWarning
from ocr_worker.viewer.content import content_html

_LOW_CONFIDENCE = 0.9


def result_html(title: str, result: Json, pictures: dict[int, str]) -> str:
    """`pictures` holds a data URL for each page that has one."""
    style, script = (Path(__file__).with_name(name).read_text() for name in ("viewer.css", "viewer.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # Whatever got past the cleaner could neither run nor load anything.
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    reading = rebuild(result)
    state = "complete" if result.get("complete") else "<b class=bad>incomplete</b>"
    counts = _count(len(reading.pages), "page"), _count(len(result.get("warnings", ())), "warning")
    facts = " · ".join([counts[0], escape(str(reading.summary.model)), state, counts[1]])
    return (
        f'<!doctype html><html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title><style>{style}</style>'
        f"<header><h1>{escape(title)}</h1><p>{facts}</p></header>"
        f"{_warnings(reading.summary.warnings)}"
        f"{''.join(_page(page, pictures.get(page.number)) for page in reading.pages)}<script>{script}</script></html>"
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _page(page: Page, picture: str | None) -> str:
    boxes, texts = [], []
    for index, region in enumerate(page.regions):
        confidence = region.likelihood.confidence
        doubtful = confidence is not None and confidence < _LOW_CONFIDENCE
        classes = escape(region.kind) + " warned" * bool(region.warnings) + " doubtful" * doubtful
        pair = f'data-region="{int(page.number)}-{index}"'
        left, top, right, bottom = (float(edge) / 10 for edge in region.box)
        place = f"left:{left}%;top:{top}%;width:{right - left:.1f}%;height:{bottom - top:.1f}%"
        # Small boxes lie on top of large ones, so that each can be reached.
        depth = 10001 - round((right - left) * (bottom - top))
        boxes.append(f'<div class="box {classes}" {pair} style="{place};z-index:{depth}"><i>{index + 1}</i></div>')
        notes = [
            region.native_label,
            "" if region.status == "ok" else region.status,
            "text layer" if region.source == "text_layer" else "",
            "" if confidence is None else f"confidence {confidence:.2f}",
        ]
        texts.append(
            f'<div class="region {classes}" {pair} tabindex="0">'
            f"<small><i>{index + 1}</i> {escape(' · '.join(filter(None, notes)))}</small>"
            f'<div dir="auto">{content_html(region_markdown(region))}</div>{_warnings(region.warnings)}</div>'
        )
    image = f'<img alt="" src="{escape(picture)}">' if picture else ""
    shape = f"aspect-ratio:{int(page.width) or 3}/{int(page.height) or 1}"
    return (
        f"<section><h2>Page {int(page.number)} <span class={'fine' if page.complete else 'bad'}>"
        f"{page.status}</span></h2>{_warnings(page.warnings)}"
        f'<div class="sides"><div class="sheet" style="{shape}">{image}{"".join(boxes)}</div>'
        f'<div class="texts">{"".join(texts)}</div></div></section>'
    )


def _warnings(warnings: Iterable[JobWarning]) -> str:
    return "".join(f'<p class="warning"><b>{escape(each.code)}</b> {escape(each.message)}</p>' for each in warnings)
