"""Holds a field against what is printed beside its labels, to find a value that was taken from the wrong place."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ocr_worker.model.boxes import Box
from ocr_worker.model.findings import Finding
from ocr_worker.model.pointers import leaves
from ocr_worker.tasks.extract.date_order import Dates
from ocr_worker.tasks.extract.evidence import Located
from ocr_worker.tasks.extract.field_facts import Facts
from ocr_worker.tasks.extract.list_check import as_number, other_value
from ocr_worker.tasks.extract.printed import AMOUNT, Printed, within
from ocr_worker.tasks.extract.spec import same_for_any_spelling
from ocr_worker.tasks.extract.text_index import Hit, normalised

_CODE = re.compile(r"(?<![^\s|])(?=[^\s|]{3})[^\s|]*\d[^\s|]*")
# Between a label and its value only words as short as "No" or "EUR" may stand.
_LONGEST_BETWEEN = 3
# In heights of the label: how far below it a value may start, and the widest space within a phrase.
_BELOW, _SPACE = 2.5, 1.2
_MOST_LABELS = 50


def check_labels(
    data: Any, facts: Mapping[str, Facts], printed: Printed, located: Located, dates: Dates
) -> Iterator[Finding]:
    """A value that stands beside one of its labels gets that place as its evidence, in `located`."""
    values, in_lists = dict(leaves(data)), set(located.rows.values())
    labels = {at: printed.search(_pattern(each.labels)) for at, each in facts.items() if each.labels and at in values}
    for pointer, hits in labels.items():
        own, value = facts[pointer], values[pointer]
        others = [each for at, theirs in labels.items() if at != pointer for each in theirs]
        candidates = [each for each in _of_its_kind(own, printed) if printed.row_of(each) not in in_lists]
        pairs = [
            (label, hit, is_clear)
            for label in hits[:_MOST_LABELS]
            if not any(each != label and within([label], each) and label.end <= each.end for each in others)
            for hit, is_clear in _beside(label, printed.on_page(candidates, printed.page_of(label)), printed)
        ]
        if agreeing := [hit for _, hit, _ in pairs if _is_at(value, own, hit, printed)]:
            located.hits[pointer] = next(iter(within(printed.find(value), agreeing[0])), located.hits[pointer])
        elif clear := [each for each in pairs if each[2]]:
            label, hit, _ = clear[-1 if own.page == "last" else 0]
            other = as_number(printed.text_of(hit), 0.0) if own.is_number else dates.as_written_like("2000-01-01", hit)
            yield other_value(pointer, value, hit, printed, f'beside "{printed.quoted(label)}"', other)


def _pattern(labels: Sequence[str]) -> re.Pattern[str]:
    longest_first = sorted(filter(None, map(normalised, labels)), key=len, reverse=True)
    choices = "|".join(
        re.escape(each).replace(r"\ ", " ?") + r"(?![a-z])" * each[-1].isalpha() for each in longest_first
    )
    return re.compile(rf"(?<![a-z])(?:{choices or '(?!)'})")


def _of_its_kind(facts: Facts, printed: Printed) -> Sequence[Hit]:
    dates = printed.index.date_hits
    if facts.format == "date":
        return dates
    found = printed.search(AMOUNT if facts.is_number else _CODE)
    return [each for each in found if not within(dates, each)]


def _is_at(value: Any, facts: Facts, hit: Hit, printed: Printed) -> bool:
    if facts.format == "date" or facts.is_number:
        return bool(within(printed.find(value), hit))
    # A long number may go on in the next line.
    return same_for_any_spelling(printed.text_of(hit)) in same_for_any_spelling(value)


def _beside(label: Hit, candidates: Sequence[Hit], printed: Printed) -> Iterator[tuple[Hit, bool]]:
    """The nearest to its right and below it, each with whether the label surely names it.

    One word alone, such as "Date", is a label only where it begins its phrase, and it surely names nothing below it.
    """
    if not (box := printed.own_box(label)):
        return
    height, page = box[3] - box[1], printed.pages[printed.page_of(label)]
    words = (word for region in page.regions for word in region.words or ())
    in_row = [
        (each.box, sum(map(str.isalpha, each.text))) for each in words if each.box and _share_a_row(box, each.box)
    ]
    is_one_word = printed.text_of(label).isalpha()
    if is_one_word and any(
        letters and box[0] - each[0] > 0 and box[0] - each[2] < _SPACE * height for each, letters in in_row
    ):
        return
    placed = [(own, each) for each in candidates if (own := printed.own_box(each))]
    right = min(((own, each) for own, each in placed if _share_a_row(box, own) and own[0] > box[0]), default=None)
    if right and any(box[2] <= each[0] + 1 < right[0][0] and letters > _LONGEST_BETWEEN for each, letters in in_row):
        right = None
    below = [
        (own[1] - box[3], each)
        for own, each in placed
        if own[0] < box[2] and box[0] < own[2] and -height / 2 < own[1] - box[3] < _BELOW * height
    ]
    yield from [(right[1], True)] if right else []
    yield from [(min(below)[1], not right and not is_one_word)] if below else []


def _share_a_row(first: Box, second: Box) -> bool:
    shared = min(first[3], second[3]) - max(first[1], second[1])
    return 2 * shared > min(first[3] - first[1], second[3] - second[1])
