"""Whether a hyphen at the end of a line belongs to the word."""

import functools
import re
from collections.abc import Callable

_CONJUNCTIONS = frozenset({"and", "or", "to", "und", "oder", "bis", "et", "ou", "en", "of"})


def hyphen_joint(before: str, after: str, context: str) -> tuple[bool, str]:
    """Whether the hyphen after `before` goes, and what stands before `after`. It goes only where there is evidence."""
    first, second = re.search(r"[^\W\d_]*$", before[-60:]), re.match(r"[^\W\d_]*", after)
    left, right = (first[0].lower() if first else ""), (second[0].lower() if second else "")
    text = context.lower()
    # A digit in the same word shows an order number or the like.
    in_code = re.search(r"\d\S*$", before[-30:]) or re.match(r"[^\W\d_]*-?\d", after)
    if left and right and not in_code and f"{left}-{right}" not in text:
        if re.search(rf"\b{left}{right}\b", text) or _english()(left + right):
            return True, ""
        if right in _CONJUNCTIONS:
            return False, " "
    return False, ""


@functools.cache
def _english() -> Callable[[str], bool]:
    # Imported here: the list takes a fifth of a second to load, and most pages never need it.
    from spellchecker import SpellChecker

    return SpellChecker(language="en").__contains__
