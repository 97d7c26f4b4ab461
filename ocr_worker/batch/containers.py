"""The files inside a zip file or an email."""

import contextlib
import email.policy
import functools
import io
import mimetypes
import shutil
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from email.message import EmailMessage
from lzma import LZMAError
from pathlib import Path
from typing import IO, cast

from ocr_worker.documents.source import file_stamp
from ocr_worker.errors import CorruptDocument, PasswordRequired, UnsupportedFormat

_ENCRYPTED, _AES_METHOD = 0x1, 99
# In bytes. A larger zip file inside another is counted when it is unpacked.
_LARGEST_TO_COUNT = 5_000_000


@dataclass(frozen=True)
class Member:
    # As its container gives it, and so not to be trusted.
    name: str
    size: int
    write_to: Callable[[Path], object]
    # Why it is to be passed over, if so.
    reason: str | None = None


def zip_members(path: Path, password: str | None) -> list[Member]:
    try:
        archive = _opened_zip(path, file_stamp(path))
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise CorruptDocument("this zip file is damaged or cut off. Download or pack it again.") from None
    return [
        Member(
            entry.filename,
            entry.file_size,
            functools.partial(_unzip, archive, entry, password),
            "it is a link" if entry.external_attr >> 28 == 0o12 else None,
        )
        for entry in archive.infolist()
        if not entry.filename.endswith(("/", "\\"))
    ]


def zip_extent(source: Path | IO[bytes], most_files: int, most_levels: int) -> tuple[int, int]:
    """The files in it and in its zip files, and how many levels of those there are. It stops past either limit."""
    count, levels = 0, 1
    # Whatever cannot be opened here gets its own error when it is unpacked.
    with (
        contextlib.suppress(
            zipfile.BadZipFile, ValueError, RuntimeError, NotImplementedError, zlib.error, LZMAError, EOFError
        ),
        zipfile.ZipFile(source) as archive,
    ):
        count = len(entries := [each for each in archive.infolist() if not each.is_dir()])
        for entry in (
            each for each in entries if each.filename.lower().endswith(".zip") and each.file_size < _LARGEST_TO_COUNT
        ):
            if count > most_files or levels > most_levels:
                break
            files, inner = zip_extent(io.BytesIO(archive.read(entry)), most_files - count, most_levels - 1)
            count, levels = count + files, max(levels, 1 + inner)
    return count, levels


# A review asks for one member after another.
@functools.lru_cache(2)
def _opened_zip(path: Path, _stamp: tuple[int, ...]) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


def _unzip(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, password: str | None, target: Path) -> None:
    """zipfile stops at the size that the entry declares."""
    if entry.compress_type == _AES_METHOD:
        raise UnsupportedFormat("it is locked with AES, which cannot be opened here. Unpack the zip file first.")
    try:
        with archive.open(entry, pwd=(password or "").encode()) as packed, target.open("wb") as file:
            shutil.copyfileobj(packed, file)
    except NotImplementedError:
        raise UnsupportedFormat("it is packed by a method that cannot be opened here. Unpack it first.") from None
    except (RuntimeError, zipfile.BadZipFile, zlib.error, LZMAError, EOFError, ValueError):
        if entry.flag_bits & _ENCRYPTED:
            raise PasswordRequired("the zip file is locked. Give its password with --password.") from None
        raise CorruptDocument("it is damaged inside its zip file. Download or pack that again.") from None


def email_members(path: Path) -> list[Member]:
    try:
        message = email.message_from_bytes(path.read_bytes().removeprefix(b"\xef\xbb\xbf"), policy=email.policy.default)
        members = list(_parts(message))
    except (ValueError, LookupError, AttributeError, RecursionError):
        raise CorruptDocument("this email is damaged. Save it again as .eml.") from None
    if not message.keys():
        raise UnsupportedFormat("this is no email: it has no headers. Save it again as .eml.")
    if any("Boundary" in type(defect).__name__ for part in message.walk() for defect in part.defects):
        members.append(Member("the rest of the email", 0, _cut_off))
    return members


def _cut_off(_: Path) -> None:
    raise CorruptDocument("the email is cut off before its end. Save it again.")


def _parts(part: EmailMessage) -> Iterator[Member]:
    name, content_type = part.get_filename(), part.get_content_type()
    if part.get_content_maintype() == "multipart":
        for inner in part.iter_parts():
            yield from _parts(cast(EmailMessage, inner))
        return
    if content_type == "message/rfc822":
        # With a policy that leaves the headers as they are, so that the bytes are the same in every run.
        data = part.get_content().as_bytes(policy=email.policy.default.clone(refold_source="none"))
        name = f"{(name or 'forwarded').removesuffix('.eml')}.eml"
    else:
        data = cast(bytes, part.get_payload(decode=True) or b"")
    is_body = not name and part.get_content_maintype() == "text"
    name = name or ("body" if is_body else "attachment") + (mimetypes.guess_extension(content_type) or "")
    reason = "it is the email's own text, which needs no OCR" if is_body else None
    yield Member(name, len(data), lambda target: target.write_bytes(data), reason)
