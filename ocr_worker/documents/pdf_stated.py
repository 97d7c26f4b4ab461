"""What a PDF page's annotations state outright: links, strikes, and the values of a form."""

import ctypes
from dataclasses import dataclass
from typing import Any, NamedTuple
from urllib.parse import quote

import pypdfium2.raw as raw

from ocr_worker.documents.pdf_characters import page_boxes
from ocr_worker.documents.pdf_notes import utf16
from ocr_worker.model.boxes import Box, box_around
from ocr_worker.model.page import FormField

_NOT_SHOWN = raw.FPDF_ANNOT_FLAG_HIDDEN | raw.FPDF_ANNOT_FLAG_NOVIEW
_CHOICES = (raw.FPDF_FORMFIELD_COMBOBOX, raw.FPDF_FORMFIELD_LISTBOX)
# All other signs in an address are written as %XX, so that it cannot end the markup around it.
_PLAIN_IN_AN_ADDRESS = ":/?#@!&'+,;=%"
_LONGEST_ADDRESS = 8000


class Link(NamedTuple):
    address: str
    # One for each of its lines.
    boxes: tuple[Box, ...]


class Tick(NamedTuple):
    """A checkbox or a radio button."""

    box: Box
    is_on: bool


@dataclass(frozen=True)
class Stated:
    links: tuple[Link, ...] = ()
    struck: tuple[Box, ...] = ()
    fields: tuple[FormField, ...] = ()
    ticks: tuple[Tick, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.links or self.struck or self.fields)


def read_stated(page: Any, rotation: int) -> Stated:
    links, struck, ticks, fields = list[Link](), list[Box](), list[Tick](), list[FormField]()
    for index in range(raw.FPDFPage_GetAnnotCount(page)):
        annotation = raw.FPDFPage_GetAnnot(page, index)
        kind = None if raw.FPDFAnnot_GetFlags(annotation) & _NOT_SHOWN else raw.FPDFAnnot_GetSubtype(annotation)
        if kind == raw.FPDF_ANNOT_LINK and (address := _address(page, annotation)):
            links.append(Link(address, _boxes(page, annotation, rotation)))
        elif kind == raw.FPDF_ANNOT_STRIKEOUT:
            struck += _boxes(page, annotation, rotation)
        elif kind == raw.FPDF_ANNOT_WIDGET and (
            field := _field(page.formenv, annotation, *_boxes(page, annotation, rotation)[:1])
        ):
            fields.append(field)
            ticks += [Tick(field.box, field.value not in (None, False))] * (field.type in ("checkbox", "radio"))
        raw.FPDFPage_CloseAnnot(annotation)
    # A group of radio buttons is one field, at the button that is chosen.
    groups = {
        each.name: each
        for each in sorted(fields, key=lambda each: (each.value is not None, -each.box[1], -each.box[0]))
        if each.type == "radio"
    }
    own = (each for each in fields if each.type != "radio" or groups[each.name] is each)
    return Stated(tuple(links), tuple(struck), tuple(own), tuple(ticks))


def _boxes(page: Any, annotation: Any, rotation: int) -> tuple[Box, ...]:
    points, rectangles = raw.FS_QUADPOINTSF(), []
    for index in range(raw.FPDFAnnot_CountAttachmentPoints(annotation)):
        raw.FPDFAnnot_GetAttachmentPoints(annotation, index, points)
        across, up = ([getattr(points, f"{axis}{corner}") for corner in (1, 2, 3, 4)] for axis in "xy")
        rectangles.append((min(across), min(up), max(across), max(up)))
    raw.FPDFAnnot_GetRect(annotation, whole := raw.FS_RECTF())
    placed = page_boxes(page, rotation, rectangles or [(whole.left, whole.bottom, whole.right, whole.top)])
    return tuple(box_around([each]) for each in placed.tolist())


def _address(page: Any, annotation: Any) -> str:
    """Empty for a link within the document."""
    action = raw.FPDFLink_GetAction(raw.FPDFAnnot_GetLink(annotation))
    if not action:
        return ""
    buffer = ctypes.create_string_buffer(_LONGEST_ADDRESS)
    if raw.FPDFAction_GetType(action) == raw.PDFACTION_URI:
        raw.FPDFAction_GetURIPath(page.pdf, action, buffer, len(buffer))
    else:
        raw.FPDFAction_GetFilePath(action, buffer, len(buffer))
    return quote(buffer.value.strip(), _PLAIN_IN_AN_ADDRESS)


def _field(form: Any, annotation: Any, box: Box) -> FormField | None:
    """None for a button, a signature or a password."""
    kind, name = (
        raw.FPDFAnnot_GetFormFieldType(form, annotation),
        utf16(raw.FPDFAnnot_GetFormFieldName, form, annotation),
    )
    if kind == raw.FPDF_FORMFIELD_CHECKBOX:
        return FormField(name, "checkbox", bool(raw.FPDFAnnot_IsChecked(form, annotation)), box)
    if kind == raw.FPDF_FORMFIELD_RADIOBUTTON:
        is_on = raw.FPDFAnnot_IsChecked(form, annotation)
        return FormField(
            name, "radio", utf16(raw.FPDFAnnot_GetFormFieldExportValue, form, annotation) if is_on else None, box
        )
    value = "\n".join(utf16(raw.FPDFAnnot_GetFormFieldValue, form, annotation).splitlines())
    if kind in _CHOICES:
        options = range(raw.FPDFAnnot_GetOptionCount(form, annotation))
        chosen = (each for each in options if raw.FPDFAnnot_IsOptionSelected(form, annotation, each))
        labels = [utf16(raw.FPDFAnnot_GetOptionLabel, form, annotation, each) for each in chosen]
        return FormField(name, "choice", "\n".join(labels) or value, box)
    is_secret = raw.FPDFAnnot_GetFormFieldFlags(form, annotation) & raw.FPDF_FORMFLAG_TEXT_PASSWORD
    return FormField(name, "text", value, box) if kind == raw.FPDF_FORMFIELD_TEXTFIELD and not is_secret else None
