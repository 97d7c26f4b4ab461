"""A parse result as one HTML file that needs no network."""

import base64
import hashlib
from collections.abc import Iterable
from html import escape
from pathlib import Path

from ocr_worker.output.results import is_whole, pages_of
from ocr_worker.output.wire import Json
from ocr_worker.viewer.content import content_html

_LOW_CONFIDENCE = 0.9


def result_html(title: str, result: Json, pictures: dict[int, str]) -> str:
    """`pictures` holds a data URL for each page that has one."""
    style, script = (Path(__file__).with_name(name).read_text() for name in ("viewer.css", "viewer.js"))
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    # A second lock: whatever got past the cleaner could neither run nor load anything.
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{digest}'"
    warnings = result.get("warnings", [])
    state = "complete" if result.get("complete") else "<b class=bad>incomplete</b>"
    model = escape(str(result.get("model")))
    facts = " · ".join([_count(len(result["page_info"]), "page"), model, state, _count(len(warnings), "warning")])
    # The figures are left out: the page shows them.
    pages = pages_of(
        result | {"layout_json": [[_without_figure(each) for each in page] for page in result["layout_json"]]}
    )
    return (
        f'<!doctype html><html><meta charset="utf-8"><meta http-equiv="Content-Security-Policy" content="{policy}">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(title)}</title><style>{style}</style>'
        f"<header><h1>{escape(title)}</h1><p>{facts}</p></header>"
        f"{_warnings(each for each in warnings if 'page' not in each)}"
        f"{''.join(_page(page, pictures.get(page['page'])) for page in pages)}<script>{script}</script></html>"
    )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def _without_figure(region: Json) -> Json:
    return {key: value for key, value in region.items() if key != "image_path"}


def _page(page: Json, picture: str | None) -> str:
    boxes, texts = [], []
    for region in page["layout"]:
        index, confidence = int(region["index"]), region.get("confidence")
        warnings = [each for each in page["warnings"] if each.get("region") == index]
        doubtful = confidence is not None and confidence < _LOW_CONFIDENCE
        classes = escape(region["label"]) + " warned" * bool(warnings) + " doubtful" * doubtful
        pair = f'data-region="{int(page["page"])}-{index}"'
        left, top, right, bottom = (float(edge) / 10 for edge in region["bbox_2d"])
        place = f"left:{left}%;top:{top}%;width:{right - left:.1f}%;height:{bottom - top:.1f}%"
        # Small boxes lie on top of large ones, so that each can be reached.
        depth = 10001 - round((right - left) * (bottom - top))
        boxes.append(f'<div class="box {classes}" {pair} style="{place};z-index:{depth}"><i>{index + 1}</i></div>')
        notes = [
            region["native_label"],
            region["status"] != "ok" and region["status"],
            region.get("source") == "text_layer" and "text layer",
        ]
        notes.append(confidence is not None and f"confidence {confidence:.2f}")
        texts.append(
            f'<div class="region {classes}" {pair} tabindex="0">'
            f"<small><i>{index + 1}</i> {escape(' · '.join(filter(None, notes)))}</small>"
            f'<div dir="auto">{content_html(region["content"] or "")}</div>{_warnings(warnings)}</div>'
        )
    image = f'<img alt="" src="{escape(picture)}">' if picture else ""
    shape = f"aspect-ratio:{int(page['width']) or 3}/{int(page['height']) or 1}"
    return (
        f"<section><h2>Page {int(page['page'])} <span class={'fine' if is_whole(page) else 'bad'}>"
        f"{escape(page['status'])}</span></h2>{_warnings(each for each in page['warnings'] if 'region' not in each)}"
        f'<div class="sides"><div class="sheet" style="{shape}">{image}{"".join(boxes)}</div>'
        f'<div class="texts">{"".join(texts)}</div></div></section>'
    )


def _warnings(warnings: Iterable[Json]) -> str:
    return "".join(
        f'<p class="warning"><b>{escape(each["code"])}</b> {escape(each["message"])}</p>' for each in warnings
    )
