"""A region's text as its printed words, and as the tokens that should each be one run of ink."""

import html
import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from rapidfuzz.distance import Prefix

from ocr_worker.checks.ink.widths import SIDE_SPACE, formula_width, word_width
from ocr_worker.markup.inline import FORMULA, with_formulas_filled
from ocr_worker.model.region import Word
from ocr_worker.model.scripts import IDEOGRAPHS

_MARKUP = re.compile(
    r"^ {0,3}(?:`{3,}.*|#{1,6}(?= )|[: ]*-{3}[-: ]*$)"
    r"|</?(?:t(?:able|head|body|foot|[rdh])|caption|br|div|p)(?:[ /][^<>]*)?>"
    r"|!\[[^\]\n]*\]\([^)\n]*\)",
    re.MULTILINE,
)
_PIPE_ROW = re.compile(r"^ *\|.*\| *$", re.MULTILINE)
_MARKUP_IN_A_WORD = re.compile(r"</?(?:su[bp]|[biu]|em|strong)>|\*\*|`|\\(?=[*_#<>|.~&+-])")
_LEADER = r"[._·…](?: ?[._·…]){3,}"
_CLOSING, _OPENING = "，。、；：！？）」』》】”’．", "（「『《【“‘"
_WORD = re.compile(
    rf"(?P<formula>[(\[]?(?:{FORMULA})[.,;:)\]]*)|(?P<leader>{_LEADER})|[{IDEOGRAPHS}]"
    rf"|(?:(?!{FORMULA}|{_LEADER})[^\s{IDEOGRAPHS}])+"
)
_NEEDS_SEARCH = re.compile(rf"[$\\{IDEOGRAPHS}]|{_LEADER}")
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


class _Word(NamedTuple):
    text: str
    line: int
    is_formula: bool = False
    follows_a_space: bool = True


def printed_words(text: str) -> list[str]:
    return [word.text for word in _words(text)]


def words_by_line(text: str) -> list[list[str]]:
    """Its printed words. Each row of a table counts as a line."""
    lines = itertools.groupby(_words(text.replace("</tr>", "</tr>\n")), lambda word: word.line)
    return [[word.text for word in line] for _, line in lines]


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


def unplaced_words(words: Sequence[str]) -> tuple[Word, ...]:
    return tuple(Word(word, None) for word in words)


def read_text(text: str) -> Text:
    found = _words(text)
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


def _words(text: str) -> list[_Word]:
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
            words.append(_Word(word, line, bool(match["formula"]), plain[position - 1].isspace()))
    return words


def _split(text: str) -> list[_Word]:
    return [_Word(word, number) for number, line in enumerate(text.split("\n")) for word in line.split()]


def _without_markup(text: str) -> str:
    return html.unescape(_MARKUP_IN_A_WORD.sub("", text))


def _goes_on(token: Token, words: list[str], index: int) -> bool:
    """Whether no gap is expected between the token and this word."""
    before, word = words[index - 1], words[index]
    if token.is_formula or token.end != index or word[0] in _OPENING:
        return False
    return word in _CLOSING or before[-1] not in _CLOSING
