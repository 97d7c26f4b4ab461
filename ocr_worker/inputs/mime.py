"""The parts of a MIME message, and of what it can wrap: winmail.dat and signed files."""

import email.policy
import mimetypes
import re
import struct
from collections.abc import Iterable, Iterator
from dataclasses import replace
from email.message import EmailMessage
from pathlib import Path
from typing import cast

from asn1crypto.cms import ContentInfo
from tnefparse import TNEF

from ocr_worker.errors import CorruptDocument, UnsupportedFormat, WorkerError
from ocr_worker.inputs.code_pages import charset_of
from ocr_worker.inputs.containers import Member, failing_member
from ocr_worker.inputs.mail_text import HEADERS, Body, Inline, Part, RichText, file_member, with_own_text
from ocr_worker.inputs.outlook_rtf import best_text

_WINMAIL_START = b"\x78\x9f\x3e\x22"
# A sequence that opens with the identifier of PKCS #7.
_PKCS7_START = re.compile(rb"\x30.{1,5}\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07", re.DOTALL)
# In bytes.
_WINMAIL_HEAD, _RECORD_FRAME = 6, 11
_ENCRYPTED = "it is encrypted. Open it in your mail program, and save its attachments."
_BODIES = ("text/plain", "text/html")
_SIGNATURES = ("pkcs7-signature", "x-pkcs7-signature", "pgp-signature")
# What the parsers raise for a damaged file.
DAMAGE = (
    ValueError,
    LookupError,
    AttributeError,
    TypeError,
    RecursionError,
    OSError,
    OverflowError,
    NameError,
    struct.error,
)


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


def in_message(data: bytes) -> Iterator[Part]:
    """What a signature wraps has no sender, so its text is left to the email around it."""
    # With CR alone at the end of its lines, quoted-printable text would lose all after its first soft break.
    data = data if b"\n" in data else data.replace(b"\r", b"\n")
    message = email.message_from_bytes(data.removeprefix(b"\xef\xbb\xbf"), _Part, policy=email.policy.default)
    if not message.keys():
        raise UnsupportedFormat("this is no email: it has no headers. Save it again as .eml.")
    # As plain text, since the parsers of addresses and dates change or refuse some.
    raw = {name.title(): "".join(value.splitlines()) for name, value in message.raw_items()}
    headers = {name: str(email.policy.default.header_factory("Subject", raw[name])) for name in HEADERS if name in raw}
    yield from with_own_text(_parts(message), headers) if headers else _parts(message)
    if any("Boundary" in type(defect).__name__ for part in message.walk() for defect in part.defects):
        yield failing_member(
            "the rest of the email", CorruptDocument("the email is cut off before its end. Save it again.")
        )


def _parts(part: EmailMessage) -> Iterator[Part]:
    name, content_type = part.get_filename(), part.get_content_type()
    if content_type == "multipart/encrypted":
        yield failing_member("the encrypted part", UnsupportedFormat(_ENCRYPTED))
    elif part.get_content_maintype() == "multipart":
        inner = [list(_parts(cast(EmailMessage, each))) for each in part.iter_parts()]
        # The last of several versions of a text is the richest.
        versions = [own for own in inner if any(isinstance(each, Body) and each.data.strip() for each in own)]
        for own in inner:
            is_outdone = content_type == "multipart/alternative" and versions and own is not versions[-1]
            yield from (each for each in own if not (is_outdone and isinstance(each, Body)))
    elif content_type in ("message/rfc822", "message/global"):
        yield file_member(f"{(name or 'forwarded').removesuffix('.eml')}.eml", _forwarded(part))
    else:
        data, is_body = cast(bytes, part.get_payload(decode=True) or b""), not name and content_type in _BODIES
        name = name or "attachment" + (mimetypes.guess_extension(content_type) or "")
        if is_body:
            yield Body(data, part.get_content_charset("utf-8"), content_type == "text/html")
        elif part.get_content_subtype() in _SIGNATURES:
            yield file_member(name, data, "it is the email's signature, which is not verified")
        elif (content_id := str(part.get("Content-ID", "")).strip("<> ")) or part.get_content_disposition() == "inline":
            yield from shown_file(name, data, content_id, is_attachment=part.is_attachment())
        else:
            yield from _attached(name, data)


def shown_file(name: str, data: bytes, content_id: str, *, is_attachment: bool) -> Iterable[Part]:
    if is_wrapped_mail(data):
        return _attached(name, data)
    return [Inline(file_member(name, data), data, content_id, is_attachment)]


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


def _attached(name: str, data: bytes) -> Iterable[Part]:
    """A wrapper's files stand in a folder of its name. If it cannot be opened, it fails alone."""
    try:
        return in_folder(name, unwrapped(data, name)) if is_wrapped_mail(data) else [file_member(name, data)]
    except WorkerError as error:
        return [failing_member(name, error)]
    except DAMAGE:
        return [failing_member(name, CorruptDocument("it is damaged. Ask for the email again."))]


def unwrapped(data: bytes, name: str) -> Iterator[Part]:
    if data.startswith(_WINMAIL_START):
        yield from with_own_text(_in_winmail(data), {})
        return
    wrapper = ContentInfo.load(data)
    if wrapper["content_type"].native != "signed_data":
        raise UnsupportedFormat(_ENCRYPTED)
    if not (content := wrapper["content"]["encap_content_info"]["content"].native):
        yield file_member("signature", b"", "it is a signature with no content of its own")
    elif re.match(rb"[A-Za-z-]+:", content):
        yield from in_message(content)
    else:
        yield from _attached(re.sub(r"(?i)\.p7m$", "", name.rpartition("/")[2]), content)


def _in_winmail(data: bytes) -> Iterator[Part]:
    message = TNEF(data, do_checksum=False)
    text = message.htmlbody or message.body or ""
    content, charset = (text.encode(), "utf-8") if isinstance(text, str) else (text, charset_of(message.codepage))
    # The parser takes any zeros off its end.
    rtf = message._rtfbody + bytes(2) if message._rtfbody else b""
    yield from best_text(Body(content, charset, bool(message.htmlbody)), rtf)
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


def in_folder(folder: str, parts: Iterable[Part]) -> list[Part]:
    def moved(member: Member) -> Member:
        return replace(member, name=f"{folder}/{member.name}")

    return [
        each
        if isinstance(each, Body | RichText)
        else moved(each)
        if isinstance(each, Member)
        else each._replace(member=moved(each.member))
        for each in parts
    ]
