"""Compares a PDF's text layer with what the model read."""

import difflib
import html
import re
import unicodedata
from collections import Counter
from dataclasses import replace

from ocr_worker.checks.check import Check, Checking, Prepared
from ocr_worker.checks.text_layer import LayerText
from ocr_worker.documents.source import SourceFile
from ocr_worker.model.findings import Finding
from ocr_worker.runtime.concurrency import off_loop
from ocr_worker.structure.hyphens import hyphen_joint

_NUMBER = re.compile(r"(?:(?<![\w)])-(?=\d))?\d+(?:[.,]\d+)*")
_LABELLED = re.compile(rf"(?<!\w)(?P<label>[^\W\d_]++)[\s:=$€£¥]*+(?P<numbers>(?:{_NUMBER.pattern}\s*)+)")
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


def _compare_numbers(layer: str, read: str) -> tuple[Finding, ...]:
    texts = [_with_plain_digits(each) for each in (layer, html.unescape(re.sub(r"</?t\w*\b[^>]*>", " ", read)))]
    in_layer, in_answer = (Counter(_NUMBER.findall(text)) for text in texts)
    if in_layer == in_answer:
        in_layer, in_answer = _with_labels(*texts)
    if in_layer == in_answer:
        return ()
    ours, theirs = (
        ", ".join(list(each.elements())[:10]) or "nothing" for each in (in_answer - in_layer, in_layer - in_answer)
    )
    return (Finding("number_mismatch", f"The model read {ours} where the PDF has {theirs}."),)


def _with_labels(first: str, second: str) -> tuple[Counter[str], Counter[str]]:
    """Each text's numbers with the word before them, as in "Net 100", where both have that word before as many.

    Their order alone says nothing, because a PDF may keep a table's columns in any order.
    """
    ours, theirs = (
        [(each["label"], each["numbers"].split()) for each in _LABELLED.finditer(text)] for text in (first, second)
    )
    shapes = [Counter((label, len(numbers)) for label, numbers in each) for each in (ours, theirs)]

    def comparable(found: list[tuple[str, list[str]]]) -> Counter[str]:
        return Counter(
            " ".join([label, *numbers])
            for label, numbers in found
            if shapes[0][label, len(numbers)] == shapes[1][label, len(numbers)]
        )

    return comparable(ours), comparable(theirs)


def _looks_like_text(layer: str) -> bool:
    """A font with a wrong character map tends to give a jumble of punctuation."""
    marks = [each for each in layer if not each.isspace() and each not in ".,"]
    return sum(each.isalnum() for each in marks) >= 0.5 * len(marks)


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text[:600]).casefold()))[:300]


def _with_plain_digits(text: str) -> str:
    return unicodedata.normalize("NFKC", text).replace("−", "-").replace("–", "-")


def _with_numbers_checked(read: Prepared) -> Prepared:
    region = read.region
    if not read.layer or region.status != "ok" or region.kind == "formula":
        return read
    mismatches = _compare_numbers(read.layer.text, region.text)
    if not mismatches and region.numbers != "doubted" and _NUMBER.search(read.layer.text):
        region = replace(region, numbers="confirmed")
    return replace(read, region=replace(region, warnings=region.warnings + mismatches))


async def _run(read: list[Prepared], _: Checking) -> list[Prepared]:
    return await off_loop(list, map(_with_numbers_checked, read))


CHECK = Check("text layer", 30, lambda options: options.text_layer == "check", _run)
