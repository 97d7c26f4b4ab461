"""The export of a document's tables: as grids in a result, and as CSV files and a workbook in a folder."""

from ocr_worker.export.exports import Export, ExportInput
from ocr_worker.export.spreadsheets import csv_file
from ocr_worker.export.structure import caption_of, origins_json
from ocr_worker.export.workbooks import Workbook
from ocr_worker.markup.words import printed_words
from ocr_worker.model.document import Block
from ocr_worker.model.table import Table, spread
from ocr_worker.wire import Json


def _keys(written: ExportInput) -> dict[str, list[Json]]:
    return {"tables": [_table_json(block, block.table) for block, _, _ in written.markdown.blocks if block.table]}


def _table_json(block: Block, table: Table) -> Json:
    return {
        "caption": caption_of(block),
        "header": spread(table.header, table.width),
        "rows": spread(table.body, table.width),
        "row_pages": [row.origins[0].page for row in table.body],
        "origins": origins_json(part.origin for part in (*block.parts, *block.captions)),
        **({"estimate": True} if block.is_estimate else {}),
    }


def _files(written: ExportInput) -> dict[str, bytes]:
    """Each sheet is named by its table's number and pages. Every cell is text, as it was printed."""
    if not (tables := written.keys["tables"]):
        return {}
    files, workbook = {}, Workbook()
    blocks = (block for block, _, _ in written.markdown.blocks if block.table)
    for number, (table, block) in enumerate(zip(tables, blocks, strict=True), 1):
        pages = [origin["page"] for origin in table["origins"]]
        first, last = min(pages), max(pages)
        title = f"{'Estimate' if block.is_estimate else 'Table'} {number}, p. {first}" + f"-{last}" * (last > first)
        workbook.add_sheet(title, table["header"], table["rows"], _doubted_cells(block, table["rows"]))
        files[f".tables/table{number}{'.estimate' * block.is_estimate}.csv"] = csv_file(
            [*table["header"], *table["rows"]]
        )
    return files | {".tables.xlsx": workbook.as_bytes()}


def _doubted_cells(block: Block, rows: list[list[str]]) -> dict[tuple[int, int], str]:
    """By row and column. Of several cells with the same word, all are marked unless their count tells which it is."""
    marks, body = dict[tuple[int, int], str](), block.table.body if block.table else ()
    for part in block.parts:
        for doubt in (each for each in part.region.warnings if each.severity == "doubt" and each.word is not None):
            cells = [
                (number, column)
                for number, row in enumerate(body)
                if any(origin[:2] == (part.page, part.index) for origin in row.origins)
                for column, text in enumerate(rows[number])
                if doubt.text and doubt.text in text
                for word in printed_words(text)
                if word == doubt.text
            ]
            equals = [index for index, word in enumerate(printed_words(part.region.text)) if word == doubt.text]
            is_known = len(equals) == len(cells) and doubt.word in equals
            marks |= dict.fromkeys([cells[equals.index(doubt.word or 0)]] if is_known else cells, doubt.message)
    return marks


EXPORT = Export("tables", _keys, _files)
