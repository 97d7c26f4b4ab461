"""Finding words in a parsed page, and applying corrections to them."""

import bisect
import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.batch.corrections.log import Correction
from ocr_worker.checks.ink.tokens import printed_words, with_word_replaced
from ocr_worker.model.boxes import Box, are_near, box_around, overlap
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region, Word, worst_number
from ocr_worker.model.results import Reading
from ocr_worker.model.scripts import has_no_spaces
from ocr_worker.model.warnings import JobWarning
from ocr_worker.reading.order import with_inserted

# The words on each side that tell one place from another.
_CONTEXT = 4
_SPACED_DIGITS = re.compile(r"\d\s+(?=\d)")
# Warnings about print that the text lacks.
LACKING = ("number_missing", "ink_without_words", "unread_ink")


class Place(NamedTuple):
    region: int
    # Indexes among the region's printed words.
    words: range
    # What the first word has before the text that was looked for, and the last one after it.
    prefix: str = ""
    suffix: str = ""


def find_places(page: Page, wanted: str) -> list[Place]:
    """Spaces do not count. A place never begins or ends inside a word or a number: "50" is not in "188.50"."""
    return [
        Place(index, *each)
        for index, region in enumerate(page.regions)
        for each in _find(printed_words(region.text), wanted)
    ]


def _find(words: Sequence[str], wanted: str) -> Iterator[tuple[range, str, str]]:
    ends = list(itertools.accumulate((len("".join(each.split())) for each in words), initial=0))
    text, unspaced = "".join("".join(words).split()), "".join(wanted.split())
    for match in re.finditer(f"(?={re.escape(unspaced)})", text) if unspaced else ():
        start, end = match.start(), match.start() + len(unspaced)
        first, stop = bisect.bisect(ends, start) - 1, bisect.bisect_left(ends, end)
        prefix, suffix = text[ends[first] : start], text[end : ends[stop]]
        # "1 2" is not "12".
        has_more_numbers = len(_SPACED_DIGITS.findall(_joined(words[first:stop]))) > len(_SPACED_DIGITS.findall(wanted))
        if not (_goes_on(prefix, unspaced) or _goes_on(unspaced, suffix) or has_more_numbers):
            yield range(first, stop), prefix, suffix


def _goes_on(left: str, right: str) -> bool:
    """Whether one word or number runs across the cut between the two. "RM" and "9.00" are two."""
    return bool(re.search(r"[^\W\d]\0[^\W\d]|\d[.,]?\0\d|\d\0[.,]\d", f"{left[-2:]}\0{right[:2]}"))


def correction_at(page: Page, place: Place, new: str) -> Correction:
    """`new` takes the place of all its words."""
    region = page.regions[place.region]
    words, (first, stop) = printed_words(region.text), (place.words.start, place.words.stop)
    old = _joined(words[first:stop])
    earlier = sum(not (prefix or suffix) and each.start < first for each, prefix, suffix in _find(words, old))
    before, after = _joined(words[max(0, first - _CONTEXT) : first]), _joined(words[stop : stop + _CONTEXT])
    return Correction(page.number, old, new, _box_of(region, place.words), before, after, earlier)


def _joined(words: Sequence[str]) -> str:
    spaces = (" " * (not (has_no_spaces(one[-1]) or has_no_spaces(two[0]))) for one, two in itertools.pairwise(words))
    return "".join(space + word for space, word in zip(("", *spaces), words, strict=False))


def _box_of(region: Region, indexes: range) -> Box:
    boxes = [each.box for each in (region.words or ())[indexes.start : indexes.stop] if each.box]
    boxes = boxes or [each.box for each in region.warnings if each.box and each.word in indexes]
    return box_around(boxes) if boxes else region.box


def corrected_reading(reading: Reading, corrections: Sequence[Correction]) -> Reading:
    pages, unplaced = {page.number: page for page in reading.pages}, list[Correction]()
    for each in corrections:
        if page := corrected_page(pages[each.page], each) if each.page in pages else None:
            pages[each.page] = page
            # The reading has what a later correction made of an earlier one's words.
            unplaced = [earlier for earlier in unplaced if (earlier.page, earlier.new) != (each.page, each.old)]
        elif each.old != each.new:
            unplaced.append(each)
    return replace(reading, pages=tuple(pages.values())).with_warnings(*(each.unplaced() for each in unplaced))


def corrected_page(page: Page, correction: Correction) -> Page | None:
    """None if it has no place there. A page that has the new words already stays as it is."""
    if not correction.old:
        return _with_addition(page, correction)
    ranked = [
        (_likeness(page, place, correction), text == correction.old, place)
        for text in dict.fromkeys((correction.old, correction.new))
        for place in find_places(page, text)
        if not (place.prefix or place.suffix)
        and (not correction.box or are_near(correction.box, _box_of(page.regions[place.region], place.words)))
    ]
    ranked.sort(key=lambda each: each[:2], reverse=True)
    if not ranked or (len(ranked) > 1 and ranked[0][:2] == ranked[1][:2]):
        return None
    likeness, is_old, place = ranked[0]
    if not any(likeness[:2]):
        return None
    region = (
        _with_words(page.regions[place.region], place.words, correction.new) if is_old else page.regions[place.region]
    )
    before, after = page.regions[: place.region], page.regions[place.region + 1 :]
    return replace(page, regions=(*before, region, *after)) if region else None


def _likeness(page: Page, place: Place, correction: Correction) -> tuple[int, bool, bool]:
    """To the place where it was made: by the words around it, by its box, and by its count."""
    here = correction_at(page, place, "")
    same_sides = (here.before[-12:] == correction.before[-12:]) + (here.after[:12] == correction.after[:12])
    own, box = here.box or page.regions[place.region].box, correction.box
    is_there = bool(box and 2 * overlap(own, box) > max(overlap(own, own), overlap(box, box)))
    # A region's box says nothing about which of its words is meant.
    is_exact = is_there and (
        own != page.regions[place.region].box or len(place.words) == len(printed_words(page.regions[place.region].text))
    )
    return (
        same_sides + 2 * is_exact,
        is_there and here.old == correction.old and here.occurrence == correction.occurrence,
        is_there,
    )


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
    replacements = new_rest if len(old_rest) == len(new_rest) else [_joined(new_rest), *[""] * (len(old_rest) - 1)]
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
    changed = replace(region, text=text or "", warnings=tuple(warnings), words=_new_words(region, indexes, new_words))
    if region.numbers == "doubted" and not any(each.code == "number_doubted" for each in warnings):
        return replace(changed, numbers=worst_number(changed.words) if changed.words else "unchecked")
    return changed


def _new_words(region: Region, indexes: range, texts: Sequence[str]) -> tuple[Word, ...] | None:
    """They take the boxes of the old ones. A person has now checked their numbers."""
    if region.words is None:
        return None
    old = region.words[indexes.start : indexes.stop]
    boxes = [each.box for each in old] if len(old) == len(texts) else _shared(_box_of(region, indexes), texts)
    is_checked = any(each.number for each in old)
    new = (
        Word(text, box, number="confirmed" if is_checked and any(map(str.isdecimal, text)) else None)
        for text, box in zip(texts, boxes, strict=True)
    )
    return (*region.words[: indexes.start], *new, *region.words[indexes.stop :])


def _shared(box: Box, texts: Sequence[str]) -> list[Box]:
    left, top, right, bottom = box
    ends = list(itertools.accumulate(map(len, texts), initial=0))
    cuts = [left + round((right - left) * each / (ends[-1] or 1)) for each in ends]
    return [(start, top, end, bottom) for start, end in itertools.pairwise(cuts)]


def _with_addition(page: Page, correction: Correction) -> Page | None:
    """The print that the text lacked becomes a region of its own, unless a new reading has it."""
    if not (box := correction.box):
        return None

    def others(warnings: Sequence[JobWarning]) -> tuple[JobWarning, ...]:
        return tuple(
            each
            for each in warnings
            if not (each.code in LACKING and each.box and 2 * overlap(each.box, box) > overlap(each.box, each.box))
        )

    settled = replace(
        page,
        warnings=others(page.warnings),
        regions=tuple(replace(each, warnings=others(each.warnings)) for each in page.regions),
    )
    is_read = settled == page and any(
        overlap(_box_of(page.regions[each.region], each.words), box) for each in find_places(page, correction.new)
    )
    if is_read or not correction.new:
        return settled
    texts = printed_words(correction.new)
    words = (
        tuple(map(Word, texts, _shared(box, texts))) if any(each.words is not None for each in page.regions) else None
    )
    added = Region(
        "text", "paragraph", "stray_text", box, status="ok", text=correction.new, source="correction", words=words
    )
    return replace(settled, regions=tuple(with_inserted(settled.regions, [added])))
