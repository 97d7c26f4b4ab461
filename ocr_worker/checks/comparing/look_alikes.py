"""Numbers whose print could be read in more than one way. Two readers that agree on one may both be wrong."""

import re

import numpy as np

from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.spelling import TWINS
from ocr_worker.checks.witness.values import Steps
from ocr_worker.markup.scripts import has_digit
from ocr_worker.model.region import WordVerdict

# Digits with no letter beside them, an amount with its cents, the l of litres, or letters with no digit beside them.
_PLAIN_FORM = re.compile(
    r"(?<![^\W_])\d[\d.,]*[\d%](?![^\W_])|\d[\d,]*\.\d\d(?!\d)|(?<=\d)l\b|(?<![\w.,])[^\W\d_]{3,}(?!\w|[.,]\w)"
)
# The probabilities from which the recogniser's second choice may be what is printed: a twin, such as O for 0 or a
# comma for a dot; anything else in a digit's place; and a dot or a comma between two digits.
_TWIN_IS_LIKELY, _RIVAL_IS_LIKELY, _MARK_IS_POSSIBLE = 0.1, 0.2, 0.02


def could_be_another(number: str, seen: Seen) -> bool:
    """For a written word that the witness reads alike."""
    if not seen.word.steps or not has_digit(number):
        return False
    if seen.line.line.may_hide_a_mark(number):
        return True
    characters, probabilities = Steps.unpacked(seen.word.steps)
    best = "".join(map(chr, characters[:, 0].tolist()))
    unsure = np.flatnonzero(probabilities[:, 1] >= _TWIN_IS_LIKELY).tolist()
    if any(_is_a_rival(number, best[at], chr(characters[at, 1]), probabilities[at, 1]) for at in unsure):
        return True
    are_marks = ((characters == ord(".")) | (characters == ord(","))) & (probabilities >= _MARK_IS_POSSIBLE)
    return bool(are_marks[:, 1:].any()) and any(
        are_marks[each.start() : each.end()].any() for each in re.finditer(r"\d(?:\0*\d)+", best)
    )


def _is_a_rival(number: str, first: str, second: str, probability: float) -> bool:
    """Whether the recogniser's second choice for a character, with its probability, would make another number."""
    if {first, second} == {".", ","}:
        return depends_on_its_mark(number)
    if first.translate(TWINS) == second.translate(TWINS):
        return first.isdecimal() != second.isdecimal() and _is_a_code(number) and not _has_check_digits(number)
    return first.isdecimal() and second > " " and probability >= _RIVAL_IS_LIKELY


def depends_on_its_mark(number: str) -> bool:
    """30.689 and 30,689 differ a thousandfold, while 30.68 and 30,68 are one amount."""
    return bool(re.fullmatch(r"\D*[1-9]\d{0,2}[.,]\d{3}\D*", number))


def by_its_form(ours: str, theirs: str) -> WordVerdict:
    """For two readings that differ only in twins: an IBAN has its sum, an amount has no letter, and a word no digit."""
    if _has_check_digits(ours) != _has_check_digits(theirs):
        return "confirmed" if _has_check_digits(ours) else "doubted"
    changed = {index for index, (one, two) in enumerate(zip(ours, theirs, strict=False)) if one.lower() != two.lower()}
    is_proper, is_theirs = (
        changed <= {index for each in _PLAIN_FORM.finditer(text) for index in range(*each.span())}
        for text in (ours, theirs)
    )
    if is_proper != is_theirs:
        return "confirmed" if is_proper else "doubted"
    return "unchecked" if has_digit(ours + theirs) else "confirmed"


def _is_a_code(word: str) -> bool:
    """Whether it mixes letters and digits so that its form does not say which a twin is."""
    return any(map(str.isalpha, word)) and bool(re.search("[01oOiIl]", _PLAIN_FORM.sub("", word)))


def _has_check_digits(code: str) -> bool:
    # Imported here: few words need it.
    from stdnum import iban, vatin

    bare = "".join(filter(str.isalnum, code))
    return len(bare) > 8 and bare[:2].isalpha() and (iban.is_valid(bare, check_country=False) or vatin.is_valid(bare))
