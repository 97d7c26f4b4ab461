"""The number that is printed beside a formula."""

import re

from ocr_worker.markup.inline import bare_latex
from ocr_worker.model.region import Region

_NUMBER = re.compile(r"[(（]\s*([\w.\-–′']+)\s*[)）]|([\w.\-–′']+)")


def number_in(region: Region) -> str | None:
    """A formula number without its brackets."""
    match = _NUMBER.fullmatch(region.text.strip()) if region.role == "formula_number" else None
    return match and (match[1] or match[2])


def is_number_of(number: Region, formula: Region) -> bool:
    if formula.kind != "formula" or number_in(number) is None:
        return False
    on_its_line = formula.box[1] <= (number.box[1] + number.box[3]) / 2 <= formula.box[3]
    return on_its_line and bare_latex(formula.text) is not None and "\\tag" not in formula.text
