"""Whether a PDF page's instructions are whole. PDFium draws a damaged page as far as it can, and reports nothing."""

import contextlib
import logging
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pypdfium2.raw as raw
from pypdf import PdfReader
from pypdf.errors import PdfReadError
from pypdf.filters import ASCII85Decode, ASCIIHexDecode
from pypdf.generic import IndirectObject, StreamObject, is_null_or_none

from ocr_worker.documents.source import SourceFile, file_stamp
from ocr_worker.model.findings import Finding
from ocr_worker.runtime.kept_open import kept_open

_DAMAGED = Finding(
    "page_damaged", "The page is damaged, and only a part of it could be drawn. Export or download the PDF again."
)
# In bytes. Of longer instructions, only the packing is checked.
_LONGEST_CHECKED = 2_000_000
# What may hold any byte: an inline picture, a string with up to three levels of brackets, a comment, a name.
_TEXT = rb"\((?:[^()\\]++|\\.|%s)*+\)"
_FREE_FORM = re.compile(
    rb"\bBI\s.*?\sID\s.*?EI(?=\s[\x00-\x7f]{0,12}+(?:[\x00-\x7f]|\Z)|\s*\Z)|%s|%%[^\r\n]*+|/[^\s/\[\]()<>%%]*+"
    % (_TEXT % (_TEXT % (_TEXT % rb"(?!)"))),
    re.DOTALL,
)
# No instruction has such a byte or such a run of letters, and none ends in a number or a bracket.
_GARBLED = re.compile(rb"[\x01-\x08\x0e-\x1f\x7f-\xff(]|\0{16}[\0\s]*+\S|[g-zG-Z]{6}")
_ENDS_IN_AN_OPERAND = re.compile(rb"(?:(?<![a-z\d])[\d.]+|[\[\]<>#])\Z")

logging.getLogger("pypdf").setLevel(logging.CRITICAL)


class _Damaged(Exception):
    pass


def damage_warnings(source: SourceFile, frame: int, page: Any) -> list[Finding]:
    """`page` is PDFium's. A file that only PDFium can open gets no warning."""
    has_forms = any(True for _ in page.get_objects(filter=[raw.FPDF_PAGEOBJ_FORM], max_depth=1))
    key = ("pypdf", source.path, file_stamp(source.path))
    try:
        with kept_open(key, lambda: _reader(source.path, source.password), 0) as reader:
            own, resources = _page_at(reader.root_object["/Pages"], frame)
            is_damaged = _is_damaged(own, resources if has_forms else {})
            _forget_streams(reader)
    except Exception:
        return []
    return [_DAMAGED] * is_damaged


@contextlib.contextmanager
def _reader(path: Path, password: str | None) -> Iterator[PdfReader]:
    with path.open("rb") as file:
        if (reader := PdfReader(file)).is_encrypted and not reader.decrypt(password or ""):
            reader.decrypt("")
        yield reader


def _page_at(node: Any, frame: int, resources: Any = None) -> tuple[Any, Any]:
    """A page and its resources. pypdf's own list would read every page of the file first."""
    resources = _entry(node, "/Resources") or resources
    if not (kids := _entry(node, "/Kids")):
        return node, resources or {}
    if len(kids) == node["/Count"]:
        return _page_at(kids[frame].get_object(), 0, resources)
    for kid in (each.get_object() for each in kids):
        if frame < (count := kid["/Count"] if "/Kids" in kid else 1):
            return _page_at(kid, frame, resources)
        frame -= count
    raise LookupError(frame)


def _entry(dictionary: Any, key: str) -> Any:
    """None for one that is absent, or that refers to nothing."""
    value = dictionary.get(key)
    return None if value is None or is_null_or_none(value := value.get_object()) else value


def _forget_streams(reader: PdfReader) -> None:
    """It keeps all that it has read, which for a long document would be the whole file."""
    for key, each in list(reader.resolved_objects.items()):
        if isinstance(each, StreamObject) and each.get("/Type") != "/ObjStm":
            del reader.resolved_objects[key]


def _is_damaged(page: Any, resources: Any) -> bool:
    if (contents := _entry(page, "/Contents")) is None:
        return isinstance(page.get("/Contents"), IndirectObject)
    try:
        _check(
            [each.get_object() for each in (contents if isinstance(contents, list) else [contents])], resources, set()
        )
    except _Damaged:
        return True
    return False


def _check(streams: list[Any], resources: Any, seen: set[int]) -> None:
    """The streams make one text. The forms that it draws are checked too."""
    text = b"\n".join(map(_unpacked, streams))
    if len(text) <= _LONGEST_CHECKED:
        bare = _FREE_FORM.sub(b" # ", text).rstrip(b"\0 \t\r\n\f")
        if _GARBLED.search(bare) or _ENDS_IN_AN_OPERAND.search(bare[-40:]) or bare.rfind(b"BT") > bare.rfind(b"ET"):
            raise _Damaged
    forms = _entry(resources, "/XObject")
    for name in set(re.findall(rb"(/[^\s/]+)\s+Do\b", text)) if forms else ():
        form = _entry(forms, name.decode("latin-1"))
        if form is not None and id(form) not in seen and form.get("/Subtype") == "/Form":
            seen.add(id(form))
            _check([form], _entry(form, "/Resources") or resources, seen)


def _unpacked(stream: Any) -> bytes:
    """pypdf's own unpacking mends what it can, and so hides the damage."""
    if not isinstance(stream, StreamObject):
        raise _Damaged
    data, filters = bytes(stream._data), _entry(stream, "/Filter") or []
    for name in filters if isinstance(filters, list) else [filters]:
        if name == "/FlateDecode" and "/DecodeParms" not in stream:
            data = _inflated(data)
        elif decoder := {"/ASCII85Decode": ASCII85Decode, "/ASCIIHexDecode": ASCIIHexDecode}.get(name):
            try:
                data = decoder.decode(data)  # type: ignore[attr-defined]
            except (ValueError, PdfReadError):
                raise _Damaged from None
        else:
            return bytes(stream.get_data())
    return data


def _inflated(data: bytes) -> bytes:
    """Only its start, if it is long. Some programs leave out the checksum, or end the stream with a flush."""
    unpacker, kept, rest = zlib.decompressobj(), b"", data
    try:
        while piece := unpacker.decompress(rest, _LONGEST_CHECKED + 1):
            kept, rest = kept or piece, unpacker.unconsumed_tail
        if not unpacker.eof and data.strip() and not data.rstrip(b"\r\n").endswith(b"\0\0\xff\xff"):
            (plain := zlib.decompressobj(-zlib.MAX_WBITS)).decompress(data[2:], 50 * _LONGEST_CHECKED)
            if not plain.eof:
                raise _Damaged
    except zlib.error:
        raise _Damaged from None
    return kept
