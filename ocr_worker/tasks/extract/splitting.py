"""A stack of pages cut into its documents."""

import itertools
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ocr_worker.errors import InvalidInput
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import Ranges
from ocr_worker.model.pointers import leaves, shown
from ocr_worker.options import Split
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.schemas import template_of
from ocr_worker.tasks.extract.text_index import normalised
from ocr_worker.wire import Json


class Stack(NamedTuple):
    """Each page is in exactly one of these."""

    documents: list[list[Page]]
    separators: list[Page]


def check_split(split: Split | None, schema: Json) -> None:
    shape = template_of(for_grammar(schema))
    if split and split.on and _value_at(shape, split.on) != "":
        raise InvalidInput(f'"split": the schema has no single value named {split.on[:80]!r}, outside its lists.')


def split_stack(pages: Sequence[Page], split: Split) -> Stack:
    if split.pages:
        documents = [[each for each in pages if _is_in(each.number, ranges)] for ranges in split.pages]
        listed = {each.number for document in documents for each in document}
        return Stack(list(filter(None, documents)), [each for each in pages if each.number not in listed])
    separators = _blank_separators(pages, split.two_sided) if split.blank else _barcode_sheets(pages, split.barcode)
    documents, key, is_cut = [[]], "", False
    for page in pages:
        if page.number in separators:
            is_cut = True
            continue
        own = _key(page, split.on) if split.on else ""
        starts = is_cut or split.page or (split.barcode is True and page.barcodes) or (own and key and own != key)
        # A blank page starts no document, and blank pages are none.
        if starts and not is_blank(page):
            documents += [[]] * any(not is_blank(each) for each in documents[-1])
            is_cut = False
        documents[-1].append(page)
        key = own or key
    has_print = any(not is_blank(each) for each in documents[0])
    return Stack(documents if has_print else [], [each for each in pages if each.number in separators or not has_print])


def is_blank(page: Page) -> bool:
    """Also for a page on which only the back shows through, so that nothing was read."""
    has_no_text = any(each.code == "no_text" for each in page.warnings)
    return page.blank or (has_no_text and not page.barcodes and _has_no_values(page))


def _is_in(number: int, ranges: Ranges) -> bool:
    return any(first <= number <= (last or number) for first, last in ranges)


def _has_no_values(page: Page) -> bool:
    return page.answers is not None and all(value in (None, "") for _, value in leaves(list(page.answers)))


def _blank_separators(pages: Sequence[Page], two_sided: bool | None) -> set[int]:
    """In a two-sided scan, a separator is a sheet that is blank on both sides."""
    blank = {each.number for each in pages if is_blank(each)}
    fronts = {each for each in blank if each % 2}
    sheets = {each for each in fronts if each + 1 in blank}
    if two_sided is None:
        # Such a scan has no blank front with a printed back, or hardly any.
        two_sided = len(sheets) > len(fronts - sheets)
    return sheets | {each + 1 for each in sheets} if two_sided else blank


def _barcode_sheets(pages: Sequence[Page], wanted: bool | str) -> set[int]:
    """With their blank backs."""
    sheets = {
        page.number
        for page in pages
        if wanted
        and any(_has_no_values(page) if wanted is True else code.text.startswith(wanted) for code in page.barcodes)
    }
    return sheets | {two.number for one, two in itertools.pairwise(pages) if one.number in sheets and is_blank(two)}


def _value_at(data: Any, name: str) -> Any:
    """`name` has dots between the steps to a field inside another."""
    for step in [name] if isinstance(data, dict) and name in data else name.split("."):
        data = data.get(step) if isinstance(data, dict) else None
    return data


def _key(page: Page, name: str) -> str:
    """Without spaces, signs and case, which may differ from page to page."""
    values = (_value_at(answer, name) for answer in page.answers or ())
    return next((re.sub(r"[\W_]", "", normalised(shown(each))) for each in values if each not in (None, "")), "")
