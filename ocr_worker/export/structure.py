"""The result keys that come from the joined document: outline, blocks, tables, chunks and what was left out."""

from collections.abc import Iterable

from ocr_worker.export.chunks import write_chunks
from ocr_worker.export.markdown import Markdown, WrittenBlock
from ocr_worker.export.wire import Json
from ocr_worker.model.document import Block, Document
from ocr_worker.model.reading import OutputOptions
from ocr_worker.model.table import Origin, Table, spread
from ocr_worker.structure.plain_text import plain_text

STRUCTURE_KEYS = ("outline", "blocks", "tables", "chunks", "left_out")


def structure_json(document: Document, markdown: Markdown, options: OutputOptions) -> dict[str, list[Json]]:
    """`markdown` is that of `document`, which is the joined one."""
    blocks, result = [each.block for each in markdown.blocks], {}
    if options.structure:
        result["outline"] = [
            {"level": block.level, "text": plain_text(block.parts[0].region), "page": block.parts[0].page}
            for block in blocks
            if block.level
        ]
        result["blocks"] = [_block_json(each, markdown) for each in markdown.blocks]
    if options.tables:
        result["tables"] = [_table_json(block, block.table) for block in blocks if block.table]
    if options.chunks:
        result["chunks"] = [
            {
                "text": chunk.text,
                "headings": list(chunk.headings),
                "pages": sorted({origin.page for origin in chunk.origins}),
                "origins": _origins_json(chunk.origins),
            }
            for chunk in write_chunks(markdown, options.chunks, options.table_format)
        ]
    if options.joins_pages:
        result["left_out"] = [dict(vars(each)) for each in document.left_out]
    return result


def _block_json(written: WrittenBlock, markdown: Markdown) -> Json:
    block = written.block
    return {
        "type": block.role,
        "content": markdown.text[slice(*written.span)],
        **({"level": block.level} if block.level else {}),
        **({"caption": caption} if (caption := _caption(block)) else {}),
        "span": list(written.span),
        "origins": _origins_json(part.origin for part in (*block.parts, *block.captions)),
    }


def _table_json(block: Block, table: Table) -> Json:
    return {
        "caption": _caption(block),
        "header": spread(table.header, table.width),
        "rows": spread(table.body, table.width),
        "row_pages": [row.origins[0].page for row in table.body],
        "origins": _origins_json(part.origin for part in (*block.parts, *block.captions)),
    }


def _caption(block: Block) -> str | None:
    texts = [*(plain_text(part.region) for part in block.captions), block.table.title if block.table else ""]
    return " ".join(filter(None, texts)) or None


def _origins_json(origins: Iterable[Origin]) -> list[Json]:
    return [{"page": each.page, "region": each.region, "bbox_2d": list(each.box)} for each in dict.fromkeys(origins)]
