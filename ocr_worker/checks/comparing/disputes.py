"""The witness's lines that the text contradicts. The witness can be the one that is wrong, so they are read once more.

A PDF's font may have a wrong character map, and the recogniser may overlook a faint dot.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from ocr_worker.checks.comparing.comparison import Comparison, compare_matched
from ocr_worker.checks.comparing.matching import Matching, Subject
from ocr_worker.checks.spelling import TWINS, has_unknown_letters, plain
from ocr_worker.checks.witness.values import SURE, Line

# A font is borne out once the model has read so many of its characters alike, or half of all.
_ENOUGH = 40
# Of a scan's lines, and of those that the text lacks, only so many are read again.
_MOST_LINES = 40


class Disputes(NamedTuple):
    """Each member is by the index of a line."""

    # A PDF's line that seems false is given as a shape.
    lines: dict[int, Line]
    # How many of the words that are paired with it are confirmed, and how many are not.
    confirmed: Counter[int]
    unconfirmed: Counter[int]


def compare_with_disputes(subject: Subject) -> tuple[Comparison, Disputes]:
    comparison = compare_matched(matching := Matching(subject))
    if subject.witness.only_places_words:
        return comparison, Disputes({}, Counter(), Counter())
    unpaired = {
        each.region
        for own in matching.written
        for each in own
        if each.key
        and each not in matching.pair_of
        and not each.is_formula
        and comparison.regions[each.region].is_judged
    }
    confirmed, in_doubt = _verdicts(matching, comparison)
    disputed = [
        each
        for each in matching.sheet.lines
        if in_doubt[each.index]
        or (each.region in unpaired and any(one.key and one not in matching.pair_of for one in each.words))
    ]
    false = _false_lines(matching) if any(each.line.font for each in disputed) else set()
    of_a_pdf = {
        each.index: each.line.as_shape() if each.index in false else each.line for each in disputed if each.line.font
    }
    # Print that the text lacks is quoted, and must be quoted rightly.
    lost = {
        index: line for each in comparison.lost for index in each.lines if (line := subject.witness.lines[index]).font
    }
    is_latin = not any(has_unknown_letters(each.text) for each in subject.regions)
    of_a_scan = [each for each in disputed if not each.line.font and (is_latin or in_doubt[each.index])]
    lines = {} if subject.is_trusted else dict(list(lost.items())[:_MOST_LINES]) | of_a_pdf
    return comparison, Disputes(
        lines | {each.index: each.line for each in of_a_scan[:_MOST_LINES]}, confirmed, in_doubt
    )


def settled(subject: Subject, disputes: Disputes, again: Mapping[int, Line]) -> tuple[Subject, Comparison] | None:
    """`again` has the second reader's new reading of each line, where there is one. None if no line changes."""
    lines, of_a_pdf, of_a_scan = subject.witness.lines, dict[int, Line](), dict[int, Line]()
    for index, line in disputes.lines.items():
        if lines[index].font:
            shown = _as_the_page_shows(lines[index], again.get(index)) or line
            if not shown.font:
                of_a_pdf[index] = shown
        elif index in again and _may_be_better(again[index], line, disputes.unconfirmed[index]):
            of_a_scan[index] = replace(again[index], is_plain_print=line.is_plain_print)
    if not of_a_pdf:
        return _with_the_better_lines(subject, of_a_scan, disputes.confirmed)
    # A PDF's false line always gives way.
    subject, comparison, confirmed = _compared_with(subject, of_a_pdf)
    return _with_the_better_lines(subject, of_a_scan, confirmed) or (subject, comparison)


def _with_the_better_lines(
    subject: Subject, new: Mapping[int, Line], confirmed: Counter[int]
) -> tuple[Subject, Comparison] | None:
    """A new reading of a scan's line is kept if it confirms more words, or as many and has more decimal marks."""
    if not new:
        return None
    with_all, comparison, now_confirmed = _compared_with(subject, new)
    better = {
        index: line
        for index, line in new.items()
        if (now_confirmed[index], _marks(line)) > (confirmed[index], _marks(subject.witness.lines[index]))
    }
    if len(better) == len(new):
        return with_all, comparison
    return _compared_with(subject, better)[:2] if better else None


def _compared_with(subject: Subject, new: Mapping[int, Line]) -> tuple[Subject, Comparison, Counter[int]]:
    """Also gives the number of confirmed words in each line."""
    lines = tuple(new.get(index, line) for index, line in enumerate(subject.witness.lines))
    subject = replace(subject, witness=replace(subject.witness, lines=lines))
    comparison = compare_matched(matching := Matching(subject))
    return subject, comparison, _verdicts(matching, comparison)[0]


def _may_be_better(new: Line, old: Line, unconfirmed: int) -> bool:
    """A reading that has lost a digit or a mark must not bear out a text that lacks it too."""
    is_new = [each.text for each in new.words] != [each.text for each in old.words]
    return (is_new or unconfirmed > 0) and _digits(new) >= _digits(old) and _marks(new) >= _marks(old)


def _digits(line: Line) -> int:
    return sum(letter.translate(TWINS).isdecimal() for each in line.words for letter in each.text)


def _marks(line: Line) -> int:
    return sum(len(re.findall(r"(?<=\d)[.,](?=\d)", each.text)) for each in line.words)


def _verdicts(matching: Matching, comparison: Comparison) -> tuple[Counter[int], Counter[int]]:
    """By line: how many of the words that are paired with it are confirmed, and how many are not."""
    confirmed, others = list[int](), list[int]()
    for pair in matching.pairs:
        own = comparison.regions[pair.written[0].region]
        if own.is_judged and not any(each.is_formula for each in pair.written):
            lines = {each.line.index for each in pair.seen}
            for word in pair.written:
                (confirmed if own.words[word.position].verdict == "confirmed" else others).extend(lines)
    return Counter(confirmed), Counter(others)


def _as_the_page_shows(own: Line, read: Line | None) -> Line | None:
    """The PDF's line if the second reader bears it out, and else the reader's. None if the reader cannot tell."""
    if not read or not read.words:
        return None
    ours, theirs = ("".join(plain(word.text) for word in each.words).translate(TWINS) for each in (own, read))
    is_legible = sum(each.end - each.start for each in read.words if each.certainty >= SURE) > 0.6 * read.frame.length
    return own if ours == theirs else read if is_legible or not has_unknown_letters(ours) else None


def _false_lines(matching: Matching) -> set[int]:
    """Those in a font that the model's text does not bear out, or with a character that it keeps reading as another."""
    agreed, letters = Counter[str | None](), Counter[str | None]()
    # By font and character: how much more often it was read as another than as itself.
    changed = defaultdict[str | None, Counter[str]](Counter)
    for pair in matching.pairs:
        ours, theirs = ("".join(each.spelled for each in side) for side in (pair.written, pair.seen))
        agreed[font := pair.seen[0].line.line.font] += len(theirs) * (ours == theirs)
        changed[font].subtract(theirs)
        if len(ours) == len(theirs):
            changed[font].update(2 * [two for one, two in zip(ours, theirs, strict=True) if one != two])
    for each in matching.sheet.words:
        letters[each.line.line.font] += len(each.spelled)
    return {
        each.index
        for each in matching.sheet.lines
        if agreed[each.line.font] < min(_ENOUGH, letters[each.line.font] / 2)
        or any(changed[each.line.font][letter] > 1 for word in each.words for letter in word.spelled)
    }
