"""Each word's place in the levelled pixels of its region."""

import bisect
import itertools
from collections.abc import Iterable, Sequence

import numpy as np

from ocr_worker.checks.ink.differences import Stretch
from ocr_worker.checks.ink.lines import RegionInk
from ocr_worker.checks.ink.runs import Runs
from ocr_worker.checks.ink.search import Alignment
from ocr_worker.checks.ink.tokens import Text
from ocr_worker.checks.ink.widths import word_width
from ocr_worker.model.boxes import Box

# A line's index, a left and a right.
Place = tuple[int, float, float]

# In ems: the least width of a character, and how far a cut between two characters may move to a gap in the ink.
_NARROWEST, _CHARACTER_REACH = 0.2, 0.4
# A cut between two words may move by so many ems, plus a share of the word's width.
_WORD_REACH, _REACH_PER_EM = 0.3, 0.25
# No cut moves by more than this share of the next word, which would be left with no place.
_MOST_OF_THE_NEXT = 0.7
# A word that has less of a run than this, in pixels, has none of it.
_ROUNDING = 0.5
# A filler leaves this share of the gap free on each side.
_FILLER_MARGIN = 1 / 8


def place_words(text: Text, alignment: Alignment, stretches: Iterable[Stretch]) -> list[list[Place]]:
    """For each word: no place, one, or one on each line that it is broken over. `stretches` are shared out by width."""
    runs: list[Place] = list(
        zip(alignment.runs.lines.tolist(), alignment.runs.lefts.tolist(), alignment.runs.rights.tolist(), strict=True)
    )
    places: list[list[Place]] = [[] for _ in text.words]
    groups = [*alignment.pairs, *((*_ends(each.tokens), *_ends(each.runs)) for each in stretches)]
    for token, token_end, run, run_end in groups:
        first, end = text.tokens[token].first, text.tokens[token_end - 1].end
        if end - first == 1 == run_end - run:
            places[first] = [runs[run]]
            continue
        tokens = text.tokens[token:token_end]
        indexes = [index for each in tokens for index in range(each.first, each.end)]
        widths = [width for each in tokens for width in _shares(text.words[each.first : each.end], each.width)]
        shared = _share_out(widths, runs[run:run_end], text.is_right_to_left, by_character=len(indexes) > len(tokens))
        for index, own in zip(indexes, shared, strict=True):
            places[index] = own
    _place_fillers(text, places)
    return places


def place_boxes(ink: RegionInk, places: Sequence[Place]) -> list[Box]:
    lines, lefts, rights = np.array(places).reshape(-1, 3).T
    tops, _, bottoms = ink.lines[lines.astype(np.int64)].T
    return ink.frame.boxes(np.column_stack((lefts, tops, rights, bottoms)))


def run_boxes(ink: RegionInk, runs: Runs, indexes: Sequence[int]) -> list[Box]:
    return place_boxes(ink, [(runs.lines[index], runs.lefts[index], runs.rights[index]) for index in indexes])


def _ends(indexes: range) -> tuple[int, int]:
    return indexes.start, indexes.stop


def _shares(words: Sequence[str], width: float) -> list[float]:
    """A phrase's last word takes what is left, because that is where narrow punctuation stands."""
    widths = [word_width(word)[0] for word in words[:-1]]
    return [*widths, max(_NARROWEST, width - sum(widths))]


def _share_out(
    widths: Sequence[float], runs: Sequence[Place], backwards: bool, *, by_character: bool
) -> list[list[Place]]:
    """Lays the runs end to end, and cuts that length in proportion. A cut near the end of a run moves there."""
    run_ends = list(itertools.accumulate((right - left for _, left, right in runs), initial=0.0))
    unit, cuts = run_ends[-1] / sum(widths), [0.0]
    for position, width, following in zip(itertools.accumulate(widths), widths, [*widths[1:], widths[-1]], strict=True):
        cut = position * unit
        after = bisect.bisect(run_ends, cut)
        nearest = min(run_ends[after - 1 : after + 1], key=lambda end: abs(end - cut))
        reach = _CHARACTER_REACH if by_character else _WORD_REACH + _REACH_PER_EM * width
        is_near = abs(nearest - cut) < unit * min(reach, _MOST_OF_THE_NEXT * following)
        cuts.append(nearest if is_near and nearest > cuts[-1] else max(cut, cuts[-1]))
    shared = []
    for start, end in itertools.pairwise(cuts):
        by_line: dict[int, list[float]] = {}
        for index in range(bisect.bisect(run_ends, start) - 1, min(len(runs), bisect.bisect_left(run_ends, end))):
            line, left, right = runs[index]
            offsets = (max(0, start - run_ends[index]), min(right - left, end - run_ends[index]))
            if offsets[1] - offsets[0] > _ROUNDING:
                by_line.setdefault(line, []).extend(right - each if backwards else left + each for each in offsets)
        shared.append([(line, min(edges), max(edges)) for line, edges in by_line.items()])
    return shared


def _place_fillers(text: Text, places: list[list[Place]]) -> None:
    """A dash or a row of dots stands in the gap between its neighbours, or beside the one that it has."""
    in_tokens = {index for token in text.tokens for index in range(token.first, token.end)}
    for index in (each for each in range(len(places)) if each not in in_tokens):
        before = places[index - 1][-1:] if index else []
        after = places[index + 1][:1] if index + 1 < len(places) else []
        if before and after and before[0][0] == after[0][0]:
            _, left, right, _ = sorted([*before[0][1:], *after[0][1:]])
            margin = _FILLER_MARGIN * (right - left)
            places[index] = [(before[0][0], left + margin, right - margin)]
