"""Appending our changes to a PDF's own bytes.

pypdf can do this too, but not for a locked file, and its update drops the title and fails `qpdf --check`.
"""

import struct
from typing import BinaryIO

from pypdf import PdfReader, PdfWriter
from pypdf.generic import DictionaryObject, StreamObject

from ocr_worker.documents.pdf_objects import pdf_object

_TRAILER_KEYS = ("/Root", "/Info", "/ID", "/Encrypt")
# By an object's number: where it starts, and its generation.
_Places = dict[int, tuple[int, int]]


def write_update(reader: PdfReader, writer: PdfWriter, file: BinaryIO) -> None:
    """`writer` was made from `reader`, with `incremental`."""
    reader.stream.seek(0)
    file.write(reader.stream.read())
    if not (changed := writer.list_objects_in_increment()):
        return
    file.write(b"\n")
    places = {}
    for reference in changed:
        number, generation, content = reference.idnum, reference.generation, writer.get_object(reference)
        if reader._encryption:
            content = reader._encryption.encrypt_object(content, number, generation)
        places[number] = (file.tell(), generation)
        file.write(b"%d %d obj\n" % (number, generation))
        content.write_to_stream(file)
        file.write(b"\nendobj\n")
    size, start = max(max(places) + 1, reader.trailer.get("/Size", 0)), file.tell()
    kept = {key[1:]: reader.trailer.raw_get(key) for key in reader.trailer if key in _TRAILER_KEYS}
    trailer = pdf_object({"Size": size, "Prev": reader._startxref} | kept)
    # PDF/A-1 and readers of PDF 1.4 allow only a table, and a table cannot follow a stream.
    reader.stream.seek(reader._startxref)
    if reader.stream.read(32).lstrip().startswith(b"xref"):
        _write_table(places, trailer, file)
    else:
        _write_stream(places | {size: (start, 0)}, trailer, file)
    file.write(b"\nstartxref\n%d\n%%%%EOF\n" % start)


def _write_table(places: _Places, trailer: DictionaryObject, file: BinaryIO) -> None:
    file.write(b"xref\n0 1\n0000000000 65535 f \n")
    for number in sorted(places):
        file.write(b"%d 1\n%010d %05d n \n" % (number, *places[number]))
    file.write(b"trailer\n")
    trailer.write_to_stream(file)


def _write_stream(places: _Places, trailer: DictionaryObject, file: BinaryIO) -> None:
    """The last of `places` is its own."""
    index, numbers = StreamObject(), sorted(places)
    index.set_data(b"".join(struct.pack(">BQH", 1, *places[number]) for number in numbers))
    sections = [each for number in numbers for each in (number, 1)]
    index.update(trailer)
    index.update(pdf_object({"Type": "/XRef", "Size": numbers[-1] + 1, "W": [1, 8, 2], "Index": sections}))
    file.write(b"%d 0 obj\n" % numbers[-1])
    index.flate_encode().write_to_stream(file)
    file.write(b"\nendobj")
