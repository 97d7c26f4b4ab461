"""What to do with a file in a folder: read it, convert it, unpack it, or pass over it."""

import contextlib
import re
import zipfile
from pathlib import Path, PurePosixPath
from typing import Literal

from ocr_worker.documents.formats import MAIL_START, XML_HEAD_BYTES, identify
from ocr_worker.errors import WorkerError
from ocr_worker.inputs.mail import OLE_START
from ocr_worker.inputs.mime import is_wrapped_mail

Kind = Literal["document", "office", "zip", "email"]
UNKNOWN_KIND = "files of its kind are not read"

# A file with one of these endings is meant to be read, so it gets an error if it cannot be.
_ENDINGS: dict[Kind, str] = {
    "document": r"pdf|jpe?g|png|webp|tiff?|hei[cf]|avif|jp2|j2k|gif|bmp",
    "office": r"do[ct][xm]?|xl[st][xm]?|xlsb|pp[st][xm]?|od[tspg]|rtf",
    "zip": "zip",
    "email": "eml|msg|p7m|tnef",
}
_ADVICE = {
    r"pst|ost|mbox": "it is a whole mailbox. Export its emails as .eml or .msg files",
    r"rar|7z|tar|t?gz|bz2|xz": "of archives, only zip files are opened. Unpack it",
    r"txt|text|md|csv|tsv|json|log|ics|vcf": "it is plain text, which needs no OCR",
    r"x?html?|mht(ml)?": "it is a web page, which is not read. Print it to PDF",
    r"xml": "it is XML, and no e-invoice in CII or UBL",
    r"epub|mobi|djvu?|o?xps|e?ps|svg|ofd|hwpx?|pages|numbers|key|wp[ds]|pub|vsdx?|one|fod[tsp]|ot[tsp]|potx?|jxl": (
        "documents in this format are not read. Convert it to PDF"
    ),
}
_ZIP_START, _OFFICE_STARTS = b"PK\x03\x04", (b"PK\x03\x04", OLE_START, b"{\\rtf")


def kind_by_name(name: str) -> Kind | None:
    return next((kind for kind, endings in _ENDINGS.items() if re.fullmatch(endings, _ending(name))), None)


def kind_of(name: str, file: Path) -> Kind | None:
    """The bytes decide, and the name only where they cannot."""
    claimed = kind_by_name(name)
    try:
        with file.open("rb") as opened:
            head = opened.read(XML_HEAD_BYTES)
    except OSError:
        return claimed and "document"
    if is_wrapped_mail(head) or (claimed == "email" and not head.startswith(b"%PDF")):
        return "email"
    with contextlib.suppress(WorkerError):
        identify(head)
        return "document"
    if head.startswith(_ZIP_START) and (claimed in ("document", "zip") or not _ending(name)):
        return "office" if _is_office_zip(file) else "zip"
    # LibreOffice would take any other bytes for plain text, and print them.
    if head.startswith(_OFFICE_STARTS) and (claimed == "office" or not _ending(name)):
        return "office"
    if not _ending(name) and re.match(MAIL_START, head):
        return "email"
    return claimed if claimed == "zip" else claimed and "document"


def may_be_read(name: str, head: bytes) -> bool:
    """For an object whose name does not say, before the rest of it is downloaded."""
    with contextlib.suppress(WorkerError):
        return bool(identify(head))
    return is_wrapped_mail(head) or (
        not _ending(name) and bool(head.startswith(_OFFICE_STARTS) or re.match(MAIL_START, head))
    )


def why_not(name: str) -> str:
    """For a file of no kind."""
    return next((text for endings, text in _ADVICE.items() if re.fullmatch(endings, _ending(name))), UNKNOWN_KIND)


def why_not_by_name(name: str) -> str | None:
    steps = PurePosixPath(name).parts
    if any(step.startswith(".") or step == "__MACOSX" for step in steps):
        return "it is hidden"
    return "it is the lock file of an open Office document" if steps[-1].startswith("~$") else None


def _ending(name: str) -> str:
    return PurePosixPath(name.rstrip()).suffix.lower().removeprefix(".")


def _is_office_zip(file: Path) -> bool:
    try:
        with zipfile.ZipFile(file) as archive:
            return not {"[Content_Types].xml", "META-INF/manifest.xml"}.isdisjoint(archive.namelist())
    except (zipfile.BadZipFile, OSError, ValueError):
        return False
