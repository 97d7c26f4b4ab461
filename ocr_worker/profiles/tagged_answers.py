"""The answers of the models that write tables in OTSL, and formulas between \\( and \\)."""

import html
import re

from ocr_worker.markup.inline import FORMULA, bare_latex
from ocr_worker.model.answer import Answer
from ocr_worker.profiles import otsl

_FORMULA = re.compile(FORMULA)
# Only those that end in a semicolon: "R&D&copy" has none.
_ENTITY = re.compile(r"&#?\w+;")


def without_thinking(text: str) -> str:
    """A chat template can leave its empty thought at the start of an answer."""
    return re.sub(r"\A\s*(?:<think>\s*)?</think>", lambda match: " " * len(match[0]), text)


def as_text_or_table(answer: Answer) -> str:
    text = otsl.without_wrapping(without_thinking(answer.text), is_cut_off=not answer.finished)
    if not otsl.has_cells(text):
        return _with_dollar_formulas(text)
    text = _ENTITY.sub(lambda match: html.unescape(match[0]), text)
    return otsl.html_table("".join(map(_with_dollar_formulas, re.split(r"(?=<(?:\wcel|nl)>)", text))))


def _with_dollar_formulas(text: str) -> str:
    """As most renderers want them. Beside a price or a digit a dollar sign would be misread, so the brackets stay."""

    def with_dollars(match: re.Match[str]) -> str:
        latex, around = bare_latex(match[0]), text[max(0, match.start() - 1) : match.end() + 1]
        if not latex or around[0].isdigit() or around[-1].isdigit() or text.startswith("\\(", match.end()):
            return match[0]
        return f"${latex}$" if match[0].startswith("\\(") else f"$${latex}$$"

    return text if "$" in text or "`" in text else _FORMULA.sub(with_dollars, text)
