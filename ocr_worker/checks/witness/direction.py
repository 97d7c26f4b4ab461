"""Which way is up, by the direction in which a page's lines run."""

from collections import Counter
from collections.abc import Iterable

from ocr_worker.checks.spelling import is_ideograph
from ocr_worker.checks.witness.values import SURE, Frame, Witness
from ocr_worker.model.boxes import Box, holds_middle

# A page lies on its side if this share of its print does. With less, it is an upright page with a table on its side.
_NEARLY_ALL = 0.85


def main_turn(frames: Iterable[Frame]) -> int:
    """The direction of the print that decides how the page is turned."""
    lengths = Counter[int]()
    for each in frames:
        lengths[each.turn] += round(each.length)
    sideways = lengths[90] + lengths[270] > _NEARLY_ALL * lengths.total()
    return max((90, 270) if sideways else (0, 180), key=lengths.__getitem__)


def turn_within(witness: Witness, box: Box) -> int:
    """The direction of the print in a region."""
    if not any(holds_middle(box, witness.box(each.frame)) for each in witness.turned_lines):
        return 0
    inside = [each for each in witness.lines if holds_middle(box, witness.box(each.frame))]
    letters = "".join(word.text for line in inside for word in line.words if word.certainty >= SURE)
    turn = main_turn(each.frame for each in inside)
    return turn if len(letters) > 3 and not (turn == 90 and may_run_down(letters)) else 0


def may_run_down(letters: str) -> bool:
    """Chinese and Japanese also run down an upright page."""
    return 2 * sum(map(is_ideograph, letters)) > len(letters)
