"""Which printed words each written word is a reading of.

Words that stand only once on both sides are paired first, and each pair then draws in its neighbours. So the order of
columns and cells does not matter, and a number that stands twice is paired with its own print.
"""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import Indel, JaroWinkler, Levenshtein

from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.comparing.written import Written
from ocr_worker.checks.spelling import has_unknown_letters
from ocr_worker.markup.scripts import has_digit

# The most words that one reader may have run together.
_MOST_JOINED = 30
# Two readings of the same print are at least so alike: beside a pair, and anywhere in a region.
_ALIKE, _ALIKE_ANYWHERE = 0.55, 0.7
# Of a region's words that are left, only so many are looked for one by one.
_MOST_SOUGHT = 400


@dataclass(eq=False, slots=True)
class Pair:
    """Words that are read from the same print. One reader may have parted it where the other did not."""

    written: list[Written]
    seen: list[Seen]
    # Their indexes in the `Pairing`.
    ours: range
    theirs: Sequence[int]


class Pairing:
    """It knows words by their indexes, and is given none that are signs alone."""

    def __init__(self, written: list[Written], seen: list[Seen], scopes: dict[int, list[list[int]]]) -> None:
        """`scopes` has for each region the print that it may have read, in ever wider circles."""
        self.written, self.seen, self._scopes = written, seen, scopes
        self.pairs: list[Pair] = []
        self.of_written: list[Pair | None] = [None] * len(written)
        self.of_seen: list[Pair | None] = [None] * len(seen)
        self._in_reach = {region: set(own[-1]) for region, own in scopes.items()}
        self._by_region = {
            key: list(own) for key, own in itertools.groupby(range(len(written)), lambda at: written[at].region)
        }
        # By region: the written words that had no pair when `_free` last looked.
        self._unpaired = dict(self._by_region)

        self._pair_unique_runs(is_last=False)
        self._grow(self.pairs, self._same, within_lines=False)
        self._pair_numbers_between_pairs()
        self._pair_unique_runs(is_last=True)
        self._grow(self.pairs, self._same, within_lines=False)
        for step in (self._pair_broken_words, self._pair_in_order, self._pair_nearest_equals):
            self._in_each_region(step)
        self._grow(self.pairs, self._alike, within_lines=True)
        for step in (self._pair_alike_anywhere, self._pair_by_place):
            self._in_each_region(step)
        self._share_print()

    def _neighbour(self, index: int, step: int) -> Pair | None:
        """The nearest pair before or after a written word, in its region."""
        own = self._by_region[self.written[index].region]
        stop = min(own[-1] + 1, index + _MOST_SOUGHT) if step > 0 else max(own[0] - 1, index - _MOST_SOUGHT)
        return next(filter(None, map(self.of_written.__getitem__, range(index + step, stop, step))), None)

    def _add(self, ours: range, theirs: Sequence[int]) -> Pair:
        pair = Pair(self.written[ours.start : ours.stop], list(map(self.seen.__getitem__, theirs)), ours, theirs)
        self.pairs.append(pair)
        for each in ours:
            self.of_written[each] = pair
        for each in theirs:
            self.of_seen[each] = pair
        return pair

    def _free(self, region: int, level: int) -> tuple[list[int], list[int]]:
        written = self._unpaired[region] = [each for each in self._unpaired[region] if not self.of_written[each]]
        scope = self._scopes[region][min(level, len(self._scopes[region]) - 1)] if written else ()
        return written, [each for each in scope if not self.of_seen[each]]

    def _in_each_region(self, step: Callable[[list[int], list[int]], None]) -> None:
        """A region's own print comes first, and then what is near it."""
        for level, region in itertools.product((0, 1), self._by_region):
            if level < len(self._scopes[region]) and all(free := self._free(region, level)):
                step(*free)

    def _pair_unique_runs(self, *, is_last: bool) -> None:
        """Until the last round, a number alone is not enough outside a table: its label may show that it is wrong."""
        for level, length in ((0, 3), (0, 2), (1, 3), (1, 2), (2, 3), (2, 2), (0, 1), (1, 1)):
            for region in (each for each in self._by_region if level < len(self._scopes[each])):
                written, seen = self._free(region, level)
                if min(len(written), len(seen)) < length:
                    continue
                theirs = _unique_runs(seen, self.seen, length)
                new = [
                    self._add(range(first, first + 1), [theirs[run]])
                    for run, first in _unique_runs(written, self.written, length).items()
                    if run in theirs
                    if length > 1 or is_last or self.written[first].cell or not has_digit(self.written[first].text)
                ]
                self._grow(new, self._same, within_lines=True)

    def _grow(
        self, pairs: Sequence[Pair], match: Callable[[int, int, int], Pair | None], *, within_lines: bool
    ) -> None:
        for step, edge in ((1, -1), (-1, 0)):
            # Most pairs have their neighbour already.
            for pair in [each for each in pairs if not self.of_written[(each.ours[edge] + step) % len(self.written)]]:
                end: Pair | None = pair
                while end:
                    ours, theirs = end.ours[edge], end.theirs[edge]
                    goes_on = self._goes_on(ours, step) and self._can_take(ours, theirs + step)
                    goes_on = goes_on and not (
                        within_lines and self.seen[theirs].line is not self.seen[theirs + step].line
                    )
                    end = match(ours + step, theirs + step, step) if goes_on else None

    def _goes_on(self, ours: int, step: int) -> bool:
        following = ours + step
        in_region = 0 <= following < len(self.written) and self.written[following].region == self.written[ours].region
        return in_region and not self.of_written[following]

    def _can_take(self, ours: int, theirs: int) -> bool:
        return theirs in self._in_reach[self.written[ours].region] and not self.of_seen[theirs]

    def _groups(self, ours: int, theirs: int, step: int) -> Iterator[tuple[str, str, int, int]]:
        """Ever more words from these two on, with their keys. The side that is shorter takes the next."""
        first, second = self.written[ours].key[::step], self.seen[theirs].key[::step]
        for _ in range(_MOST_JOINED):
            yield first, second, ours, theirs
            if len(first) < len(second) and self._goes_on(ours, step):
                first += self.written[ours := ours + step].key[::step]
            elif len(first) > len(second) and self._can_take(ours, theirs + step):
                second += self.seen[theirs := theirs + step].key[::step]
            else:
                return

    def _add_between(self, ours: tuple[int, int], theirs: tuple[int, int]) -> Pair:
        return self._add(range(min(ours), max(ours) + 1), range(min(theirs), max(theirs) + 1))

    def _same(self, ours: int, theirs: int, step: int) -> Pair | None:
        for first, second, our_end, their_end in self._groups(ours, theirs, step):
            if first == second:
                return self._add_between((ours, our_end), (theirs, their_end))
            if not (first.startswith(second) or second.startswith(first)):
                break
        return None

    def _alike(self, ours: int, theirs: int, step: int, least: float = _ALIKE) -> Pair | None:
        if pair := self._same(ours, theirs, step):
            return pair
        best = None
        for first, second, our_end, their_end in self._groups(ours, theirs, step):
            if self.seen[their_end].line is not self.seen[theirs].line or has_unknown_letters(first):
                break
            # Further words must make the two more alike.
            if (likeness := Levenshtein.normalized_similarity(first, second)) >= least:
                best, least = (our_end, their_end), likeness + 0.01
                if abs(len(first) - len(second)) < 1:
                    break
        return self._add_between((ours, best[0]), (theirs, best[1])) if best else None

    def _pair_numbers_between_pairs(self) -> None:
        """In "Net 19 Tax 100", the 19 is a reading of what is printed after Net, even if a 19 is printed elsewhere."""
        for ours, theirs in [(each.ours[-1], each.theirs[-1]) for each in self.pairs]:
            if not (self._goes_on(ours, 1) and self._can_take(ours, theirs + 1)):
                continue
            word, printed, after = self.written[ours + 1], self.seen[theirs + 1], self._neighbour(ours + 1, 1)
            ends_its_line = not any(map(word.stands_with, self.written[ours + 2 : ours + 3]))
            is_between = ends_its_line or (after and (after.ours[0], after.theirs[0]) == (ours + 2, theirs + 2))
            is_labelled = word.stands_with(self.written[ours]) and printed.place.is_in_row_with(self.seen[theirs].place)
            are_numbers = has_digit(word.text) and has_digit(printed.spelled) and not word.is_formula
            if is_between and is_labelled and are_numbers and not word.cell:
                ends_its_row = not any(
                    each.place.is_in_row_with(printed.place) for each in self.seen[theirs + 2 : theirs + 3]
                )
                if ends_its_row or not ends_its_line:
                    self._add(range(ours + 1, ours + 2), [theirs + 1])

    def _pair_broken_words(self, written: list[int], seen: list[int]) -> None:
        """Words that go on in the line below: after a hyphen, or because the model ran a cell's lines together."""
        starts, ends = defaultdict[str, list[int]](list), defaultdict[str, list[int]](list)
        for index in seen[: 4 * _MOST_SOUGHT]:
            for edges, step in ((starts, -1), (ends, 1)):
                if not 0 <= index + step < len(self.seen) or self.seen[index + step].line is not self.seen[index].line:
                    edges[self.seen[index].key].append(index)
        keys = {self.seen[each].key for each in seen}

        def chains(rest: str, above: int | None) -> Iterator[list[int]]:
            for length in range(1, min(60, len(rest)) + (above is not None)):
                for each in (ends if above is None else starts).get(rest[:length], ()):
                    is_below = above is None or self.seen[above].line.place.is_just_above(self.seen[each].line.place)
                    if is_below and not self.of_seen[each] and length == len(rest):
                        yield [each]
                    elif is_below and not self.of_seen[each] and each in ends[rest[:length]]:
                        yield from ([each, *others] for others in chains(rest[length:], each))

        for index in written[:_MOST_SOUGHT]:
            key = self.written[index].key
            if not self.of_written[index] and key not in keys and (chain := next(chains(key, None), None)):
                self._grow([self._add(range(index, index + 1), chain)], self._same, within_lines=True)

    def _pair_in_order(self, written: list[int], seen: list[int]) -> None:
        """For a run of words that stands several times."""
        keys = [self.written[each].key for each in written], [self.seen[each].key for each in seen]
        for block in (
            each for each in Indel.opcodes(*keys) if each.tag == "equal" and each.src_end - each.src_start > 2
        ):
            for ours, theirs in zip(written[block.src_start : block.src_end], seen[block.dest_start :], strict=False):
                self._add(range(ours, ours + 1), [theirs])

    def _distance(self, ours: int) -> Callable[[int], float]:
        """How far a printed word is from the print of this word's neighbours. Those in its own row count most."""
        word, places = self.written[ours], []
        for step in (-1, 1):
            if pair := self._neighbour(ours, step):
                other = pair.written[0]
                is_in_row = other.cell.rows == word.cell.rows if other.cell and word.cell else other.line == word.line
                places.append((pair.seen[-1 if step < 0 else 0].place, 1 if is_in_row else 0.1))
        return lambda theirs: sum(place.distance_to(self.seen[theirs].place) * weight for place, weight in places)

    def _pair_nearest_equals(self, written: list[int], seen: list[int]) -> None:
        by_key = defaultdict(list)
        for each in seen:
            by_key[self.seen[each].key].append(each)
        for ours in written[:_MOST_SOUGHT]:
            equals = [each for each in by_key[self.written[ours].key][:_MOST_SOUGHT] if not self.of_seen[each]]
            if equals and not self.of_written[ours]:
                pair = self._add(range(ours, ours + 1), [min(equals, key=self._distance(ours))])
                self._grow([pair], self._same, within_lines=True)

    def _pair_alike_anywhere(self, written: list[int], seen: list[int]) -> None:
        keys = {each: self.seen[each].key for each in seen}
        for ours in (each for each in written[:_MOST_SOUGHT] if not self.of_written[each]):
            word, distance = self.written[ours], self._distance(ours)
            found = process.extract(word.key, keys, scorer=JaroWinkler.similarity, score_cutoff=0.7, limit=12)
            # The recogniser may have run it together with others, so a run's first word also tries what is nearest.
            nearest = [] if self._goes_on(ours, -1) else heapq.nsmallest(3, seen[:_MOST_SOUGHT], distance)
            for theirs in sorted(
                {each for each in (*nearest, *(one[2] for one in found)) if not self.of_seen[each]}, key=distance
            ):
                # Short words and numbers are alike by chance, so they must be near as well.
                is_telling = len(self.seen[theirs].key) > 11 or (len(word.key) > 3 and not has_digit(word.text))
                least = _ALIKE if distance(theirs) < 1.5 else _ALIKE_ANYWHERE if is_telling else 1
                if pair := self._alike(ours, theirs, 1, least):
                    self._grow([pair], self._alike, within_lines=True)
                    break

    def _pair_by_place(self, written: list[int], seen: list[int]) -> None:
        """Two readings that share little, such as 3 and 8, where nothing else is printed."""
        for ours in (each for each in written[:_MOST_SOUGHT] if not self.of_written[each]):
            word, before, after = self.written[ours], self._neighbour(ours, -1), self._neighbour(ours, 1)
            if word.is_formula or has_unknown_letters(word.text):
                continue
            is_number = has_digit(word.text)
            for pair, step in ((before, 1), (after, -1)):
                theirs = pair.theirs[-1 if step > 0 else 0] + step if pair else -1
                if not pair or self.of_written[ours - step] is not pair or not self._can_take(ours, theirs):
                    continue
                printed, other = self.seen[theirs], after if step > 0 else before
                is_between = (
                    bool(other)
                    and self.of_written[ours + step] is other is self.of_seen[min(len(self.seen) - 1, theirs + step)]
                )
                is_in_row = (
                    is_number
                    and has_digit(printed.spelled)
                    and printed.place.is_in_row_with(self.seen[theirs - step].place)
                )
                if (is_between or is_in_row) and abs(len(printed.key) - len(word.key)) <= 3:
                    self._grow([self._add(range(ours, ours + 1), [theirs])], self._alike, within_lines=True)
                    break
            else:
                # A region that holds nothing else.
                if len(seen) == len(self._by_region[word.region]) == 1 and is_number and not self.of_seen[seen[0]]:
                    self._add(range(ours, ours + 1), seen)

    def _share_print(self) -> None:
        """Two regions that overlap have both been shown the print that they share."""
        for region in self._by_region:
            written = self._free(region, 0)[0]
            pairs = ((each, self.of_seen[each]) for each in (self._scopes[region][0] if written else ()))
            taken = [each for each, pair in pairs if pair and pair.written[0].region != region]
            keys = [self.written[each].key for each in written], [self.seen[each].key for each in taken]
            for block in (each for each in Indel.opcodes(*keys) if each.tag == "equal"):
                for ours, theirs in zip(
                    written[block.src_start : block.src_end], taken[block.dest_start :], strict=False
                ):
                    self._add(range(ours, ours + 1), [theirs])


def _unique_runs(indexes: Sequence[int], words: Sequence[Written | Seen], length: int) -> dict[tuple[str, ...], int]:
    """Each run of so many neighbours that stands only once, with the index of its first."""
    keys, found = [words[each].key for each in indexes], dict[tuple[str, ...], int]()
    for first, last, run in zip(
        indexes, indexes[length - 1 :], zip(*(keys[each:] for each in range(length)), strict=False), strict=False
    ):
        if last - first == length - 1:
            found[run] = -1 if run in found else first
    return {run: first for run, first in found.items() if first >= 0}
