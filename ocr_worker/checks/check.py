"""What a check is given, and the list of checks."""

import functools
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, replace

from ocr_worker import checks
from ocr_worker.checks.witness.second_reading import Request
from ocr_worker.checks.witness.values import Witness
from ocr_worker.documents.decoders import Decoders
from ocr_worker.model.boxes import Box, box_on_page, y_on_page
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region
from ocr_worker.options import ParseFields
from ocr_worker.rendering.values import Crop, CropRules, Strip
from ocr_worker.runtime.child import Arguments, R
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.plugins import defined_in


@dataclass(frozen=True)
class Prepared:
    """A region with all that is needed to read it."""

    # Its boxes are on the strip.
    region: Region
    strip: Strip
    crop: Crop | None
    # False if there is nothing to read, or the model has read it with its page.
    needs_reading: bool

    def on_page(self) -> Region:
        region, top, bottom = self.region, self.strip.top, self.strip.bottom
        if (top, bottom) == (0, 1):
            return region

        def moved(box: Box) -> Box:
            return box_on_page(box, top, bottom)

        words = region.words and tuple(
            word._replace(box=word.box and moved(word.box), more_boxes=tuple(map(moved, word.more_boxes)))
            for word in region.words
        )
        return replace(
            region,
            box=moved(region.box),
            polygon=tuple((x, y_on_page(y, top, bottom)) for x, y in region.polygon),
            words=words,
            warnings=tuple(replace(each, box=each.box and moved(each.box)) for each in region.warnings),
        )


@dataclass(frozen=True)
class Checking:
    """What a check may use for one page."""

    job: Job
    options: ParseFields
    decoders: Decoders
    crop_rules: CropRules
    witnesses: Mapping[Strip, Witness]
    # Shows the model a region's crop in another way. None unless the model finishes an answer.
    read_again: Callable[[Region, Crop], Awaitable[Region | None]]
    # Shows the model a few lines of print, once. None unless it finishes an answer.
    read_print: Callable[[Region, Crop], Awaitable[Region | None]]
    # None if there is no second reader.
    ask_second_reader: Callable[[Request], Awaitable[Witness | None]]
    # The page's, which a check may add to.
    warnings: list[Finding]

    async def in_the_pool(self, function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        with self.job.stage("ink"):
            return await self.decoders.pool.run(self.job, function, *arguments)


@dataclass(frozen=True)
class Check:
    name: str
    # Checks run from the lowest to the highest, and each is given what the one before returned.
    order: int
    is_wanted: Callable[[ParseFields], bool]
    # Returns the page's regions with its findings on them.
    run: Callable[[list[Prepared], Checking], Awaitable[list[Prepared]]]
    # Each region's strip then stays on disk until the checks are done. Otherwise there is only its crop.
    needs_pixels: bool = False


def wanted_checks(options: ParseFields) -> list[Check]:
    return [each for each in _all_checks() if each.is_wanted(options)]


@functools.cache
def _all_checks() -> list[Check]:
    return sorted(defined_in(checks, "CHECK"), key=lambda each: each.order)
