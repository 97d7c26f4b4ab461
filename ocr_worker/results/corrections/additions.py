"""Print that the text lacked and a person has typed in: beside its label, in its cell, or else as a paragraph."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.comparing.gaps import with_gap_filled
from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import Box, holds_middle, overlap
from ocr_worker.model.editing import words_in
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import STRAY_LABEL
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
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
        if gap and (filled := with_gap_filled(regions[index], gap, correction.new, box)):
            return replace(page, regions=(*regions[:index], filled, *regions[index + 1 :]))
    added = Region("text", "paragraph", STRAY_LABEL, box, status="ok", text=correction.new, source="correction")
    added = replace(added, words=words if any(each.words is not None for each in regions) else None)
    return replace(page, regions=tuple(with_inserted(regions, [added])))


def is_settled_by(finding: Finding, box: Box) -> bool:
    """Whether it is about lost print that lies in that box."""
    own = finding.box
    return bool(finding.kind.lacks_text and own and 2 * overlap(own, box) > overlap(own, own))
