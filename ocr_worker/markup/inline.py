"""One line's text as runs: plain text, emphasis, code and formulas. This is the only definition of a formula."""

import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

_DELIMITERS = (("$$", "$$"), ("\\[", "\\]"), ("\\(", "\\)"), ("$", "$"))
# Patterns, for use inside others. A dollar sign beside a digit belongs to a price, as in "$5 and $10".
DISPLAY_FORMULA = r"(?s:\$\$(?:(?!\$\$).)++\$\$|\\\[(?:\\\\\[|(?!\\[\[\]]).)++\\\])"
DOLLAR_FORMULA = r"(?<![\\$\d])\$(?=[^\s$])[^$\n]*?(?<=[^\s\\])\$(?![\d$])"
FORMULA = rf"{DISPLAY_FORMULA}|\\\((?:(?!\\\()[^\n])+?\\\)|{DOLLAR_FORMULA}"
_STYLES = {"***": "bold italic", "**": "bold", "b": "bold", "strong": "bold", "*": "italic", "i": "italic"}
_STYLES |= {"em": "italic", "u": "underlined", "sup": "raised", "sub": "lowered"}
_STYLES |= dict.fromkeys(("~~", "s", "del"), "struck")
_VERBATIM = (
    rf"(?P<code>(?<![\w`\\])`[^`\s][^`\n]*(?<!\s)`(?![\w`]))|(?P<formula>{FORMULA})"
    r"|(?P<escaped>(?<!\\)(?:\\\$|(?:\\_){2,}))|(?P<line_break>(?<!\\)<br ?/?>)"
)
_IN_EMPHASIS = re.compile(_VERBATIM)
# Emphasis must start and end at the edges of words, unlike the stars in 20*30*40.
_MARKUP = re.compile(
    rf"{_VERBATIM}|(?<![0-9A-Za-z*~\\])(?P<mark>\*\*\*|\*\*|\*|~~)"
    r"(?P<marked>\w(?:[^*~\n]*\w)?|\w[^*~\n]*[.:!?)](?=[*~]+(?:\s|$)))(?P=mark)(?![0-9A-Za-z*~])"
    r"|(?<!\\)<(?P<tag>sup|sub|b|i|u|s|em|strong|del)>(?P<tagged>[^<\n]*)(?<!\\)</(?P=tag)>"
)
_MAY_HAVE_MARKUP = re.compile(r"[\\`*~<$]")
# Inline code is matched only to be passed over.
_BETWEEN_DOLLARS = re.compile(r"`[^`\n]+`|(?<![\\$])\$([^$\n]+)\$(?!\$)")


class Run(NamedTuple):
    # What it shows. For a formula, its LaTeX.
    text: str
    # "markup" is a sign that the model escaped itself, a line break, or the mark at either end of emphasis.
    kind: Literal["text", "literal", "formula", "code", "markup"] = "text"
    # Such as "bold" or "raised", with spaces between several.
    style: str = ""
    # How Markdown spells it, unless it is text or literal.
    markdown: str = ""


def read_runs(line: str, *, literal: bool = False) -> tuple[Run, ...]:
    """`literal` text is a PDF's own, so nothing in it is markup."""
    if literal or not _MAY_HAVE_MARKUP.search(line):
        return (Run(line, "literal" if literal else "text"),)
    return tuple(_runs(line, with_formulas_filled(line), 0, len(line), ""))


def with_formulas_filled(text: str) -> str:
    """Models also write `$ x $`. Its inner spaces become letters, so that `FORMULA` finds it at the same place."""
    return _BETWEEN_DOLLARS.sub(_filled, text) if "$" in text else text


def bare_latex(text: str) -> str | None:
    """The formula without its delimiters, or None if the text holds several formulas."""
    text = text.strip()
    for opening, closing in _DELIMITERS:
        if text.startswith(opening):
            inner = text[len(opening) :].removesuffix(closing)
            return None if closing in inner.replace("\\$", "") else inner.strip()
    return text


def _runs(line: str, filled: str, start: int, end: int, style: str) -> Iterator[Run]:
    for match in (_IN_EMPHASIS if style else _MARKUP).finditer(filled, start, end):
        yield Run(line[start : match.start()], "text", style)
        written, start = line[slice(*match.span())], match.end()
        if match["formula"]:
            latex = bare_latex(written) or ""
            yield Run(latex, "formula", style, written if written.startswith(("$$", "\\")) else f"${latex}$")
        elif match["code"]:
            yield Run(written[1:-1], "code", style, written)
        elif match["escaped"] or match["line_break"]:
            yield Run(written.replace("\\", "") if match["escaped"] else "\n", "markup", style, written)
        else:
            first, last = match.span("marked" if match["mark"] else "tagged")
            yield Run("", "markup", "", line[match.start() : first])
            yield from _runs(line, filled, first, last, _STYLES[match["mark"] or match["tag"]])
            yield Run("", "markup", "", line[last:start])
    yield Run(line[start:end], "text", style)


def _filled(match: re.Match[str]) -> str:
    """Two prices in one line stay as they are."""
    inner, line = (match[1] or "").strip(), match.string
    before, after = line[max(0, match.start() - 2) : match.start()], line[match.end() : match.end() + 2]
    has_latex = re.search(r"[\\^_]", inner)
    has_words = re.search(r"(?<![\\{a-zA-Z])[a-zA-Z]{3}|[^\x00-\x7f]", inner)
    beside_amount = re.search(r"\d ?$", before) or re.match(r" ?\d", after)
    touches_a_digit = before[-1:].isdigit() or after[:1].isdigit()
    # As in "$5, as $x$".
    opens_with_a_price = inner[:1].isdigit() and match[1][0] != " " == match[1][-1] and not has_latex
    if (
        not inner
        or inner.endswith("\\")
        or touches_a_digit
        or opens_with_a_price
        or (not has_latex and (has_words or beside_amount))
    ):
        return match[0]
    return f"${'x' * len(match[1])}$"
