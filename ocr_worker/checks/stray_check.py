"""Print outside every region: the region that it becomes, and whether its reading is kept."""

from collections.abc import Sequence

from ocr_worker.checks.check import Check, Checking, Prepared
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.stray_print import StrayPrint
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import Box, are_near, box_around, box_on_page
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import Role
from ocr_worker.model.region import Region
from ocr_worker.rendering.values import Strip

STRAY_LABEL = "stray_text"
# A page with more has a picture or a pattern that the layout model missed.
MOST_BLOCKS = 16
# An amount such as "0.74" has so many letters. Fewer may as well be an ornament or dirt.
_SURELY_PRINT = 3
# In letters.
_LONG_LINE = 8
# Of 1000.
_PAGE_EDGE = 80


def stray_region(stray: StrayPrint, strip: Strip, others: Sequence[Box]) -> Region:
    """A line at the top or the bottom of the page, well clear of all else, is a header or a footer."""
    _, top, _, bottom = stray.box
    role: Role = "paragraph"
    if others and strip.top == 0 and bottom < _PAGE_EDGE and all(box[1] > 2 * bottom - top for box in others):
        role = "header"
    if others and strip.bottom == 1 and top > 1000 - _PAGE_EDGE and all(box[3] < 2 * top - bottom for box in others):
        role = "footer"
    return Region("text", role, STRAY_LABEL, stray.box)


def can_be_checked(stray: StrayPrint, ink: RegionInk | None) -> bool:
    """Whether a reading could be shown to fit. In handwriting, only one long line has widths to go by."""
    return ink is not None and (not ink.is_handwritten or (len(ink.lines) == 1 and stray.letters >= _LONG_LINE))


async def _run(read: list[Prepared], checking: Checking) -> list[Prepared]:
    """A model that is shown an ornament may make up a text for it. So only an answer that fits its ink is kept."""
    kept, unread = [], []
    for each in read:
        if not each.stray or each.region.status == "failed" or (each.crop and each.region.status == "skipped"):
            kept.append(each)
        elif _duplicates_nearby_text(each, read):
            continue
        elif each.region.status == "ok" and each.is_vouched_for:
            kept.append(each)
        elif each.stray.letters >= _SURELY_PRINT:
            unread.append(box_on_page(each.stray.box, each.strip.top, each.strip.bottom))
    if not unread:
        return kept
    places = ", ".join(str(list(box)) for box in unread[:MOST_BLOCKS]) + " and more" * (len(unread) > MOST_BLOCKS)
    why = "No reading of it could be found that fits its ink."
    if not checking.options.check_ink:
        why = 'With "check_ink": true, it is read.'
    elif sum(bool(each.stray) for each in read) > MOST_BLOCKS:
        why = f"Only the {MOST_BLOCKS} largest such blocks were read."
    message = f"Print within {places} is in no region. {why}"
    checking.warnings.append(Finding("unread_ink", message, box=box_around(unread)))
    return kept


def _duplicates_nearby_text(stray: Prepared, read: Sequence[Prepared]) -> bool:
    """Whether a neighbour that was read with the whole page has these very words, and no ink of its own for them."""
    words = " ".join(printed_words(stray.region.text))
    return bool(words) and any(
        f" {words} " in f" {' '.join(printed_words(each.region.text))} "
        for each in read
        if not (each.stray or each.needs_reading or each.region.ink == "matched")
        and each.strip == stray.strip
        and are_near(stray.region.box, each.region.box)
    )


CHECK = Check("stray print", 20, lambda _: True, _run)
