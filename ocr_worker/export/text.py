"""The export of a document as plain text. A table's cells have tabs between them, and a formula is its LaTeX."""

import itertools
from collections.abc import Sequence

from ocr_worker.export.exports import Export, ExportInput
from ocr_worker.markup.inline import Run
from ocr_worker.markup.lines import Line
from ocr_worker.markup.marks import as_plain
from ocr_worker.markup.stretches import Stretch
from ocr_worker.model.document import Block, Part
from ocr_worker.model.region import ESTIMATE_NOTICE
from ocr_worker.model.table import spread

# As in a table's cells. Without a sign, 10<sup>2</sup> would become 102, and a struck price would still hold.
_SIGNS = {"raised": "^{}", "lowered": "_{}", "struck": "~~{}~~"}


def _files(written: ExportInput) -> dict[str, bytes]:
    texts = (text for block, _, _ in written.markdown.blocks for text in _block_texts(block) if text)
    return {".txt": ("\n\n".join(texts) + "\n").encode(errors="replace")}


def _block_texts(block: Block) -> list[str]:
    notice = ESTIMATE_NOTICE if block.is_estimate else ""
    if not (table := block.table):
        return [notice, _joined(block.parts), _joined(block.captions)]
    rows = ("\t".join(" ".join(cell.split()) for cell in row) for row in spread((*table.header, *table.body)))
    return [_joined(block.captions), notice, table.title, "\n".join(rows)]


def _joined(parts: Sequence[Part]) -> str:
    text = ""
    for part in parts:
        own = "  " * part.depth + "\n".join(map(_plain, part.region.content))
        gap = " " if "formula_number" in (parts[0].region.role, part.region.role) else part.separator
        text = (text.removesuffix("-") if part.drops_hyphen else text) + (gap if text else "") + own
    return text


def _plain(piece: Line | Stretch) -> str:
    if isinstance(piece, Stretch):
        return as_plain(piece.text)
    text = ""
    for link, runs in itertools.groupby(piece.runs, lambda run: run.link):
        own = "".join(map(_with_its_signs, runs))
        text += own + f" <{link}>" * (link.removeprefix("mailto:") not in own)
    return "  " * len(piece.inside) + piece.marker + text


def _with_its_signs(run: Run) -> str:
    text = run.markdown if run.kind == "formula" else run.text
    for style in run.style.split() if text else ():
        text = _SIGNS.get(style, "{}").format(text)
    return text


EXPORT = Export("text", files=_files, media_type="text/plain;charset=utf-8")
