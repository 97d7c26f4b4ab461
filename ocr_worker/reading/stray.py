"""Print outside every region: the region that it becomes, and whether its reading is kept."""

from collections.abc import Sequence

from ocr_worker.model.boxes import Box, box_around, box_on_page, overlap
from ocr_worker.model.labels import Role
from ocr_worker.model.region import Region
from ocr_worker.model.warnings import JobWarning
from ocr_worker.reading.prepared import Prepared
from ocr_worker.rendering.values import StrayPrint, Strip
from ocr_worker.structure.plain_text import letters_and_digits

STRAY_LABEL = "stray_text"
# A page with more has a picture or a pattern that the layout model missed.
MOST_BLOCKS = 16
# About a word and a half. Less than this may as well be an ornament or dirt.
_SURELY_PRINT = 8
# Of 1000.
_PAGE_EDGE, _NEARBY = 80, 30


def stray_region(stray: StrayPrint, strip: Strip, others: Sequence[Box]) -> Region:
    """A line at the top or the bottom of the page, well clear of all else, is a header or a footer."""
    _, top, _, bottom = stray.box
    role: Role = "paragraph"
    if others and strip.top == 0 and bottom < _PAGE_EDGE and all(box[1] > 2 * bottom - top for box in others):
        role = "header"
    if others and strip.bottom == 1 and top > 1000 - _PAGE_EDGE and all(box[3] < 2 * top - bottom for box in others):
        role = "footer"
    return Region("text", role, STRAY_LABEL, stray.box)


def unread_warnings(unread: Sequence[StrayPrint], strip: Strip, advice: str) -> list[JobWarning]:
    if sum(each.letters for each in unread) < _SURELY_PRINT:
        return []
    box = box_on_page(box_around([each.box for each in unread]), strip.top, strip.bottom)
    return [JobWarning("unread_ink", f"Print within {list(box)} is in no region. {advice}", box=box)]


def without_bad_readings(read: Sequence[Prepared]) -> tuple[list[Prepared], list[JobWarning]]:
    """A model that is shown an ornament may make up a text for it."""
    kept, warnings = [], []
    for each in read:
        if each.stray and not _is_believable(each, each.stray):
            warnings += unread_warnings([each.stray], each.strip, "The model gave no text that fits it.")
        elif not (each.stray and _stands_in_a_neighbour(each, read)):
            kept.append(each)
    return kept, warnings


def _is_believable(read: Prepared, stray: StrayPrint) -> bool:
    region = read.region
    if region.status in ("failed", "skipped"):
        return True
    if region.status != "ok" or read.overflows or any(each.code == "words_without_ink" for each in region.warnings):
        return False
    return region.ink == "matched" or stray.letters >= _SURELY_PRINT


def _stands_in_a_neighbour(stray: Prepared, read: Sequence[Prepared]) -> bool:
    """A model that sees the whole page may read a line, and leave it outside the box that it gives."""
    left, top, right, bottom = stray.region.box
    around, text = (
        (left - _NEARBY, top - _NEARBY, right + _NEARBY, bottom + _NEARBY),
        letters_and_digits(stray.region.text),
    )
    return bool(text) and any(
        text in letters_and_digits(each.region.text)
        for each in read
        if not each.needs_reading and each.strip == stray.strip and overlap(around, each.region.box)
    )
