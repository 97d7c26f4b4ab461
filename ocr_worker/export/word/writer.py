"""A Document's blocks as Word's paragraphs, tables and pictures."""

import base64
import html
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterable, Sequence
from typing import Any

import docx
from docx.oxml import OxmlElement
from docx.shared import Inches
from docx.table import _Cell

from ocr_worker.export.escaping import for_xml
from ocr_worker.export.exports import ExportInput
from ocr_worker.export.word.equations import equation
from ocr_worker.export.word.footnotes import Footnotes, make_a_link
from ocr_worker.export.word.lists import Lists
from ocr_worker.markup.inline import DISPLAY_FORMULA, Run, bare_latex, read_runs
from ocr_worker.markup.lines import Line
from ocr_worker.markup.marks import as_plain, without_marks
from ocr_worker.markup.stretches import Stretch
from ocr_worker.markup.words import words_by_line
from ocr_worker.model.document import NEW_PARAGRAPH, Block, Part
from ocr_worker.model.region import ESTIMATE_NOTICE
from ocr_worker.model.table import EMPTY_CELL, Cell, Table, spread

# In inches.
_PAGE_WIDTH, _TEXT_WIDTH, _TEXT_HEIGHT = 8.5, 6, 8.5
_FONT_PROPERTIES = {
    "bold": "bold",
    "italic": "italic",
    "underlined": "underline",
    "struck": "strike",
    "raised": "superscript",
    "lowered": "subscript",
}
# The tags that `read_runs` knows.
_ONLY_STYLES = re.compile(r"(?:[^<]|<(sup|sub|b|i|u|s|em|strong|del)>[^<]*</\1>|<br>)*")
_MOST_COLUMNS = 63


def word_file(written: ExportInput) -> bytes:
    writer = _Writer(written)
    for block in written.document.blocks:
        writer.add(block)
    writer.document.save(saved := io.BytesIO())
    # Without the time of day, so that the same reading gives the same bytes.
    with zipfile.ZipFile(saved) as timed, zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name in timed.namelist():
            archive.writestr(zipfile.ZipInfo(name), timed.read(name), zipfile.ZIP_DEFLATED)
    return file.getvalue()


class _Writer:
    def __init__(self, written: ExportInput) -> None:
        self.document: Any = docx.Document()
        self.document.core_properties.author = self.document.core_properties.comments = ""
        self._pictures, self._lists = written.pictures, Lists(self.document)
        # Looking a style up takes longer than all else, and adding to the body's end searches the whole body.
        self._styles = {each.name: each.style_id for each in self.document.styles}
        self._end, self._footnotes = self.document.add_paragraph(), Footnotes(self.document)
        parts = (part for block in written.document.blocks for part in (*block.parts, *block.captions))
        lines = [
            each.runs for part in parts if part.region.marks for each in part.region.content if isinstance(each, Line)
        ]
        cited = {run.cites for runs in lines if runs and not runs[0].note for run in runs}
        # By name: the text of each footnote that has not been cited yet.
        self._notes = {runs[0].note: runs[1:] for runs in lines if runs and runs[0].note and runs[0].note in cited}
        self._real_notes = set(self._notes)

    def add(self, block: Block) -> None:
        first = block.parts[0]
        if block.role == "table":
            self._prose(block.captions, "Caption")
        if picture := self._pictures.get((first.page, first.index)):
            self._picture(picture, first)
        if block.is_estimate:
            self._add_runs(self._paragraph(), [Run(ESTIMATE_NOTICE, style="italic")])
        if block.table:
            self._table(block.table)
        elif block.role == "formula" and len(block.parts) == 2:
            formula, number = sorted(block.parts, key=lambda part: part.region.kind != "formula")
            paragraph = self._formula(bare_latex(formula.region.text) or "", is_alone=False)
            self._add_runs(paragraph, [Run(f"\t{number.region.text.strip()}")])
        else:
            style = f"Heading {min(9, block.level)}" if block.level else "Caption" if block.role == "caption" else ""
            self._prose(block.parts, style)
        if block.role != "table":
            self._prose(block.captions, "Caption")

    def _paragraph(self, style: str = "") -> Any:
        paragraph = self._end.insert_paragraph_before()
        if style:
            paragraph._p.style = self._styles[style]
        return paragraph

    def _prose(self, parts: Sequence[Part], style: str) -> None:
        paragraph = None
        for part in parts:
            for index, piece in enumerate(part.region.content):
                if isinstance(piece, Stretch):
                    self._verbatim(piece)
                    paragraph = None
                    continue
                if piece.runs and piece.runs[0].note in self._real_notes:
                    continue
                if index or not paragraph or part.separator == NEW_PARAGRAPH:
                    paragraph = self._start(piece, style, part.depth)
                else:
                    if part.drops_hyphen and paragraph.runs:
                        paragraph.runs[-1].text = paragraph.runs[-1].text.removesuffix("-")
                    self._add_runs(paragraph, [Run(part.separator + piece.marker)])
                self._add_runs(paragraph, piece.runs)

    def _add_runs(self, paragraph: Any, runs: Iterable[Run], *, bold: bool = False) -> None:
        for run in (each for each in runs if each.text):
            if (note := self._notes.pop(run.cites, None)) is not None:
                self._add_runs(self._footnotes.add(paragraph, run.text), note)
            elif run.kind == "formula" and (element := equation(run.text)) is not None:
                paragraph._p.append(element)
            else:
                added = paragraph.add_run(for_xml(run.markdown if run.kind == "formula" else run.text))
                for style in [*run.style.split(), *["bold"] * bold]:
                    setattr(added.font, _FONT_PROPERTIES[style], True)
                if run.kind == "code":
                    added.font.name = "Consolas"
                if run.link:
                    make_a_link(paragraph, added, run.link)

    def _start(self, line: Line, style: str, depth: int) -> Any:
        paragraph = self._paragraph(
            style or (f"Heading {line.level}" if line.level else "List Paragraph" * bool(line.marker))
        )
        if line.marker:
            self._lists.make_item(paragraph, line.marker, depth + len(line.inside))
        letters = (each for run in line.runs for each in run.text if each.isalpha())
        if unicodedata.bidirectional(next(letters, "a")) in ("R", "AL"):
            paragraph._p.get_or_add_pPr().append(OxmlElement("w:bidi"))
        return paragraph

    def _verbatim(self, stretch: Stretch) -> None:
        if stretch.kind == "formula":
            stretch = stretch._replace(text=without_marks(stretch.text))
            for latex in re.findall(DISPLAY_FORMULA, stretch.text) if _are_formulas(stretch.text) else [stretch.text]:
                self._formula(bare_latex(latex) or latex, is_alone=True)
        elif stretch.kind == "code":
            self._add_runs(self._paragraph(), [Run(re.sub(r"\A`+\w*\n|\n`+\Z", "", as_plain(stretch.text)), "code")])
        else:
            # A table that is no plain grid, as one line for each row.
            for words in words_by_line(as_plain(stretch.text)):
                self._add_runs(self._paragraph(), [Run(" ".join(words))])

    def _formula(self, latex: str, *, is_alone: bool) -> Any:
        paragraph = self._paragraph()
        if (element := equation(latex)) is None:
            self._add_runs(paragraph, [Run(latex, "code")])
        elif is_alone:
            paragraph._p.append(display := OxmlElement("m:oMathPara"))
            display.append(element)
        else:
            paragraph._p.append(element)
        return paragraph

    def _picture(self, url: str, part: Part) -> None:
        """As wide as it was on its page."""
        left, _, right, _ = part.region.box
        data = io.BytesIO(base64.b64decode(url.partition(",")[2]))
        width = Inches(min(_TEXT_WIDTH, _PAGE_WIDTH * max(1, right - left) / 1000))
        shape = self._paragraph().add_run().add_picture(data, width=width)
        if (excess := shape.height / Inches(_TEXT_HEIGHT)) > 1:
            shape.width, shape.height = int(shape.width / excess), int(shape.height / excess)

    def _table(self, table: Table) -> None:
        if table.title:
            self._add_runs(self._paragraph("Caption"), read_runs(table.title))
        rows = (*table.header, *table.body)
        if table.width > _MOST_COLUMNS:
            # Word opens no wider table.
            for texts in spread(rows):
                self._add_runs(self._paragraph(), [Run("\t".join(texts))])
            return
        grid = self.document.add_table(len(rows), table.width)
        grid._tbl.tblStyle_val = self._styles["Table Grid"]
        self._end._p.addprevious(grid._tbl)
        # By column: a cell from above, and how many more rows it covers.
        above: dict[int, tuple[Cell, int]] = {}
        for number, (row, element) in enumerate(zip(rows, grid._tbl.tr_lst, strict=True)):
            if is_header := number < len(table.header):
                element.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
            places, own, column = element.tc_lst, list(reversed(row.cells)), 0
            while column < table.width:
                goes_on = column in above
                cell, rows_left = (
                    above.pop(column) if goes_on else (cell := own.pop() if own else EMPTY_CELL, cell.rowspan)
                )
                place, *covered = places[column : column + cell.colspan]
                for each in covered:
                    element.remove(each)
                place.grid_span, place.width = 1 + len(covered), place.width * (1 + len(covered))
                place.vMerge = "continue" if goes_on else "restart" if cell.rowspan > 1 else None
                if rows_left > 1:
                    above[column] = cell, rows_left - 1
                if not goes_on:
                    self._add_runs(_Cell(place, grid).paragraphs[0], _cell_runs(cell), bold=is_header)
                column += cell.colspan
            # Where two cells claim one place, the row's last cell takes what is left.
            for cell in reversed(own):
                self._add_runs(_Cell(element.tc_lst[-1], grid).add_paragraph(), _cell_runs(cell))
        self._paragraph()


def _are_formulas(text: str) -> bool:
    return not re.sub(DISPLAY_FORMULA, "", text).strip()


def _cell_runs(cell: Cell) -> Sequence[Run]:
    has_styles = "<" in cell.html and "&lt;" not in cell.html and _ONLY_STYLES.fullmatch(cell.html)
    return read_runs(html.unescape(cell.html) if has_styles else cell.marked or cell.text)
