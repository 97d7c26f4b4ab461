"""Escaping a line so that a Markdown renderer shows it as it was printed, with as few backslashes as will do."""

import html
import re
from collections.abc import Sequence

from ocr_worker.markup.inline import DOLLAR_FORMULA, Run

_SPECIAL = re.compile(r"[\\`*_~<&\[$]")
_PUNCTUATION = frozenset("!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~")
_TAG_OR_ADDRESS = re.compile(r"<(?:[A-Za-z/!?][^>]*>|[^\s<>]+@[^\s<>]+>)")
_ENTITY = re.compile(r"&#?\w+;")
_FOOTNOTE = re.compile(r"\[\^\w+\]")
_PAIRED_MARKS = re.compile(r"\*+|_+|~+|`+")
# What would start a heading, a quote, a fence, an HTML block, a link's definition, a rule or a list.
_BLOCK_START = re.compile(r"#{1,6}(?:\s|$)|>|~~~|```|<[A-Za-z/!?]|\[[^\]]+\]:|([-*_])(?:\s*\1){2,}\s*$|[-+*](?:\s|$)")
_NUMBERED_START = re.compile(r"\d{1,9}(?=[.)](?:\s|$))")


def runs_markdown(runs: Sequence[Run], *, joined: bool = False) -> str:
    """A `joined` line shares its paragraph with text that is not known here."""
    if len(runs) == 1 and not runs[0].markdown and not _SPECIAL.search(runs[0].text):
        return runs[0].text
    line, markup, active = "", set[int](), set[int]()
    for run in runs:
        active.update(len(line) + index for index, each in enumerate(run.text) if run.link and each in "[]")
        # Beside a link or a footnote's mark, these would make it something else.
        active.update([len(line) - 1] * (run.markdown.startswith("[") and line.endswith("!")))
        active.update([len(line) + len(run.markdown)] * bool(run.cites))
        markup.update(range(len(line), len(line) + len(run.markdown)))
        line += run.markdown or run.text
    active = {each for each in active if line[each : each + 1] in ("[", "]", "!", "(", ":")}
    active |= _paired_marks(line, markup, joined)
    active |= {match.start() for match in _SPECIAL.finditer(line) if _is_active(line, match.start(), joined)}
    # Only a PDF's own text has what looks like a formula and is none.
    if any(each.kind == "literal" for each in runs) and ("$$" in line or re.search(DOLLAR_FORMULA, line)):
        active |= {index for index, each in enumerate(line) if each == "$"}
    active -= markup
    return "".join(f"\\{each}" if index in active else each for index, each in enumerate(line))


def escape_start(line: str) -> str:
    """For a line that `runs_markdown` wrote, and that must not start a block of its own."""
    if number := _NUMBERED_START.match(line):
        return f"{number[0]}\\{line[number.end() :]}"
    return f"\\{line}" if _BLOCK_START.match(line) else line


def _is_active(line: str, index: int, joined: bool) -> bool:
    match line[index]:
        case "\\":
            return line[index + 1 : index + 2] in _PUNCTUATION or (joined and index == len(line) - 1)
        case "<":
            return bool(_TAG_OR_ADDRESS.match(line + ">" * joined, index))
        case "&":
            return bool((entity := _ENTITY.match(line, index)) and html.unescape(entity[0]) != entity[0])
        case "[":
            return "](" in line[index:] or bool(_FOOTNOTE.match(line, index)) or (joined and "]" not in line[index:])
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


def for_xml(text: str) -> str:
    """XML has no way to write some characters."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)
