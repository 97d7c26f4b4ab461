"""How often, and which way up, the second reader goes over a strip of a page."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ocr_worker.checks.numbers.comparison import Comparison, PlacedPhrase, compare, place_phrases, words_of
from ocr_worker.checks.numbers.glued import with_lines_parted
from ocr_worker.checks.numbers.phrases import Phrase
from ocr_worker.checks.numbers.recogniser import Line, ReadWord, read_lines
from ocr_worker.checks.numbers.spelling import has_digit
from ocr_worker.documents.decoders import Decoders
from ocr_worker.model.boxes import Box, overlap, turned_box
from ocr_worker.model.region import Region
from ocr_worker.rendering.values import Strip
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.job import Job

# The recogniser's steps for each character: at first, and where that reading does not confirm the text.
NARROW, _FULL = 2.0, 3.3
# About a third of a second. Other pages' work gets its turn between two calls.
_STEPS_IN_A_CALL = 500
# In heights of a letter. No gap within a word is as wide.
_WIDE_GAP = 0.9
# Fewer characters can seem to fit by chance when they are turned. This share of them must be found.
_FEWEST_TO_TURN, _FOUND_WHEN_TURNED = 12, 0.7


@dataclass(frozen=True)
class Pass:
    """What was found in some regions. Its boxes are on the strip after it was turned."""

    regions: Collection[int]
    turn: int
    phrases: Sequence[PlacedPhrase]
    comparison: Comparison
    # By index: the regions in which lines that were run together have been parted. These are what was compared.
    parted: Mapping[int, Region]

    def upright(self, box: Box) -> Box:
        return turned_box(box, -self.turn % 360)


@dataclass(frozen=True)
class StripReader:
    job: Job
    decoders: Decoders
    weights: Path
    strip: Strip

    async def read(self, regions: Sequence[Region], excused: Sequence[Box]) -> list[Pass]:
        """The upright pass, and one for the regions whose text turns out to stand sideways or upside down."""
        upright = await self._pass(0, regions, excused, range(len(regions)))
        lengths = [sum(len(word.text) for word in words_of(each)) for each in regions]
        lost = [index for index, length in enumerate(lengths) if 2 * upright.comparison.found[index] < length]
        total = sum(lengths[index] for index in lost)
        if total < _FEWEST_TO_TURN or not any(has_digit(regions[index].text) for index in lost):
            return [upright]
        for turn in (90, 270, 180):
            turned = [
                replace(each, box=turned_box(each.box, turn), words=None, text=each.text * (index in lost))
                for index, each in enumerate(regions)
            ]
            found = await self._pass(turn, turned, [turned_box(each, turn) for each in excused], lost)
            if found.comparison.found.total() > _FOUND_WHEN_TURNED * total:
                return [replace(upright, regions=set(upright.regions) - set(lost)), found]
        return [upright]

    async def _pass(
        self, turn: int, regions: Sequence[Region], excused: Sequence[Box], wanted: Collection[int]
    ) -> Pass:
        phrases = await self.decoders.decode(self.job, place_phrases, self.strip, turn, regions, excused)
        if turn:
            phrases = [
                each for each in phrases if each.region in wanted and overlap(each.box, regions[each.region].box)
            ]
        readings = await self._read(
            phrases, [index for index, each in enumerate(phrases) if not each.plain_words], NARROW
        )
        found = await self.decoders.decode(self.job, compare, regions, phrases, readings)
        # The ink check may have put a number on the wrong line.
        lacking = {region for (region, _), number in found.numbers.items() if number.phrase is None}
        passed_over = {index for index, each in enumerate(phrases) if index not in readings and each.region in lacking}
        if (again := sorted(found.unclear | passed_over)) and (not turn or found.found.total() > _FEWEST_TO_TURN / 2):
            readings |= await self._read(phrases, again, _FULL)
            found = await self.decoders.decode(self.job, compare, regions, phrases, readings)
        parted: dict[int, Region] = {}
        if not turn and any(each.kind == "table" or "<td" in each.text or "|" in each.text for each in regions):
            parted = await self.decoders.decode(self.job, with_lines_parted, regions, phrases, readings)
        if parted:
            regions = [parted.get(index, each) for index, each in enumerate(regions)]
            # They are the same phrases, but the words on them have other indexes now.
            phrases = await self.decoders.decode(self.job, place_phrases, self.strip, turn, regions, excused)
            found = await self.decoders.decode(self.job, compare, regions, phrases, readings)
        return Pass(wanted, turn, phrases, found, parted)

    async def _read(
        self, phrases: Sequence[PlacedPhrase], chosen: Sequence[int], steps_each: float
    ) -> dict[int, list[ReadWord]]:
        lines = (line_of(phrases[index].phrase, steps_each) for index in chosen)
        calls = (self.decoders.decode(self.job, read_lines, self.weights, group) for group in _groups(lines))
        return dict(zip(chosen, (words for group in await gather_all(calls) for words in group), strict=True))


def line_of(phrase: Phrase, steps_each: float) -> Line:
    return Line(phrase.image, phrase.gaps(_WIDE_GAP), steps_each * phrase.image.shape[1] / phrase.pitch)


def _groups(lines: Iterable[Line]) -> list[list[Line]]:
    groups: list[list[Line]] = []
    for line in lines:
        if not groups or sum(each.steps for each in groups[-1]) >= _STEPS_IN_A_CALL:
            groups.append([])
        groups[-1].append(line)
    return groups
