"""A region's text from one or more answers, without the wrapping that a model puts around each."""

import re
from collections.abc import Sequence

from ocr_worker.markup.inline import FORMULA, with_formulas_filled
from ocr_worker.model.labels import Kind

_OPENING_FENCE = re.compile(r"`{3,}+(\w*+)[ \t]*+(?:\n|$)")
# A fence in one of these languages says only what form the answer has.
_FORMS: dict[Kind, tuple[str, ...]] = {"table": ("html",), "formula": ("latex", "tex", "math")}
_TABLE_END = re.compile(r"(?:</tbody>\s*)?</table>$")
_TABLE_SECTIONS = re.compile(r"^<table[^>]*>|</?t(?:head|body|foot)\b[^>]*>|</table>$")
# A digit after ^, _ or a command is that one's argument, and in \text a space is printed.
_SPACED_DIGITS = re.compile(
    r"\\text[a-z]* *\{[^{}]*\}|(?:[\^_]|\\(?:d?frac|sqrt)) *\d|(?<!\d)(?P<digits>\d(?: (?:[.,] )?\d(?!\d))+)"
)


def with_digits_joined(text: str, kind: Kind) -> str:
    """In LaTeX, "2 5 0" is set as 250. Without its spaces it looks the same, and can be searched for."""

    def joined(latex: str) -> str:
        return _SPACED_DIGITS.sub(lambda each: each[0].replace(" ", "") if each["digits"] else each[0], latex)

    if "```" in text or not re.search(r"\d [., ]*\d", text):
        return text
    if kind == "formula":
        return joined(text)
    for start, end in reversed([each.span() for each in re.finditer(FORMULA, with_formulas_filled(text))]):
        text = text[:start] + joined(text[start:end]) + text[end:]
    return text


def unfenced(text: str, kind: Kind) -> str:
    if not (fence := _OPENING_FENCE.match(text)):
        return text
    inner = text[fence.end() :]
    inner = (inner.rstrip("`") if inner.endswith("```") else inner).strip()
    return inner if fence[1].lower() in ("markdown", "md", *_FORMS.get(kind, ())) or not inner else text


def joined_halves(texts: Sequence[str]) -> str:
    """A table that was read in halves becomes one. What a later half took for a header is rows of the body."""
    joined = ""
    for text in filter(None, texts):
        end = _TABLE_END.search(joined)
        if end and text.startswith("<table"):
            rows, closing, rest = text.partition("</table>")
            joined = joined[: end.start()] + _TABLE_SECTIONS.sub("", rows) + (end[0] if closing else "") + rest
        else:
            joined = f"{joined}\n{text}" if joined else text
    return joined
