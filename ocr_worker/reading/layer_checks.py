"""Holding a PDF's text layer and the model's reading against each other."""

import difflib
import html
import re
import unicodedata
from collections import Counter
from dataclasses import replace

from ocr_worker.model.warnings import JobWarning
from ocr_worker.rendering.values import LayerText, SourceFile
from ocr_worker.structure.hyphens import hyphen_joint

_NUMBER = re.compile(r"(?:(?<![\w)])-(?=\d))?\d+(?:[.,]\d+)*")
_LEAST_TO_PROVE = 24


def tidied(layer: LayerText, source: SourceFile) -> LayerText | None:
    """With the words joined that a line's end broke. None for a layer that does not look like text."""
    # A text layer marks each hyphen at the end of a line as a soft one.
    joined, *rest = layer.text.split("\xad")
    for piece in rest:
        drops_hyphen, separator = hyphen_joint(joined, piece, layer.text)
        joined += ("" if drops_hyphen else "-") + separator + piece
    # A font that is proved in one file says nothing about a font of the same name in another.
    fonts = frozenset(f"{source.path} {font}" for font in layer.fonts)
    return replace(layer, text=joined, fonts=fonts) if _looks_like_text(layer.text) else None


def can_prove_a_font(text: str) -> bool:
    return len(_letters(text)) >= _LEAST_TO_PROVE


def agree(layer: str, read: str) -> bool:
    return difflib.SequenceMatcher(None, _letters(layer), _letters(read), autojunk=False).ratio() >= 0.95


def compare_numbers(layer: str, read: str) -> tuple[JobWarning, ...]:
    in_layer, in_answer = _numbers(layer), _numbers(html.unescape(re.sub(r"</?t\w*\b[^>]*>", " ", read)))
    if in_layer == in_answer:
        return ()
    ours, theirs = (
        ", ".join(list(each.elements())[:10]) or "nothing" for each in (in_answer - in_layer, in_layer - in_answer)
    )
    return (JobWarning("number_mismatch", f"The model read {ours} where the PDF has {theirs}."),)


def _looks_like_text(layer: str) -> bool:
    """A font with a wrong character map tends to give a jumble of punctuation."""
    marks = [each for each in layer if not each.isspace() and each not in ".,"]
    return sum(each.isalnum() for each in marks) >= 0.5 * len(marks)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text[:600]).casefold()))[:300]


def _numbers(text: str) -> Counter[str]:
    return Counter(_NUMBER.findall(unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")))
