"""Office files whose stored values are not what working them out today would give."""

import io
import re
import struct
import zipfile

import openpyxl

from stand_ins.containers import word_file, zip_file

# 6 September 2021, as a spreadsheet counts days.
OLD_DAY = 44445


def changed(content, name, change):
    """A zipped file with `change` applied to the text of one of its parts."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        parts = {each: archive.read(each) for each in archive.namelist()}
    return zip_file(parts | {name: change(parts[name].decode())})


def word_file_with(*runs):
    """`runs` are XML, between the words "Dated" and "here"."""
    return word_file(f'Dated </w:t></w:r>{"".join(runs)}<w:r><w:t xml:space="preserve"> here')


def word_field(instruction, stored):
    """Its instruction is cut in two, as Word often does."""
    begin, separate, end = (f'<w:fldChar w:fldCharType="{each}"/>' for each in ("begin", "separate", "end"))
    halves = (f'<w:instrText xml:space="preserve">{each}</w:instrText>' for each in (instruction[:3], instruction[3:]))
    result = (separate, f"<w:t>{stored}</w:t>") if stored else ()
    return "".join(f"<w:r>{each}</w:r>" for each in (begin, *halves, *result, end))


def workbook(rows, stored=None, prepare=lambda book: None):
    """`stored` has a value for some of the formulas, by their text."""
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    for cell in (each for row in book.active for each in row if each.value == "=TODAY()"):
        cell.number_format = "yyyy-mm-dd"
    prepare(book)
    book.save(file := io.BytesIO())

    def with_value(cell):
        if (value := (stored or {}).get(f"={cell[2]}")) is None:
            return cell[0]
        kind = ' t="str"' * isinstance(value, str)
        return f"<c {cell[1]}{kind}><f>{cell[2]}</f><v>{value}</v></c>"

    pattern = r"<c ([^>]*)><f>([^<]*)</f><v ?(?:/>|></v>)</c>"
    return changed(file.getvalue(), "xl/worksheets/sheet1.xml", lambda xml: re.sub(pattern, with_value, xml))


def binary_workbook(stored):
    """An .xlsb file with one cell: TODAY(), and this number stored for it."""

    def record(kind, content=b""):
        return (bytes([kind]) if kind < 128 else bytes([kind & 127 | 128, kind >> 7])) + bytes([len(content)]) + content

    def text(value):
        return struct.pack("<I", len(value)) + value.encode("utf-16-le")

    def relationship(kind, target):
        return (
            f'<Relationships xmlns="{schemas}/package/2006/relationships"><Relationship Id="a" '
            f'Type="{schemas}/officeDocument/2006/relationships/{kind}" Target="{target}"/></Relationships>'
        )

    schemas, today = "http://schemas.openxmlformats.org", b"\x19\x01\x00\x00\x41\xdd\x00"
    formula = struct.pack("<IIdHI", 0, 0, stored, 0, len(today)) + today + bytes(4)
    sheets = record(143) + record(156, struct.pack("<II", 0, 1) + text("a") + text("Sheet")) + record(144)
    rows = record(145) + record(0, struct.pack("<IIHBBBI", 0, 0, 300, 0, 0, 0, 0)) + record(9, formula) + record(146)
    return zip_file(
        {
            "[Content_Types].xml": f'<Types xmlns="{schemas}/package/2006/content-types">'
            '<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>'
            '<Default Extension="bin" ContentType="application/vnd.ms-excel.sheet.binary.macroEnabled.main"/></Types>',
            "_rels/.rels": relationship("officeDocument", "xl/workbook.bin"),
            "xl/_rels/workbook.bin.rels": relationship("worksheet", "worksheets/sheet1.bin"),
            "xl/workbook.bin": record(131) + sheets + record(132),
            "xl/worksheets/sheet1.bin": record(129) + rows + record(130),
        }
    )
