"""The copy of an office file that LibreOffice is given, in which it finds nothing to work out anew."""

import re
import shutil
import struct
import zipfile
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lxml import etree

from ocr_worker.errors import CorruptDocument, LimitExceeded
from ocr_worker.inputs.mail import OLE_START
from ocr_worker.inputs.office import xml_parts
from ocr_worker.inputs.office.binary_parts import keep_values_of_old_file, xlsb_sheet_with_values
from ocr_worker.inputs.office.fields import rtf_with_stored_fields

_WITH_VALUES = re.compile(
    r"word/[^/]+\.xml|ppt/slides/[^/]+\.xml|xl/(worksheets|drawings)/[^/]+\.xml|content\.xml|styles\.xml"
)
_MANIFEST = "META-INF/manifest.xml"
_ASKS_TO_BE_COMPUTED = re.compile(rb"""fullCalcOnLoad=["'](1|true)""")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    etree.LxmlError,
    struct.error,
    EOFError,
    LookupError,
    ValueError,
    RuntimeError,
)


@dataclass
class Contents:
    """What the file has that LibreOffice may not draw."""

    has_equations: bool = False
    has_linked_pictures: bool = False


def prepare_copy(file: Path, copy: Path, most_bytes: float) -> Contents:
    """`most_bytes` is the limit for a zipped file, once it is unpacked."""
    with file.open("rb") as opened:
        head = opened.read(8)
    try:
        if head.startswith(b"PK"):
            return _prepare_zipped(file, copy, most_bytes)
        if head.startswith(OLE_START):
            shutil.copyfile(file, copy)
            keep_values_of_old_file(copy)
            return Contents()
    except (*_DAMAGE, OSError) as error:
        # olefile raises an OSError with no number for a damaged file.
        if isinstance(error, OSError) and error.errno:
            raise
        raise CorruptDocument("this office file is damaged. Save it again, or save it as PDF.") from None
    content, is_rtf = file.read_bytes(), head.startswith(b"{")
    copy.write_bytes(rtf_with_stored_fields(content) if is_rtf else content)
    return Contents(has_equations=is_rtf and b"\\mmath" in content)


def _prepare_zipped(file: Path, copy: Path, most_bytes: float) -> Contents:
    contents = Contents()
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(copy, "w") as target:
        if sum(each.file_size for each in source.infolist()) > most_bytes:
            raise LimitExceeded("it unpacks to more than MAX_UNPACKED_MB. Save it as PDF, or raise that.")
        names = dict.fromkeys(source.namelist())
        is_uncomputed = "xl/workbook.xml" in names and bool(_ASKS_TO_BE_COMPUTED.search(source.read("xl/workbook.xml")))
        # OpenDocument's own encryption leaves the zip file open, and lists itself here.
        is_locked = _MANIFEST in names and b"encryption-data" in source.read(_MANIFEST)
        for name in names:
            data = source.read(name)
            if re.fullmatch(r"xl/worksheets/[^/]+\.bin", name) and "binaryIndex" not in name:
                data = xlsb_sheet_with_values(data)
            elif _WITH_VALUES.fullmatch(name) and data and not is_locked:
                root = etree.fromstring(data, etree.XMLParser(resolve_entities=False, huge_tree=True))
                _keep_values(name, root, is_uncomputed)
                contents.has_equations |= _has_equations(name, root)
                contents.has_linked_pictures |= _has_linked_pictures(root)
                data = etree.tostring(root, xml_declaration=True, encoding="UTF-8")
            target.writestr(name, data)
    return contents


def _keep_values(name: str, root: Any, is_uncomputed: bool) -> None:
    if name.startswith("word/"):
        xml_parts.keep_word_fields(root)
    elif name.startswith("ppt/"):
        xml_parts.keep_slide_dates(root)
    elif name.startswith("xl/"):
        xml_parts.keep_cell_values(root, zero_is_no_value=is_uncomputed)
    else:
        xml_parts.keep_open_document_values(root)


def _has_equations(name: str, root: Any) -> bool:
    """Those that come with no picture of themselves, as a slide's do."""
    if name.startswith("word/"):
        return root.find(".//{*}oMath") is not None
    objects = (each for each in root.iter("{*}object") if each.getparent().find("{*}image") is None)
    return any(each.find("{*}math") is not None for each in objects)


def _has_linked_pictures(root: Any) -> bool:
    """Those that lie in another file or at an address, and of which the document has no copy."""
    for picture in root.iter("{*}blip", "{*}image"):
        values = {key.rpartition("}")[2]: value for key, value in picture.attrib.items()}
        if ("link" in values and "embed" not in values) or re.match(r"\w+:|/|\.\./", values.get("href", "")):
            return True
    return False
