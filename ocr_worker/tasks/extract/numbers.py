"""The numbers in a text, however they are spelled. The text is in lower case, with "-" for every dash."""

import re
from collections.abc import Iterator
from decimal import Decimal

from ocr_worker.markup.scripts import has_digit

# ".75", but not the end of "no.75" or of a row of dots.
_NUMBER = re.compile(r"(?<![\w.,)])(?<!\. )[.,]\d+(?![.,]?\d)|\d+(?:[.,']\d+)*")
_SPACED_THOUSANDS = re.compile(r"(?<![\d.,])\d{1,3}(?: \d{3})+(?:[.,]\d+)?(?!\d)")
_CURRENCY = r"(?:[$€£¥₹₩₽] ?|[a-z]{3} )?"
# After a digit or a Latin letter, a dash is a range or part of a code.
_MINUS = re.compile(rf"(?<![0-9a-z-])-{_CURRENCY}$")
_MINUS_AFTER_CURRENCY_CODE = re.compile(r"\b[a-z]{3}-$")
# Japanese accounts write a minus as a triangle.
_TRIANGLE = re.compile(rf"[▲△] ?{_CURRENCY}$")
# A credit is negative on a card's bill and positive on a bank's statement, and a debit is the reverse.
_CREDIT_OR_DEBIT = re.compile(r" ?[$€£¥]? ?\(?[cd]r\b")
_MAY_HAVE_A_SIGN = re.compile(r"[-)▲△]|[cd]r\b")
_LONGEST_NUMBER = 40
# With a decimal point, and with a decimal comma.
_SPELLINGS = [
    (
        re.compile(rf"(?:[1-9]\d{{0,2}}(?:[{group}' ]\d{{2,3}})*[{group}' ]\d{{3}}|\d*)(?:[{point}]\d+)?"),
        str.maketrans(point, ".", f"{group}' "),
    )
    for point, group in (".,", ",.")
]


def find_numbers(text: str) -> Iterator[tuple[tuple[int, int], Decimal]]:
    """Each number with its span, once for each way that it can be read."""
    for match in (*_NUMBER.finditer(text), *_SPACED_THOUSANDS.finditer(text)):
        before, after = text[max(0, match.start() - 8) : match.start()], text[match.end() : match.end() + 8]
        if not _MAY_HAVE_A_SIGN.search(before + after):
            yield from ((match.span(), value) for value in _readings(match[0]))
            continue
        is_account_side, triangle, after = _CREDIT_OR_DEBIT.match(after), _TRIANGLE.search(before), after[:2]
        has_cents = re.search(r"[.,]\d\d$", match[0])
        minus = _MINUS.search(before) or (has_cents and _MINUS_AFTER_CURRENCY_CODE.search(before))
        # Outside Japan, a triangle before a percentage is an arrow that points up.
        minus = minus or (triangle if "%" not in after else None)
        # Accounts write a minus as brackets, apart from the number or after it, but so do prose and lists.
        maybe_minus = (
            re.fullmatch(r"-\W?", after)
            or is_account_side
            or triangle
            or re.search(rf"(?<!\d )(?<!\d)- {_CURRENCY}$", before)
            or (after.startswith(")") and re.search(rf"\({_CURRENCY}$", before))
        )
        for value in _readings(match[0]):
            for signed in (-value,) if minus else (value, -value) if maybe_minus else (value,):
                yield match.span(), signed


def _readings(spelled: str) -> list[Decimal]:
    """1.250 is one and a quarter or twelve hundred and fifty, depending on the country."""
    if len(spelled) >= _LONGEST_NUMBER:
        return []
    if spelled.isdecimal():
        return [Decimal(spelled)]
    return [Decimal(spelled.translate(to_plain)) for form, to_plain in _SPELLINGS if form.fullmatch(spelled)]


def amount_of(text: str, *, decimal_comma: bool) -> Decimal | None:
    """The one number in a value such as "(1.250,00 €)". `decimal_comma` decides only where it could be either."""
    found = list(find_numbers(text))
    widest = max((span for span, _ in found), key=lambda span: span[1] - span[0], default=None)
    if widest is None or has_digit(text[: widest[0]] + text[widest[1] :]):
        return None
    values = [value for span, value in found if span == widest]
    size = abs(values[-1 if decimal_comma else 0])
    # Alone in a value, brackets and a dash are a minus. Whether "CR" is one depends on the document.
    return -size if min(values) < 0 and not re.search(r"[cd]r\b", text) else size
