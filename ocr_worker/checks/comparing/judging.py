"""Whether the print bears out the written words of a pair. A number is compared whole, with its signs and letters."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from ocr_worker.checks.comparing.likelihood import as_compared, lead
from ocr_worker.checks.comparing.look_alikes import by_its_form, could_be_another, depends_on_its_mark
from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.comparing.written import Written
from ocr_worker.checks.spelling import RAISED_DIGITS, TWINS, has_unknown_letters
from ocr_worker.markup.scripts import has_digit
from ocr_worker.model.region import WordVerdict

SIGNS = "-+$€£¥₹₩₽¢%‰°<>≤≥±▲"
# The characters that say something: letters, digits, signs, the marks within a number or a code, and its brackets.
# A mark after O counts too, because that may be a 0.
_TELLING = re.compile(
    r"[^\W_]|[$€£¥₹₩₽¢%‰°<>≤≥±▲=]|(?<=\d)\W{1,3}(?=\d)|(?:(?<![\w.])|(?<=O))[.,](?=\d)|(?<!-)[-+](?=[$€£¥₹(]?\.?\d)"
    r"|(?<=[\d%])-(?!-)|(?<=\w)/(?=\d)|(?<=\d)/(?=\w)"
)
_IN_BRACKETS = re.compile(r"\([-$€£¥₹]*[\d.,]*\d[%€]?\)")
# By how much the recogniser prefers its own reading, as a natural logarithm. Up to the first, a word is confirmed, and
# so is a number's dot or comma. From the second on, a number is doubted. A damaged digit can look like a letter and a
# dot like a comma, so those and all words take the third.
_CONFIRMED, _DOUBTED, _DOUBTED_IF_ALIKE = 1.5, 2, 6
_LEGIBLE = 0.7
# In heights of a line: the narrowest gap that is a space between two digits.
_SPACE = 0.33
_LOWERED = str.maketrans(RAISED_DIGITS, "0123456789")


class Judged(NamedTuple):
    verdict: WordVerdict
    # The word as the witness has it, if it is doubted.
    second_reading: str = ""


class Side(NamedTuple):
    """A pair's words on one side, with the words of signs between them. `before` and `after` stand a space away."""

    words: Sequence[str]
    before: str = ""
    after: str = ""


class _Character(NamedTuple):
    text: str
    # Its word, and its index there. Both lie outside for a sign that stands a space away.
    word: int
    place: int


def judge(written: Sequence[Written], ours: Side, seen: Sequence[Seen], theirs: Side) -> list[Judged]:
    """One for each of `written`. `seen` includes the signs of `theirs` that stand apart."""
    if any(each.is_formula for each in written):
        is_same = "".join(ours.words).translate(_LOWERED) == "".join(theirs.words).translate(_LOWERED)
        return [Judged("confirmed" if is_same else "unchecked")] * len(written)
    is_number = has_digit("".join(ours.words))
    first, second = _telling(ours), _telling(theirs)
    own, other = (as_compared("".join(each.text for each in side), with_case=is_number) for side in (first, second))
    judged = [Judged("confirmed")] * len(written)
    edits = list(_edits(own, other))
    for index, word in enumerate(written):
        if touching := [each for each in edits if index in _touched(first, each[0], written)]:
            mended = other
            for part, theirs_part in reversed(touching):
                mended = mended[: theirs_part.start] + own[part] + mended[theirs_part.stop :]
            margin = lead(other, mended, [each.word for each in seen], with_case=is_number)
            reading = _with_edits(word.spelled, index, first, second, touching)
            verdict = _verdict(word, reading, [(own[a], other[b]) for a, b in touching], margin, seen)
            judged[index] = Judged(verdict, reading if reading != word.spelled else " ".join(theirs.words))
        elif any(could_be_another(word.spelled, each) for each in seen):
            judged[index] = Judged("unchecked")
    unprinted = set("[]{}|()#") - {letter for each in seen for word in each.line.words for letter in word.spelled}
    with_strokes = {
        index for index, each in enumerate(written) if has_digit(each.spelled) and unprinted & set(each.spelled)
    }
    cut_short = set(_cut_short(written, first, second, edits))
    for index in with_strokes | cut_short | _wrongly_spaced(written, [each for each in seen if each.key]):
        if judged[index].verdict != "doubted":
            judged[index] = Judged(
                "doubted" if all(each.is_sure for each in seen) else "unchecked", " ".join(theirs.words)
            )
    return judged


def _telling(side: Side) -> list[_Character]:
    characters = [_Character(each, 0, -1) for each in side.before]
    characters += [
        _Character(each, word, index) for word, text in enumerate(side.words) for index, each in enumerate(text)
    ]
    characters += [_Character(each, len(side.words) - 1, len(side.words[-1])) for each in side.after]
    text = "".join(each.text for each in characters)
    kept = {index for each in _TELLING.finditer(text) for index in range(*each.span())}
    kept |= {edge for each in _IN_BRACKETS.finditer(text) for edge in (each.start(), each.end() - 1)}
    if not has_digit(text):
        kept = {index for index in kept if text[index].isalnum()}
    # Only after a digit does it change the value whether a digit is raised.
    follows_a_digit = {
        index for each in re.finditer(rf"(?<=\d)[{RAISED_DIGITS}]+", text) for index in range(*each.span())
    }
    return [
        characters[index]
        if index in follows_a_digit
        else characters[index]._replace(text=text[index].translate(_LOWERED))
        for index in sorted(kept)
    ]


def _edits(own: str, other: str) -> Iterator[tuple[slice, slice]]:
    for is_equal, run in itertools.groupby(Levenshtein.opcodes(own, other), lambda each: each.tag == "equal"):
        if not is_equal:
            first, *_, last = 2 * list(run)
            yield slice(first.src_start, last.src_end), slice(first.dest_start, last.dest_end)


def _touched(ours: Sequence[_Character], part: slice, written: Sequence[Written]) -> set[int]:
    """What is added between two words touches those of them that are numbers, or else both."""
    if ours[part]:
        return {each.word for each in ours[part]}
    beside = {each.word for each in ours[max(0, part.start - 1) : part.start + 1]}
    return {each for each in beside if has_digit(written[each].spelled)} or beside


def _cut_short(
    written: Sequence[Written],
    ours: Sequence[_Character],
    theirs: Sequence[_Character],
    edits: Sequence[tuple[slice, slice]],
) -> Iterator[int]:
    """The words whose first or last digit is not so in the print, as 022 in "FRO 022" for "FeRD 2022"."""
    for part, their_part in edits:
        for own, other, step in ((part.start - 1, their_part.start - 1, 1), (part.stop, their_part.stop, -1)):
            if own in range(len(ours)) and own + step in range(len(ours)) and other + step in range(len(theirs)):
                edge, beyond = ours[own], ours[own + step]
                # Each full-width digit is a word of its own.
                is_parted = written[max(edge.word, beyond.word)].follows_a_space or not beyond.text.isdecimal()
                is_our_edge = edge.word != beyond.word and is_parted and re.match(r"[\d.,]", edge.text)
                if is_our_edge and theirs[other].word == theirs[other + step].word:
                    yield edge.word


def _with_edits(
    text: str, word: int, ours: Sequence[_Character], theirs: Sequence[_Character], edits: Sequence[tuple[slice, slice]]
) -> str:
    for part, their_part in reversed(edits):
        indexes = [each.place for each in ours[part] if each.word == word]
        before = [each.place for each in ours[: part.start] if each.word == word]
        first = next((each.place for each in ours if each.word == word), 0)
        start, stop = (indexes[0], indexes[-1] + 1) if indexes else (before[-1] + 1 if before else first,) * 2
        text = text[: max(0, start)] + "".join(each.text for each in theirs[their_part]) + text[max(0, stop) :]
    return text


def _verdict(
    word: Written, reading: str, changes: Sequence[tuple[str, str]], margin: float, seen: Sequence[Seen]
) -> WordVerdict:
    certainty = min(each.word.certainty for each in seen)
    if certainty < _LEGIBLE and not seen[0].word.steps:
        return "unchecked"
    if seen[0].word.steps and all(ours.translate(TWINS) == theirs.translate(TWINS) for ours, theirs in changes):
        return by_its_form(word.spelled, reading)
    is_number = has_digit(word.spelled) or has_digit(reading)
    # The recogniser tends to overlook a mark and to run equal digits together. So where it reads one more, it is there.
    overlooked = {".", ",", *filter(str.isdecimal, word.spelled)}
    if any(not ours and theirs and set(theirs) <= overlooked for ours, theirs in changes):
        margin += _DOUBTED
    changes_a_value = is_number and any((ours + theirs).strip(".,") for ours, theirs in changes)
    if margin <= (0 if changes_a_value or depends_on_its_mark(word.spelled) else _CONFIRMED):
        return "confirmed"
    if certainty < _LEGIBLE or (seen[0].word.steps and has_unknown_letters(word.text)):
        return "unchecked"
    is_clear = is_number and any(
        (ours + theirs).isdecimal() or (not (ours and theirs) and not (ours + theirs).isalpha())
        for ours, theirs in changes
    )
    # The detector may have cut a word short at the end of its line.
    is_cut = (
        all(not theirs for _, theirs in changes)
        and bool(seen[0].word.steps)
        and seen[0] in seen[0].line.words[:: len(seen[0].line.words) - 1 or 1]
    )
    is_sure = is_number or (all(each.is_sure for each in seen) and not is_cut)
    return "doubted" if is_sure and margin >= (_DOUBTED if is_clear else _DOUBTED_IF_ALIKE) else "unchecked"


def _wrongly_spaced(written: Sequence[Written], seen: Sequence[Seen]) -> set[int]:
    """The written words at which one side has one number, and the other has two."""
    if len(written) == len(seen) == 1:
        return set()
    keys = ["".join(each.key for each in side) for side in (written, seen)]
    our_ends, their_ends = (list(itertools.accumulate(len(each.key) for each in side)) for side in (written, seen))
    for edit in reversed(Levenshtein.editops(*keys).as_list()):
        # Our ends are moved to where they lie in the print.
        shift = {"insert": 1, "delete": -1}.get(edit[0], 0)
        our_ends = [end + shift * (end > edit[1] or end == our_ends[-1]) for end in our_ends]
    found = set()
    for index, after in enumerate(written[1:]):
        sides = ("".join(each.spelled for each in side) for side in (written[: index + 1], written[index + 1 :]))
        if after.follows_a_space and our_ends[index] not in their_ends and _joins_digits(*sides):
            at = next((at for at, end in enumerate(their_ends) if end > our_ends[index]), len(seen) - 1)
            if not _has_a_space(seen[at], their_ends[at] - our_ends[index]):
                found |= {index, index + 1}
    for at, (left, right) in enumerate(itertools.pairwise(seen)):
        if _joins_digits(left.spelled, right.spelled) and their_ends[at] not in our_ends:
            # Thousands and account numbers are printed in groups, and a typewriter leaves room around a mark.
            is_one = re.match(r"\d{3}|\W", right.spelled) or not left.spelled[-1].isdecimal()
            index = next((index for index, end in enumerate(our_ends) if end > their_ends[at]), len(written) - 1)
            # A faint decimal mark leaves a gap.
            is_one = is_one or f"{left.spelled[-1]}.{right.spelled[0]}" in written[index].spelled.replace(",", ".")
            if not left.place.is_beside(right.place) or not (is_one or left.place.gap_to(right.place) < 1.5 * _SPACE):
                found.add(index)
    return found


def _joins_digits(before: str, after: str) -> bool:
    return bool(re.search(r"\d[.,]{0,2}$", before) and re.match(r"[.,]{0,2}\d", after))


def _has_a_space(seen: Seen, letters_after: int) -> bool:
    """Before so many of its last letters. The recogniser often sees no space between two numbers."""
    word, blots, letters = (
        seen.word,
        seen.line.line.blots,
        [at for at, each in enumerate(seen.spelled) if each.isalnum()],
    )
    if not 0 < letters_after < len(letters):
        return False
    # The space takes the room of one more character.
    step, gaps = (word.end - word.start) / (len(seen.spelled) + 1), blots[1:, 0] - blots[:-1, 1]
    place = word.start + (letters[-letters_after] + 0.5) * step
    are_within = (blots[1:, 0] < word.end) & (blots[:-1, 1] > word.start)
    widest = int((gaps * are_within).argmax()) if are_within.any() else None
    if widest is None or gaps[widest] < _SPACE * seen.place.height:
        return False
    return bool(abs(blots[widest, 1] + gaps[widest] / 2 - place) < (0.7 + len(seen.spelled) / 20) * step)
