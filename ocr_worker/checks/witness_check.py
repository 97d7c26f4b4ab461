"""Compares each strip's text with its witness, and shows the model again whatever differs."""

import itertools
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.best_witness import with_the_best_witness
from ocr_worker.checks.check import Check, Checking, Prepared
from ocr_worker.checks.comparing.adding import with_print_added
from ocr_worker.checks.comparing.comparison import Compared, Comparison, compare
from ocr_worker.checks.comparing.lost import Lost
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.comparing.mending import as_printed, can_be_mended, mended
from ocr_worker.checks.comparing.warnings import lost_numbers, lost_print, with_its_gap, with_outcome
from ocr_worker.checks.crops import crops_of_print
from ocr_worker.checks.spelling import has_unknown_letters
from ocr_worker.checks.witness.direction import turn_within
from ocr_worker.checks.witness.values import Frame
from ocr_worker.model.boxes import FULL_BOX, Box, box_around, box_on_page
from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import FURNITURE, STRAY_LABEL, Role
from ocr_worker.model.region import Region
from ocr_worker.rendering.crops import crop_regions
from ocr_worker.rendering.values import CropRequest, Strip
from ocr_worker.runtime.concurrency import gather_all

# For each strip, the model is shown at most so many blocks of lost print, and so many lines with a doubted number.
_MOST_BLOCKS, _MOST_LINES = 16, 24
# Of 1000.
_PAGE_EDGE = 80
_LINE = Region("text", "paragraph", STRAY_LABEL, FULL_BOX)


async def _run(read: list[Prepared], checking: Checking) -> list[Prepared]:
    by_strip = [(strip, list(own)) for strip, own in itertools.groupby(read, lambda each: each.strip)]
    # A strip in which the model found nothing has no region.
    by_strip += [(strip, []) for strip in checking.witnesses if all(each.strip != strip for each in read)]

    async def checked(strip: Strip, own: list[Prepared]) -> list[Prepared]:
        return await _StripCheck(strip, own, checking).run() if strip in checking.witnesses else own

    return [each for own in await gather_all(itertools.starmap(checked, by_strip)) for each in own]


class _StripCheck:
    def __init__(self, strip: Strip, read: list[Prepared], checking: Checking) -> None:
        self._strip, self._read, self._checking, self._options = strip, read, checking, checking.options
        # Without the pictures, which need not travel to the pool.
        regions = [replace(each.region, figure=None) for each in read]
        has_rough_boxes = any(each.region.text and not each.needs_reading for each in read)
        is_answer, is_trusted = bool(self._options.prompt), self._options.text_layer == "trust"
        self._subject = Subject(regions, checking.witnesses[strip], has_rough_boxes, is_answer, is_trusted)

    async def run(self) -> list[Prepared]:
        self._subject, comparison = await with_the_best_witness(self._subject, self._strip, self._checking)
        if self._subject.is_trusted:
            comparison = await self._with_regions(
                await self._checking.in_the_pool(as_printed, self._subject), comparison
            )
        if self._options.check_ink:
            comparison = await self._read_again(await self._add_lost_print(comparison))
        if self._options.check_numbers:
            comparison = await self._mend(comparison)
        return self._with_outcome(comparison)

    async def _with_regions(self, regions: Sequence[Region], comparison: Comparison) -> Comparison:
        if list(regions) == list(self._subject.regions):
            return comparison
        self._subject = replace(self._subject, regions=regions)
        return await self._checking.in_the_pool(compare, self._subject)

    async def _ask(self, regions: Sequence[Region], blocks: Sequence[Sequence[Frame]]) -> list[Region | None]:
        crops = (
            await self._checking.in_the_pool(crops_of_print, self._strip, blocks, self._checking.crop_rules)
            if blocks
            else []
        )
        return await gather_all(map(self._checking.read_print, regions, crops))

    async def _add_lost_print(self, comparison: Comparison) -> Comparison:
        # Print that the witness could not read is worth a request only on a page in another script.
        has_other_script = any(has_unknown_letters(each.text) for each in self._subject.regions)
        longest_first = sorted(comparison.lost, key=lambda each: -len(each.text))
        asked = [(each, self._as_region(each)) for each in longest_first if each.text or has_other_script]
        skipped = [each for _, each in asked if each.role in FURNITURE and self._options.headers_footers == "skip"]
        asked = [each for each in asked if each[1] not in skipped]
        known = [each for each in asked if self._subject.is_trusted and each[0].is_from_a_pdf and not each[0].is_table]
        asked = [each for each in asked if each not in known][:_MOST_BLOCKS]
        blocks = [[line.frame for line in each.lines.values()] for each, _ in asked]
        read = list(zip(asked, await self._ask([region for _, region in asked], blocks), strict=True))
        read += [(each, replace(each[1], status="ok", text=each[0].text, source="text_layer")) for each in known]
        # A header stands apart from a whole page's text, so that it can be left out when it repeats.
        answers = [
            (replace(each, region=None) if own.role in FURNITURE else each, own) for (each, _), own in read if own
        ]
        regions, apart = (
            await self._checking.in_the_pool(with_print_added, self._subject, answers)
            if answers
            else (self._subject.regions, [])
        )
        return await self._with_regions([*regions, *apart, *skipped], comparison)

    def _as_region(self, lost: Lost) -> Region:
        """A line at the top or the bottom of the page, well clear of all other print, is a header or a footer."""
        (_, top, _, bottom), witness = lost.box, self._subject.witness
        role: Role = "table" if lost.is_table else "paragraph"
        stands_alone = lost.region is None or self._subject.regions[lost.region].role == "page"
        if stands_alone and len(witness.lines) > len(lost.lines):
            others = [witness.box(each.frame) for index, each in enumerate(witness.lines) if index not in lost.lines]
            if self._strip.top == 0 and bottom < _PAGE_EDGE and all(box[1] > 2 * bottom - top for box in others):
                role = "header"
            if self._strip.bottom == 1 and top > 1000 - _PAGE_EDGE and all(box[3] < 2 * top - bottom for box in others):
                role = "footer"
        return Region("table" if lost.is_table else "text", role, STRAY_LABEL, lost.box)

    async def _read_again(self, comparison: Comparison) -> Comparison:
        """A region that still differs is shown in another way. For a whole page that would cost too much."""
        regions = list(self._subject.regions)
        faults = {index: own for index in range(len(self._read)) if (own := _faults(comparison, index))}
        wanted = [
            each
            for each in faults
            if regions[each].role != "page" and any(word.box for word in comparison.regions[each].words)
        ]
        boxes = [_with_its_print(regions[each].box, comparison.regions[each]) for each in wanted]
        requests = [CropRequest(box, turn=turn_within(self._subject.witness, box)) for box in boxes]
        if not requests:
            return comparison
        cropped = await self._checking.in_the_pool(crop_regions, self._strip, requests, self._checking.crop_rules)
        asked = {index: each.crop for index, each in zip(wanted, cropped, strict=True) if each.crop}
        answers = await gather_all(self._checking.read_again(regions[index], crop) for index, crop in asked.items())
        pairs = zip(asked, answers, strict=True)
        if not (again := {index: each for index, each in pairs if each and each.text != regions[index].text}):
            return comparison
        trial = [again.get(index, each) for index, each in enumerate(regions)]
        second = await self._checking.in_the_pool(compare, replace(self._subject, regions=trial))
        for index, region in again.items():
            if self._is_better(comparison, second, index):
                note = Finding(
                    "read_again",
                    f"A second reading fits the print better, and is kept. Of the first: {faults[index][0]}",
                )
                regions[index] = replace(region, warnings=(note,))
        return await self._with_regions(regions, comparison)

    def _is_better(self, first: Comparison, second: Comparison, index: int) -> bool:
        """It has fewer faults, and loses no word that was found in the print."""
        old, new = (each.regions[index].words for each in (first, second))
        # What was read with its whole page may have true words that its box leaves out.
        if self._subject.has_rough_boxes and len(new) < len(old):
            return False
        placed = [sum(bool(each.box) for each in words) for words in (old, new)]
        differing = [len(each.regions[index].differences) for each in (first, second)]
        has_fewer = len(_faults(second, index)) + differing[1] < len(_faults(first, index)) + differing[0]
        kept = second.regions[index].agreed | Counter(
            each.text for each in new if each.box and each.verdict != "doubted"
        )
        return has_fewer and placed[1] >= placed[0] and first.regions[index].agreed <= kept

    async def _mend(self, comparison: Comparison) -> Comparison:
        lines = self._subject.witness.lines
        differences = (one for each in comparison.regions for one in each.differences)
        mendable = dict.fromkeys(each.line for each in differences if can_be_mended(each, lines[each.line]))
        asked = list(mendable)[:_MOST_LINES]
        answers = await self._ask([_LINE] * len(asked), [[lines[each].frame] for each in asked])
        looks = {index: each.text for index, each in zip(asked, answers, strict=True) if each}
        pairs = zip(self._subject.regions, comparison.regions, strict=True)
        return await self._with_regions([mended(*each, lines, looks) for each in pairs], comparison)

    def _with_outcome(self, comparison: Comparison) -> list[Prepared]:
        options, checked = self._options, []
        for index, (region, compared) in enumerate(zip(self._subject.regions, comparison.regions, strict=True)):
            lost = [each for each in comparison.lost if each.region == index]
            region = with_outcome(region, compared, lost, self._subject.witness.lines, options)
            if index < len(self._read):
                checked.append(
                    replace(self._read[index], region=replace(region, figure=self._read[index].region.figure))
                )
            else:
                checked.append(Prepared(region, self._strip, None, needs_reading=True))
        for each in comparison.lost:
            found = list(lost_numbers(each)) if options.check_numbers else []
            # A region has its own warning for words that it lacks.
            if options.check_ink and (each.region is None if each.has_words else not found):
                found.append(lost_print(each))
            if each.region is not None:
                found = [with_its_gap(one, checked[each.region].region) for one in found]
            self._checking.warnings.extend(
                replace(one, box=box_on_page(one.box or each.box, self._strip.top, self._strip.bottom)) for one in found
            )
        return checked


def _faults(comparison: Comparison, index: int) -> list[str]:
    lost = (lost_print(each) for each in comparison.lost if each.region == index)
    return [each.message for each in (*comparison.regions[index].findings, *lost)]


def _with_its_print(box: Box, compared: Compared) -> Box:
    """A box that the model gave may cut the words that it read."""
    return box_around([box, *(each.box for each in compared.words if each.box)])


CHECK = Check("witness", 10, lambda options: options.compares or options.words, _run, needs_pixels=True)
