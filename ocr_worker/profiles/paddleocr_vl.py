"""PaddleOCR-VL 1.6, behind the layout model PP-DocLayoutV3."""

import json

from ocr_worker.model.answer import Answer
from ocr_worker.model.region import Region
from ocr_worker.profiles import otsl
from ocr_worker.profiles.layout_labels import LAYOUT_LABELS
from ocr_worker.profiles.profile import NO_CACHES, Profile
from ocr_worker.profiles.tagged_answers import as_text_or_table
from ocr_worker.rendering.values import CropRules

_RULES = CropRules(28, 112_896, 1_003_520)


def _parse_text(answer: Answer, region: Region) -> str:
    """A chart comes as lines of cells with bars between them, of which the first names the columns."""
    if not region.is_estimate or "|" not in answer.text or otsl.has_cells(answer.text):
        return as_text_or_table(answer)
    lines = (line.strip() for line in answer.text.splitlines() if line.strip())
    header, *rows = ((line[1:-1] if line[0] == line[-1] == "|" else line).split("|") for line in lines)
    rows = [row for row in rows if not all(cell.strip(" :").startswith("---") for cell in row)]
    tagged = (f"<ched>{'<ched>'.join(header)}", *(f"<fcel>{'<fcel>'.join(row)}" for row in rows))
    return otsl.html_table("<nl>".join(tagged))


PROFILE = Profile(
    "paddleocr-vl",
    name_pieces=("paddleocr-vl", "paddleocr_vl"),
    model_types=("paddleocr_vl",),
    prompts={
        "text": "OCR:",
        "table": "Table Recognition:",
        "formula": "Formula Recognition:",
        "inline_formula": "Formula Recognition:",
        "seal": "Seal Recognition:",
    },
    chart_prompts={"chart": "Chart Recognition:"},
    crop_rules=_RULES,
    uses_layout_model=True,
    parse_text=_parse_text,
    labels=LAYOUT_LABELS,
    flags=(
        *NO_CACHES,
        # transformers' own limits are not those that it was trained with.
        *("--mm-processor-kwargs", json.dumps({"min_pixels": _RULES.min_pixels, "max_pixels": _RULES.max_pixels})),
    ),
    max_num_seqs=256,
    max_num_batched_tokens=16384,
)
