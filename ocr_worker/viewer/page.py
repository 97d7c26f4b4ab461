"""A parse result in the viewer."""

import json
from collections.abc import Mapping
from html import escape

from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading
from ocr_worker.viewer.content import content_html
from ocr_worker.viewer.document import box_html, header, html_document, sides, warning_boxes, warning_notes

LOW_CONFIDENCE = 0.9


def reading_html(title: str, reading: Reading, complete: bool, pictures: Mapping[int, str]) -> str:
    """`pictures` holds a data URL for each page that has one."""
    warnings = len(reading.summary.warnings) + sum(len(page.all_warnings()) for page in reading.pages)
    return html_document(
        title,
        header(title, reading.summary.model, complete, {"page": len(reading.pages), "warning": warnings})
        + warning_notes(reading.summary.warnings)
        + "".join(page_html(page, pictures.get(page.number)) for page in reading.pages),
    )


def page_html(page: Page, picture: str | None) -> str:
    boxes, texts = [], []
    for index, region in enumerate(page.regions):
        confidence = region.likelihood.confidence
        doubtful = confidence is not None and confidence < LOW_CONFIDENCE
        classes = escape(region.kind) + " warned" * bool(region.warnings) + " doubtful" * doubtful
        pair = f'data-region="{int(page.number)}-{index}"'
        boxes.append(box_html(region.box, f"box {classes}", pair, f"<i>{index + 1}</i>"))
        notes = [
            region.native_label,
            "" if region.status == "ok" else region.status,
            "text layer" if region.source == "text_layer" else "",
            "ink unchecked" if region.ink == "unchecked" and region.kind != "formula" else "",
            "" if confidence is None else f"confidence {confidence:.2f}",
        ]
        texts.append(
            f'<div class="region {classes}" {pair} {_words_attribute(region)} tabindex="0">'
            f"<small><i>{index + 1}</i> {escape(' · '.join(filter(None, notes)))}</small>"
            f'<div dir="auto">{content_html(region_markdown(region))}</div>{warning_notes(region.warnings)}</div>'
        )
    boxes.append(warning_boxes(page.all_warnings()))
    return (
        f'<section id="page-{int(page.number)}"><h2>Page {int(page.number)} '
        f"<span class={'fine' if page.complete else 'bad'}>{page.status}</span></h2>{warning_notes(page.warnings)}"
        f"{sides(page.width, page.height, picture, ''.join(boxes), ''.join(texts))}</section>"
    )


def _words_attribute(region: Region) -> str:
    """Each word, and then its boxes. Where a warning says that words have no ink, the script marks them."""
    words = [[word.text, *filter(None, (word.box, *word.more_boxes))] for word in region.words or ()]
    invented = " data-invented" * any(each.code == "words_without_ink" for each in region.warnings)
    return f'data-words="{escape(json.dumps(words, ensure_ascii=False, separators=(",", ":")))}"{invented}'
