"""The fields of a Word file. LibreOffice works out those that it knows anew, so an old letter gets today's date.

For a field that it does not know, it shows the text that was stored. So each field gets a name that it does not know.
"""

import re

UNKNOWN_NAME = "STORED "
# These depend on the pages, or are more than text, so they stay. Each has its number in a .doc file.
LEFT_AS_THEY_ARE = {
    "PAGE": 33,
    "NUMPAGES": 26,
    "SECTION": 65,
    "SECTIONPAGES": 66,
    "PAGEREF": 37,
    "TOC": 13,
    "INDEX": 8,
    "HYPERLINK": 88,
    "FORMTEXT": 70,
    "FORMCHECKBOX": 71,
    "FORMDROPDOWN": 83,
    "CONTROL": 87,
    "EMBED": 58,
    "LINK": 56,
    "INCLUDEPICTURE": 67,
    "SHAPE": 95,
    "EQ": 49,
    "SYMBOL": 57,
}
# The start of a field in RTF up to its name, which may stand in groups with their own control words.
_RTF_FIELD = re.compile(rb"(\\fldinst(?:\\[a-z]+-?\d*|[{}\s])*+)([A-Za-z]+|=)")


def is_worked_out_anew(instruction: str) -> bool:
    """`instruction` is such as `DATE \\@ "d MMMM yyyy"`."""
    name = re.match(r"\s*(\w+|=)", instruction)
    return name is not None and name[1].upper() not in LEFT_AS_THEY_ARE


def rtf_with_stored_fields(content: bytes) -> bytes:
    def renamed(field: re.Match[bytes]) -> bytes:
        return field[1] + UNKNOWN_NAME.encode() * is_worked_out_anew(field[2].decode()) + field[2]

    return _RTF_FIELD.sub(renamed, content)
