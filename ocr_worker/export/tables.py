"""The export of a document's tables: as grids in a result, and as CSV files and a workbook in a folder."""

from ocr_worker.export.exports import Export, Written
from ocr_worker.export.spreadsheets import csv_file
from ocr_worker.export.structure import caption_of, origins_json
from ocr_worker.export.workbooks import Workbook
from ocr_worker.model.document import Block
from ocr_worker.model.table import Table, spread
from ocr_worker.wire import Json


def _keys(written: Written) -> dict[str, list[Json]]:
    return {"tables": [_table_json(block, block.table) for block, _, _ in written.markdown.blocks if block.table]}


def _table_json(block: Block, table: Table) -> Json:
    return {
        "caption": caption_of(block),
        "header": spread(table.header, table.width),
        "rows": spread(table.body, table.width),
        "row_pages": [row.origins[0].page for row in table.body],
        "origins": origins_json(part.origin for part in (*block.parts, *block.captions)),
    }


def _files(written: Written) -> dict[str, bytes]:
    """Each sheet is named by its table's number and pages. Every cell is text, as it was printed."""
    if not (tables := written.keys["tables"]):
        return {}
    files, workbook = {}, Workbook()
    for number, table in enumerate(tables, 1):
        pages = [origin["page"] for origin in table["origins"]]
        first, last = min(pages), max(pages)
        workbook.add_sheet(f"Table {number}, p. {first}" + f"-{last}" * (last > first), table["header"], table["rows"])
        files[f".tables/table{number}.csv"] = csv_file([*table["header"], *table["rows"]])
    return files | {".tables.xlsx": workbook.as_bytes()}


EXPORT = Export("tables", _keys, _files)
