"""A region's text as its printed words, and as the tokens that should each be one run of ink."""

import html
import re
import unicodedata
from collections.abc import Container
from dataclasses import dataclass
from typing import NamedTuple

from ocr_worker.alignment.widths import SIDE_SPACE, formula_width, word_width
from ocr_worker.model.scripts import IDEOGRAPHS

_MARKUP = re.compile(
    r"^ {0,3}(?:`{3,}.*|#{1,6}(?= )|[: ]*-{3}[-: ]*$)"
    r"|</?(?:t(?:able|head|body|foot|[rdh])|caption|br|div|p)(?:[ /][^<>]*)?>"
    r"|!\[[^\]\n]*\]\([^)\n]*\)",
    re.MULTILINE,
)
_PIPE_ROW = re.compile(r"^ *\|.*\| *$", re.MULTILINE)
_MARKUP_IN_A_WORD = re.compile(r"</?(?:su[bp]|[biu]|em|strong)>|\*\*|`|\\(?=[*_#<>|.~&+-])")
# A dollar sign that is followed by a digit closes no formula: "$5 and $10".
_FORMULA = r"\$\$[^$]+\$\$|(?<!\\)\$(?![\d.,]+ [a-z]{2})[^$\n]{1,400}(?<!\\)\$(?!\d)|\\\(.{1,400}?\\\)"
_LEADER = r"[._·…](?: ?[._·…]){3,}"
_CLOSING, _OPENING = "，。、；：！？）」』》】”’．", "（「『《【“‘"
_WORD = re.compile(
    rf"(?P<formula>[(\[]?(?:{_FORMULA})[.,;:)\]]*)|(?P<leader>{_LEADER})|[{IDEOGRAPHS}]"
    rf"|(?:(?!{_FORMULA}|{_LEADER})[^\s{IDEOGRAPHS}])+"
)
_NEEDS_SEARCH = re.compile(rf"[$\\{IDEOGRAPHS}]|{_LEADER}")
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
_LOW_SIGNS = " .,_·…-–—−‐"


class Token(NamedTuple):
    """A word, or in Chinese and Japanese a phrase between two punctuation marks."""

    # Its words' indexes.
    first: int
    end: int
    width: float
    variance: float
    is_formula: bool = False


@dataclass(frozen=True)
class Text:
    # A word that is in no token is all dots or dashes.
    words: list[str]
    tokens: list[Token]
    is_ideographic: bool
    is_right_to_left: bool


def printed_words(text: str) -> list[str]:
    return _words(text)[0]


def read_text(text: str) -> Text:
    words, formulas, after_space = _words(text)
    sample = "".join(words[:: 1 + len(words) // 60])
    ideographs = 0 if sample.isascii() else len(_IDEOGRAPH.findall(sample))
    directions = [] if sample.isascii() else list(map(unicodedata.bidirectional, sample))
    is_ideographic = 4 * ideographs > len(sample)
    tokens: list[Token] = []
    for index, word in enumerate(words):
        if index in formulas:
            width = formula_width(word)
            tokens.append(Token(index, index + 1, width, 0.04 + (0.3 * width) ** 2, True))
        elif word.strip(_LOW_SIGNS):
            width, variance = word_width(word)
            # Full-width punctuation fills a corner of its square.
            width -= 0.6 * (is_ideographic and word in _CLOSING + _OPENING and width == 1)
            if ideographs and tokens and index not in after_space and _goes_on(tokens[-1], words, index):
                phrase = tokens.pop()
                is_other_script = not (_IDEOGRAPH.match(word) and _IDEOGRAPH.match(words[index - 1]))
                width += phrase.width + 0.15 * is_other_script
                variance += phrase.variance + 0.0004 * width + 0.04 * is_other_script
                tokens.append(Token(phrase.first, index + 1, width, variance))
            else:
                tokens.append(Token(index, index + 1, width - SIDE_SPACE, variance + (0.04 if ideographs else 0.004)))
    return Text(words, tokens, is_ideographic, directions.count("R") + directions.count("AL") > directions.count("L"))


def _words(text: str) -> tuple[list[str], set[int], Container[int]]:
    """The words; which of them are formulas; and which follow a space."""
    if text.startswith("```") and text.count("```") <= 2:
        # In code, what looks like markup is printed.
        return text.partition("\n")[2].removesuffix("```").split(), set(), range(len(text))
    text = _PIPE_ROW.sub(lambda row: row[0].replace("|", " "), text) if "|" in text else text
    plain = _MARKUP.sub(" ", text) if any(sign in text for sign in "`#<!-") else text
    if not _NEEDS_SEARCH.search(plain):
        return _without_markup(plain).split(), set(), range(len(plain))
    words: list[str] = []
    formulas, after_space = set(), set()
    for match in _WORD.finditer(plain):
        if match["formula"]:
            formulas.add(len(words))
        if plain[match.start() - 1].isspace():
            after_space.add(len(words))
        if word := " ".join((match[0] if match.lastgroup else _without_markup(match[0])).split()):
            words.append(word)
    return words, formulas, after_space


def _without_markup(text: str) -> str:
    return html.unescape(_MARKUP_IN_A_WORD.sub("", text))


def _goes_on(token: Token, words: list[str], index: int) -> bool:
    """Whether no gap is expected between the token and this word."""
    before, word = words[index - 1], words[index]
    if token.is_formula or token.end != index or word[0] in _OPENING:
        return False
    return word in _CLOSING or before[-1] not in _CLOSING
