"""Finding words in a parsed page, and finding a correction's place again in another reading."""

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ocr_worker.markup.words import joined, printed_words, words_by_line
from ocr_worker.model.boxes import Box, are_near, are_on_one_line, box_around, overlap
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.output.corrections import Anchor, Correction
from ocr_worker.results.corrections.spellings import Spellings

# The words on each side that are shown with a place.
_CONTEXT = 4
# On each side, a place's labels end after so many words that have a letter, or after so many words in all.
_LETTERED_LABELS, _MOST_LABELS = 12, 40
# A line may go on further in one reading than in the other, if so many words with a letter agree up to there.
_LETTERED_TO_AGREE = 3
_SPACED_DIGITS = re.compile(r"\d\s+(?=\d)")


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
        has_more_numbers = len(_SPACED_DIGITS.findall(joined(words[first:stop]))) > len(_SPACED_DIGITS.findall(wanted))
        if not (_goes_on(prefix, unspaced) or _goes_on(unspaced, suffix) or has_more_numbers):
            yield range(first, stop), prefix, suffix


def _goes_on(left: str, right: str) -> bool:
    """Whether one word or number runs across the cut between the two. "RM" and "9.00" are two."""
    return bool(re.search(r"[^\W\d]\0[^\W\d]|\d[.,]?\0\d|\d\0[.,]\d", f"{left[-2:]}\0{right[:2]}"))


def correction_at(page: Page, place: Place, new: str, was: str = "") -> Correction:
    """`new` takes the place of all its words. `was` is what they were, if they have been corrected already."""
    region = page.regions[place.region]
    words, (first, stop) = printed_words(region.text), (place.words.start, place.words.stop)
    old = was or joined(words[first:stop])
    earlier = sum(not (prefix or suffix) and each.start < first for each, prefix, suffix in _find(words, old))
    before, after = joined(words[max(0, first - _CONTEXT) : first]), joined(words[stop : stop + _CONTEXT])
    place = Place(place.region, place.words)
    labels = _labels_of(page, place)
    alike = [
        each for each in sorted({place, *whole_places(page, old, new)}, key=_order) if _labels_of(page, each) == labels
    ]
    anchor = Anchor(labels, len(alike), alike.index(place), page.rotation)
    return Correction(page.number, old, new, box_of(region, place.words), before, after, earlier, anchor=anchor)


def whole_places(page: Page, *texts: str) -> list[Place]:
    """Those that are all of their words."""
    found = (Place(*each[:2]) for text in texts for each in find_places(page, text) if not (each.prefix or each.suffix))
    return sorted(set(found), key=_order)


def _order(place: Place) -> tuple[int, int, int]:
    return place.region, place.words.start, place.words.stop


def place_of(page: Page, correction: Correction, corrections: Sequence[Correction]) -> Place | None:
    """Where the page has its old or its new words. None unless that is surely the place where it was made.

    The words around it may differ by the document's other `corrections`.
    """
    if not (anchor := correction.anchor):
        return None
    spellings = _spellings_of(
        each for each in corrections if each.page == page.number and each.anchor and each.anchor.labels != anchor.labels
    )
    labelled = [(each, _labels_of(page, each)) for each in whole_places(page, correction.old, correction.new)]
    alike = [each for each, labels in labelled if labels == anchor.labels] or [
        each for each, labels in labelled if _are_same(labels, anchor, spellings)
    ]
    if not alike or len(alike) != anchor.count:
        return None
    place = alike[anchor.index]
    box = correction.box and anchor.box_after(correction.box, page.rotation)
    return place if not box or _stands_at(page.regions[place.region], place.words, box) else None


def _spellings_of(corrections: Iterable[Correction]) -> Spellings:
    pairs = ((_folded(printed_words(each.old)), _folded(printed_words(each.new))) for each in corrections)
    return Spellings(pair for old, new in pairs if len(old) == len(new) for pair in zip(old, new, strict=True))


def _labels_of(page: Page, place: Place) -> dict[str, list[str]]:
    """From the nearest outwards. Words that are alone on their line have those of the lines around it."""
    words, ends = _words_and_line_ends(page.regions[place.region].text)
    first, stop = place.words.start, place.words.stop
    line_start, line_end = (
        ends[bisect.bisect(ends, first) - 1],
        ends[min(bisect.bisect_left(ends, stop), len(ends) - 1)],
    )
    if not _folded([*words[line_start:first], *words[stop:line_end]]):
        line_start, line_end = 0, len(words)
    before, after = (
        words[max(line_start, first - _MOST_LABELS) : first],
        words[stop : min(line_end, stop + _MOST_LABELS)],
    )
    return {"before": _nearest(_folded(before[::-1])), "after": _nearest(_folded(after))}


@functools.lru_cache(maxsize=1)
def _words_and_line_ends(text: str) -> tuple[list[str], list[int]]:
    lines = words_by_line(text)
    return list(itertools.chain(*lines)), list(itertools.accumulate(map(len, lines), initial=0))


def _nearest(words: list[str]) -> list[str]:
    lettered = [index for index, word in enumerate(words) if any(map(str.isalpha, word))]
    return words[: lettered[_LETTERED_LABELS - 1] + 1] if len(lettered) >= _LETTERED_LABELS else words


def _folded(words: Iterable[str]) -> list[str]:
    return [letters for word in words if (letters := "".join(filter(str.isalnum, word.casefold())))]


def _are_same(labels: dict[str, list[str]], anchor: Anchor, spellings: Spellings) -> bool:
    before, after = ((labels[side], anchor.labels.get(side, ())) for side in ("before", "after"))
    shared = min(after, key=len)
    is_enough = len(after[0]) == len(after[1]) or sum(not each.isdecimal() for each in shared) >= _LETTERED_TO_AGREE
    pairs = (*zip(*before, strict=False), *zip(*after, strict=False))
    return len(before[0]) == len(before[1]) and is_enough and all(itertools.starmap(spellings.are_same, pairs))


def _stands_at(region: Region, indexes: range, box: Box) -> bool:
    """`box` is that of words, or of a region if their own were not known."""
    own = [each.box for each in (region.words or ())[indexes.start : indexes.stop] if each.box]
    own += [each.box for each in region.warnings if each.box and each.word in indexes]
    is_the_regions = 2 * overlap(region.box, box) > max(overlap(region.box, region.box), overlap(box, box))
    if is_the_regions or any(are_on_one_line(each, box) for each in own):
        return True
    # Words that are all of their region have no labels, so only its box can tell.
    is_alone = len(indexes) == len(printed_words(region.text))
    return not own and (are_on_one_line(region.box, box) if is_alone else are_near(region.box, box))


def box_of(region: Region, indexes: range) -> Box:
    boxes = [each.box for each in (region.words or ())[indexes.start : indexes.stop] if each.box]
    boxes = boxes or [each.box for each in region.warnings if each.box and each.word in indexes]
    return box_around(boxes) if boxes else region.box
