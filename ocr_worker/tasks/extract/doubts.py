"""Which extracted values the checks of the parsed text confirm, and which ones their findings bear on.

The values and the parsed text are two readings by the model, and either of them may be the wrong one.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from rapidfuzz.distance import Levenshtein

from ocr_worker.model.boxes import overlap
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves, printed_values, shown, unsupported_values
from ocr_worker.tasks.extract.text_index import TextIndex, normalised
from ocr_worker.wire import Json

NUMBER_CODES = ("number_doubted", "number_corrected", "number_missing")
# A shorter number is equal or near to too many others by chance.
_FEWEST_DIGITS = 3


def with_doubts(data: Any, evidence: Json, pages: Sequence[Page]) -> tuple[Json, list[Finding]]:
    """The evidence with the places that only the second reader knows, and the warnings about numbers."""
    values = {
        pointer: value for pointer, value in leaves(data) if not isinstance(value, bool) and _digits(shown(value))
    }
    evidence, warnings = dict(evidence), dict[str, Finding]()
    unsupported, missing = [each for each in unsupported_values(data, evidence) if each in values], []
    for found in (each for page in pages for each in page.all_warnings() if each.code in NUMBER_CODES and each.box):
        written, printed = (TextIndex([normalised(each or "")]) for each in (found.text, found.second_reading))
        there = [each for each in values if _stands_at(evidence.get(each), found)]
        # The value is what the second reader found, so only the parsed text was wrong.
        right = (
            [each for each in unsupported if printed.find(values[each])][:1] if found.code != "number_corrected" else []
        )
        wrong = []
        if found.code == "number_doubted":
            wrong = [
                each
                for each in there
                if written.find(values[each]) or _digits(found.text) in _digits(shown(values[each]))
            ]
        if found.text and not wrong and not right and len(_digits(found.text)) >= _FEWEST_DIGITS:
            # A number that is printed twice may have its evidence at the other place.
            others = values if found.code == "number_doubted" and not there else unsupported
            wrong = [each for each in others if each not in warnings and written.find(values[each])][:1]
        for pointer in (*right, *wrong):
            evidence[pointer] = (
                evidence[pointer] if pointer in there else {"page": found.page, "bbox_2d": list(found.box or ())}
            )
            unsupported = [each for each in unsupported if each != pointer]
        warnings |= {pointer: _doubt(pointer, values[pointer], found) for pointer in wrong}
        missing += [found] if found.code == "number_missing" and not right else []
    for pointer, found in _near_misses({each: values[each] for each in unsupported}, evidence, pages):
        warnings[pointer] = _doubt(pointer, values[pointer], found)
    return evidence, [*warnings.values(), *missing]


def at_its_values(found: Finding, data: Any, evidence: Json) -> list[Finding]:
    """A doubt about words becomes one about each value whose evidence they are. A misread word matters only there."""
    if found.code not in ("words_without_ink", "word_doubted", "cell_misplaced") or not found.text:
        return [found]
    invented = TextIndex([normalised(found.text)])
    on_its_page = (each for each in leaves(data) if (evidence.get(each[0]) or {}).get("page") == found.page)
    at_values = [replace(found, pointer=pointer) for pointer, value in on_its_page if invented.find(value)]
    return at_values or [found] * (found.code != "word_doubted")


def confirmed_values(data: Any, evidence: Json, pages: Sequence[Page]) -> frozenset[str]:
    """The pointers of the values whose evidence consists of confirmed words."""
    regions = {page.number: page.regions for page in pages}

    def is_confirmed(value: Any, place: Json) -> bool:
        there = [
            (region, word)
            for region in regions[place["page"]]
            if overlap(region.box, place["bbox_2d"])
            for word in region.words or ()
            if word.box and 2 * overlap(word.box, place["bbox_2d"]) > overlap(word.box, word.box)
        ]
        has_its_numbers = any(word.is_number for _, word in there) or not _digits(shown(value))
        # Only the witness has read the print in a picture, so there the value itself is the second reading.
        verdicts = {word.verdict for region, word in there if region.printed_text and any(map(str.isalnum, word.text))}
        return bool(there) and has_its_numbers and verdicts <= {"confirmed"}

    values = printed_values(data).items()
    return frozenset(key for key, value in values if (place := evidence.get(key)) and is_confirmed(value, place))


def _digits(text: str | None) -> str:
    return re.sub(r"\D", "", normalised(text or ""))


def _stands_at(place: Json | None, found: Finding) -> bool:
    return bool(
        place
        and found.box
        and place["page"] == found.page
        and 2 * overlap(place["bbox_2d"], found.box) > overlap(found.box, found.box)
    )


def _doubt(pointer: str, value: Any, found: Finding) -> Finding:
    message = f"{pointer} is {shown(value):.80}, and the second reader finds {found.second_reading} in the print."
    return replace(
        found,
        code="number_doubted",
        message=message,
        region=None,
        word=None,
        text=found.text or shown(value),
        pointer=pointer,
    )


def _near_misses(values: Json, evidence: Json, pages: Sequence[Page]) -> Iterator[tuple[str, Finding]]:
    """Values that stand nowhere, but are one digit off a confirmed number which no other value has."""
    if not values:
        return
    taken, free = defaultdict(list), []
    for place in filter(None, evidence.values()):
        taken[place["page"]].append(place)
    for page in pages:
        for word in (
            word
            for region in page.regions
            for word in region.words or ()
            if word.verdict == "confirmed" and word.is_number
        ):
            found = Finding("number_doubted", "", page.number, box=word.box, second_reading=word.text)
            if not any(_stands_at(place, found) for place in taken[page.number]):
                free.append((_digits(word.text), found))
    for pointer, value in values.items():
        # As a number, 188.50 has lost its last 0, and 188.00 both.
        spellings = {_digits(shown(value)), *([] if isinstance(value, str) else [_digits(f"{value:.2f}")])}
        near = [
            (distance, digits, found)
            for digits, found in free
            for own in spellings
            if len(own) >= _FEWEST_DIGITS
            and (distance := Levenshtein.distance(own, digits, weights=(2, 2, 1))) <= 2
            and Levenshtein.distance(own, digits) <= 1
        ]
        if len({digits for distance, digits, _ in near if distance == min(each[0] for each in near)}) == 1:
            yield pointer, min(near, key=lambda each: each[0])[2]
