"""An email's own text as a file that needs nothing from outside, with its sender, date and subject."""

import base64
import contextlib
import html
import io
import re
import struct
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple
from urllib.parse import unquote

import nh3
import webencodings

from ocr_worker.errors import CorruptDocument
from ocr_worker.inputs.containers import MailText, Member, failing_member
from ocr_worker.inputs.mail_html import simplified

NAME, RTF_NAME = "message.html", "message.rtf"
HEADERS = ("From", "To", "Cc", "Date", "Subject")
# In pixels. A logo is lower than the first, or is shown no larger than the second. The page has room for the third.
_LOGO_HEIGHT, _LOGO_SHOWN, _ROOM = 500, 200, (620, 880)
_AMOUNT = re.compile(r"\d[.,]\d\d(?![.,]?\d)|[$€£¥₹]\s?\d|\d\s?[$€£¥₹円元]|\b(?:EUR|USD|GBP|CHF|JPY|INR)\b")
# Widths and styles go, because LibreOffice would cut off what is wider than its page.
_CLEANER = nh3.Cleaner(
    tags=nh3.ALLOWED_TAGS | {"tfoot"},
    clean_content_tags={"script", "style", "title"},
    attributes={
        "*": {"style"},
        "a": {"href"},
        "img": {"src", "alt", "width", "height"},
        "ol": {"start", "type"},
        "li": {"value"},
        **{cell: {"colspan", "rowspan", "align"} for cell in ("td", "th")},
    },
    filter_style_properties={"font-weight"},
    url_schemes={"http", "https", "mailto", "tel", "cid", "data"},
    url_relative="deny",
    link_rel=None,
)
_STYLE = "body, td, th, p {font-family: sans-serif; font-size: 11pt} td, th {padding: 2px 8px}"


class Body(NamedTuple):
    data: bytes
    charset: str
    is_html: bool


class RichText(NamedTuple):
    """An email's text that was written in RTF."""

    data: bytes
    # Where its fonts and styles end, and its first paragraph or table begins.
    start: int
    text: str


class Inline(NamedTuple):
    """A file that the email's text may show."""

    member: Member
    data: bytes
    content_id: str
    is_attachment: bool


Part = Member | Body | RichText | Inline


def with_own_text(parts: Iterable[Part], headers: Mapping[str, str]) -> Iterator[Member]:
    """The files among the parts, and one more for the text. A logo goes into that one."""
    parts = list(parts)
    inline, own = [each for each in parts if isinstance(each, Inline)], list[Member]()
    try:
        root = _tree([each for each in parts if isinstance(each, Body)])
    except (UnicodeError, LookupError):
        cause = "its text is not in the character set that it names. Print the email to PDF."
        root, own = _tree([]), [failing_member(NAME, CorruptDocument(cause))]
    logos = _embed_pictures(root, inline)
    files = [
        each.member if isinstance(each, Inline) else each
        for each in parts
        if not isinstance(each, Body | RichText) and each not in logos
    ]
    text, rich = " ".join(root.itertext()), [each for each in parts if isinstance(each, RichText)]
    if not own and (text.strip() or root.find(".//img") is not None or (headers and not files and not rich)):
        own = [_text_member(NAME, _page(root, headers), text, files)]
    own += [_text_member(RTF_NAME, _rtf_file(each, headers), each.text, files) for each in rich]
    yield from (*files, *own)


def _text_member(name: str, data: bytes, text: str, files: Sequence[Member]) -> Member:
    has_files = any(not each.reason for each in files)
    kind: MailText = "alone" if not has_files else "with_amounts" if _AMOUNT.search(text) else "cover_note"
    return replace(file_member(name, data), mail_text=kind)


def file_member(name: str, data: bytes, reason: str | None = None) -> Member:
    return Member(name, len(data), lambda target: target.write_bytes(data), reason)


def _tree(bodies: Sequence[Body]) -> Any:
    # Imported here: few inputs are emails.
    from lxml import html as trees

    pieces = []
    for body in bodies:
        text, _ = webencodings.decode(body.data, body.charset, errors="strict")
        text = re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)
        pieces.append(_CLEANER.clean(simplified(text) if body.is_html else _as_html(text)))
    return trees.fragment_fromstring(f"<div>{''.join(pieces)}</div>", parser=trees.HTMLParser(huge_tree=True))


def _as_html(text: str) -> str:
    """Columns that are set with spaces stay in line."""
    lines = (re.sub(r" (?= )|^ ", "\xa0", html.escape(each.rstrip().expandtabs())) for each in text.splitlines())
    return f"<p><tt>{'<br>'.join(lines)}</tt></p>"


def _embed_pictures(root: Any, inline: Sequence[Inline]) -> list[Inline]:
    """Returns the logos. Any other picture of a file or from outside gives way to its description."""
    by_id, logos, shown = {each.content_id: each for each in inline}, list[Inline](), set[str]()
    for tag in list(root.iter("img")):
        scheme, _, rest = tag.get("src", "").partition(":")
        file, data = by_id.get(unquote(rest)) if scheme.lower() == "cid" else None, b""
        with contextlib.suppress(ValueError):
            data = file.data if file else base64.b64decode(rest.partition(",")[2]) if scheme == "data" else b""
        sides = [int(side) for name in ("width", "height") if re.fullmatch(r"\d{1,5}", side := tag.get(name, ""))]
        size = _size_of(data)
        shown |= {file.content_id} if file else set()
        if size and (not file or size[1] < _LOGO_HEIGHT or 0 < max(sides, default=0) <= _LOGO_SHOWN):
            _show(tag, data, size)
            logos += [file] if file else []
        else:
            tag.tag, tag.text = "span", tag.get("alt")
            tag.attrib.clear()
    for file in (each for each in inline if not each.is_attachment and each.content_id not in shown):
        if (size := _size_of(file.data)) and size[1] <= _LOGO_SHOWN:
            root.append(tag := root.makeelement("img"))
            _show(tag, file.data, size)
            logos.append(file)
    return logos


def _size_of(data: bytes) -> tuple[int, int] | None:
    from PIL import Image

    with contextlib.suppress(OSError, ValueError, Image.DecompressionBombError):
        return Image.open(io.BytesIO(data), formats=("PNG", "JPEG", "GIF", "BMP", "WEBP")).size
    return None


def _show(tag: Any, data: bytes, size: tuple[int, int]) -> None:
    scale = min(1, *(room / side for room, side in zip(_ROOM, size, strict=True)))
    width, height = (str(max(1, round(each * scale))) for each in size)
    tag.attrib.update({"src": f"data:image/png;base64,{base64.b64encode(data).decode()}"})
    tag.attrib.update({"width": width, "height": height})


def _page(root: Any, headers: Mapping[str, str]) -> bytes:
    from lxml import html as trees

    head = "<br>".join(f"<b>{name}:</b> {html.escape(value)}" for name, value in headers.items())
    start = f'<!DOCTYPE html><html><head><meta charset="utf-8"><style>{_STYLE}</style></head><body><p>{head}</p>'
    return f"{start}{trees.tostring(root, encoding='unicode')}</body></html>".encode(errors="replace")


def _rtf_file(body: RichText, headers: Mapping[str, str]) -> bytes:
    def escaped(text: str) -> str:
        return "".join(rf"\u{unit}?" for (unit,) in struct.iter_unpack("<h", text.encode("utf-16-le", "replace")))

    lines = r"\line ".join(rf"{{\b {name}:}} {escaped(value)}" for name, value in headers.items())
    head = rf"{{\pard\plain\uc1\sa200\fs22 {lines}\par}}" if headers else ""
    return body.data[: body.start] + head.encode() + body.data[body.start :]
