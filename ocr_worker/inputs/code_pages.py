"""The character sets that Outlook names by their numbers."""

_CHARSETS = {
    "cp65001": "utf-8",
    "cp20127": "ascii",
    "cp874": "tis-620",
    "cp20866": "koi8-r",
    "cp21866": "koi8-u",
    "cp932": "shift_jis",
    "cp50220": "iso-2022-jp",
    "cp51932": "euc-jp",
    "cp936": "gbk",
    "cp54936": "gb18030",
    "cp949": "euc-kr",
    "cp51949": "euc-kr",
    "cp950": "big5",
    **{f"cp{28590 + each}": f"iso-8859-{each}" for each in range(1, 16)},
}


def charset_of(code_page: str | None) -> str:
    """The web's name for one of Windows' code pages, such as "cp932"."""
    return _CHARSETS.get(code_page or "cp1252", code_page or "cp1252")
