"""MiniCPM-OCR 1.0, behind the layout model PP-DocLayoutV3. The flags are its makers'."""

from ocr_worker.profiles.layout_labels import LAYOUT_LABELS
from ocr_worker.profiles.profile import NO_CACHES, NO_THINKING, NO_THINKING_FLAGS, TEXT_PROMPT, Profile
from ocr_worker.profiles.tagged_answers import as_text_or_table
from ocr_worker.rendering.values import CropRules

PROFILE = Profile(
    "minicpm-ocr",
    name_pieces=("minicpm-ocr", "minicpm_ocr"),
    model_types=("minicpm_ocr",),
    prompts={
        "text": TEXT_PROMPT,
        "inline_formula": TEXT_PROMPT,
        "table": "Table Recognition:",
        "formula": "Formula Recognition:",
        "seal": "Seal Recognition:",
    },
    chart_prompts={"chart": "Chart to Table:"},
    sampling={"max_tokens": 8192, "temperature": 0, **NO_THINKING},
    # Its processor slices and enlarges a crop itself.
    crop_rules=CropRules(format="PNG"),
    extract_prompt='Extract these fields as a JSON object with the same keys. Write "###" for one that is absent:',
    absent_value="###",
    uses_layout_model=True,
    parse_text=lambda answer, _: as_text_or_table(answer),
    labels=LAYOUT_LABELS,
    flags=(
        *NO_CACHES,
        *NO_THINKING_FLAGS,
        # It refuses this in a request.
        *("--mm-processor-kwargs", '{"downsample_mode": "4x"}'),
        # With video allowed, it crashes as it starts.
        *("--limit-mm-per-prompt", '{"image": 36, "video": 0}'),
    ),
    max_model_len=40960,
    max_num_batched_tokens=40960,
    max_num_seqs=32,
)
