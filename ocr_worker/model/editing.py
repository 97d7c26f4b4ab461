"""Changing one stretch of a region's text, so that its words, marks and warnings stay at their places."""

import itertools
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.markup.words import printed_words
from ocr_worker.model.boxes import Box
from ocr_worker.model.region import Region, Word, worst_number


def edited(region: Region, text: str, box: Box) -> Region:
    """The new words share `box` and count as confirmed. The warnings about the words that they replace go."""
    old, new = printed_words(region.text), printed_words(text)
    first = _count_equal(old, new)
    same_end = _count_equal(old[first:][::-1], new[first:][::-1])
    stop, shift = len(old) - same_end, len(new) - len(old)
    warnings = tuple(
        replace(each, word=each.word + shift) if each.word is not None and each.word >= stop else each
        for each in region.warnings
        if each.word not in range(first, stop)
    )
    changed = replace(region.with_text(text), warnings=warnings)
    if region.words is None:
        return changed
    words = (*region.words[:first], *words_in(box, new[first : stop + shift]), *region.words[stop:])
    return replace(changed, words=words, numbers=region.numbers and worst_number(words))


def _count_equal(first: Sequence[str], second: Sequence[str]) -> int:
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], zip(first, second, strict=False)))


def words_in(box: Box, texts: Sequence[str]) -> list[Word]:
    """They share it by their lengths."""
    left, top, right, bottom = box
    ends = list(itertools.accumulate(map(len, texts), initial=0))
    cuts = itertools.pairwise(left + round((right - left) * each / (ends[-1] or 1)) for each in ends)
    return [
        Word(text, (start, top, end, bottom), verdict="confirmed")
        for text, (start, end) in zip(texts, cuts, strict=True)
    ]
