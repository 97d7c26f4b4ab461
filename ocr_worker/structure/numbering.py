"""The number in front of a heading: 1.2.3, A.1, IV., Article 5 or 第三章."""

import re
from dataclasses import dataclass

# From the outermost division to the innermost.
_DIVISIONS = {
    "part": r"part|book|teil|partie|livre|parte|libro|часть|раздел|title|titel|titre|t[ií]tulo",
    "chapter": r"chapter|kapitel|chapitre|cap[ií]tulo|capitolo|hoofdstuk|глава",
    "section": r"section|abschnitt|secci[oó]n|sezione",
    "article": r"article|art\.|artikel|art[ií]culo|articolo|artigo|clause|статья|§+",
    "appendix": r"appendix|annex|annexe|anhang|anlage|anexo|schedule|exhibit|приложение",
}
DIVISION_ORDER = ("part", "chapter", "section", "article")
_CJK_DIVISIONS = {"part": "编編部篇卷편", "chapter": "章장", "section": "节節절", "article": "条條조"}
_CJK_NUMBER = "[〇零一二三四五六七八九十百千\\d]+"
_COUNT = r"(?:\d+|(?-i:[IVXLC]+|[A-Z])|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve)\b"
_SCHEMES = {
    **{name: rf"(?i:(?:{words}) ?{_COUNT}(?!\.\d))" for name, words in _DIVISIONS.items()},
    "appendix_cjk": r"附[录錄件]",
    **{f"{name}_cjk": rf"[第제] ?{_CJK_NUMBER} ?[{signs}]" for name, signs in _CJK_DIVISIONS.items()},
    "decimal": r"(?i:(?:section|article|clause|§) ?(?=\d))?(?P<digits>(?:\d{1,2}|[A-Z](?=\.\d))(?:\.\d{1,3})*)"
    r"(?:\.(?!\d)|(?= )|(?=[\u3040-\u9fff])(?![年月日]))",
    "roman": r"(?:[IVXL]{2,6}\.?|[IVX]\.) ",
    "letter": r"[A-Z]\. ",
    "bare_letter": r"[A-Z] (?=[A-Z])",
    "cjk": rf"{_CJK_NUMBER}、",
    "cjk_in_brackets": r"[(（][一二三四五六七八九十]+[)）]",
    "digit_in_brackets": r"[(（]?\d{1,2}[)）]",
    "small_roman": r"\(?(?:[ivx]{2,5}|i)[.)] ",
    "small_letter": r"\(?[a-z][.)] ",
}
_NUMBER = re.compile("|".join(f"(?P<{name}>{pattern})" for name, pattern in _SCHEMES.items()))


@dataclass(frozen=True)
class Number:
    scheme: str
    # As printed. A decimal number has one for each level: "A.1" is ("A", "1").
    steps: tuple[str, ...]
    # The heading without it.
    rest: str


def read_number(heading: str) -> Number | None:
    if (match := _NUMBER.match(heading)) is None:
        return None
    scheme = next(name for name in _SCHEMES if match[name]).removesuffix("_cjk")
    steps = tuple(match["digits"].split(".")) if scheme == "decimal" else (match[0].strip(" .()"),)
    return Number(scheme, steps, heading[match.end() :])
