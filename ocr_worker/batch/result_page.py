"""One stored result as a page of the viewer, with its document's pages drawn beside it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ocr_worker.batch.older_formats import page_rotations
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.export.rebuild import rebuild
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import render_preview
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.tasks.searchable import with_words
from ocr_worker.viewer.extract import extract_html
from ocr_worker.viewer.page import reading_html
from ocr_worker.wire import Json

PARSE_KEYS = {"layout_json", "page_info", "markdown"}


async def result_html(title: str, result: Json, document: OpenDocument | None) -> str:
    pictures = await _pictures(document, page_rotations(result)) if document else {}
    if result.keys() >= PARSE_KEYS:
        reading = rebuild(result)
        if document:
            pages = await with_words(document.decoders, document.job, document.source, reading.pages)
            reading = replace(reading, pages=pages)
        return reading_html(title, reading, bool(result.get("complete")), pictures)
    sizes = {number: pixels.decode(picture).shape[1::-1] for number, picture in pictures.items()}
    return extract_html(title, result, sizes, pictures)


async def _pictures(document: OpenDocument, rotations: Mapping[int, Any]) -> dict[int, str]:
    """By page number."""
    decoders, frames = document.decoders, dict(enumerate(document.source.frames, 1))
    numbers = [number for number in rotations if number in frames]
    previews = (
        decoders.decode(document.job, render_preview, document.source, frames[each], decoders.options(rotations[each]))
        for each in numbers
    )
    return dict(zip(numbers, await gather_all(previews), strict=True))
