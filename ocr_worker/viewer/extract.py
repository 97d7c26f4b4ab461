"""An extract result in the viewer: each value beside the place where it is printed."""

import json
from collections import defaultdict
from collections.abc import Mapping
from html import escape
from typing import Any

from ocr_worker.export.rebuild import rebuild_warning
from ocr_worker.model.pointers import leaves, unsupported_values
from ocr_worker.viewer.document import box_html, header, html_document, sides, warning_boxes, warning_notes
from ocr_worker.wire import Json


def extract_html(title: str, result: Json, sizes: Mapping[int, tuple[int, int]], pictures: Mapping[int, str]) -> str:
    """`sizes` has the width and height of each page to show."""
    evidence, values = result["evidence"], list(leaves(result["data"]))
    unsupported = set(unsupported_values(result["data"], evidence))
    warnings = list(map(rebuild_warning, result.get("warnings", ())))
    boxes: dict[int | None, str] = defaultdict(str)
    texts: dict[int | None, str] = defaultdict(str)
    for number, (pointer, value) in enumerate(values, 1):
        place, pair = evidence.get(pointer), f'data-region="{number}"'
        classes = "warned" if pointer in unsupported else "text" if place else "image"
        page = place["page"] if place else None
        if place:
            boxes[page] += box_html(place["bbox_2d"], "box value text", pair)
        note = escape(pointer) + " · stands nowhere in the text" * (pointer in unsupported)
        texts[page] += (
            f'<div class="region {classes}" {pair} tabindex="0"><small>{note}</small>'
            f'<div dir="auto">{escape(_shown(value))}</div></div>'
        )
    sections = [f"<section><h2>Without a place</h2>{texts[None]}</section>"] if texts[None] else []
    for page in sorted({*sizes, *filter(None, boxes)}):
        own = [each for each in warnings if each.page == page]
        both = sides(*sizes.get(page, (3, 4)), pictures.get(page), boxes[page] + warning_boxes(own), texts[page])
        sections.append(f'<section id="page-{int(page)}"><h2>Page {int(page)}</h2>{warning_notes(own)}{both}</section>')
    general = [each for each in warnings if each.page not in sizes and each.code != "no_evidence"]
    top = header(title, result.get("model"), result.get("complete"), {"value": len(values), "warning": len(warnings)})
    return html_document(title, top + warning_notes(general) + "".join(sections))


def _shown(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
