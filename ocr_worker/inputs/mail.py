"""The files inside an email: MIME, Outlook's .msg and winmail.dat, and what a signature wraps."""

import email.policy
import io
import mimetypes
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from email.message import EmailMessage
from pathlib import Path
from typing import Any, cast

import olefile
from asn1crypto.cms import ContentInfo
from tnefparse import TNEF

from ocr_worker.errors import CorruptDocument, UnsupportedFormat, WorkerError
from ocr_worker.inputs.containers import Member, failing_member

OLE_START, _WINMAIL_START = b"\xd0\xcf\x11\xe0", b"\x78\x9f\x3e\x22"
# A sequence that opens with the identifier of PKCS #7.
_PKCS7_START = re.compile(rb"\x30.{1,5}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07", re.DOTALL)
# In bytes.
_WINMAIL_HEAD, _RECORD_FRAME = 6, 11
_OWN_TEXT = "it is the email's own text, which needs no OCR"
_ENCRYPTED = "it is encrypted. Open it in your mail program, and save its attachments."
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
# What the parsers raise for a damaged file.
_DAMAGE = (ValueError, LookupError, AttributeError, TypeError, RecursionError, OSError, NameError, struct.error)


class _Part(EmailMessage):
    def get_content_maintype(self) -> str:
        """The parser would take an encoded message apart before it is decoded."""
        kind = super().get_content_maintype()
        return "application" if kind == "message" and _encoding_of(self) in ("base64", "quoted-printable") else kind


def is_wrapped_mail(head: bytes) -> bool:
    """winmail.dat, or a signed or encrypted file. Either may hold a PDF so early that it would pass for one."""
    return head.startswith(_WINMAIL_START) or bool(_PKCS7_START.match(head))


def part_count(path: Path) -> int:
    """Of a MIME message, by its boundaries. Parsing 60,000 parts would take half a minute."""
    data = path.read_bytes()
    boundaries = set(re.findall(rb'(?i)\bboundary="?([^";\r\n]+)', data))
    return sum(line.rstrip() in boundaries for line in re.findall(rb"(?m)^--(.+)", data))


def email_members(path: Path, name: str) -> list[Member]:
    data = path.read_bytes()
    try:
        if data.startswith(OLE_START):
            return list(
                _in_outlook_message(olefile.OleFileIO(io.BytesIO(data), raise_defects=olefile.DEFECT_INCORRECT), [])
            )
        return list(_unwrapped(data, name) if is_wrapped_mail(data) else _in_message(data))
    except _DAMAGE:
        raise CorruptDocument("this email is damaged. Save it again.") from None


def _in_message(data: bytes) -> Iterator[Member]:
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), _Part, policy=email.policy.default)
    if not message.keys():
        raise UnsupportedFormat("this is no email: it has no headers. Save it again as .eml.")
    yield from _parts(message)
    if any("Boundary" in type(defect).__name__ for part in message.walk() for defect in part.defects):
        yield failing_member(
            "the rest of the email", CorruptDocument("the email is cut off before its end. Save it again.")
        )


def _parts(part: EmailMessage) -> Iterator[Member]:
    name, content_type = part.get_filename(), part.get_content_type()
    if content_type == "multipart/encrypted":
        yield failing_member("the encrypted part", UnsupportedFormat(_ENCRYPTED))
    elif part.get_content_maintype() == "multipart":
        for inner in part.iter_parts():
            yield from _parts(cast(EmailMessage, inner))
    elif content_type in ("message/rfc822", "message/global"):
        yield _file(f"{(name or 'forwarded').removesuffix('.eml')}.eml", _forwarded(part))
    else:
        data, is_body = cast(bytes, part.get_payload(decode=True) or b""), not name and content_type.startswith("text/")
        name = name or ("body" if is_body else "attachment") + (mimetypes.guess_extension(content_type) or "")
        if is_body or part.get_content_subtype() in _SIGNATURES:
            yield _file(name, data, _OWN_TEXT if is_body else "it is the email's signature, which is not verified")
        else:
            yield from _attached(name, data)


def _forwarded(part: EmailMessage) -> bytes:
    if not part.is_multipart():
        # Some programs name base64, which has no colon, and then send the message as it is.
        if _encoding_of(part) == "base64" and ":" in part.get_payload():
            del part["Content-Transfer-Encoding"]
        return cast(bytes, part.get_payload(decode=True))
    # With a policy that leaves the headers as they are, so that the bytes are the same in every run.
    return cast(EmailMessage, part.get_payload(0)).as_bytes(policy=email.policy.default.clone(refold_source="none"))


def _encoding_of(part: EmailMessage) -> str:
    return str(part.get("Content-Transfer-Encoding", "")).strip().lower()


def _attached(name: str, data: bytes) -> Iterable[Member]:
    """A wrapper's files stand in a folder of its name. If it cannot be opened, it fails alone."""
    try:
        return _inside(name, _unwrapped(data, name)) if is_wrapped_mail(data) else [_file(name, data)]
    except WorkerError as error:
        return [failing_member(name, error)]
    except _DAMAGE:
        return [failing_member(name, CorruptDocument("it is damaged. Ask for the email again."))]


def _unwrapped(data: bytes, name: str) -> Iterator[Member]:
    if data.startswith(_WINMAIL_START):
        yield from _in_winmail(data)
        return
    wrapper = ContentInfo.load(data)
    if wrapper["content_type"].native != "signed_data":
        raise UnsupportedFormat(_ENCRYPTED)
    if not (content := wrapper["content"]["encap_content_info"]["content"].native):
        yield _file("signature", b"", "it is a signature with no content of its own")
    elif re.match(rb"[A-Za-z-]+:", content):
        yield from _in_message(content)
    else:
        yield from _attached(re.sub(r"(?i)\.p7m$", "", name.rpartition("/")[2]), content)


def _in_winmail(data: bytes) -> Iterator[Member]:
    message = TNEF(data, do_checksum=False)
    if message.has_body():
        yield _file("body", b"", _OWN_TEXT)
    for number, attachment in enumerate(message.attachments, 1):
        try:
            name = attachment.long_filename()
        except UnicodeDecodeError as error:
            name = error.object.decode(message.codepage or "cp1252", "replace")
        yield from _attached(str(name).strip("\0") or f"attachment {number}", attachment.data)
    # The parser takes a record that is cut short for a whole one. Each has its length after five bytes.
    start = _WINMAIL_HEAD + sum(each.length for each in message.objects[:-1])
    if start + _RECORD_FRAME + struct.unpack_from("<I", data, start + 5)[0] > len(data):
        yield failing_member("the rest", CorruptDocument("it is cut off before its end. Ask for the email again."))


def _in_outlook_message(file: Any, folder: list[str]) -> Iterator[Member]:
    """Each property is a stream that is named by its number and its type, and each attachment is a folder of those."""

    def read(attachment: list[str], tag: str) -> bytes:
        return bytes(file.openstream(path).read()) if file.exists(path := [*attachment, f"__substg1.0_{tag}"]) else b""

    def text(attachment: list[str], tag: str) -> str:
        wide = read(attachment, f"{tag}001F").decode("utf-16-le", "replace")
        return (wide or read(attachment, f"{tag}001E").decode("cp1252", "replace")).strip("\0")

    if not file.exists([*folder, "__properties_version1.0"]):
        raise UnsupportedFormat("this is no Outlook message. Save it again as .msg or .eml.")
    yield _file("body", b"", _OWN_TEXT)
    folders = (each for each in file.listdir(streams=False, storages=True) if each[:-1] == folder)
    for attachment in (each for each in folders if each[-1].startswith("__attach")):
        # Its long name, its short name, or else the name that is shown.
        name = next(filter(None, (text(attachment, tag) for tag in ("3707", "3704", "3001"))), "")
        content_type, data = text(attachment, "370E").partition(";")[0].strip().lower(), read(attachment, "37010102")
        name = name or "attachment" + (mimetypes.guess_extension(content_type) or "")
        if file.exists([*(inner := [*attachment, "__substg1.0_3701000D"]), "__properties_version1.0"]):
            yield from _inside(name, _in_outlook_message(file, inner))
        elif not data:
            yield _file(name, b"", "it is a link or an embedded object, and the email holds no file for it")
        elif (content_type.startswith("multipart/") or name.lower() == "smime.p7m") and not is_wrapped_mail(data):
            # Outlook keeps a message with a separate signature as MIME.
            yield from _inside(name, _in_message(data))
        else:
            yield from _attached(name, data)


def _inside(folder: str, members: Iterable[Member]) -> list[Member]:
    return [replace(each, name=f"{folder}/{each.name}") for each in members]


def _file(name: str, data: bytes, reason: str | None = None) -> Member:
    return Member(name, len(data), lambda target: target.write_bytes(data), reason)
