"""Wrong numbers, planted in a true text as a vision model makes them."""

import random
import re
from typing import NamedTuple

LOOK_ALIKES = dict(zip("0123456789", ("869", "74", "73", "85", "19", "63", "580", "12", "3609", "804"), strict=True))
FAULTS = ("wrong digit", "dropped digit", "added digit", "lost sign", "moved mark", "left out")
_WORD = re.compile(r"<[^>]*>|[^\s<]+")


class Planted(NamedTuple):
    true: str
    # Empty for a number that was left out.
    written: str


def plant(text, fault, seed, share=1 / 3):
    """The text with this fault in about that share of the words that can have it, and those words."""
    chance, planted = random.Random(f"{seed} {fault} {text}"), []

    def spoil(match):
        word = match[0]
        if word.startswith("<") or (written := _spoilt(word, fault, chance)) in (None, word) or chance.random() > share:
            return word
        planted.append(Planted(word, written))
        return written

    return _WORD.sub(spoil, text), planted


def _spoilt(word, fault, chance):
    if not (digits := [index for index, each in enumerate(word) if each in LOOK_ALIKES]):
        return None
    at = chance.choice(digits)
    if fault == "wrong digit":
        return word[:at] + chance.choice(LOOK_ALIKES[word[at]]) + word[at + 1 :]
    if fault == "dropped digit":
        return word[:at] + word[at + 1 :] if len(digits) > 1 else None
    if fault == "added digit":
        return word[:at] + chance.choice([word[at], *"01"]) + word[at:]
    if fault == "lost sign":
        return word.strip("-()") if re.fullmatch(r"-[\d.,]+|[\d.,]+-|\([\d.,]+\)", word) else None
    if fault == "moved mark":
        return re.sub(r"(?<=\d)([.,])(\d)(?=\d\D*$)", r"\2\1", word)
    return "" if re.fullmatch(r"[-($]*\d[\d.,]*[-)%]?", word) else None
