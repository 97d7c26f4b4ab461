"""A parse result in the viewer."""

import json
from collections import defaultdict
from collections.abc import Mapping
from html import escape

from ocr_worker.checks.ink.tokens import printed_words
from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading
from ocr_worker.model.warnings import HARMLESS
from ocr_worker.viewer.content import content_html
from ocr_worker.viewer.document import (
    box_html,
    corrections_html,
    header,
    sides,
    warning_boxes,
    warning_notes,
    without_places,
)
from ocr_worker.wire import Json

LOW_CONFIDENCE = 0.9


def reading_html(title: str, reading: Reading, result: Json, back: str | None, pictures: Mapping[int, str]) -> str:
    """The page's body. `pictures` holds a data URL for each page that has one."""
    warnings = len(reading.summary.warnings) + sum(len(page.all_warnings()) for page in reading.pages)
    return (
        header(title, result, {"page": len(reading.pages), "warning": warnings}, back)
        + warning_notes(without_places(reading.summary.warnings))
        + corrections_html(result)
        + "".join(page_html(page, pictures.get(page.number)) for page in reading.pages)
    )


def page_html(page: Page, picture: str | None) -> str:
    boxes, texts, by_region = [], [], defaultdict(list)
    for number, warning in enumerate(page.all_warnings()):
        by_region[warning.region].append((warning, f"{int(page.number)}-w{number}"))
    for index, region in enumerate(page.regions):
        confidence = region.likelihood.confidence
        doubtful = confidence is not None and confidence < LOW_CONFIDENCE
        classes = (
            escape(region.kind)
            + " warned" * any(each.code not in HARMLESS for each in region.warnings)
            + " doubtful" * doubtful
        )
        pair = f'data-region="{int(page.number)}-{index}"'
        boxes.append(box_html(region.box, f"box {classes}", pair, f"<i>{index + 1}</i>"))
        notes = [
            region.native_label,
            "" if region.status == "ok" else region.status,
            "the model's estimate" if region.is_estimate else "",
            "text layer" if region.source == "text_layer" else "",
            "ink unchecked" if region.ink == "unchecked" and region.kind != "formula" else "",
            f"numbers {region.numbers}" if region.numbers else "",
            "" if confidence is None else f"confidence {confidence:.2f}",
        ]
        texts.append(
            f'<div class="region {classes}" {pair} {_words_attribute(region)} tabindex="0">'
            f"<small><i>{index + 1}</i> {escape(' · '.join(filter(None, notes)))}</small>"
            f'<div dir="auto">{content_html(region_markdown(region))}</div>{warning_notes(by_region[index])}</div>'
        )
    boxes.append(warning_boxes(each for own in by_region.values() for each in own))
    return (
        f'<section id="page-{int(page.number)}"><h2>Page {int(page.number)} '
        f"<span class={'fine' if page.complete else 'bad'}>{page.status}</span></h2>{warning_notes(by_region[None])}"
        f"{sides(page.width, page.height, picture, ''.join(boxes), ''.join(texts))}</section>"
    )


def _words_attribute(region: Region) -> str:
    """Each word, and then its boxes. The script marks the words that have no ink, and the numbers that are doubted."""
    words = [[word.text, *filter(None, (word.box, *word.more_boxes))] for word in region.words or ()]
    invented = " data-invented" * any(each.code == "words_without_ink" for each in region.warnings)
    doubts = (each for each in region.warnings if each.code == "number_doubted" and each.word is not None)
    printed = printed_words(region.text) if region.numbers == "doubted" else []
    doubted = [[each.text, printed[: each.word].count(each.text or "")] for each in doubts]
    invented += f' data-doubted="{escape(json.dumps(doubted))}"' * bool(doubted)
    return f'data-words="{escape(json.dumps(words, ensure_ascii=False, separators=(",", ":")))}"{invented}'
