"""Judging a pair among its neighbours: with the signs and the unit beside a number, and only in its own place."""

import itertools
from collections.abc import Sequence

from ocr_worker.checks.comparing.judging import Judged, Side, judge
from ocr_worker.checks.comparing.matching import Matching
from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.comparing.signs import around, to_compare
from ocr_worker.checks.comparing.written import Written
from ocr_worker.markup.scripts import has_digit

# So many words on each side of a number show whether it is in its place.
_NEAR = 3
# A number with so many letters and digits is not printed elsewhere by chance.
_TELLING_LENGTH = 7
# In heights of a line: how far it can be from the end of one line to the start of the next.
_NEXT_LINE = 5


class Neighbours:
    def __init__(self, matching: Matching) -> None:
        self._matching = matching

    def verdicts(self, written: list[Written], seen: list[Seen]) -> list[Judged]:
        """One for each written word of a pair."""
        all_written, all_seen = self._matching.written[written[0].region], self._matching.sheet.words
        ours = all_written[written[0].position : written[-1].position + 1]
        first, last = seen[0].index, seen[-1].index
        is_one_run = [each for each in all_seen[first : last + 1] if each.key] == seen
        theirs = all_seen[first : last + 1] if is_one_run else seen
        signs, apart, is_sure = [("", ""), ("", "")], list[list[Seen]]([[], []]), self._is_in_its_place(written, seen)
        for end, (word, index, step) in enumerate(((written[0], first, -1), (written[-1], last, 1))):
            if has_digit(word.spelled):
                own = around(all_written, word.position, step, self._is_a_sign)
                printed = around(all_seen, index, step, self._is_a_printed_sign)
                signs[end] = to_compare(own, printed)
                apart[end] = [printed.beside] if printed.beside and printed.near in signs[end][1] else []
                # A dash that is printed far from a number may fill an empty cell.
                is_far = "-" in own.attached and "-" in printed.anywhere and "-" not in printed.attached + printed.near
                is_sure &= own.near in printed.anywhere and not is_far and not self._lacks_its_unit(index, step)
        texts = [each.spelled for each in theirs]
        for index, (before, after) in enumerate(itertools.pairwise(theirs)):
            # A hyphen at a line's end may only break the word.
            if before.line is not after.line and "-" not in "".join(each.spelled for each in ours):
                texts[index] = texts[index].removesuffix("-")
        sides = Side([each.spelled for each in ours], signs[0][0], signs[1][0]), Side(texts, signs[0][1], signs[1][1])
        judged = judge(ours, sides[0], [*apart[0], *theirs, *apart[1]], sides[1])
        doubts = [each for each, word in zip(judged, ours, strict=True) if not word.key and each.verdict != "confirmed"]
        return [
            Judged("unchecked")
            if each.verdict == "confirmed" and has_digit(word.spelled) and (doubts or not is_sure)
            else each
            for each, word in zip(judged, ours, strict=True)
            if word.key
        ]

    def _is_in_its_place(self, written: Sequence[Written], seen: Sequence[Seen]) -> bool:
        """A short number may be printed in many places. Most of the words near it must be printed near it too."""
        if sum(len(each.key) for each in seen) >= _TELLING_LENGTH:
            return True
        words, near = self._matching.written[written[0].region], list[bool | None]()
        for step, word, printed in ((-1, written[0], seen[0]), (1, written[-1], seen[-1])):
            others = (
                each for each in words[word.position :: step][1 : 2 * _NEAR] if each.key and each.stands_with(word)
            )
            for between, other in enumerate(itertools.islice(others, _NEAR)):
                if pair := self._matching.pair_of.get(other):
                    first, second = (pair.seen[-1 if step < 0 else 0], printed)[::-step]
                    near.append(self._follows(first, second, between))
                else:
                    near.append(None)
        return not near or near.count(True) > near.count(False)

    def _follows(self, first: Seen, second: Seen, between: int) -> bool:
        """Whether the second is printed after the first with so many words between: in its row, or in the next line."""
        if not first.place.is_in_row_with(second.place):
            above, below = ([each for each in word.line.words if each.key] for word in (first, second))
            count = above[::-1].index(first) + below.index(second)
            is_next = first.place.top < second.place.top and first.place.distance_to(second.place) < _NEXT_LINE
            return is_next and count == between
        others = self._matching.sheet.words[first.index + 1 : second.index]
        count = sum(bool(each.key) and each.place.is_in_row_with(second.place) for each in others)
        return first.place.left < second.place.left and count <= between

    def _is_a_sign(self, sign: Written, word: Written) -> bool:
        """A dash that begins a line marks an item of a list, and one between two words only parts them."""
        words = self._matching.written[word.region]
        beyond = words[2 * sign.position - word.position :][:1] if sign.position else []
        is_at_an_end = not any(map(sign.stands_with, beyond))
        is_punctuation = sign.spelled == "-" and (
            is_at_an_end and not word.cell if sign.position < word.position else not is_at_an_end
        )
        return sign.stands_with(word) and not is_punctuation

    def _is_a_printed_sign(self, sign: Seen, word: Seen) -> bool:
        is_between = sign.spelled == "-" and sign.line is word.line and sign is not sign.line.words[-1]
        return sign.place.is_beside(word.place) and not (is_between and sign.place.left > word.place.left)

    def _lacks_its_unit(self, index: int, step: int) -> bool:
        """Such as the CR after an amount. It is reported as lost print."""
        words = self._matching.sheet.words
        beside = words[index + step] if 0 <= index + step < len(words) else None
        is_lost = bool(beside and beside.is_sure and beside.key and self._matching.is_free(beside))
        return bool(beside and is_lost and len(beside.key) <= 3 and beside.place.is_beside(words[index].place))
