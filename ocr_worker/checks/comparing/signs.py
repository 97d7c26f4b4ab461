"""The signs that stand a space away from a number, such as a minus or a currency, and which of them to compare."""

from collections.abc import Callable, Sequence
from typing import Generic, NamedTuple, TypeVar

from ocr_worker.checks.comparing.judging import SIGNS
from ocr_worker.checks.comparing.sheet import Seen
from ocr_worker.checks.comparing.written import Written

W = TypeVar("W", Written, Seen)
_MOST_WORDS = 4


class Around(NamedTuple, Generic[W]):
    """What stands on one side of a word, up to the next letter or digit."""

    # In the word itself, in the word of signs beside it, and in all.
    attached: str
    near: str
    anywhere: str
    beside: W | None


def around(words: Sequence[W], index: int, step: int, belongs: Callable[[W, W], bool]) -> Around[W]:
    """`belongs` tells whether a word of signs goes with the word."""
    anywhere = attached = _marks_at(words[index].spelled[::-step])
    others = (words[each] for each in range(index + step, index + _MOST_WORDS * step, step) if 0 <= each < len(words))
    beside = None
    for count, other in enumerate(others):
        anywhere += _marks_at(other.spelled[::step])
        if other.key:
            break
        beside = other if not count and len(other.spelled) == 1 and belongs(other, words[index]) else beside
    return Around(attached, beside.spelled if beside and beside.spelled in SIGNS else "", anywhere, beside)


def to_compare(ours: Around[Written], theirs: Around[Seen]) -> tuple[str, str]:
    """The signs to add to each side: those that make the two alike, and one in the print that the text lacks."""
    # A dash in another cell is no minus.
    written = "".join(each for each in theirs.attached if each in ours.near or (each != "-" and each in ours.anywhere))
    printed = "".join(each for each in ours.attached if each in theirs.anywhere)
    lacking = theirs.near if theirs.beside and theirs.beside.is_sure and theirs.near not in ours.anywhere else ""
    return _without(written, ours.attached), _without(printed, theirs.attached) + lacking


def _without(signs: str, others: str) -> str:
    return "".join(each for each in signs if each not in others)


def _marks_at(start: str) -> str:
    return start[: next((index for index, each in enumerate(start) if each.isalnum()), len(start))]
