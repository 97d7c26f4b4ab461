"""The parts of an Outlook message, a .msg file."""

import io
import mimetypes
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from typing import Any, NamedTuple

import olefile
import webencodings

from ocr_worker.errors import UnsupportedFormat
from ocr_worker.inputs.code_pages import charset_of
from ocr_worker.inputs.containers import Member
from ocr_worker.inputs.mail_text import HEADERS, Body, Part, file_member, with_own_text
from ocr_worker.inputs.mime import in_folder, in_message, is_wrapped_mail, shown_file
from ocr_worker.inputs.outlook_rtf import best_text

_WINDOWS_EPOCH = datetime(1601, 1, 1, tzinfo=UTC)
_SHORT_PROPERTIES = "__properties_version1.0"
_SENT_AT, _OWN_CODE_PAGE, _HTML_CODE_PAGE, _RTF_IS_CURRENT = 0x00390040, 0x3FFD0003, 0x3FDE0003, 0x0E1F000B


class _Properties(NamedTuple):
    """Of an Outlook message or attachment. Each long one is a stream that is named by its number and its type."""

    file: Any
    folder: list[str]

    def data(self, tag: str) -> bytes:
        path = [*self.folder, f"__substg1.0_{tag}"]
        return bytes(self.file.openstream(path).read()) if self.file.exists(path) else b""

    def text(self, tag: str) -> str:
        wide = self.data(f"{tag}001F").decode("utf-16-le", "replace")
        return (wide or webencodings.decode(self.data(f"{tag}001E"), self.charset(_OWN_CODE_PAGE))[0]).strip("\0")

    def number(self, tag: int) -> int:
        """The short ones share a stream. Each has 16 bytes there, after a head of 8, 24 or 32."""
        path = [*self.folder, _SHORT_PROPERTIES]
        data = self.file.openstream(path).read() if self.file.exists(path) else b""
        return int(
            next((value for own, _, value in struct.iter_unpack("<IIQ", data[len(data) % 16 :]) if own == tag), 0)
        )

    def charset(self, tag: int) -> str:
        return charset_of(f"cp{self.number(tag) & 0xFFFFFFFF or 1252}")


def in_outlook_message(data: bytes) -> Iterator[Member]:
    return _members(olefile.OleFileIO(io.BytesIO(data), raise_defects=olefile.DEFECT_INCORRECT), [])


def _members(file: Any, folder: list[str]) -> Iterator[Member]:
    if not file.exists([*folder, _SHORT_PROPERTIES]):
        raise UnsupportedFormat("this is no Outlook message. Save it again as .msg or .eml.")
    own = _Properties(file, folder)
    address, sent = own.text("5D01") or own.text("0C1F"), own.number(_SENT_AT)
    sender = f"{own.text('0C1A')} <{address}>".strip() if "@" in address else own.text("0C1A")
    date = format_datetime(_WINDOWS_EPOCH + timedelta(seconds=sent // 10**7)) if sent else ""
    values = (sender, own.text("0E04"), own.text("0E03"), date, own.text("0037"))
    return with_own_text(_parts(own), {name: each for name, each in zip(HEADERS, values, strict=True) if each})


def _parts(message: _Properties) -> Iterator[Part]:
    file = message.file
    if page := message.data("10130102"):
        yield Body(page, message.charset(_HTML_CODE_PAGE), is_html=True)
    else:
        text = message.text("1013") or message.text("1000")
        rtf = message.data("10090102") if not text or message.number(_RTF_IS_CURRENT) & 0xFF else b""
        yield from best_text(Body(text.encode(), "utf-8", is_html=bool(message.text("1013"))), rtf)
    folders = (each for each in file.listdir(streams=False, storages=True) if each[:-1] == message.folder)
    for attachment in (_Properties(file, each) for each in folders if each[-1].startswith("__attach")):
        # Its long name, its short name, or else the name that is shown.
        name = next(filter(None, map(attachment.text, ("3707", "3704", "3001"))), "")
        content_type, data = attachment.text("370E").partition(";")[0].strip().lower(), attachment.data("37010102")
        name = name or "attachment" + (mimetypes.guess_extension(content_type) or "")
        if file.exists([*(inner := [*attachment.folder, "__substg1.0_3701000D"]), _SHORT_PROPERTIES]):
            yield from in_folder(name, _members(file, inner))
        elif not data:
            yield file_member(name, b"", "it is a link or an embedded object, and the email holds no file for it")
        elif (content_type.startswith("multipart/") or name.lower() == "smime.p7m") and not is_wrapped_mail(data):
            # Outlook keeps a message with a separate signature as MIME.
            yield from in_folder(name, in_message(data))
        else:
            yield from shown_file(name, data, content_id := attachment.text("3712"), is_attachment=not content_id)
