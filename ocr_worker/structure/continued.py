"""Words that say that a table goes on."""

import re

from ocr_worker.structure.captions import LABEL

_PLAIN = r"continued|cont['’]?d\.?|cont\.|continuation|fortsetzung|continuaci[oó]n|продолжение|[续續]上?表"
# These have other meanings too, as in "Junior Suite". They count only in brackets, or after a table's number.
_AMBIGUOUS = r"cont|suite|continua|segue|[续續続]き?"
_WHERE = r"(?: (?:on|from) (?:the )?(?:next|previous|last|following) page| overleaf| auf der nächsten seite)?"
_IN_BRACKETS = re.compile(rf"[(（\[](?:{_PLAIN}|{_AMBIGUOUS}){_WHERE}[)）\]]", re.IGNORECASE)
_AT_THE_END = re.compile(rf"(?:^|(?<=\W)|(?<=\d))(?:(?P<plain>{_PLAIN})|{_AMBIGUOUS}){_WHERE}[.…]*$", re.IGNORECASE)
_WHOLE_LINE = re.compile(rf"[.…]*(?:table |to be )?(?:{_PLAIN}){_WHERE}[.…]*", re.IGNORECASE)
_SEPARATORS = " -–—,:."
_LONGEST = 200


def without_continued(line: str) -> str | None:
    """What else the line says, or None if it does not say that. "Sales continued to rise" does not."""
    if len(line) > _LONGEST:
        return None
    if _WHOLE_LINE.fullmatch(line):
        return ""
    if match := _IN_BRACKETS.search(line):
        return " ".join((line[: match.start()] + line[match.end() :]).split())
    if match := _AT_THE_END.search(line):
        before = line[: match.start()].rstrip()
        rest = before.rstrip(_SEPARATORS)
        if is_table_number(rest) or (match["plain"] and rest != before):
            return rest
    return None


def is_table_number(text: str) -> bool:
    """Such as "Table 3", and no more."""
    return bool((label := LABEL.fullmatch(text)) and label["table"])
