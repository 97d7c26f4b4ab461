"""Whether a hyphen at the end of a line belongs to the word."""

import functools
import re
from collections.abc import Callable

# Before these, a hyphen stands for the rest of a later word, as in "pre- and post-war" and "Vor- sowie Nachteile".
_CONJUNCTIONS = re.compile(
    "and|n?or|to|versus|vs|und|oder|bis|sowie|bzw|beziehungsweise|resp(?:ektive)?|sondern|et|ou|en|of|och|og|eller"
)
# These also end words, as in "damals" and "dennoch". So they count only after a part of a German noun.
_CONJUNCTIONS_AFTER_A_CAPITAL = ("als", "noch", "wie")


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
        follows_a_capital = bool(first and first[0].istitle()) and left not in ("da", "dam", "den", "so")
        if _CONJUNCTIONS.fullmatch(right) or (follows_a_capital and right in _CONJUNCTIONS_AFTER_A_CAPITAL):
            return False, " "
    return False, ""


@functools.cache
def _english() -> Callable[[str], bool]:
    # Imported here: the list takes a fifth of a second to load, and most pages never need it.
    from spellchecker import SpellChecker

    return SpellChecker(language="en").__contains__
