"""The forms in which two readings of a word are compared."""

import functools
import re
import unicodedata

from ocr_worker.markup.scripts import IDEOGRAPHS

RAISED_DIGITS = "⁰¹²³⁴⁵⁶⁷⁸⁹"
RAISED = str.maketrans("0123456789", RAISED_DIGITS)
# Many fonts draw these alike.
TWINS = str.maketrans("oOiIl|", "001111")
_SAME_MARKS = dict.fromkeys("−–—‐‑‒―\xad", "-") | dict.fromkeys("’‘ʼ´`′", "'") | dict.fromkeys("“”„″", '"')
_SAME_MARKS |= {"。": ".", "、": ",", "⁄": "/", "×": "x", "º": "°", "△": "▲"}
# From Cyrillic to Khmer, and Korean. The second reader knows Latin and Greek letters, Chinese and Japanese.
_UNKNOWN_LETTER = re.compile("[\u0400-\u17ff\uac00-\ud7af\ufb1d-\ufdff\ufe70-\ufeff]")
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")


@functools.lru_cache(1 << 15)
def _plain_character(character: str) -> str:
    if character in RAISED_DIGITS or character in _SAME_MARKS:
        return _SAME_MARKS.get(character, character)
    return "".join(_SAME_MARKS.get(each, each) for each in unicodedata.normalize("NFKC", character))


def plain(text: str) -> str:
    """With ordinary characters for ligatures, fractions and full-width forms, and one kind of dash and of quote."""
    return text if text.isascii() else "".join(map(_plain_character, unicodedata.normalize("NFC", text)))


@functools.lru_cache(4096)
def key_of(text: str) -> str:
    """What two readings of one word nearly always share: its letters and digits, without case, accents and twins."""
    bare = text if text.isascii() else unicodedata.normalize("NFKD", plain(text))
    return "".join(filter(str.isalnum, bare)).lower().translate(TWINS)


@functools.lru_cache(4096)
def is_ideograph(character: str) -> bool:
    return character.isalpha() and bool(_IDEOGRAPH.match(character))


def has_unknown_letters(text: str) -> bool:
    return not text.isascii() and any(map(str.isalpha, _UNKNOWN_LETTER.findall(text)))
