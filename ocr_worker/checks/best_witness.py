"""The first comparison of a strip. Wherever the text contradicts the witness, the witness is given another try."""

from dataclasses import replace

from ocr_worker.checks.check import Checking
from ocr_worker.checks.comparing.comparison import Comparison, compare
from ocr_worker.checks.comparing.disputes import compare_with_disputes, settled
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.spelling import has_unknown_letters
from ocr_worker.checks.witness.second_reading import Request
from ocr_worker.checks.witness.shapes import with_other_shapes
from ocr_worker.rendering.values import Strip

# The share of its words that a scan should have confirmed; and the length of a dense page's lines, in their heights.
_MOSTLY, _DENSE_PAGE = 0.8, 2000


async def with_the_best_witness(subject: Subject, strip: Strip, checking: Checking) -> tuple[Subject, Comparison]:
    comparison, disputed = await checking.in_the_pool(compare_with_disputes, subject)
    if _is_worth_smoothing(subject, comparison):
        smoothed = await checking.ask_second_reader(Request(strip, is_smoothed=True))
        other = replace(subject, witness=smoothed or subject.witness)
        second = await checking.in_the_pool(compare_with_disputes, other)
        if _count_confirmed(second[0]) > _count_confirmed(comparison):
            subject, (comparison, disputed) = other, second
    if lines := disputed.lines:
        read = await checking.ask_second_reader(Request(strip, frames=tuple(each.frame for each in lines.values())))
        again = dict(zip(lines, read.lines, strict=True)) if read else {}
        if changed := await checking.in_the_pool(settled, subject, disputed, again):
            subject, comparison = changed
    # Text is not called invented only because the detector has overlooked its print.
    codes = {one.code for each in comparison.regions for one in each.findings}
    if "words_without_ink" in codes and _is_a_scan(subject):
        subject = replace(subject, witness=await checking.in_the_pool(with_other_shapes, subject.witness, strip))
        comparison = await checking.in_the_pool(compare, subject)
    return subject, comparison


def _count_confirmed(comparison: Comparison) -> int:
    return sum(each.agreed.total() for each in comparison.regions if each.is_judged)


def _is_a_scan(subject: Subject) -> bool:
    return subject.witness.is_read and not any(each.font for each in subject.witness.lines)


def _is_worth_smoothing(subject: Subject, comparison: Comparison) -> bool:
    """Whether the second reader has missed much that it should be able to read, and has time for another try."""
    texts = [word.text for each in comparison.regions if each.is_judged for word in each.words]
    if not _is_a_scan(subject) or (confirmed := _count_confirmed(comparison)) >= _MOSTLY * len(texts):
        return False
    length = sum(each.frame.length / each.frame.height for each in subject.witness.lines if each.words)
    count = sum(any(map(str.isalnum, each)) and not has_unknown_letters(each) and "$" not in each for each in texts)
    return length < _DENSE_PAGE and count > 5 and confirmed < _MOSTLY * count
