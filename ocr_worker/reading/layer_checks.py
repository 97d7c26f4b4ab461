"""Holding a PDF's text layer and the model's reading against each other."""

import difflib
import html
import re
import unicodedata
from collections import Counter

from ocr_worker.notices import Notice
from ocr_worker.words import join_at_hyphen

_NUMBER = re.compile(r"(?:(?<![\w)])-(?=\d))?\d+(?:[.,]\d+)*")
_LEAST_TO_PROVE = 24


def layer_words(text: str) -> str:
    """A text layer marks each hyphen at the end of a line as a soft one."""
    joined, *rest = text.split("\xad")
    for piece in rest:
        joined = join_at_hyphen(joined, piece, text)
    return joined


def can_prove_a_font(text: str) -> bool:
    return len(_letters(text)) >= _LEAST_TO_PROVE


def agree(layer: str, read: str) -> bool:
    return difflib.SequenceMatcher(None, _letters(layer), _letters(read), autojunk=False).ratio() >= 0.95


def compare_numbers(layer: str, read: str) -> tuple[Notice, ...]:
    in_layer, in_answer = _numbers(layer), _numbers(html.unescape(re.sub(r"</?t\w*\b[^>]*>", " ", read)))
    if in_layer == in_answer:
        return ()
    ours, theirs = (
        ", ".join(list(each.elements())[:10]) or "nothing" for each in (in_answer - in_layer, in_layer - in_answer)
    )
    return (Notice("number_mismatch", f"The model read {ours} where the PDF has {theirs}."),)


def looks_like_text(layer: str) -> bool:
    """A font with a wrong character map tends to give a jumble of punctuation."""
    marks = [each for each in layer if not each.isspace() and each not in ".,"]
    return sum(each.isalnum() for each in marks) >= 0.5 * len(marks)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text[:600]).casefold()))[:300]


def _numbers(text: str) -> Counter[str]:
    return Counter(_NUMBER.findall(unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")))
