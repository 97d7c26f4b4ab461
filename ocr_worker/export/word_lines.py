"""A page's words as lines with boxes in its own pixels, and the XML that hOCR and ALTO share."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree.ElementTree import Element, SubElement

from ocr_worker.export.escaping import for_xml
from ocr_worker.markup.scripts import is_right_to_left
from ocr_worker.markup.words import words_by_line
from ocr_worker.model.boxes import Box, box_around, turned_box
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region, Word

_MOST_HEIGHTS_BACK = 3


class WordLine(NamedTuple):
    box: Box
    words: Sequence[Word]


def lines_of(region: Region) -> list[WordLine]:
    """A word with no box stays in the line of the word before. Where none has one, the lines are those of the text."""
    if not any(word.box for word in region.words or ()):
        return [
            WordLine(region.box, [Word(text, None) for text in line]) for line in words_by_line(region.searchable_text)
        ]
    lines: list[list[Word]] = [[]]
    # A column of Chinese or Japanese is a line, on a page that is turned to the left.
    last, turn, runs_left = None, 270 if region.role == "vertical_text" else 0, is_right_to_left(region.text)
    for word in region.words or ():
        box = word.box and turned_box(word.box, turn)
        if box and last and not goes_on_in_line(last, box, runs_left=runs_left):
            lines.append([])
        lines[-1].append(word)
        last = box or last
    return [WordLine(box_around([word.box for word in line if word.box]), line) for line in lines]


def in_pixels(page: Page, box: Box) -> Box:
    left, top, right, bottom = (
        round(edge * side / 1000) for edge, side in zip(box, (page.width, page.height) * 2, strict=True)
    )
    return left, top, right, bottom


def add(parent: Element, tag: str, text: str = "", **attributes: object) -> Element:
    element = SubElement(parent, tag, {name.rstrip("_"): for_xml(str(value)) for name, value in attributes.items()})
    element.text = for_xml(text) or None
    return element


def goes_on_in_line(before: Sequence[float], box: Sequence[float], *, runs_left: bool) -> bool:
    """On a skewed page the next line can start as high as this one ends, but it starts far back."""
    way_back = box[0] - before[2] if runs_left else before[0] - box[2]
    is_level = any(one[1] < (other[1] + other[3]) / 2 < one[3] for one, other in ((before, box), (box, before)))
    return is_level and way_back < _MOST_HEIGHTS_BACK * (box[3] - box[1])
