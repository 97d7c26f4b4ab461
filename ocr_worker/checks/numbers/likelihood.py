"""Whether the pixels bear out a number, by how likely the second reader finds it beside its near neighbours.

A neighbour has a digit, a sign, a bracket or a decimal mark changed, dropped or added. Only one that is nearer to the
reader's own best reading can be more likely than the text, so those are the ones that are weighed.
"""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from ocr_worker.checks.numbers.recogniser import ReadWord
from ocr_worker.checks.numbers.spelling import folded, has_digit, plain, symbol_of
from ocr_worker.model.region import NumberVerdict

# By how much a neighbour is more likely than the text, as a natural logarithm. Up to the first, the text is confirmed,
# and from the second on it is doubted. A damaged digit can look like a letter, and a dot like a comma, so
# those take the third.
_CONFIRMED, _DOUBTED, _DOUBTED_IF_ALIKE = 0.7, 3, 7
# The reader must be this sure of the word's characters, on average.
_LEGIBLE = 0.7
_NUMBER = re.compile(r"(?:[-(][^\W\d]{0,3}\W?)*(?:(?<!\w)\.)?\d+(?:[.,]\d+)*(?:%?[-)])*")


class Judged(NamedTuple):
    verdict: NumberVerdict
    # The word with what is doubted in it as the second reader has it.
    second_reading: str


class _Edit(NamedTuple):
    written: slice
    printed: slice


def judge(words: Sequence[str], read: Sequence[ReadWord]) -> list[Judged]:
    """For each of the words, which stand side by side and were read as `read`."""
    text, reading = "".join(words), "".join(each.text for each in read)
    judged = [Judged("confirmed", word) for word in words]
    if not (edits := list(_edits(text, reading))):
        return judged
    steps, ends = np.concatenate([each.steps for each in read]), list(itertools.accumulate(map(len, words)))
    is_legible = np.mean([share for each in read for share in each.certainties]) >= _LEGIBLE
    best = _log_likelihood(reading, steps)
    spaces = set(itertools.accumulate(len(each.text) for each in read[:-1]))
    # From the end, so that the indexes of earlier edits still hold.
    for edit in reversed(edits):
        for index, (start, end) in enumerate(itertools.pairwise([0, *ends])):
            if edit.written.start > end or edit.written.stop < start:
                continue
            own = slice(max(0, edit.written.start - start), edit.written.stop - start)
            ours, theirs = plain(words[index])[own], reading[edit.printed]
            if not (ours or edit.written.start == edit.written.stop) or not _changes_a_number(
                plain(words[index]), own, theirs
            ):
                continue
            margin = best - _log_likelihood(_spliced(reading, edit.printed, plain(text[edit.written])), steps)
            # A faint decimal mark leaves a gap.
            if margin <= _CONFIRMED or (ours in (".", ",") and not theirs and edit.printed.start in spaces):
                break
            # The reader tends to run equal digits together, so when it keeps them apart, both are there.
            is_a_repeat = (
                not ours
                and theirs.isdecimal()
                and theirs
                in (
                    text[edit.written.start - 1 : edit.written.start],
                    text[edit.written.start : edit.written.start + 1],
                )
            )
            if is_legible and margin >= (0 if is_a_repeat else _least_margin(ours, theirs)):
                judged[index] = Judged("doubted", _spliced(judged[index].second_reading, own, theirs))
            elif judged[index].verdict == "confirmed":
                judged[index] = Judged("unchecked", words[index])
            break
    return judged


def numbers_in(word: str) -> list[str]:
    """Each with its sign and its brackets."""
    return ["".join(filter(symbol_of, each)) for each in _NUMBER.findall(plain(word))]


def _edits(text: str, reading: str) -> Iterator[_Edit]:
    for is_equal, run in itertools.groupby(
        Levenshtein.opcodes(folded(text), folded(reading)), lambda each: each.tag == "equal"
    ):
        if not is_equal:
            first, *_, last = 2 * list(run)
            yield _Edit(slice(first.src_start, last.src_end), slice(first.dest_start, last.dest_end))


def _spliced(text: str, part: slice, other: str) -> str:
    return text[: part.start] + other + text[part.stop :]


def _changes_a_number(word: str, part: slice, other: str) -> bool:
    """A letter that stands apart from the digits may be read as anything."""
    if word[part].isalpha() and not has_digit(word[max(0, part.start - 1) : part.stop + 1]):
        return False
    return has_digit(word) and numbers_in(_spliced(word, part, other)) != numbers_in(word)


def _least_margin(ours: str, theirs: str) -> float:
    is_clear = (ours + theirs).isdecimal() or (not (ours and theirs) and all(map(symbol_of, ours + theirs)))
    return _DOUBTED if is_clear else _DOUBTED_IF_ALIKE


def _log_likelihood(text: str, steps: NDArray[np.float32]) -> float:
    """CTC's forward sum, over every way in which the steps can spell the text's digits and marks."""
    symbols = list(filter(None, map(symbol_of, text)))
    states = np.zeros(2 * len(symbols) + 1, np.int64)
    states[1::2] = symbols
    # A blank may be skipped, unless it parts two equal symbols.
    can_skip = (states[2:] != 0) & (states[2:] != states[:-2])
    sums, total = np.eye(1, len(states))[0], 0.0
    for step in steps.clip(1e-9):
        reached = sums.copy()
        reached[1:] += sums[:-1]
        reached[2:] += sums[:-2] * can_skip
        sums = reached * step[states]
        total += np.log(scale := sums.sum())
        sums /= scale
    return float(total + np.log(sums[-2:].sum() + 1e-300))
