"""The forms in which two readings of a word are compared. Each keeps the word's length, so indexes carry over."""

import functools
import re
import unicodedata

from ocr_worker.markup.scripts import IDEOGRAPHS

# The characters that make a number's value. The first stands for every other character, and for none.
SYMBOLS = " 0123456789.,-()"
_SAME_MARKS = dict.fromkeys("−–—‐‑‒―", "-") | dict.fromkeys("’‘ʼ´`", "'") | {"。": ".", "、": ","}
# Many fonts draw these alike.
_LOOK_ALIKES = str.maketrans("oil|!", "01111")
_FULL_WIDTH = str.maketrans("0123456789", "０１２３４５６７８９")
# From Cyrillic to Khmer, and Korean. The reader knows Latin and Greek letters, Chinese and Japanese.
_UNKNOWN_LETTER = re.compile("[\u0400-\u17ff\uac00-\ud7af]")
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")


@functools.cache
def _plain_character(character: str) -> str:
    form = unicodedata.normalize("NFKC", character)
    return _SAME_MARKS.get(form, form) if len(form) == 1 else character


def plain(text: str) -> str:
    """With full-width characters as ordinary ones, and one kind of dash."""
    return text if text.isascii() else "".join(map(_plain_character, text))


def folded(text: str) -> str:
    """Also without case, and with the letters that look like 0 and 1 as those digits."""
    return "".join(each.lower()[0] for each in plain(text)).translate(_LOOK_ALIKES)


def symbol_of(character: str) -> int:
    """Its index in `SYMBOLS`."""
    return max(0, SYMBOLS.find(plain(character))) if len(character) == 1 else 0


def has_digit(text: str) -> bool:
    return any(map(str.isdecimal, text))


def is_ideograph(character: str) -> bool:
    return character.isalpha() and bool(_IDEOGRAPH.match(character))


def in_the_width_of(word: str, other: str) -> str:
    """`other` with full-width digits, if `word` has them."""
    return other.translate(_FULL_WIDTH) if any("０" <= each <= "９" for each in word) else other


def has_unknown_letters(text: str) -> bool:
    return bool(_UNKNOWN_LETTER.search(text))
