"""Which of the second reader's words are readings of which of the model's."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from ocr_worker.model.boxes import Box, overlap

# The two may part their words differently. These are the numbers of words on each side of a pair.
_SHAPES = [(1, 1), (2, 2), *((1, count) for count in range(2, 7)), *((count, 1) for count in range(2, 7))]
# The cost of each character of a word that stays alone, and of each further word in a pair. An edit costs 1.
_ALONE, _JOINT = 0.6, 0.1
# Between two equal words, no more combinations of others are searched in their order.
_LARGEST_GAP = 4000
# Of 1000: how far from its region's box a word may be printed. Some models' boxes are off by several lines.
_REACH = 50


@dataclass(frozen=True)
class Side:
    """One word, of the text or of the print."""

    # As `folded` gives it.
    key: str
    is_number: bool
    # For a word of the text, its region's box if it has none of its own.
    box: Box
    # The box of the text's region, or of the print's phrase.
    within: Box


class Pair(NamedTuple):
    written: range
    printed: range


def pair_words(written: Sequence[Side], printed: Sequence[Side]) -> list[Pair]:
    """Both are in reading order, as far as that is known. The surest pairs are made first."""

    def keys(pair: Pair) -> tuple[str, str]:
        return "".join(written[each].key for each in pair.written), "".join(printed[each].key for each in pair.printed)

    def free(candidates: Iterable[Pair]) -> list[Pair]:
        ones, twos = _paired(pairs)
        return [each for each in candidates if ones.isdisjoint(each.written) and twos.isdisjoint(each.printed)]

    edits = {each: Levenshtein.distance(*keys(each)) for each in _all_in_order(written, printed)}
    near = [each for each, count in edits.items() if count <= 1]
    starts = {(each.written.start, each.printed.start) for each in near} | {(len(written), len(printed))}
    ends = {(each.written.stop, each.printed.stop) for each in near} | {(0, 0)}
    # A table or a page can be read in many orders. So two words that differ may each have their equal elsewhere,
    # unless the words before and after them are paired too.
    pairs = [
        Pair(ones, twos)
        for ones, twos in near
        if not edits[Pair(ones, twos)] or ((ones.start, twos.start) in ends and (ones.stop, twos.stop) in starts)
    ]
    pairs += _out_of_order(written, printed, pairs, most_edits=0)
    pairs += free(each for each, count in edits.items() if count <= max(1, len(keys(each)[0]) / 2))
    pairs += _out_of_order(written, printed, pairs, most_edits=2)
    pairs += free(
        Pair(ones, twos)
        for ones, twos in edits
        if len(ones) == len(twos) == 1 and written[ones.start].is_number == printed[twos.start].is_number
    )
    return sorted(pairs, key=lambda each: each.written.start)


def _all_in_order(written: Sequence[Side], printed: Sequence[Side]) -> Iterator[Pair]:
    blocks = Levenshtein.opcodes([each.key for each in written], [each.key for each in printed]).as_matching_blocks()
    done = (0, 0)
    for one, two in ((one + step, two + step) for one, two, size in blocks for step in range(size)):
        if _is_near(written[one], printed[two]):
            yield from _in_order(written, printed, range(done[0], one), range(done[1], two))
            yield Pair(range(one, one + 1), range(two, two + 1))
            done = one + 1, two + 1
    yield from _in_order(written, printed, range(done[0], len(written)), range(done[1], len(printed)))


def _paired(pairs: Sequence[Pair]) -> tuple[set[int], set[int]]:
    return {index for each in pairs for index in each.written}, {index for each in pairs for index in each.printed}


def _is_near(written: Side, printed: Side) -> bool:
    left, top, right, bottom = written.within
    return overlap((left - 3 * _REACH, top - _REACH, right + 3 * _REACH, bottom + _REACH), printed.within) > 0


def _in_order(written: Sequence[Side], printed: Sequence[Side], ones: range, twos: range) -> Iterator[Pair]:
    """The cheapest pairing of two short runs of words."""
    if not 0 < len(ones) * len(twos) <= _LARGEST_GAP:
        return
    # By the words that are used up on each side: the cost, and the step that led there.
    best: dict[tuple[int, int], tuple[float, int, int]] = {(ones.start, twos.start): (0, 0, 0)}
    for one, two in itertools.product(range(ones.start, ones.stop + 1), range(twos.start, twos.stop + 1)):
        for many, more in ((1, 0), (0, 1), *_SHAPES):
            if one + many <= ones.stop and two + more <= twos.stop:
                cost = best[one, two][0] + _cost(written[one : one + many], printed[two : two + more])
                if cost < best.get((one + many, two + more), (math.inf,))[0]:
                    best[one + many, two + more] = cost, many, more
    one, two = ones.stop, twos.stop
    while (one, two) != (ones.start, twos.start):
        _, many, more = best[one, two]
        if many and more:
            yield Pair(range(one - many, one), range(two - more, two))
        one, two = one - many, two - more


def _cost(written: Sequence[Side], printed: Sequence[Side]) -> float:
    if not written or not printed:
        return _ALONE * len((written or printed)[0].key)
    # A quantity and the price in the next column are not one number.
    joins_numbers = any(
        one.within != two.within and one.is_number and two.is_number for one, two in itertools.pairwise(printed)
    )
    if joins_numbers or not _is_near(written[0], printed[0]):
        return math.inf
    ours, theirs = ("".join(each.key for each in side) for side in (written, printed))
    if len(written) == len(printed) == 1:
        return Levenshtein.distance(ours, theirs)
    # A colon that was not read must not pass for a digit that the next word lacks.
    strangers = sum(
        not word.is_number and not set(word.key) & set(other)
        for side, other in ((written, theirs), (printed, ours))
        for word in side
    )
    return Levenshtein.distance(ours, theirs) + strangers + _JOINT * (len(written) + len(printed) - 2)


def _out_of_order(
    written: Sequence[Side], printed: Sequence[Side], pairs: Sequence[Pair], *, most_edits: int
) -> list[Pair]:
    """Of the words that are in none of `pairs`. Only numbers are paired with words that differ from them."""
    taken, free, found = _paired(pairs), defaultdict(list), []
    for index, word in enumerate(printed):
        if index not in taken[1] and (word.is_number or not most_edits):
            free[word.key].append(index)
    for index, word in enumerate(written):
        if index in taken[0] or (most_edits and not word.is_number):
            continue
        limit = min(most_edits, len(word.key) // 2)
        keys = (
            [key for key in free if Levenshtein.distance(word.key, key, score_cutoff=limit) <= limit]
            if limit
            else [word.key]
        )
        near = [
            (Levenshtein.distance(word.key, key), math.dist(word.box, printed[other].box), other)
            for key in keys
            for other in free.get(key, ())
            if _is_near(word, printed[other])
        ]
        if near:
            *_, other = min(near)
            free[printed[other].key].remove(other)
            found.append(Pair(range(index, index + 1), range(other, other + 1)))
    return found
