"""Checkboxes that are set in Wingdings, which a PDF holds as letters or as private characters."""

import re
from collections.abc import Iterable, Sequence

import cv2

from ocr_worker.documents.pdf_characters import Boxes, Character, Run, pixel_edges
from ocr_worker.rendering.pixels import Pixels

# LibreOffice draws every symbol font with OpenSymbol.
_FONTS = re.compile(r"(?i)wingdings|opensymbol")
# By their codes in Wingdings, and then in Wingdings 2. The boxes with a shadow are left out: they are mostly bullets.
_BOXES = {0xA8: "☐", 0x6F: "☐", 0xFE: "☑", 0xFD: "☒", 0x78: "☒"} | {
    0xA3: "☐",
    0x52: "☑",
    0x51: "☒",
    0x53: "☒",
    0x54: "☒",
}
# A symbol font's characters may be given from here on.
_PRIVATE = 0xF000
_INK_CONTRAST, _MOST_OF_A_SIDE, _LEAST_PIXELS = 64, 0.8, 6


def name_the_boxes(
    characters: Sequence[Character], runs: Iterable[Run], outlines: Boxes, shown: Pixels, background: Pixels
) -> None:
    """Each code is something else in another symbol font, such as Σ, so the page must also show a box there."""
    if not (of_symbols := {each for each in runs if _FONTS.search(each.font)}):
        return
    for index, each in enumerate(characters):
        if each.run in of_symbols and (box := _BOXES.get(ord(each.text)) or _BOXES.get(ord(each.text) - _PRIVATE)):
            left, top, right, bottom = pixel_edges(outlines[index : index + 1], shown)[0]
            place = slice(top, bottom), slice(left, right)
            if min(right - left, bottom - top) >= _LEAST_PIXELS and _is_a_box(shown[place], background[place]):
                each.text, each.unmapped = box, False


def _is_a_box(shown: Pixels, background: Pixels) -> bool:
    """By a straight left side and a straight bottom. A tick may reach past the other two sides."""
    ink, depth = cv2.absdiff(shown, background) >= _INK_CONTRAST, len(shown) // 4
    left, bottom = ink[1:-1, :depth].mean(axis=0), ink[-depth:, 1:-1].mean(axis=1)
    return bool(min(left.max(), bottom.max()) >= _MOST_OF_A_SIDE)
