"""Leaving out the words that a PDF page has as text already."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ocr_worker.documents.pdf_characters import Boxes, centres_in, page_boxes, read_characters, upright_text_page
from ocr_worker.model.region import Region, Word
from ocr_worker.structure.plain_text import letters_and_digits


def without_existing_text(
    pdfium_page: Any, rotation: int, regions: Sequence[Region], *, only_visible: bool
) -> list[Region]:
    characters = [each for each in read_characters(upright_text_page(pdfium_page, rotation)) if not each.unmapped]
    characters = [each for each in characters if each.run.visible or not only_visible]
    if not characters:
        return list(regions)
    boxes = page_boxes(pdfium_page, rotation, [each.cell for each in characters])
    kept = []
    for region in regions:
        left, top, right, bottom = region.box
        inside = centres_in(boxes, (left - 5, top - 5, right + 5, bottom + 5))
        existing = "".join(characters[index].text for index in np.flatnonzero(inside))
        kept.append(replace(region, words=_missing_words(region, letters_and_digits(existing), boxes[inside])))
    return kept


def _missing_words(region: Region, existing: str, boxes: Boxes) -> tuple[Word, ...] | None:
    words = region.words or ()
    if not existing:
        return words
    if region.kind == "formula":
        return ()
    texts = [letters_and_digits(word.text) for word in words]
    # Right-to-left text may be stored backwards.
    is_there = [text in existing or text[::-1] in existing for text in texts]
    found = sum(len(text) for text, there in zip(texts, is_there, strict=True) if there)
    # A font with a wrong character map has text in the right places, and none of it can be searched for.
    if found < 0.4 * min(len(existing), sum(map(len, texts))):
        return words
    mostly_there = found > 0.7 * sum(map(len, texts))
    return tuple(
        word
        for word, there in zip(words, is_there, strict=True)
        if not (_covers(boxes, word) if word.box else there or mostly_there) and not (there and mostly_there)
    )


def _covers(boxes: Boxes, word: Word) -> bool:
    assert word.box
    left, top, right, bottom = word.box
    middle = (top + bottom) / 2
    return bool(
        ((boxes[:, 0] < right) & (boxes[:, 2] > left) & (boxes[:, 1] <= middle) & (boxes[:, 3] >= middle)).any()
    )
