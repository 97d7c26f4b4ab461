"""Print that the text lacked and a person has typed in: beside its label, in its cell, or else as a paragraph."""

import html
import itertools
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.markup.cells import written_tables
from ocr_worker.markup.words import printed_words, with_word_replaced
from ocr_worker.model.boxes import Box, holds_middle, overlap
from ocr_worker.model.findings import Finding, Gap
from ocr_worker.model.labels import STRAY_LABEL
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region, Word
from ocr_worker.model.verdicts import Coverage
from ocr_worker.output.corrections import Correction
from ocr_worker.reading.order import with_inserted
from ocr_worker.results.corrections.places import box_of, find_places


def with_addition(page: Page, correction: Correction) -> Page | None:
    """A new reading that has the print already stays as it is. None if that reading has other words there."""
    if not (correction.box and correction.anchor):
        return None
    box = correction.anchor.box_after(correction.box, page.rotation)

    def others(warnings: Sequence[Finding]) -> tuple[Finding, ...]:
        return tuple(each for each in warnings if not is_settled_by(each, box))

    answered = [each for each in page.all_warnings() if is_settled_by(each, box)]
    regions = tuple(replace(each, warnings=others(each.warnings)) for each in page.regions)
    page = replace(page, warnings=others(page.warnings), regions=regions)
    places = (box_of(regions[each.region], each.words) for each in find_places(page, correction.new))
    if not correction.new or (not answered and any(overlap(each, box) for each in places)):
        return page
    others_there = (word.box for region in regions for word in region.words or () if word.box)
    if not answered and any(2 * overlap(each, box) > overlap(each, each) for each in others_there):
        return None
    page = replace(page, coverage=page.coverage + Coverage.of(printed_words(correction.new), confirmed=True))
    words = tuple(words_in(box, printed_words(correction.new)))
    around = (index for index, each in enumerate(regions) if holds_middle(each.box, box))
    for index, gap in itertools.product(around, (each.gap for each in answered if each.box == box)):
        if gap and (filled := _with_gap_filled(regions[index], gap, correction.new, words)):
            return replace(page, regions=(*regions[:index], filled, *regions[index + 1 :]))
    added = Region("text", "paragraph", STRAY_LABEL, box, status="ok", text=correction.new, source="correction")
    added = replace(added, words=words if any(each.words is not None for each in regions) else None)
    return replace(page, regions=tuple(with_inserted(regions, [added])))


def is_settled_by(finding: Finding, box: Box) -> bool:
    """Whether it is about lost print that lies in that box."""
    own = finding.box
    return bool(finding.kind.lacks_text and own and 2 * overlap(own, box) > overlap(own, own))


def words_in(box: Box, texts: Sequence[str]) -> list[Word]:
    """They share it by their lengths. A person has confirmed them."""
    left, top, right, bottom = box
    ends = list(itertools.accumulate(map(len, texts), initial=0))
    cuts = itertools.pairwise(left + round((right - left) * each / (ends[-1] or 1)) for each in ends)
    return [
        Word(text, (start, top, end, bottom), verdict="confirmed")
        for text, (start, end) in zip(texts, cuts, strict=True)
    ]


def _with_gap_filled(region: Region, gap: Gap, new: str, words: Sequence[Word]) -> Region | None:
    before = printed_words(region.text)
    if len(equal := [index for index, each in enumerate(before) if each == gap.word]) <= gap.occurrence:
        return None
    index = equal[gap.occurrence]
    if gap.cells:
        text, index = _in_an_empty_cell(region.text, index, gap.cells, new)
    else:
        text = with_word_replaced(region.text, index, f"{gap.word} {new}" if gap.follows else f"{new} {gap.word}")
        index += gap.follows
    if text is None or printed_words(text) != [*before[:index], *new.split(), *before[index:]]:
        return None
    warnings = (
        replace(each, word=each.word + len(words)) if each.word is not None and each.word >= index else each
        for each in region.warnings
    )
    own = None if region.words is None else (*region.words[:index], *words, *region.words[index:])
    return replace(region, text=text, words=own, warnings=tuple(warnings))


def _in_an_empty_cell(text: str, index: int, cells: int, new: str) -> tuple[str | None, int]:
    """With the index of the first new word."""
    for table in written_tables(text):
        for number in (at + cells for at, each in enumerate(table.cells) if index in each.words):
            if 0 <= number < len(table.cells):
                cell, spelled = table.cells[number], html.escape(new, quote=False) if table.is_html else f" {new} "
                end = cell.content[1]
                return text[:end].rstrip(" ") + " " * bool(cell.words and table.is_html) + spelled + text[
                    end:
                ], cell.words.stop
    return None, index
