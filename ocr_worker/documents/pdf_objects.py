"""pypdf's objects from plain values."""

from typing import Any

from pypdf import PdfWriter
from pypdf.generic import (
    ArrayObject,
    BooleanObject,
    DictionaryObject,
    FloatObject,
    IndirectObject,
    NameObject,
    NumberObject,
    PdfObject,
    StreamObject,
    TextStringObject,
)


def pdf_object(value: Any) -> Any:
    """A string that starts with a slash is a name."""
    if isinstance(value, PdfObject):
        return value
    if isinstance(value, dict):
        return DictionaryObject({NameObject(f"/{key}"): pdf_object(item) for key, item in value.items()})
    if isinstance(value, list):
        return ArrayObject(map(pdf_object, value))
    if isinstance(value, str):
        return NameObject(value) if value.startswith("/") else TextStringObject(value)
    return {bool: BooleanObject, int: NumberObject, float: FloatObject}[type(value)](value)


def add_object(writer: PdfWriter, value: Any) -> IndirectObject:
    # pypdf has no public way to add an object.
    return writer._add_object(pdf_object(value))


def add_stream(writer: PdfWriter, data: bytes, **keys: Any) -> IndirectObject:
    """It is compressed, unless `keys` name the Filter that it is in already."""
    stream = StreamObject()
    stream.set_data(data)
    stream.update(pdf_object(keys))
    return add_object(writer, stream if "Filter" in keys else stream.flate_encode(9))
