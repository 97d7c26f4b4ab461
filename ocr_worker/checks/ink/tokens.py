"""A region's text as the tokens that should each be one run of ink."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ocr_worker.checks.ink.widths import SIDE_SPACE, formula_width, word_width
from ocr_worker.markup.scripts import IDEOGRAPHS
from ocr_worker.markup.words import text_words
from ocr_worker.model.region import Word

_CLOSING, _OPENING = "，。、；：！？）」』》】”’．", "（「『《【“‘"
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
_LOW_SIGNS = " .,:;_·…-–—−‐"
# A model seldom counts these right, and their marks may be too small to see. They are as unsure as a formula.
_ORNAMENT = re.compile(r"[*=~]+")
# The script is told from so many words. A text is Chinese or Japanese if this share of their characters is.
_WORDS_SAMPLED, _IDEOGRAPHIC_SHARE = 60, 0.25
# Variances of a width, in square ems: from where a word's ink begins and ends, and from the spacing of each ideograph.
# An edge is rough beside an ideograph, whose ink does not fill its square, and at a colon, which may stand apart.
_SHARP_EDGES, _ROUGH_EDGES, _TRACKING_VARIANCE = 0.004, 0.04, 0.0004
# The standard deviation of a formula's width, as a share of our guess.
_FORMULA_SPREAD = 0.3
# In ems. Full-width punctuation fills only a corner of its square, and typesetters part ideographs from other letters.
_BLANK_IN_PUNCTUATION, _GAP_BETWEEN_SCRIPTS = 0.6, 0.15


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
    # A word that is in no token is all dots, dashes or colons.
    words: list[str]
    tokens: list[Token]
    # For each token, the line of the text that it stands in.
    lines: list[int]
    is_ideographic: bool
    is_right_to_left: bool


def unplaced_words(words: Sequence[str]) -> tuple[Word, ...]:
    return tuple(Word(word, None) for word in words)


def read_text(text: str) -> Text:
    found = text_words(text)
    words = [word.text for word in found]
    sample = "".join(words[:: 1 + len(words) // _WORDS_SAMPLED])
    ideographs = 0 if sample.isascii() else len(_IDEOGRAPH.findall(sample))
    directions = [] if sample.isascii() else list(map(unicodedata.bidirectional, sample))
    is_ideographic = ideographs > _IDEOGRAPHIC_SHARE * len(sample)
    tokens: list[Token] = []
    for index, (word, _, is_formula, follows_a_space) in enumerate(found):
        if is_formula or _ORNAMENT.fullmatch(word):
            width = formula_width(word)
            tokens.append(Token(index, index + 1, width, _ROUGH_EDGES + (_FORMULA_SPREAD * width) ** 2, True))
        elif word.strip(_LOW_SIGNS):
            width, variance = word_width(word)
            width -= _BLANK_IN_PUNCTUATION * (is_ideographic and word in _CLOSING + _OPENING and width == 1)
            if ideographs and tokens and not follows_a_space and _goes_on(tokens[-1], words, index):
                phrase = tokens.pop()
                is_other_script = not (_IDEOGRAPH.match(word) and _IDEOGRAPH.match(words[index - 1]))
                width += phrase.width + _GAP_BETWEEN_SCRIPTS * is_other_script
                variance += phrase.variance + _TRACKING_VARIANCE * width + _ROUGH_EDGES * is_other_script
                tokens.append(Token(phrase.first, index + 1, width, variance))
            else:
                edges = _ROUGH_EDGES if ideographs or word[-1] == ":" else _SHARP_EDGES
                tokens.append(Token(index, index + 1, width - SIDE_SPACE, variance + edges))
    is_right_to_left = directions.count("R") + directions.count("AL") > directions.count("L")
    return Text(words, tokens, [found[token.first].line for token in tokens], is_ideographic, is_right_to_left)


def _goes_on(token: Token, words: list[str], index: int) -> bool:
    """Whether no gap is expected between the token and this word."""
    before, word = words[index - 1], words[index]
    if token.is_formula or token.end != index or word[0] in _OPENING:
        return False
    return word in _CLOSING or before[-1] not in _CLOSING
