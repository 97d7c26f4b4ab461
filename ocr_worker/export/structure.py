"""The export of a document's outline and blocks."""

from collections.abc import Iterable

from ocr_worker.export.exports import Export, ExportInput
from ocr_worker.export.markdown import Markdown, WrittenBlock
from ocr_worker.model.document import Block
from ocr_worker.model.table import Origin
from ocr_worker.structure.plain_text import plain_text
from ocr_worker.wire import Json


def _keys(written: ExportInput) -> dict[str, list[Json]]:
    markdown = written.markdown
    outline = [
        {"level": block.level, "text": plain_text(block.parts[0].region), "page": block.parts[0].page}
        for block, _, _ in markdown.blocks
        if block.level
    ]
    return {"outline": outline, "blocks": [_block_json(each, markdown) for each in markdown.blocks]}


def _block_json(written: WrittenBlock, markdown: Markdown) -> Json:
    block = written.block
    return {
        "type": block.role,
        "content": markdown.text[slice(*written.span)],
        **({"level": block.level} if block.level else {}),
        **({"caption": caption} if (caption := caption_of(block)) else {}),
        "span": list(written.span),
        "origins": origins_json(part.origin for part in (*block.parts, *block.captions)),
    }


def caption_of(block: Block) -> str | None:
    texts = [*(plain_text(part.region) for part in block.captions), block.table.title if block.table else ""]
    return " ".join(filter(None, texts)) or None


def origins_json(origins: Iterable[Origin]) -> list[Json]:
    return [{"page": each.page, "region": each.region, "bbox_2d": list(each.box)} for each in dict.fromkeys(origins)]


EXPORT = Export("structure", _keys)
