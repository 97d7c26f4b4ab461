"""Holding each region's text against its ink, and reading once more what does not fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.alignment.fit import Fit, unplaced_words
from ocr_worker.alignment.regions import fit_regions
from ocr_worker.alignment.tokens import printed_words
from ocr_worker.model.region import Region
from ocr_worker.model.warnings import JobWarning
from ocr_worker.reading.prepared import Prepared
from ocr_worker.reading.recognition import Recognizer
from ocr_worker.reading.regions import RegionReader
from ocr_worker.rendering.geometry.lines import RegionInk
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import gather_all

# Of two readings of one crop, the shorter has at least this share of its words in the other.
_LEAST_SHARED = 0.6


class InkCheck:
    """Checks pages for one job."""

    def __init__(self, recognizer: Recognizer, regions: RegionReader) -> None:
        self._job, self._options, self._pool = recognizer.job, recognizer.options, recognizer.renderer.pool
        self._regions = regions

    async def check(self, read: Sequence[Prepared], warnings: list[JobWarning]) -> list[Prepared]:
        """The text has been paid for, so a check that fails leaves it unchecked, and adds to the page's `warnings`."""
        try:
            return await self._check(read)
        except CallFailed as error:
            warnings.append(JobWarning("internal", f"The text is unchecked: {error.as_internal()}"))
            unchecked = (Fit("unchecked", unplaced_words(printed_words(each.region.text))) for each in read)
            return list(map(self._with_fit, read, unchecked))

    async def _check(self, read: Sequence[Prepared]) -> list[Prepared]:
        fits = await self._fit([(each.region, each.ink) for each in read])
        checked = [self._with_fit(each, fit) for each, fit in zip(read, fits, strict=True)]
        doubtful = [index for index, fit in enumerate(fits) if fit.warnings and self._is_checked(read[index].region)]
        second_tries = await gather_all(self._read_again(read[index], fits[index]) for index in doubtful)
        for index, better in zip(doubtful, second_tries, strict=True):
            checked[index] = better or checked[index]
        return checked

    async def _read_again(self, first: Prepared, first_fit: Fit) -> Prepared | None:
        """None unless the second answer is a reading of the same print, and fits it better."""
        # The fit of handwriting is too rough to choose by.
        has_print = first.ink and first.ink.is_typeset and not first.ink.is_blank
        if first.stray or not has_print or not first.crop:
            return None
        if not (again := await self._regions.read_again(first.region, first.crop)):
            return None
        (fit,) = await self._fit([(again, first.ink)])
        if not fit.is_better_than(first_fit) or not _share_their_words(first.region.text, again.text):
            return None
        message = f"A second reading fits the ink better, and is kept. Of the first: {first_fit.warnings[0].message}"
        return self._with_fit(replace(first, region=replace(again, warnings=(JobWarning("read_again", message),))), fit)

    async def _fit(self, regions: Sequence[tuple[Region, RegionInk | None]]) -> list[Fit]:
        if not any(region.text for region, _ in regions):
            return [Fit("unchecked", ()) for _ in regions]
        with self._job.stage("ink"):
            return await self._pool.run(self._job, fit_regions, regions, self._options.words)

    def _is_checked(self, region: Region) -> bool:
        """An answer that was cut off has its warning already, and a PDF's own text needs none."""
        return self._options.check_ink and region.status == "ok" and region.source == "model"

    def _with_fit(self, read: Prepared, fit: Fit) -> Prepared:
        region = read.region
        region = replace(
            region,
            ink=fit.verdict if region.text else None,
            words=fit.words if self._options.words else None,
            warnings=region.warnings + fit.warnings * self._is_checked(region),
        )
        return replace(read, region=region, is_vouched_for=fit.is_convincing)


def _share_their_words(first: str, second: str) -> bool:
    """Other words can fit the ink by chance. Taking them would lose what the model had read."""
    ours, theirs = Counter(printed_words(first)), Counter(printed_words(second))
    return (ours & theirs).total() >= _LEAST_SHARED * min(ours.total(), theirs.total())
