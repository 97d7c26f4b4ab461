"""One stored result as a page of the viewer, with its document's pages drawn beside it."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ocr_worker.batch.older_formats import page_rotations
from ocr_worker.batch.stored import task_of
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.export.rebuild import rebuild
from ocr_worker.model.page import Page
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import render_preview
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.tasks.searchable import with_words
from ocr_worker.viewer.document import html_document
from ocr_worker.viewer.extract import extract_html
from ocr_worker.viewer.page import reading_html
from ocr_worker.wire import Json


async def drawn_html(title: str, result: Json, back: str | None, document: OpenDocument) -> str:
    """`back` links to the index."""
    pictures, pages = await _pictures(document, page_rotations(result)), None
    if task_of(result) == "parse":
        pages = await with_words(document.decoders, document.job, document.source, rebuild(result).pages)
    return result_html(title, result, back, pictures, pages)


def result_html(
    title: str, result: Json, back: str | None, pictures: Mapping[int, str], pages: tuple[Page, ...] | None = None
) -> str:
    """`pages` take the place of the result's own."""
    if task_of(result) == "parse":
        reading = rebuild(result)
        body = reading_html(title, replace(reading, pages=pages or reading.pages), result, back, pictures)
    else:
        sizes = {number: pixels.decode(picture).shape[1::-1] for number, picture in pictures.items()}
        body = extract_html(title, result, back, sizes, pictures)
    return html_document(title, _source_mark(result) + body)


def pictures_in(page: Path, result: Json) -> dict[int, str]:
    """Those of an earlier page for the same document, which may by now be the only ones left."""
    text = page.read_text("utf-8", "replace") if page.is_file() else ""
    # An earlier release did not name the document.
    if "<!-- source " in text and _source_mark(result) not in text:
        return {}
    sections = re.findall(r'<section id="page-(\d+)"(.*?)</section>', text, re.DOTALL)
    found = (
        (number, re.search(r'<img [^>]*src="(data:image/jpeg;base64,[\w+/=]+)"', section))
        for number, section in sections
    )
    return {int(number): picture[1] for number, picture in found if picture}


def _source_mark(result: Json) -> str:
    turns = sorted(set(map(str, page_rotations(result).values())))
    return f"<!-- source {hashlib.sha256(repr((result.get('sha256'), turns)).encode()).hexdigest()} -->"


async def _pictures(document: OpenDocument, rotations: Mapping[int, Any]) -> dict[int, str]:
    """By page number."""
    decoders, frames = document.decoders, dict(enumerate(document.source.frames, 1))
    numbers = [number for number in rotations if number in frames]
    previews = (
        decoders.decode(document.job, render_preview, document.source, frames[each], decoders.options(rotations[each]))
        for each in numbers
    )
    return dict(zip(numbers, await gather_all(previews), strict=True))
