"""The pages' answers as one value. Where they disagree, the rules choose, or else the schema."""

import itertools
import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jsonpointer

from ocr_worker.model.findings import Candidate, Finding
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import child_pointer, leaves, shown
from ocr_worker.tasks.extract.field_facts import dotted
from ocr_worker.tasks.extract.rules import findings_of, pointers_in
from ocr_worker.tasks.extract.spec import ExtractSpec, same_for_any_spelling
from ocr_worker.tasks.extract.text_index import normalised

_ABSENT = (None, "")
# So many combinations of the pages' values are held against the rules.
_MOST_TRIED = 256
_Choice = Mapping[str, Candidate]


@dataclass
class Merged:
    data: Any = None
    # The page that each value came from, by JSON pointer.
    origins: dict[str, int] = field(default_factory=dict)
    warnings: list[Finding] = field(default_factory=list)


def merge_answers(pages: Sequence[Page], spec: ExtractSpec) -> Merged:
    joiner, data = _Joiner(), None
    for page in pages:
        for answer in page.answers or ():
            data = joiner.add(data, answer, page.number)
    merged = Merged(data, joiner.origins)
    disputed = {pointer: own for pointer, own in joiner.given.items() if len(_different(own)) > 1}
    holding = _where_the_rules_hold(data, disputed, spec)
    for pointer, given in disputed.items():
        facts, left = spec.facts.get(pointer), [each[pointer] for each in holding if pointer in each]
        is_settled = bool(left and len(_different(left)) == 1) or bool(facts and facts.page)
        chosen = (max if facts and facts.page == "last" else min)(left or given, key=lambda each: each.page)
        # The next value must hold together with this one.
        holding = [each for each in holding if each.get(pointer, chosen).value == chosen.value]
        merged.data, merged.origins[pointer] = _with(merged.data, {pointer: chosen}), chosen.page
        if facts and facts.is_document_number:
            merged.warnings += _several_documents(pointer, dotted(facts.path), given)
        elif not is_settled:
            merged.warnings.append(_disagreement(pointer, chosen, _different(given)))
    return merged


class _Joiner:
    """Lists join, and the first page that has a single value gives it."""

    def __init__(self) -> None:
        self.origins: dict[str, int] = {}
        # By pointer: what each page has for a single value.
        self.given: dict[str, list[Candidate]] = defaultdict(list)

    def add(self, held: Any, new: Any, page: int, pointer: str = "") -> Any:
        if isinstance(new, dict) and isinstance(held, dict | None):
            held = held or {}
            return held | {
                key: self.add(held.get(key), value, page, child_pointer(pointer, key)) for key, value in new.items()
            }
        if isinstance(new, list) and isinstance(held, list | None):
            held = held or []
            # A page with no rows tends to echo the template's one empty row.
            rows = [row for row in new if any(value not in _ABSENT for _, value in leaves(row))]
            for index, row in enumerate(rows, len(held)):
                self.origins |= {each: page for each, _ in leaves(row, child_pointer(pointer, index))}
            return held + rows
        if new in _ABSENT:
            return new if held is None else held
        if held not in _ABSENT and not self.given[pointer]:
            self.given[pointer].append(Candidate(page, held))
        self.given[pointer].append(Candidate(page, new))
        self.origins.setdefault(pointer, page)
        return new if held in _ABSENT else held


def _different(given: Sequence[Candidate]) -> list[Candidate]:
    """The first of each value. Case and spaces make no other value."""
    first: dict[Any, Candidate] = {}
    for each in given:
        is_plain = isinstance(each.value, int | float)
        first.setdefault(each.value if is_plain else normalised(shown(each.value)), each)
    return list(first.values())


def _with(data: Any, choice: _Choice) -> Any:
    for pointer, each in choice.items():
        data = jsonpointer.set_pointer(data, pointer, each.value)
    return data


def _where_the_rules_hold(data: Any, disputed: Mapping[str, Sequence[Candidate]], spec: ExtractSpec) -> list[_Choice]:
    """The choices among the disputed values under which every rule that names one of them holds."""
    rules = [each for each in spec.rules if not pointers_in(each.term).isdisjoint(disputed)]
    named = {at: own for at, own in disputed.items() if any(at in pointers_in(each.term) for each in rules)}
    choices = _choices(named) if named else ()
    return [choice for choice in choices if not any(findings_of(rule, _with(data, choice))[1] for rule in rules)]


def _choices(disputed: Mapping[str, Sequence[Candidate]]) -> Iterator[_Choice]:
    options = [_different(each) for each in disputed.values()]
    if math.prod(map(len, options)) > _MOST_TRIED:
        # A long document has what counts at its start or at its end.
        options = [[each[0], each[-1]] for each in disputed.values()]
    combinations = itertools.islice(itertools.product(*options), _MOST_TRIED)
    return (dict(zip(disputed, each, strict=True)) for each in combinations)


def _disagreement(pointer: str, kept: Candidate, candidates: Sequence[Candidate]) -> Finding:
    other = next(each for each in candidates if each.value != kept.value)
    listed = ", ".join(f"{each.value!r:.80} on page {each.page}" for each in candidates[:6])
    return Finding(
        "values_disagree",
        f"{pointer} is {listed}{', and more' * (len(candidates) > 6)}. That of page {kept.page} is kept.",
        other.page,
        second_reading=shown(other.value),
        pointer=pointer,
        candidates=tuple(candidates),
    )


def _several_documents(pointer: str, name: str, given: Sequence[Candidate]) -> list[Finding]:
    """It compares as a split on that field does."""
    first = same_for_any_spelling(given[0].value)
    if not (other := next((each for each in given if same_for_any_spelling(each.value) != first), None)):
        return []
    message = (
        f"Page {other.page} begins another document: its {name} is {shown(other.value):.80}, and not "
        f'{shown(given[0].value):.80}. Cut the file with --split-on {name}, or "split": {{"on": "{name}"}}.'
    )
    return [Finding("several_documents", message, other.page, pointer=pointer, candidates=tuple(_different(given)))]
