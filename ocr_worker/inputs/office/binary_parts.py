"""The records inside .doc, .xls and .xlsb files, changed so that stored values stay as they are.

The numbers are from Microsoft's [MS-DOC], [MS-XLS] and [MS-XLSB]. A reader passes over the end of a record that is
longer than its kind needs, so a formula becomes its value by taking another kind.
"""

import struct
from collections.abc import Iterator
from pathlib import Path

import olefile

from ocr_worker.inputs.office.fields import LEFT_AS_THEY_ARE

# In a .doc file's header: where it points to its lists of fields, for the text, the headers, the notes and the boxes.
_FIELD_LISTS = (0x11A, 0x122, 0x12A, 0x21A, 0x262, 0x272)
_FIELD_BEGIN, _FIELD_SEPARATOR, _FIELD_END = 0x13, 0x14, 0x15
# Word no longer writes this kind of field, and LibreOffice shows the text that is stored for it.
_UNKNOWN_FIELD = 5
_FORMULA, _STRING, _NUMBER, _LABEL, _BOOLEAN_OR_ERROR, _BLANK, _NO_KIND = 0x6, 0x207, 0x203, 0x204, 0x205, 0x201, 0x7FFF
_SHARED_FORMULAS, _ENCRYPTION = (0x4BC, 0x221, 0x236), 0x2F
# In an .xlsb file: each kind of formula with the kind of its value, and the formulas that several cells share.
_XLSB_VALUES, _XLSB_SHARED = {8: 6, 9: 5, 10: 4, 11: 3}, (426, 427, 428)


def keep_values_of_old_file(path: Path) -> None:
    """For a .doc or an .xls file, which is changed where it lies."""
    with olefile.OleFileIO(path, write_mode=True) as file:
        if file.exists("Workbook"):
            file.write_stream("Workbook", _xls_with_values(file.openstream("Workbook").read()))
        elif file.exists("WordDocument"):
            header = file.openstream("WordDocument").read(0x280)
            is_encrypted, name = header[11] & 1, "1Table" if header[11] & 2 else "0Table"
            if not is_encrypted and file.exists(name):
                file.write_stream(name, _doc_with_stored_fields(header, file.openstream(name).read()))


def _doc_with_stored_fields(header: bytes, table: bytes) -> bytes:
    changed = bytearray(table)
    for start, size in (struct.unpack_from("<II", header, each) for each in _FIELD_LISTS):
        # The marks' places in the text come first, with four bytes each. Then each mark has two.
        count, begins = max(0, size - 4) // 6, []
        for mark in range(start + size - 2 * count, start + size, 2):
            if (kind := table[mark] & 0x1F) == _FIELD_BEGIN:
                begins.append(mark)
            elif kind == _FIELD_SEPARATOR and begins and table[begins[-1] + 1] not in LEFT_AS_THEY_ARE.values():
                changed[begins[-1] + 1] = _UNKNOWN_FIELD
            elif kind == _FIELD_END and begins:
                begins.pop()
    return bytes(changed)


def _xls_with_values(stream: bytes) -> bytes:
    records = list(_xls_records(stream))
    values = (stream[start + 10 : start + 18] for kind, start, _ in records if kind == _FORMULA)
    # A program that cannot compute stores 0 or an empty text for every formula.
    has_values = any(each != bytes(8) and (each[0], each[6:]) != (3, b"\xff\xff") for each in values)
    if not has_values or any(kind == _ENCRYPTION for kind, _, _ in records):
        return stream
    changed, formula = bytearray(stream), 0
    for kind, start, end in records:
        if kind == _FORMULA:
            formula, value = start, stream[start + 10 : start + 18]
            own = _NUMBER if value[6:] != b"\xff\xff" else _BOOLEAN_OR_ERROR if value[0] in (1, 2) else _BLANK
            struct.pack_into("<H", changed, start, own)
            if own == _BOOLEAN_OR_ERROR:
                changed[start + 10 : start + 12] = value[2], value[0] == 2
        elif kind in _SHARED_FORMULAS:
            struct.pack_into("<H", changed, start, _NO_KIND)
        elif kind == _STRING and formula:
            # A text follows its formula in a record of its own. The two trade their room: a filler, then the cell.
            struct.pack_into("<HH", changed, formula, _NO_KIND, start - formula - 10)
            changed[start - 6 : start + 4] = (
                struct.pack("<HH", _LABEL, end - start + 2) + stream[formula + 4 : formula + 10]
            )
            formula = 0
    return bytes(changed)


def _xls_records(stream: bytes) -> Iterator[tuple[int, int, int]]:
    """Each one's kind, start and end."""
    start = 0
    while start + 4 <= len(stream):
        kind, size = struct.unpack_from("<HH", stream, start)
        yield kind, start, start + 4 + size
        start += 4 + size


def xlsb_sheet_with_values(sheet: bytes) -> bytes:
    kept, start = bytearray(), 0
    while start < len(sheet):
        kind, after_kind = _xlsb_number(sheet, start)
        size, content = _xlsb_number(sheet, after_kind)
        if kind not in _XLSB_SHARED:
            kept += bytes([_XLSB_VALUES[kind]]) if kind in _XLSB_VALUES else sheet[start:after_kind]
            kept += sheet[after_kind : content + size]
        start = content + size
    return bytes(kept)


def _xlsb_number(data: bytes, start: int) -> tuple[int, int]:
    """It has seven bits in each of up to four bytes. Also returns where it ends."""
    number = 0
    for index in range(4):
        number |= (data[start + index] & 0x7F) << 7 * index
        if data[start + index] < 0x80:
            break
    return number, start + index + 1
