"""One line's text as runs: plain text, emphasis, code and formulas. This is the only definition of a formula."""

import itertools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from ocr_worker.markup.marks import TAG_CHARACTERS, State, has_marks, stretches_of, without_marks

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
_EDGE = rf"[\w{TAG_CHARACTERS}]"
# Emphasis must start and end at the edges of words, unlike the stars in 20*30*40.
_MARKUP = re.compile(
    rf"{_VERBATIM}|(?<![0-9A-Za-z*~\\])(?P<mark>\*\*\*|\*\*|\*|~~)"
    rf"(?P<marked>{_EDGE}(?:[^*~\n]*{_EDGE})?|{_EDGE}[^*~\n]*[.:!?)](?=[*~]+(?:\s|$)))(?P=mark)(?![0-9A-Za-z*~])"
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
    # A link's address, which may be followed.
    link: str = ""
    # The name of a footnote: for its mark in the text, and for its own label.
    cites: str = ""
    note: str = ""


def read_runs(line: str, *, literal: bool = False) -> tuple[Run, ...]:
    """`literal` text is a PDF's own, so nothing in it is markup."""
    if literal or not _MAY_HAVE_MARKUP.search(line):
        runs: tuple[Run, ...] = (Run(line, "literal" if literal else "text"),)
    else:
        runs = tuple(_runs(line, with_formulas_filled(line), 0, len(line), ""))
    return tuple(_with_states(runs)) if has_marks(line) else runs


def _with_states(runs: Sequence[Run]) -> Iterator[Run]:
    """Cut where a mark starts or ends, with the markup for each."""
    pieces, state = [], State()
    for run in runs:
        if run.markdown:
            pieces.append((run._replace(text=without_marks(run.text), markdown=without_marks(run.markdown)), state))
        for text, state in stretches_of(run.text, state):  # noqa: B020
            pieces += [(run._replace(text=text), state)] * bool(text and not run.markdown)
    groups = [(state, [run for run, _ in own]) for state, own in itertools.groupby(pieces, lambda each: each[1])]
    shown = ["", *("".join(each.markdown or each.text for each in own) for _, own in groups), ""]
    for index, (state, own) in enumerate(groups):
        yield from _in_state(own, state, shown[index][-1:], shown[index + 2][:1])


def _in_state(runs: list[Run], state: State, before: str, after: str) -> list[Run]:
    """`before` and `after` are the characters beside them."""
    text = "".join(each.text for each in runs)
    if state.cites or state.note:
        spelled = f"[^{state.cites}]" if state.cites else f"[^{state.note}]:"
        return [Run(unicodedata.normalize("NFKC", text), "markup", "raised", spelled, "", state.cites, state.note)]
    if state.is_struck and "struck" not in runs[0].style:
        runs = [each._replace(style=f"{each.style} struck".lstrip()) for each in runs]
        # A renderer takes no tildes between a letter and a sign.
        edges = ((before, text[0]), (after, text[-1]))
        needs_tags = any(outer == "~" or (outer.isalnum() and not inner.isalnum()) for outer, inner in edges)
        opening, closing = ("<del>", "</del>") if needs_tags or "~" in text else ("~~", "~~")
        runs = [Run("", "markup", "", opening), *runs, Run("", "markup", "", closing)]
    if state.is_live:
        linked = (each._replace(link=state.link) for each in runs)
        return [Run("", "markup", "", "["), *linked, Run("", "markup", "", f"]({state.link})")]
    return [*runs, Run(" ("), Run(state.link, "code", "", f"`{state.link}`"), Run(")")] if state.link else runs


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
