"""Escaping a line so that a Markdown renderer shows it as it was printed, with as few backslashes as will do."""

import html
import re

_TAGS_MEANT = "sup|sub|b|i|u|s|em|strong|del"
_INLINE_MATH = r"(?<![\\$\d])\$(?=[^\s$])[^$\n]*?(?<=[^\s\\])\$(?![\d$])"
# The markup that a model means. Emphasis must start and end at the edges of words, unlike the stars in 20*30*40.
_MARKUP_MEANT = re.compile(
    rf"(?P<kept>(?<![\w`\\])`[^`\s][^`\n]*(?<!\s)`(?![\w`])|\$\$.+?\$\$|{_INLINE_MATH}|"
    r"\\\((?:(?!\\\().)+?\\\)|\\\[(?:(?!\\\[).)+?\\\]"
    r"|(?<!\\)(?:\\\$|(?:\\_){2,})|(?<!\\)<br ?/?>)"
    r"|(?<![0-9A-Za-z*~\\])(?P<mark>\*\*\*|\*\*|\*|~~)(?P<marked>\w(?:[^*~\n]*\w)?|\w[^*~\n]*[.:!?)](?=[*~]+(?:\s|$)))"
    r"(?P=mark)(?![0-9A-Za-z*~])"
    rf"|(?<!\\)<(?P<tag>{_TAGS_MEANT})>(?P<tagged>[^<\n]*)(?<!\\)</(?P=tag)>"
)
_SPECIAL = re.compile(r"[\\`*_~<&\[$]")
_PUNCTUATION = frozenset("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")
_TAG_OR_ADDRESS = re.compile(r"<(?:[A-Za-z/!?][^>]*>|[^\s<>]+@[^\s<>]+>)")
_ENTITY = re.compile(r"&#?\w+;")
_PAIRED_MARKS = re.compile(r"\*+|_+|~+|`+")
# What would start a heading, a quote, a fence, an HTML block, a link's definition, a rule or a list.
_BLOCK_START = re.compile(r"#{1,6}(?:\s|$)|>|~~~|```|<[A-Za-z/!?]|\[[^\]]+\]:|([-*_])(?:\s*\1){2,}\s*$|[-+*](?:\s|$)")
_NUMBERED_START = re.compile(r"\d{1,9}(?=[.)](?:\s|$))")


def escape_inline(line: str, *, literal: bool, joined: bool = False) -> str:
    """`literal` text has no markup at all. A `joined` line shares its paragraph with text that is not known here."""
    if not _SPECIAL.search(line):
        return line
    markup: set[int] = set()
    for match in () if literal else _MARKUP_MEANT.finditer(line):
        inner = match.span("marked" if match["mark"] else "tagged") if not match["kept"] else (0, 0)
        markup |= set(range(*match.span())) - set(range(*inner))
        if not match["kept"]:
            # Formulas and code inside emphasis.
            found = (each for each in _MARKUP_MEANT.finditer(line, *inner) if each["kept"])
            markup.update(index for each in found for index in range(*each.span()))
    active = _paired_marks(line, markup, joined)
    active |= {match.start() for match in _SPECIAL.finditer(line) if _is_active(line, match.start(), literal, joined)}
    active -= markup
    return "".join(f"\\{each}" if index in active else each for index, each in enumerate(line))


def escape_start(line: str) -> str:
    """For a line that `escape_inline` has been over, and that must not start a block of its own."""
    if number := _NUMBERED_START.match(line):
        return f"{number[0]}\\{line[number.end() :]}"
    return f"\\{line}" if _BLOCK_START.match(line) else line


def _is_active(line: str, index: int, literal: bool, joined: bool) -> bool:
    match line[index]:
        case "\\":
            return line[index + 1 : index + 2] in _PUNCTUATION or (joined and index == len(line) - 1)
        case "<":
            return bool(_TAG_OR_ADDRESS.match(line + ">" * joined, index))
        case "&":
            return bool((entity := _ENTITY.match(line, index)) and html.unescape(entity[0]) != entity[0])
        case "[":
            return "](" in line[index:] or (joined and "]" not in line[index:])
        case "$":
            return literal and bool("$$" in line or re.search(_INLINE_MATH, line))
    return False


def _paired_marks(line: str, markup: set[int], joined: bool) -> set[int]:
    """Where *, _, ~ and ` stand so that one could open a span and a later one close it."""
    active: set[int] = set()
    runs = list(_PAIRED_MARKS.finditer(line))
    for mark in {run[0][0] for run in runs}:
        opens, closes, usable = [], [], []
        for run in (each for each in runs if each[0][0] == mark):
            before, after = line[run.start() - 1 : run.start()].strip(), line[run.end() : run.end() + 1].strip()
            if mark == "`" or ((before or after) and not (mark == "_" and before.isalnum() and after.isalnum())):
                usable.append(run)
                opens += [run.start()] if after or mark == "`" else []
                closes += [run.start()] if before or mark == "`" else []
        if joined or (opens and closes and opens[0] < closes[-1]):
            active.update(index for run in usable for index in range(*run.span()))
    return active - markup
