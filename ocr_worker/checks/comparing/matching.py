"""A strip's written words beside its printed ones: paired by their letters where they could be read, else by width."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ocr_worker.checks.comparing import by_width
from ocr_worker.checks.comparing.pairing import Pair, Pairing
from ocr_worker.checks.comparing.sheet import Seen, SeenLine, Sheet, in_columns, in_rows
from ocr_worker.checks.comparing.widths import word_width
from ocr_worker.checks.comparing.written import Written, written_words
from ocr_worker.checks.spelling import has_unknown_letters
from ocr_worker.checks.witness.values import Witness
from ocr_worker.markup.cells import written_tables
from ocr_worker.markup.scripts import is_right_to_left
from ocr_worker.model.boxes import Box, holds_middle, overlap
from ocr_worker.model.region import Region

# Of 1000: how far off a box may be that a model gave with its text.
_OFF_BY = (-60, -35, 60, 35)
# In heights of a line: how far from its neighbours a formula and an unread word may stand, and a gap that is no space.
_FORMULA_REACH, _UNREAD_REACH, _NO_SPACE = 5, 4, 0.06


@dataclass(frozen=True)
class Subject:
    """What is compared."""

    regions: Sequence[Region]
    witness: Witness
    # The model gave the regions' boxes itself, and so only roughly.
    has_rough_boxes: bool = False
    # A whole page's text answers the user's own prompt, and need not be its print.
    is_answer: bool = False
    # A PDF's own text is known to be true, as that of an office file which we converted is.
    is_trusted: bool = False

    def is_exempt(self, region: Region) -> bool:
        """Whether its print need not stand in its text, word for word."""
        is_unread = region.status in ("skipped", "failed", "truncated") and region.kind != "image"
        is_answer = self.is_answer and region.role == "page"
        return (
            self.witness.only_places_words
            or is_unread
            or is_answer
            or region.is_estimate
            or region.kind == "formula"
            or region.role == "seal"
        )


class Blot(NamedTuple):
    line: SeenLine
    start: float
    end: float


class Matching:
    def __init__(self, subject: Subject) -> None:
        self.subject, self.sheet = subject, Sheet(subject.witness, [each.box for each in subject.regions])
        texts = ["" if each.kind == "formula" else each.printed_text for each in subject.regions]
        self.tables = [written_tables(text) if "<tr" in text or "|" in text else [] for text in texts]
        self.written = [written_words(*each) for each in zip(itertools.count(), texts, self.tables)]
        written = [each for own in self.written for each in own if each.key]
        seen = [each for each in self.sheet.words if each.key]
        edges = np.fromiter(itertools.chain.from_iterable(each.box for each in seen), int).reshape(-1, 4).T
        scopes = {index: self._scopes(index, edges) for index, text in enumerate(texts) if text}
        self.pairs = Pairing(written, seen, scopes).pairs
        self.pair_of: dict[Written | Seen, Pair] = {
            word: pair for pair in self.pairs for side in (pair.written, pair.seen) for word in side
        }
        # The print that needs no word of its own, and the words that need no print of their own.
        self.excused: set[Written | Seen | SeenLine] = set()
        self.on_ink: dict[Written, list[Blot]] = {}
        # The lines that were not read, and that the words around them have no room for.
        self.skipped: set[SeenLine] = set()
        for index, own in enumerate(self.written):
            self._excuse_formulas(own)
            self._place_unread(index)

    def is_free(self, word: Written | Seen) -> bool:
        return word not in self.pair_of and word not in self.excused

    def print_of(self, region: int) -> dict[int, list[Seen]]:
        """By the index of each word that has some."""
        pairs = ((each.position, self.pair_of.get(each)) for each in self.written[region])
        return {position: pair.seen for position, pair in pairs if pair}

    def _scopes(self, index: int, edges: NDArray[np.int_]) -> list[list[int]]:
        (lefts, tops, rights, bottoms), own = edges, self.subject.regions[index].box
        x, y = (lefts + rights) / 2, (tops + bottoms) / 2
        inside = (x >= own[0]) & (y >= own[1]) & (x <= own[2]) & (y <= own[3])
        wider = [edge + off * self.subject.has_rough_boxes for edge, off in zip(own, _OFF_BY, strict=True)]
        near = (rights >= wider[0]) & (bottoms >= wider[1]) & (lefts <= wider[2]) & (tops <= wider[3])
        masks = [inside, near, *[np.ones_like(near)] * self.subject.has_rough_boxes]
        return [np.flatnonzero(each).tolist() for each in masks]

    def _excuse_formulas(self, written: Sequence[Written]) -> None:
        """A formula's print may lie in pieces above and below its line. It takes those nearby that have its letters."""
        formulas = [each for each in written if each.is_formula]
        lines = self._lines_in(formulas[0].region) if formulas else []
        for word in formulas:
            self.excused.add(word)
            before, after = written[: word.position + 1][::-1], written[word.position :]
            pairs = (next(filter(None, map(self.pair_of.get, side)), None) for side in (before, after))
            places = [each.seen[0].place for each in pairs if each]
            letters = Counter(word.key)
            for line in lines:
                if places and min(each.distance_to(line.place) for each in places) > _FORMULA_REACH:
                    continue
                self.excused.add(line)
                for each in filter(self.is_free, line.words):
                    if (
                        len(each.key) <= 2
                        or not each.is_sure
                        or 2 * (Counter(each.key) & letters).total() >= len(each.key)
                    ):
                        self.excused.add(each)

    def _lines_in(self, region: int) -> list[SeenLine]:
        box = self.subject.regions[region].box
        return [
            each
            for each in self.sheet.lines
            if each.region == region
            or (overlap(box, each.box) and (each.region is None or holds_middle(box, each.box)))
        ]

    def _place_unread(self, region: int) -> None:
        """In a script that the witness reads, each run of words is tried only on the print near its neighbours."""
        own = [each for each in self.written[region] if each.key]
        if not (words := list(filter(self.is_free, own))):
            return
        lines = self._lines_in(region)
        if 2 * sum(has_unknown_letters(each.text) for each in words) >= len(words) or 2 * len(words) > len(own):
            self._place_by_width(words, lines)
            return
        for is_free, group in itertools.groupby(enumerate(own), lambda each: self.is_free(each[1])):
            indexes, run = zip(*group, strict=True)
            pairs = map(self.pair_of.get, (own[max(0, indexes[0] - 1)], own[min(len(own) - 1, indexes[-1] + 1)]))
            if is_free and (places := [each.seen[0].place for each in pairs if each]):
                top, bottom = min(each.top for each in places), max(each.bottom for each in places)
                spare = _UNREAD_REACH * places[0].height * (0.1 if len(places) == 2 else 1)
                self._place_by_width(run, [each for each in lines if top - spare < each.place.middle < bottom + spare])

    def _place_by_width(self, words: Sequence[Written], lines: Sequence[SeenLine]) -> None:
        is_unknown = 2 * sum(has_unknown_letters(each.text) for each in words) >= len(words)
        lines = [each for each in lines if not each.has_only_signs]
        free = [each for line in lines for each in line.words if each.key and self.is_free(each)]
        # In handwriting, the few words that the recogniser is sure of are not to be trusted either.
        is_illegible = is_unknown or 2 * sum(len(each.key) for each in free if each.is_sure) < sum(
            len(each.key) for each in free
        )
        read = {
            each
            for line in lines
            for each in line.words
            if not self.is_free(each) or (each.is_sure and not is_illegible)
        }
        if not (blots := {line: own for line in lines if (own := list(_blots(line, read)))}):
            return
        runs_left = is_right_to_left("".join(each.text for each in words[:60]))
        orders = [[line for row in in_rows(list(blots)) for line in row[:: -1 if runs_left else 1]]]
        orders += [each for each in [in_columns(list(blots), runs_left=runs_left)] if each != orders[0]]
        widths, fits = np.array([word_width(each.spelled) for each in words]), []
        for order in ([blot for line in each for blot in blots[line][:: -1 if runs_left else 1]] for each in orders):
            fits += [(found, order)] if (found := by_width.fit(widths, _as_ink(order))) else []
        found, order = min(fits, key=lambda each: each[0].cost, default=(by_width.Fit([], 0), []))
        self.on_ink |= {word: [order[at] for at in own] for word, own in zip(words, found.blots, strict=False) if own}
        # Only another script is printed well enough for its widths to show what is missing.
        if not fits or not is_unknown:
            self._excuse_roughly(words, blots, read)
            return
        used = Counter(order[at].line for own in found.blots for at in own)
        for line, own in blots.items():
            if 3 * used[line] < len(own):
                self.skipped.add(line)
            else:
                self.excused.update([line, *(each for each in line.words if each not in read)])
        # In a long text, widths tell little about a word or two.
        for is_placed, run in itertools.groupby(words, self.on_ink.__contains__):
            own_run = list(run)
            self.excused.update(own_run if is_placed or (len(own_run) < 4 and len(words) > 8) else ())

    def _excuse_roughly(self, words: Sequence[Written], blots: dict[SeenLine, list[Blot]], read: set[Seen]) -> None:
        """Words that do not fit the ink one by one may still be its reading, unless there is far too little."""
        ink = sum((own[-1].end - own[0].start) / line.place.height for line, own in blots.items())
        if 2 * ink >= sum(word_width(each.spelled) for each in words):
            self.excused.update([*words, *blots, *(each for line in blots for each in line.words if each not in read)])

    def boxes_on_ink(self, word: Written) -> list[Box]:
        by_line = defaultdict[SeenLine, list[float]](list)
        for blot in self.on_ink.get(word, ()):
            by_line[blot.line] += [blot.start, blot.end]
        frames = (line.line.frame.part(min(own), max(own), 0, line.line.frame.height) for line, own in by_line.items())
        return list(map(self.sheet.witness.box, frames))


def _blots(line: SeenLine, read: set[Seen]) -> Iterator[Blot]:
    """Its runs of ink outside the words that were read. Specks beside those are left out."""
    taken, height = [each.word for each in line.words if each in read], line.place.height
    last: Blot | None = None
    for start, end in line.line.blots.tolist():
        if any(each.start - 0.1 * height <= (start + end) / 2 <= each.end + 0.1 * height for each in taken):
            continue
        if last and start - last.end < _NO_SPACE * height:
            last = last._replace(end=max(end, last.end))
            continue
        if last and (not taken or last.end - last.start > 0.4 * height):
            yield last
        last = Blot(line, start, end)
    if last and (not taken or last.end - last.start > 0.4 * height):
        yield last


def _as_ink(blots: Sequence[Blot]) -> by_width.Ink:
    """A line without tall letters is lower than its neighbours, though its print is as large."""
    heights = np.array([each.line.place.height for each in blots]).clip(1)
    heights = np.where(abs(np.log(heights / np.median(heights))) < 0.35, np.median(heights), heights)
    gaps = (
        max(two.start - one.end, one.start - two.end) if one.line is two.line else np.inf
        for one, two in itertools.pairwise(blots)
    )
    return by_width.Ink(
        np.array([each.end - each.start for each in blots]) / heights, np.array([np.inf, *gaps]) / heights
    )
