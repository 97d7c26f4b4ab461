"""Whether a result can be used unread. It follows from the findings, and from how much was compared with the print."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from ocr_worker.markup.scripts import has_digit
from ocr_worker.model.findings import Finding

Verdict = Literal["verified", "unchecked", "review", "failed"]
WORST_FIRST: tuple[Verdict, ...] = ("failed", "review", "unchecked", "verified")
# A page is verified if all its numbers are confirmed, and this share of its other words.
_ENOUGH_WORDS = 0.95


@dataclass(frozen=True)
class Coverage:
    """A number is a word with a digit. It is not counted among the words, and nor is a word of signs alone."""

    words: int = 0
    words_confirmed: int = 0
    numbers: int = 0
    numbers_confirmed: int = 0

    @staticmethod
    def of(texts: Iterable[str], *, confirmed: bool) -> "Coverage":
        counted = (each for each in texts if each.isalpha() or any(map(str.isalnum, each)))
        are_numbers = list(map(has_digit, counted))
        words, numbers = are_numbers.count(False), are_numbers.count(True)
        return Coverage(words, words * confirmed, numbers, numbers * confirmed)

    def __add__(self, other: "Coverage") -> "Coverage":
        return self.changed(other, 1)

    def changed(self, other: "Coverage", sign: int) -> "Coverage":
        words, numbers = max(0, self.words + sign * other.words), max(0, self.numbers + sign * other.numbers)
        return Coverage(
            words,
            min(words, max(0, self.words_confirmed + sign * other.words_confirmed)),
            numbers,
            min(numbers, max(0, self.numbers_confirmed + sign * other.numbers_confirmed)),
        )

    @property
    def is_enough(self) -> bool:
        has_text = bool(self.words or self.numbers)
        return (
            has_text and self.numbers_confirmed == self.numbers and self.words_confirmed >= _ENOUGH_WORDS * self.words
        )


def verdict_of(findings: Iterable[Finding], *, is_complete: bool, is_confirmed: bool) -> Verdict:
    findings = list(findings)
    severities = {each.severity for each in findings}
    is_confirmed &= not any(each.kind.leaves_unchecked for each in findings)
    if not is_complete or "loss" in severities:
        return "failed"
    return "review" if "doubt" in severities else "verified" if is_confirmed else "unchecked"


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=WORST_FIRST.index, default="unchecked")


def urgency(verdict: Verdict, findings: Iterable[Finding]) -> tuple[int, int, int]:
    """By this, documents sort with the worst first."""
    counts = Counter(each.severity for each in findings)
    return WORST_FIRST.index(verdict), -counts["loss"], -counts["doubt"]
