"""A grid as an HTML table or a pipe table, row by row."""

import html
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from ocr_worker.export.escaping import runs_markdown
from ocr_worker.markup.inline import read_runs
from ocr_worker.markup.marks import as_html
from ocr_worker.model.table import EMPTY_CELL, Cell, Table, without_rowspans


@dataclass(frozen=True)
class TableMarkup:
    # With the header.
    opening: str
    # One for each row of the body.
    rows: list[str]
    closing: str


def table_markup(table: Table, table_format: str, *, rows_stand_alone: bool = False) -> TableMarkup:
    """With `rows_stand_alone`, a cell that reaches down is repeated in each of its rows."""
    if table_format == "markdown" and not table.has_merged_cells:
        first, *others = [_pipe_row(row.cells, table.width) for row in table.header] or [_pipe_row((), table.width)]
        title = f"{runs_markdown(read_runs(table.title))}\n\n" if table.title else ""
        opening = "\n".join([title + first, "|" + " --- |" * table.width, *others])
        return TableMarkup(opening, ["\n" + _pipe_row(row.cells, table.width) for row in table.body], "")
    title = f"<caption>{html.escape(table.title, quote=False)}</caption>" if table.title else ""
    header = "".join(_html_row(row.cells, "th") for row in table.header)
    body: Iterable[Sequence[Cell]] = (
        without_rowspans(table.body) if rows_stand_alone else (row.cells for row in table.body)
    )
    opening = f"<table>{title}{f'<thead>{header}</thead>' if header else ''}<tbody>"
    return TableMarkup(opening, [_html_row(cells, "td") for cells in body], "</tbody></table>")


def _html_row(cells: Sequence[Cell], tag: str) -> str:
    def spans(cell: Cell) -> str:
        return f' colspan="{cell.colspan}"' * (cell.colspan > 1) + f' rowspan="{cell.rowspan}"' * (cell.rowspan > 1)

    return f"<tr>{''.join(f'<{tag}{spans(cell)}>{as_html(cell.html)}</{tag}>' for cell in cells)}</tr>"


def _pipe_row(cells: Sequence[Cell], width: int) -> str:
    def markdown(cell: Cell) -> str:
        # Raised and lowered text keeps its tags. Other tags only set its look.
        text = html.unescape(cell.html) if re.search(r"<su[pb]>", cell.html) else cell.marked or cell.text
        lines = (runs_markdown(read_runs(line), joined="\n" in text) for line in text.split("\n"))
        return "<br>".join(lines).replace("|", "\\|")

    return f"| {' | '.join(map(markdown, [*cells, *[EMPTY_CELL] * (width - len(cells))]))} |"
