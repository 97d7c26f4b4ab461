"""The numbers in a text, however they are spelled. The text is in lower case, with "-" for every dash."""

import re
from collections.abc import Iterator
from decimal import Decimal

# ".75", but not the end of "no.75" or of a row of dots.
_NUMBER = re.compile(r"(?<![\w.,)])(?<!\. )[.,]\d+(?![.,]?\d)|\d+(?:[.,']\d+)*")
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_CURRENCY = r"(?:[$€£¥₹₩₽] ?|[a-z]{3} )?"
# After a digit or a Latin letter, a dash is a range or part of a code.
_MINUS = re.compile(rf"(?<![0-9a-z-])-{_CURRENCY}$")
_MINUS_AFTER_CURRENCY_CODE = re.compile(r"\b[a-z]{3}-$")


def find_numbers(text: str) -> set[Decimal]:
    numbers: set[Decimal] = set()
    for match in (*_NUMBER.finditer(text), *_SPACED_THOUSANDS.finditer(text)):
        before, after = text[max(0, match.start() - 8) : match.start()], text[match.end() : match.end() + 2]
        has_cents = re.search(r"[.,]\d\d$", match[0])
        minus = _MINUS.search(before) or (has_cents and _MINUS_AFTER_CURRENCY_CODE.search(before))
        # Accounts write a minus as brackets, apart from the number or after it, but so do prose and lists.
        maybe_minus = (
            re.fullmatch(r"-\W?", after)
            or re.search(rf"(?<!\d )(?<!\d)- {_CURRENCY}$", before)
            or (after.startswith(")") and re.search(rf"\({_CURRENCY}$", before))
        )
        for value in _readings(match[0]):
            numbers |= {-value} if minus else {value, -value} if maybe_minus else {value}
    return numbers


def _readings(spelled: str) -> Iterator[Decimal]:
    """1.250 is one and a quarter or twelve hundred and fifty, depending on the country."""
    for point, group in (".,", ",."):
        integer = rf"(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}}|\d*)"
        if len(spelled) < 40 and re.fullmatch(rf"{integer}(?:[{point}]\d+)?", spelled):
            yield Decimal(re.sub(rf"[{group}' ]", "", spelled).replace(point, "."))
