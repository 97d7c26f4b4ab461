"""The files inside a zip file, and what any container says of a file in it."""

import contextlib
import functools
import io
import re
import shutil
import struct
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from lzma import LZMAError
from pathlib import Path
from typing import IO, Literal

from ocr_worker.documents.source import file_stamp
from ocr_worker.errors import CorruptDocument, PasswordRequired, UnsupportedFormat, WorkerError

_ENCRYPTED, _UTF_8_NAME, _AES_METHOD, _UNICODE_PATH = 0x1, 0x800, 99, 0x7075
# In bytes. A larger zip file inside another is counted when it is unpacked.
_LARGEST_TO_COUNT = 5_000_000
# An email's own text: with no file beside it, or with files. A cover note names no amount.
MailText = Literal["alone", "with_amounts", "cover_note"]


@dataclass(frozen=True)
class Member:
    # As its container gives it, and so not to be trusted.
    name: str
    size: int
    write_to: Callable[[Path], object]
    # Why it is to be passed over, if so.
    reason: str | None = None
    # The name that its result has in a folder of format 1, where that was another.
    former_name: str = ""
    mail_text: MailText | None = None


def failing_member(name: str, error: WorkerError) -> Member:
    """One that is listed as failed, with this cause."""

    def fail(_: Path) -> None:
        raise error

    return Member(name, 0, fail)


def zip_members(path: Path, password: str | None, encoding: str) -> list[Member]:
    """`encoding` is for the names that are not in Unicode."""
    try:
        archive = _opened_zip(path, file_stamp(path))
    except (zipfile.BadZipFile, ValueError, NotImplementedError):
        raise CorruptDocument("this zip file is damaged or cut off. Download or pack it again.") from None
    return [
        Member(
            name,
            entry.file_size,
            functools.partial(_unzip, archive, entry, password),
            "it is a link" if entry.external_attr >> 28 == 0o12 else None,
            entry.filename,
        )
        for entry in archive.infolist()
        if not (name := _name_of(entry, encoding)).endswith(("/", "\\")) or entry.file_size
    ]


def _name_of(entry: zipfile.ZipInfo, encoding: str) -> str:
    if entry.flag_bits & _UTF_8_NAME:
        return entry.filename
    stored, extra = entry.orig_filename.encode("cp437"), entry.extra
    while len(extra) >= 4:
        kind, size = struct.unpack_from("<HH", extra)
        # Its checksum shows that no other program has renamed the file since.
        if kind == _UNICODE_PATH and extra[5:9] == struct.pack("<I", zlib.crc32(stored)):
            return extra[9 : 4 + size].decode(errors="replace")
        extra = extra[4 + size :]
    try:
        # macOS and Linux write UTF-8 without saying so.
        return stored.decode()
    except UnicodeDecodeError:
        name = stored.decode(encoding, "replace")
    # In Shift JIS, GBK and Big5, a character's second byte can be that of a backslash.
    return re.sub(r"(?<=[^\x00-\x7f])\\", "_", name) if encoding == "cp437" else name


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
