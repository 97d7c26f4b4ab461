"""The words that a region's text says are printed, without its markup."""

import html
import itertools
import re
from collections.abc import Sequence
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from ocr_worker.markup.inline import FORMULA, with_formulas_filled
from ocr_worker.markup.scripts import IDEOGRAPHS, has_no_spaces

_MARKUP = re.compile(
    r"^ {0,3}(?:`{3,}.*|#{1,6}(?= )|[: ]*-{3}[-: ]*$)"
    r"|</?(?:t(?:able|head|body|foot|[rdh])|caption|br|div|p)(?:[ /][^<>]*)?>"
    r"|!\[[^\]\n]*\]\([^)\n]*\)",
    re.MULTILINE,
)
_PIPE_ROW = re.compile(r"^ *\|.*\| *$", re.MULTILINE)
_MARKUP_IN_A_WORD = re.compile(r"</?(?:su[bp]|[biu]|em|strong)>|\*\*|`|\\(?=[*_#<>|.~&+-])")
_TAG, _ENTITY = re.compile(r"</?(?:su[bp]|[biu]|em|strong)>"), re.compile(r"&#?\w+;")
_LEADER = r"[._·…](?: ?[._·…]){3,}"
_WORD = re.compile(
    rf"(?P<formula>[(\[]?(?:{FORMULA})[.,;:)\]]*)|(?P<leader>{_LEADER})|[{IDEOGRAPHS}]"
    rf"|(?:(?!{FORMULA}|{_LEADER})[^\s{IDEOGRAPHS}])+"
)
_NEEDS_SEARCH = re.compile(rf"[$\\{IDEOGRAPHS}]|{_LEADER}")


class TextWord(NamedTuple):
    text: str
    line: int
    is_formula: bool = False
    follows_a_space: bool = True


def printed_words(text: str) -> list[str]:
    return [word.text for word in text_words(text)]


def words_by_line(text: str) -> list[list[str]]:
    """Its printed words. Each row of a table counts as a line."""
    lines = itertools.groupby(text_words(text.replace("</tr>", "</tr>\n")), lambda word: word.line)
    return [[word.text for word in line] for _, line in lines]


def word_offsets(text: str) -> list[list[tuple[int, int]]] | None:
    """For each printed word, where each of its characters but spaces starts and ends. None if that cannot be told."""
    masked = _TAG.sub(lambda each: " " * len(each[0]), _MARKUP.sub(lambda each: " " * len(each[0]), text))
    masked = _ENTITY.sub(lambda each: html.unescape(each[0]).ljust(len(each[0]), "\0"), masked)
    offsets, position = list[list[tuple[int, int]]](), 0
    for word in printed_words(text):
        offsets.append([])
        for character in "".join(word.split()):
            if (start := masked.find(character, position)) < 0 or any(map(str.isalnum, masked[position:start])):
                return None
            position = start + 1
            while masked[position : position + 1] == "\0":
                position += 1
            offsets[-1].append((start, position))
    return offsets


def with_word_replaced(text: str, index: int, new: str) -> str | None:
    """The text with that one of its printed words changed, and all its markup kept. None if markup cuts the word."""
    words = printed_words(text)
    wanted = [*words[:index], *printed_words(new), *words[index + 1 :]]
    spellings = {words[index]: new, html.escape(words[index], quote=False): html.escape(new, quote=False)}
    earlier = sum(each.count(words[index]) for each in words[:index])
    for old, spelled in spellings.items():
        # It is found once for each earlier word that holds it, and perhaps in a tag, as the 2 of colspan="2".
        for match in itertools.islice(re.finditer(re.escape(old), text), earlier, None):
            for each in dict.fromkeys((html.escape(new, quote=False), spelled) if "<td" in text else (spelled,)):
                before, after = text[: match.start()], text[match.end() :]
                # A word that is removed takes a space with it.
                after = after.removeprefix(" ") if not new and before[-1:] in " \n>" else after
                if printed_words(changed := before + each + after) == wanted:
                    return changed
    return None


def with_line_breaks(text: str, index: int, lines: Sequence[str], *, is_table: bool) -> str | None:
    """The text with that one of its printed words cut into these lines. None unless the word is in a table."""
    if not (spaced := with_word_replaced(text, index, " ".join(lines))):
        return None
    first = Prefix.similarity(text, spaced)
    before = text[:first]
    is_in_a_cell = max(before.rfind("<td"), before.rfind("<th")) > before.rfind("</table")
    if is_in_a_cell or before.rpartition("\n")[2].lstrip().startswith("|"):
        return before + spaced[first:].replace(" ", "<br>", len(lines) - 1)
    return spaced if is_table else None


def joined(words: Sequence[str]) -> str:
    """With spaces between them, except in a script that has none."""
    spaces = (" " * (not (has_no_spaces(one[-1]) or has_no_spaces(two[0]))) for one, two in itertools.pairwise(words))
    return "".join(space + word for space, word in zip(("", *spaces), words, strict=False))


def text_words(text: str) -> list[TextWord]:
    if text.startswith("```") and text.count("```") <= 2:
        # In code, what looks like markup is printed.
        return _split(text.partition("\n")[2].removesuffix("```"))
    text = _PIPE_ROW.sub(lambda row: row[0].replace("|", " "), text) if "|" in text else text
    plain = _MARKUP.sub(" ", text) if any(sign in text for sign in "`#<!-") else text
    if not _NEEDS_SEARCH.search(plain):
        return _split(_without_markup(plain))
    words, line, position = [], 0, 0
    for match in _WORD.finditer(with_formulas_filled(plain)):
        line, position = line + plain.count("\n", position, match.start()), match.start()
        written = plain[position : match.end()]
        if word := " ".join((written if match.lastgroup else _without_markup(written)).split()):
            words.append(TextWord(word, line, bool(match["formula"]), plain[position - 1].isspace()))
    return words


def _split(text: str) -> list[TextWord]:
    return [TextWord(word, number) for number, line in enumerate(text.split("\n")) for word in line.split()]


def _without_markup(text: str) -> str:
    return html.unescape(_MARKUP_IN_A_WORD.sub("", text))
