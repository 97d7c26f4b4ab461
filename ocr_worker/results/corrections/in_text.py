"""Applying corrections to a parsed page."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.markup.words import joined, printed_words, with_word_replaced
from ocr_worker.model.editing import words_in
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region, Word, worst_number
from ocr_worker.model.results import Reading
from ocr_worker.model.verdicts import Coverage
from ocr_worker.output.corrections import Correction, accepted_keys
from ocr_worker.results.corrections.additions import with_addition
from ocr_worker.results.corrections.places import box_of, find_places, place_of


def corrected_reading(reading: Reading, corrections: Sequence[Correction]) -> Reading:
    pages, unplaced = {page.number: page for page in reading.pages}, list[Correction]()
    # Of several decisions on the same lost print, the last one counts.
    additions = {(each.page, each.box): each for each in corrections if not each.old and not each.accepts}
    for each in (one for one in corrections if not one.accepts and (one.old or additions[one.page, one.box] is one)):
        if page := corrected_page(pages[each.page], each, corrections) if each.page in pages else None:
            pages[each.page] = page
            unplaced = [earlier for earlier in unplaced if not _is_followed_by(earlier, each)]
        elif each.old != each.new:
            unplaced.append(each)
    corrected = replace(reading, pages=tuple(pages.values()), accepted=accepted_keys(corrections))
    return corrected.with_warnings(*(each.unplaced() for each in unplaced))


def _is_followed_by(earlier: Correction, later: Correction) -> bool:
    """The later one changed the same words again, so a reading that has its outcome needs neither."""
    labels = [each.anchor and each.anchor.labels for each in (earlier, later)]
    return (earlier.page, earlier.new, labels[0]) == (later.page, later.old, labels[1])


def corrected_page(page: Page, correction: Correction, corrections: Sequence[Correction] = ()) -> Page | None:
    """None if it has no place there. A page that has the new words already stays as it is."""
    if not correction.old:
        return with_addition(page, correction)
    if not (place := place_of(page, correction, corrections)):
        return None
    if place not in find_places(page, correction.old):
        return page
    if not (changed := _with_words(region := page.regions[place.region], place.words, correction.new)):
        return None
    regions = (*page.regions[: place.region], changed, *page.regions[place.region + 1 :])
    return replace(page, regions=regions, coverage=_coverage_after(page.coverage, region, place.words, correction.new))


def _coverage_after(coverage: Coverage, region: Region, indexes: range, new: str) -> Coverage:
    """A person has confirmed the new words. Of the old ones, those with a doubt were not confirmed."""
    old = Coverage.of(printed_words(region.text)[indexes.start : indexes.stop], confirmed=True)
    for each in (each for each in region.warnings if each.word in indexes and each.severity == "doubt"):
        doubted = Coverage.of(printed_words(each.text or ""), confirmed=True)
        old = replace(
            old,
            words_confirmed=old.words_confirmed - doubted.words,
            numbers_confirmed=old.numbers_confirmed - doubted.numbers,
        )
    return (coverage + Coverage.of(printed_words(new), confirmed=True)).changed(old, -1)


def _with_words(region: Region, indexes: range, new: str) -> Region | None:
    """None if the new words cannot be written there as plain text."""
    old_words, new_words = printed_words(region.text)[indexes.start : indexes.stop], printed_words(new)
    if "".join("".join(new_words).split()) != "".join(new.split()):
        return None
    # Words that stay are left as they are, and so in their cells.
    same_start = len(
        list(itertools.takewhile(lambda pair: pair[0] == pair[1], zip(old_words[:-1], new_words, strict=False)))
    )
    old_rest, new_rest = old_words[same_start:], new_words[same_start:]
    while len(old_rest) > 1 and new_rest and old_rest[-1] == new_rest[-1]:
        old_rest, new_rest = old_rest[:-1], new_rest[:-1]
    replacements = new_rest if len(old_rest) == len(new_rest) else [joined(new_rest), *[""] * (len(old_rest) - 1)]
    text: str | None = region.text
    for offset, word in reversed(list(enumerate(replacements))):
        if (
            word != old_rest[offset]
            and (text := with_word_replaced(text or "", indexes.start + same_start + offset, word)) is None
        ):
            return None
    shift = len(new_words) - len(old_words)
    warnings = [
        replace(each, word=each.word + shift) if each.word is not None and each.word >= indexes.stop else each
        for each in region.warnings
        if each.word not in indexes
    ]
    changed = replace(
        region.with_text(text or ""), warnings=tuple(warnings), words=_new_words(region, indexes, new_words)
    )
    if region.numbers == "doubted" and not any(each.word is not None and each.severity == "doubt" for each in warnings):
        return replace(changed, numbers=worst_number(changed.words) if changed.words else "unchecked")
    return changed


def _new_words(region: Region, indexes: range, texts: Sequence[str]) -> tuple[Word, ...] | None:
    """They take the boxes of the old ones. A person has now checked them."""
    if region.words is None:
        return None
    old = region.words[indexes.start : indexes.stop]
    new = words_in(box_of(region, indexes), texts)
    if len(old) == len(texts):
        new = [each._replace(box=earlier.box) for each, earlier in zip(new, old, strict=True)]
    return (*region.words[: indexes.start], *new, *region.words[indexes.stop :])
