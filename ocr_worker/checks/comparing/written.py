"""The words of the model's text, spelled as they would be printed."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ocr_worker.checks.spelling import RAISED, key_of, plain
from ocr_worker.markup.cells import WrittenCell, WrittenTable
from ocr_worker.markup.inline import FORMULA, bare_latex, with_formulas_filled
from ocr_worker.markup.words import text_words

_RAISED_IN_HTML = re.compile(r"(?<=<sup>)[\d,]+(?=</sup>)")
_RAISED_IN_LATEX = re.compile(r"\^\s*(?:\{([\d\s,]+)\}|(\d))")
_LATEX_WITHOUT_INK = re.compile(
    r"\\(?:math[a-z]+|text[a-z]*|operatorname|left|right|q?quad|bold[a-z]*)\b|\\[,;:! ]|[{}~\s]"
)
# What is left of a true formula, and not of a quantity such as "250 \mathrm{mg}".
_MATHEMATICS = re.compile(r"[\\^_=&]")


@dataclass(eq=False, slots=True)
class Written:
    region: int
    # Its index among its region's printed words.
    position: int
    text: str
    spelled: str
    # Empty for a word of signs alone.
    key: str
    line: int
    cell: WrittenCell | None
    follows_a_space: bool
    # Its print need not stand in one line, or in this order.
    is_formula: bool

    def stands_with(self, other: "Written") -> bool:
        """In one line of the text, and in one cell."""
        return (self.region, self.line) == (other.region, other.line) and self.cell is other.cell


def written_words(region: int, text: str, tables: Sequence[WrittenTable]) -> list[Written]:
    words, cells = text_words(text), {index: cell for each in tables for cell in each.cells for index in cell.words}
    raised = text_words(_RAISED_IN_HTML.sub(lambda each: each[0].translate(RAISED), text)) if "<sup>" in text else words
    found = []
    for position, (word, own) in enumerate(zip(words, raised, strict=True)):
        spelled, is_formula = _spelled_formula(word.text) if word.is_formula else (plain(own.text), False)
        key = key_of(spelled) or "?" * is_formula
        found.append(
            Written(
                region,
                position,
                word.text,
                spelled,
                key,
                word.line,
                cells.get(position),
                word.follows_a_space,
                is_formula,
            )
        )
    return found


def _spelled_formula(word: str) -> tuple[str, bool]:
    """Its signs in a row, and whether it is mathematics."""
    # Imported here: it reads a long list of names, and most pages have no formula.
    from latex2mathml.symbols_parser import convert_symbol

    def sign(command: re.Match[str]) -> str:
        code = convert_symbol(command[0]) if command[0][1].isalpha() else f"{ord(command[0][1]):x}"
        # A short name, such as sin or dim, is printed.
        return chr(int(code, 16)) if code else command[0] if len(command[0]) <= 4 else "\\"

    start, end = found.span() if (found := re.search(FORMULA, with_formulas_filled(word))) else (0, len(word))
    latex = re.sub(r"\^\s*\{?\s*\\circ\b", "°", bare_latex(word[start:end]) or word)
    latex = _RAISED_IN_LATEX.sub(lambda each: (each[1] or each[2]).translate(RAISED), latex)
    # A command ends at a space or a brace, so these go last.
    kept = re.sub(
        r"\\(?:[a-zA-Z]+|[%$&#])", lambda each: " " if _LATEX_WITHOUT_INK.match(each[0]) else sign(each), latex
    )
    spelled = plain(word[:start] + _LATEX_WITHOUT_INK.sub("", kept) + word[end:])
    return re.sub(r"[\\^_&]", "", spelled), bool(_MATHEMATICS.search(spelled))
