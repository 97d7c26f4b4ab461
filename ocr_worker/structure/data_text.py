"""Text that is a page's data, and so is never taken for a header: amounts and ticks."""

import re

_NUMERIC = re.compile(r"[-+−–(<>~≈▲△]?\s?[$€£¥]?\s?[-−]?\d[\d\s.,:/'’-]*(?:[%$€£¥円元]|[A-Z]{2,3})?\)?\*?")
_CURRENCY = r"(?:[$€£¥₹₩₽円元]|(?-i:\b(?:USD|EUR|GBP|CHF|JPY|CNY|INR|RM|kr)(?![A-Za-z])))"
_AMOUNT = re.compile(
    "|".join(
        (
            # With cents or in groups of thousands. A date such as 02.03.2026 or 02.03. has a further dot.
            r"(?<![\d.,])\d+(?:[.,'’]\d{3})*(?:[.,]\d\d|[,'’]\d{3})(?![\d.,]*\d)(?!\.\s*$(?<=\d\d\.\d\d\.))",
            rf"{_CURRENCY} ?[-−]?\d|\d ?{_CURRENCY}",
            r"(?:^|[\s(:])[-+−▲△]\d+(?![\d-])",
            r"(?:\b(?:(?:sub)?total|sum|summe|balance|saldo|amount|betrag|due|montant|importe)\b|合[计計]|[总總][计計])\D{0,12}\d",
        )
    ),
    re.IGNORECASE,
)
_TICK = re.compile(r"[☐☑☒✓✔✗✘✕✅❌□■◻◼○◉◯]|\[[ xX]\]|\([xX]\)")


def is_numeric(text: str) -> bool:
    """An amount, a count or a date, and nothing else."""
    return bool(_NUMERIC.fullmatch(text))


def has_amount(text: str) -> bool:
    return bool(_AMOUNT.search(text))


def has_tick(text: str) -> bool:
    """A box or a mark of a form, ticked or not."""
    return bool(_TICK.search(text))
