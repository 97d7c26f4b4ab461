"""The XML inside Word, Excel, PowerPoint and OpenDocument files, changed so that stored values stay as they are."""

from dataclasses import dataclass, field
from typing import Any

from ocr_worker.inputs.office.fields import UNKNOWN_NAME, is_worked_out_anew
from ocr_worker.markup.scripts import has_digit

_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OPEN_DOCUMENT_FIELDS = (
    *("date", "time", "file-name", "author-name", "author-initials", "creation-date", "creation-time"),
    *("modification-date", "modification-time", "print-date", "print-time", "expression", "table-formula"),
)


@dataclass
class _OpenField:
    instructions: list[Any] = field(default_factory=list)
    # Its instruction has ended, and its stored text follows.
    is_separated: bool = False
    has_text: bool = False


def keep_word_fields(root: Any) -> None:
    """A field with no stored text is left to be worked out."""
    open_fields: list[_OpenField] = []
    for node in root.iter("{*}fldSimple", "{*}fldChar", "{*}instrText", "{*}t"):
        namespace, _, name = node.tag.rpartition("}")
        kind = node.get(f"{namespace}}}fldCharType")
        if name == "fldSimple":
            instruction = node.get(key := f"{namespace}}}instr", "")
            if is_worked_out_anew(instruction) and "".join(node.itertext()).strip():
                node.set(key, UNKNOWN_NAME + instruction)
        elif kind == "begin":
            open_fields.append(_OpenField())
        elif not open_fields:
            continue
        elif name == "instrText":
            open_fields[-1].instructions.append(node)
        elif name == "t":
            for each in open_fields:
                each.has_text |= each.is_separated
        elif kind == "separate":
            open_fields[-1].is_separated = True
        else:
            ended = open_fields.pop()
            if ended.has_text and is_worked_out_anew("".join(each.text or "" for each in ended.instructions)):
                ended.instructions[0].text = UNKNOWN_NAME + (ended.instructions[0].text or "")


def keep_slide_dates(root: Any) -> None:
    """Each becomes a plain run of text."""
    for node in root.iter("{*}fld"):
        if node.get("type", "").startswith("datetime") and has_digit("".join(node.itertext())):
            node.tag = node.tag.removesuffix("fld") + "r"
            node.attrib.clear()
            for settings in node.findall("{*}pPr"):
                node.remove(settings)


def keep_cell_values(root: Any, *, zero_is_no_value: bool) -> None:
    """A formula that has a stored value is removed. A program that cannot compute stores 0, or nothing."""
    stored, needed = [], set()
    for formula in root.iterfind(".//{*}c/{*}f"):
        value = (cell := formula.getparent()).findtext("{*}v")
        is_empty_text = value == "" and cell.get("t") == "str"
        if is_empty_text or (value and not (zero_is_no_value and value == "0")):
            stored.append(formula)
        else:
            # Several cells may share the formula that the first of them spells out.
            needed.add(formula.get("si"))
    for formula in stored:
        if not (formula.text and formula.get("si") and formula.get("si") in needed):
            formula.getparent().remove(formula)


def keep_open_document_values(root: Any) -> None:
    for cell in root.iter(f"{_TABLE}table-cell"):
        if cell.get("{urn:oasis:names:tc:opendocument:xmlns:office:1.0}value-type"):
            for name in ("formula", "number-matrix-rows-spanned", "number-matrix-columns-spanned"):
                cell.attrib.pop(_TABLE + name, None)
    for node in root.iter(*(_TEXT + name for name in _OPEN_DOCUMENT_FIELDS)):
        # A sheet's header has "???" or zeros where a field will be.
        if (node.text or "").strip("?0:./- "):
            node.tag = f"{_TEXT}span"
            node.attrib.clear()
