"""A region's text for comparing and for plain outputs."""

import re
import unicodedata

from ocr_worker.markup.lines import HEADING_MARKS
from ocr_worker.model.region import Region

_ESCAPE = re.compile(r"\\([!-/:-@\[-`{-~])")


def plain_text(region: Region) -> str:
    """On one line, without a heading's marks or emphasis around the whole."""
    text = " ".join(region.text.split())
    if not region.is_plain_text or region.formatted:
        text = text[marks.end() :] if (marks := HEADING_MARKS.match(text)) else text
        text = re.sub(r"^\*\*([^*]+)\*\*$", r"\1", text)
    return _ESCAPE.sub(r"\1", text) if region.formatted and "$" not in text else text


def letters_and_digits(text: str) -> str:
    """What stays the same when two readings of one text differ in case, spacing, punctuation or width."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", text).casefold()))
