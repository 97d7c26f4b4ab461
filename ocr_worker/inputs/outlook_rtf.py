"""The RTF in which Outlook keeps an email's text. Most often it only wraps HTML, as Microsoft's MS-OXRTFEX says."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import compressed_rtf
import webencodings

from ocr_worker.errors import CorruptDocument
from ocr_worker.inputs.code_pages import charset_of
from ocr_worker.inputs.containers import failing_member
from ocr_worker.inputs.mail_text import RTF_NAME, Body, Part, RichText

# Text with its escaped bytes; a control word with its number; or a control symbol or a brace.
_TOKEN = re.compile(rb"(?is)((?:[^\\{}]|\\'[\da-f]{2}|\\[\\{}])++)|\\([a-z]+)(-?\d{1,10})? ?|\\?(.)")
_ESCAPED = re.compile(rb"(?i)\\'([\da-f]{2})|\\(.)|[\r\n\0]")
_WRAPS = re.compile(rb"\{\\rtf[^{]*?\\from(html|text)")
_FONT = re.compile(rb"\\f(\d+)[^;{}]{0,80}?\\fcharset(\d+)")
# By a font's \fcharset. Any other font has the file's own code page.
_CODE_PAGES = {0: 1252, 128: 932, 129: 949, 134: 936, 136: 950, 161: 1253, 162: 1254, 163: 1258, 177: 1255, 178: 1256}
_CODE_PAGES |= {186: 1257, 204: 1251, 222: 874, 238: 1250}
# What each control word or symbol stands for.
_CHARACTERS = {"par": "\n", "line": "\n", "\n": "\n", "\r": "\n", "tab": "\t", "cell": "\t", "~": "\xa0", "_": "\u2011"}
_CHARACTERS |= {"lquote": "‘", "rquote": "’", "ldblquote": "“", "rdblquote": "”", "endash": "–", "emdash": "—"}
_CHARACTERS |= {"bullet": "•", "enspace": " ", "emspace": " "}
# A group that has one of these is no part of the text, unless it holds an HTML tag.
_NO_TEXT = ("*", "fonttbl", "colortbl", "stylesheet", "info", "pict")
_DAMAGED = "the email's formatted text is damaged. Save the email again, as .eml."


@dataclass
class _Group:
    """What holds from here to the closing brace."""

    charset: str
    is_text: bool = True
    # It stands in for HTML, for a program that shows only RTF.
    is_stand_in: bool = False
    # After a Unicode character, so many bytes spell it for older programs.
    spelling: int = 1


def best_text(other: Body, compressed: bytes) -> list[Part]:
    """`other` is the same text as HTML or as plain text, which has no tables or struck words. Either may be empty."""
    if other.is_html or not compressed:
        return [other]
    try:
        rtf = compressed_rtf.decompress(compressed)
        wraps = _WRAPS.match(rtf)
        pieces = list(_pieces(rtf, "strict" if wraps else "replace"))
        # A character beyond 16 bits comes in two halves.
        text = "".join(each for _, each in pieces).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    except Exception:  # The library raises no narrower kind.
        return [other, failing_member(RTF_NAME, CorruptDocument(_DAMAGED))]
    if wraps and text.strip():
        return [Body(text.encode(), "utf-8", is_html=wraps[1] == b"html")]
    start = next((place for place, each in pieces if not each.isspace()), rtf.rfind(b"}"))
    return [RichText(rtf, start, text) if text.strip() or b"\\pict" in rtf else other]


def _pieces(rtf: bytes, errors: str) -> Iterator[tuple[int, str]]:
    """Each with the place where it or its outermost group begins. A new paragraph or row gives an empty one."""
    named = re.search(rb"\\ansicpg([1-9]\d*)", rtf)
    own = charset_of(f"cp{int(named[1])}" if named else None)
    fonts = {
        int(font): charset_of(f"cp{_CODE_PAGES[int(kind)]}")
        for font, kind in _FONT.findall(rtf)
        if int(kind) in _CODE_PAGES
    }
    # The file's own brace has opened the first group.
    groups, at, place, to_skip, usual = [_Group(own)], 1, 0, 0, own
    while token := _TOKEN.match(rtf, at):
        group, at, piece = groups[-1], token.end(), None
        name, number = (token[2] or token[4] or b"").decode("latin-1"), int(token[3] or 1)
        is_shown, place = group.is_text and not group.is_stand_in, token.start() if len(groups) == 1 else place
        if token[1]:
            data = _ESCAPED.sub(lambda each: bytes.fromhex(each[1].decode()) if each[1] else each[2] or b"", token[1])
            data, to_skip = data[to_skip:], max(0, to_skip - len(data))
            piece = webencodings.decode(data, group.charset, errors)[0] if is_shown and data else None
        elif name == "{":
            groups.append(replace(group))
        elif name == "}":
            to_skip = 0
            del groups[max(1, len(groups) - 1) :]
        elif name == "u":
            piece, to_skip = chr(number % 0x10000), group.spelling
        elif name == "uc":
            group.spelling = number
        elif name == "deff":
            group.charset = usual = fonts.get(number, own)
        elif name in ("f", "plain"):
            group.charset = fonts.get(number, own) if name == "f" else usual
        elif name == "htmltag":
            group.is_text, group.charset = groups[-2].is_text, own
        elif name == "htmlrtf":
            group.is_stand_in = bool(number)
        elif name == "bin":
            at += max(0, number)
        else:
            piece = "" if name in ("pard", "trowd") else _CHARACTERS.get(name)
            group.is_text &= name not in _NO_TEXT
        if is_shown and piece is not None:
            yield place, piece
