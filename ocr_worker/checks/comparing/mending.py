"""Changes to single words: those that only part one, that the model agrees to, or that a trusted PDF shows."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace

from rapidfuzz.distance import Hamming

from ocr_worker.checks.comparing.comparison import Compared, Difference, Glued
from ocr_worker.checks.comparing.matching import Matching, Subject
from ocr_worker.checks.comparing.written import written_words
from ocr_worker.checks.spelling import RAISED_DIGITS, plain
from ocr_worker.checks.witness.values import Line
from ocr_worker.markup.words import joined, with_line_breaks, with_word_replaced
from ocr_worker.model.findings import Finding
from ocr_worker.model.region import Region

# Readings that differ in more characters may be of different places, so the one never replaces the other.
_MOST_CHANGED = 2
_CORE = re.compile(r"\w(?:.*\w)?")
_PUNCTUATION = ".,;:$€£¥"


def can_be_mended(difference: Difference, line: Line) -> bool:
    """On a scan, a mend only exchanges characters, and never makes a word shorter or longer.

    Both readers have seen the same cut of the page there, which may lack a part of the word or hold a stray stroke.
    """
    old, new = difference.text, difference.second_reading
    if not difference.is_number or " " in new:
        return False
    return line.font is not None or (len(old) == len(new) and Hamming.distance(old, new) <= _MOST_CHANGED)


def mended(region: Region, compared: Compared, lines: Sequence[Line], looks: Mapping[int, str]) -> Region:
    """`looks` has what the model read when it was shown a line alone, by the line's index."""
    changes: list[Difference | Glued] = [*compared.glued]
    changes += [
        each for each in compared.differences if _model_now_agrees(each, lines[each.line], looks.get(each.line, ""))
    ]
    text, notes = region.text, list[Finding]()
    # From the end, so that the indexes of the earlier words still hold.
    for change in sorted(
        {each.position: each for each in changes[::-1]}.values(), reverse=True, key=lambda each: each.position
    ):
        word = compared.words[change.position]
        if isinstance(change, Glued):
            new, how = " ".join(change.pieces), f"on {len(change.pieces)} lines" if change.are_lines else "far apart"
            message = f"The model read {word.text}, which is printed {how}: {new}."
        else:
            new = change.second_reading
            other = "The second reader found" if lines[change.line].font is None else "The PDF's own text had"
            message = f"The model first read {word.text}. {other} {new}, and then so did the model."
        if isinstance(change, Glued) and change.are_lines:
            changed = with_line_breaks(text, change.position, change.pieces, is_table=region.kind == "table")
        else:
            changed = with_word_replaced(text, change.position, new)
        if changed:
            notes = [replace(each, word=(each.word or 0) + new.count(" ")) for each in notes]
            note = Finding(
                "number_corrected", message, box=word.box, word=change.position, text=word.text, second_reading=new
            )
            text, notes = changed, [note, *notes]
    return replace(region, text=text, warnings=(*region.warnings, *notes)) if notes else region


def _model_now_agrees(difference: Difference, line: Line, look: str) -> bool:
    """Whether its second look has the new word as often as the line does, and the old one no more often."""
    if not look or not can_be_mended(difference, line):
        return False
    seen = [each.spelled.strip(_PUNCTUATION) for each in written_words(0, look, ())]
    printed = [plain(each.text).strip(_PUNCTUATION) for each in line.words]
    old, new = (written_words(0, each, ())[0].spelled.strip(_PUNCTUATION) for each in difference[1:3])
    return seen.count(new) >= max(1, printed.count(new)) and seen.count(old) <= printed.count(old)


def as_printed(subject: Subject) -> list[Region]:
    """For a PDF whose own text is trusted: each word gets the spelling that the PDF has."""
    matching, texts = Matching(subject), [each.text for each in subject.regions]
    # From the end, so that the indexes of the earlier words still hold.
    for pair in sorted(matching.pairs, key=lambda each: -each.ours.start):
        written, seen = pair.written, pair.seen
        region, printed = subject.regions[index := written[0].region], joined([each.word.text for each in seen])
        is_plain = all(each.line is seen[0].line and each.line.line.font and each.is_sure for each in seen)
        is_one_run = written[-1].position - written[0].position < len(written) and written[0].stands_with(written[-1])
        if not (is_plain and is_one_run) or subject.is_exempt(region) or any("$" in each.text[1:] for each in written):
            continue
        # The signs at its ends may be words of their own in the print.
        ours, theirs = (_CORE.search(each) for each in (joined([each.text for each in written]), printed))
        if ours and theirs and plain(ours[0]) != plain(theirs[0]) and not any(map(RAISED_DIGITS.count, printed)):
            new, text = ours.string[: ours.start()] + theirs[0] + ours.string[ours.end() :], texts[index]
            for word in reversed(written):
                text = text and (with_word_replaced(text, word.position, new if word is written[0] else "") or "")
            texts[index] = text or texts[index]
    return [replace(each, text=text) for each, text in zip(subject.regions, texts, strict=True)]
