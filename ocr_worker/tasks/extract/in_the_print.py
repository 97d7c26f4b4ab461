"""Holds a record's values against the parsed pages. It runs in the pool's processes."""

import copy
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jsonpointer

from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves, no_evidence, shown, unsupported_values
from ocr_worker.tasks.extract.date_order import Dates
from ocr_worker.tasks.extract.doubts import confirmed_values, with_doubts
from ocr_worker.tasks.extract.evidence import locate
from ocr_worker.tasks.extract.field_facts import Facts
from ocr_worker.tasks.extract.label_check import check_labels
from ocr_worker.tasks.extract.list_check import check_lists
from ocr_worker.tasks.extract.printed import Printed
from ocr_worker.wire import Json


class Compared(NamedTuple):
    # With each date in the order that the document has.
    data: Any
    evidence: Json
    findings: list[Finding]
    confirmed: frozenset[str]


def compare_values(
    data: Any, pages: Sequence[Page], origins: Mapping[str, int], facts: Mapping[str, Facts], from_xml: Collection[str]
) -> Compared:
    """`from_xml` has the pointers of the values that an e-invoice states. It has no signs where the print may have."""
    printed, values = Printed(pages), dict(leaves(data))
    located, dates = locate(data, printed, origins, any_sign=bool(from_xml)), Dates(printed)
    # What an e-invoice leaves out, its pages may still say.
    stated = {at: each for at, each in facts.items() if at not in from_xml or values[at] is not None}
    found = [*check_labels(data, stated, printed, located, dates), *check_lists(data, printed, located, dates)]
    found = [each for each in found if each.pointer not in from_xml or values[each.pointer or ""] is not None]
    evidence, doubts = with_doubts(data, {at: hit and printed.place(hit) for at, hit in located.hits.items()}, pages)
    doubted = {each.pointer for each in doubts if each.pointer}
    doubts += [each for each in found if each.pointer not in doubted]
    doubted, data = {each.pointer or "" for each in doubts}, copy.deepcopy(data)
    for each in list(dates.findings(data, located)):
        pointer, is_wrong = each.pointer or "", each.code == "date_corrected"
        if pointer in from_xml and is_wrong:
            evidence[pointer] = None
        elif pointer not in from_xml and pointer not in doubted:
            doubts.append(each)
            if is_wrong:
                jsonpointer.set_pointer(data, pointer, each.second_reading)
    # An e-invoice states amounts of zero that nobody prints.
    zeros = {at for at in from_xml if values[at] == 0 and not isinstance(values[at], bool)}
    evidence = {at: place for at, place in evidence.items() if at not in zeros}
    for pointer in (each for each in unsupported_values(data, evidence) if each not in doubted):
        message = f"The e-invoice's XML has {shown(values[pointer]):.80} for {pointer}, and its pages do not show that."
        doubts.append(replace(no_evidence(pointer), message=message) if pointer in from_xml else no_evidence(pointer))
    return Compared(data, evidence, doubts, confirmed_values(data, evidence, pages) | zeros)
