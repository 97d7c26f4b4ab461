"""Appending our changes to a PDF's own bytes.

pypdf can do this too, but not for a locked file, and its update drops the title and fails `qpdf --check`.
"""

import struct
from typing import BinaryIO

from pypdf import PdfReader, PdfWriter
from pypdf.generic import NameObject, StreamObject

from ocr_worker.export.pdf.objects import pdf_object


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
    own_number, start = max(max(places) + 1, reader.trailer.get("/Size", 0)), file.tell()
    places[own_number] = (start, 0)
    index = StreamObject()
    index.set_data(b"".join(struct.pack(">BQH", 1, *place) for place in places.values()))
    sections = [each for number in places for each in (number, 1)]
    keys = {"Type": "/XRef", "Size": own_number + 1, "W": [1, 8, 2], "Index": sections, "Prev": reader._startxref}
    index.update(pdf_object(keys))
    for key in reader.trailer.keys() & {"/Root", "/Info", "/ID", "/Encrypt"}:
        index[NameObject(key)] = reader.trailer.raw_get(key)
    file.write(b"%d 0 obj\n" % own_number)
    index.flate_encode().write_to_stream(file)
    file.write(b"\nendobj\nstartxref\n%d\n%%%%EOF\n" % start)
