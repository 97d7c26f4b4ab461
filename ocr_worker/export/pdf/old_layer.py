"""Finding and removing the invisible text that an earlier OCR left on a scan."""

import contextlib
from typing import Any, Literal

import numpy as np
import pypdfium2.raw as raw
from pypdf import PageObject, PdfWriter
from pypdf.generic import ArrayObject, ByteStringObject, ContentStream, NameObject

from ocr_worker.documents.pdf_objects import add_stream

# "unpainted" text has the mode that draws nothing. "covered" text is all of a page's, and lies under its picture.
Hiding = Literal["unpainted", "covered"]
_SHOWS, _MOVES = (b"Tj", b"TJ", b"'", b'"'), (b"Td", b"TD", b"Tm", b"T*", b"BT", b"ET", b"'", b'"')
_MOST_DEPTH, _COMPARED_SIDE = 12, 800


def how_text_is_hidden(page: Any) -> Hiding | None:
    """`page` is PDFium's."""
    objects = list(page.get_objects(max_depth=_MOST_DEPTH))
    texts = [each for each in objects if each.type == raw.FPDF_PAGEOBJ_TEXT]
    painted = [each for each in texts if raw.FPDFTextObj_GetTextRenderMode(each) != raw.FPDF_TEXTRENDERMODE_INVISIBLE]
    if painted and _is_under_a_scan(page, objects, painted):
        return "covered"
    return "unpainted" if len(painted) < len(texts) else None


def _is_under_a_scan(page: Any, objects: list[Any], painted: list[Any]) -> bool:
    """Whether a picture that is drawn after all the text leaves none of it to be seen."""
    later = objects[objects.index(painted[-1]) :]
    if not any(each.type == raw.FPDF_PAGEOBJ_IMAGE for each in later):
        return False
    scale = _COMPARED_SIDE / max(page.get_size())
    with contextlib.ExitStack() as undo:
        before = page.render(scale).to_numpy().copy()
        for each in painted:
            raw.FPDFPageObj_SetIsActive(each, False)
            undo.callback(raw.FPDFPageObj_SetIsActive, each, True)
        return bool(np.array_equal(before, page.render(scale).to_numpy()))


def remove_hidden_text(writer: PdfWriter, page: PageObject, hiding: Hiding) -> None:
    if (content := page.get_contents()) is not None:
        resources = _entry(page, "/Resources", {})
        if (cleaned := _without_hidden_text(writer, content, resources, hiding, 0, 0)) is not None:
            page[NameObject("/Contents")] = add_stream(writer, cleaned)


def _without_hidden_text(
    writer: PdfWriter, content: ContentStream, resources: Any, hiding: Hiding, mode: int, depth: int
) -> bytes | None:
    """None if it has none. Its forms are copied and not changed, because another page may show them too."""
    kept: list[Any] = []
    saved_modes, is_changed = [], False
    # The hidden text since the last move. It must stay if visible text goes on from where it ends.
    waiting: list[tuple[int, Any]] = []
    for operands, operator in content.operations:
        if operator in _MOVES:
            is_changed, waiting = is_changed or bool(waiting), []
        if operator == b"q":
            saved_modes.append(mode)
        elif operator == b"Q" and saved_modes:
            mode = saved_modes.pop()
        elif operator == b"Tr":
            mode = int(operands[0])
        elif operator == b"Do" and (name := _cleaned_form(writer, resources, operands[0], hiding, mode, depth)):
            operands, is_changed = [name], True
        elif operator in _SHOWS and (mode == raw.FPDF_TEXTRENDERMODE_INVISIBLE or hiding == "covered"):
            waiting.append((len(kept), (operands, operator)))
            operands = [*operands[:-1], ArrayObject() if operator == b"TJ" else ByteStringObject(b"")]
        elif operator in _SHOWS:
            for index, operation in waiting:
                kept[index] = operation
            waiting = []
        kept.append((operands, operator))
    content.operations = kept
    return content.get_data() if is_changed or waiting else None


def _cleaned_form(
    writer: PdfWriter, resources: Any, name: str, hiding: Hiding, mode: int, depth: int
) -> NameObject | None:
    """The name of a copy, if the form has hidden text."""
    forms = _entry(resources, "/XObject", {})
    if depth >= _MOST_DEPTH or name not in forms or (form := forms[name]).get("/Subtype") != "/Form":
        return None
    own = _entry(form, "/Resources", resources)
    if (cleaned := _without_hidden_text(writer, ContentStream(form, writer), own, hiding, mode, depth + 1)) is None:
        return None
    keys = {key[1:]: form.raw_get(key) for key in form if key not in ("/Filter", "/DecodeParms", "/Length")}
    copy = add_stream(writer, cleaned, **keys)
    forms[new_name := NameObject(f"/OcrForm{copy.idnum}")] = copy
    return new_name


def _entry(dictionary: Any, key: str, default: Any) -> Any:
    """pypdf's own `get` does not follow a reference."""
    return dictionary.get(key).get_object() if key in dictionary else default
