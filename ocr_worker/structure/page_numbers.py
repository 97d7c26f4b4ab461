"""How page numbers are printed."""

import re

# A number that nothing calls a page number is one only this near to the page's own. "1001" may be an invoice's.
FURTHEST_COUNT = 50
NAMED_NUMBER = re.compile(
    r"(?:\b(?:page|pg\.?|seite|blatt|p[áa]gina|strona|sida|стр\.?|страница)|^p\.) ?(\d{1,4})"
    r"(?: ?(?:of|von|de|sur|di|van|z|av|из|/) ?\d{1,4})?(?![\w.,]?\d)"
    r"|第 ?(\d{1,4}) ?[页頁](?:[,，/ ]*共 ?\d{1,4} ?[页頁])?",
    re.IGNORECASE,
)
BARE_NUMBER = re.compile(r"(?P<dash>[-–—])? ?(?P<number>\d{1,4})(?: ?(?:/|of) ?\d{1,3})?(?(dash) ?[-–—])")
NUMBER_AT_AN_END = re.compile(r"^\d{1,4}(?= )|(?<= )\d{1,4}$")
_ROMAN_NUMBER = re.compile(r"(?=.)(?:xl|l?x{0,3})(?:ix|iv|v?i{0,3})", re.IGNORECASE)


def is_roman_number(text: str, role: str) -> bool:
    """In capitals it may be a size, such as XL, or a chapter's number."""
    return bool(_ROMAN_NUMBER.fullmatch(text)) and (role == "page_number" or text.islower())


def without_named_number(text: str) -> str:
    """Empty for a line such as "Page 2 of 3" that says nothing else."""
    rest = NAMED_NUMBER.sub("", text, count=1)
    return rest if rest == text or rest.strip(" -–—|·") else ""
