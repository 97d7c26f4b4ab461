"""Compares each region's text with its print, and has the model read once more what does not fit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.checks.check import Check, Checking, Prepared
from ocr_worker.checks.ink.fit import Fit
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.regions import fit_regions
from ocr_worker.checks.ink.tokens import unplaced_words
from ocr_worker.markup.words import printed_words
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region
from ocr_worker.options import ParseFields
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import gather_all

# Of two readings of one crop, the shorter has at least this share of its words in the other.
_LEAST_SHARED = 0.6


async def _run(read: list[Prepared], checking: Checking) -> list[Prepared]:
    try:
        return await _compare(read, checking)
    except CallFailed as error:
        # Each region still gets its words, though without their boxes.
        checking.warnings.append(Finding("internal", f"The text is unchecked: {error.as_internal()}"))
        unchecked = (Fit("unchecked", unplaced_words(printed_words(each.region.printed_text))) for each in read)
        return [_with_fit(each, fit, checking.options) for each, fit in zip(read, unchecked, strict=True)]


async def _compare(read: list[Prepared], checking: Checking) -> list[Prepared]:
    fits = await _fit([(each.region, each.ink) for each in read], checking)
    checked = [_with_fit(each, fit, checking.options) for each, fit in zip(read, fits, strict=True)]
    doubtful = [index for index, fit in enumerate(fits) if fit.warnings]
    second_tries = await gather_all(_read_again(read[index], fits[index], checking) for index in doubtful)
    for index, better in zip(doubtful, second_tries, strict=True):
        checked[index] = better or checked[index]
    return checked


async def _read_again(first: Prepared, first_fit: Fit, checking: Checking) -> Prepared | None:
    """None unless the second answer is a reading of the same print, and fits it better."""
    # The fit of handwriting is too rough to choose by.
    has_print = first.ink and first.ink.is_typeset and not first.ink.is_blank
    if first.stray or not has_print or not first.crop or not _is_checked(first.region, checking.options):
        return None
    if not (again := await checking.read_again(first.region, first.crop)):
        return None
    # What was read with its whole page may have true words that its box leaves out.
    if not first.needs_reading and len(printed_words(again.text)) < len(printed_words(first.region.text)):
        return None
    (fit,) = await _fit([(again, first.ink)], checking)
    if not fit.is_better_than(first_fit) or not _share_their_words(first.region.text, again.text):
        return None
    message = f"A second reading fits the ink better, and is kept. Of the first: {first_fit.warnings[0].message}"
    again = replace(again, warnings=(Finding("read_again", message),))
    return _with_fit(replace(first, region=again), fit, checking.options)


async def _fit(regions: Sequence[tuple[Region, RegionInk | None]], checking: Checking) -> list[Fit]:
    if not any(region.text for region, _ in regions):
        return [Fit("unchecked", ()) for _ in regions]
    with checking.job.stage("ink"):
        return await checking.decoders.pool.run(checking.job, fit_regions, regions, checking.options.words)


def _is_checked(region: Region, options: ParseFields) -> bool:
    """An answer that was cut off has its warning already, and a PDF's own text needs none."""
    return bool(options.check_ink) and region.status == "ok" and region.source == "model"


def _with_fit(read: Prepared, fit: Fit, options: ParseFields) -> Prepared:
    region = replace(
        read.region,
        ink=fit.verdict if read.region.printed_text else None,
        words=fit.words if options.words else None,
        warnings=read.region.warnings + fit.warnings * _is_checked(read.region, options),
    )
    return replace(read, region=region, is_vouched_for=fit.is_convincing)


def _share_their_words(first: str, second: str) -> bool:
    """Other words can fit the ink by chance. Taking them would lose what the model had read."""
    ours, theirs = Counter(printed_words(first)), Counter(printed_words(second))
    return (ours & theirs).total() >= _LEAST_SHARED * min(ours.total(), theirs.total())


CHECK = Check("ink", 10, lambda options: options.aligns_words, _run)
