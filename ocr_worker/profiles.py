"""What differs by model, and which model to serve."""

import json
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ocr_worker.settings import DEFAULT_MODEL, Settings

CPU_MODEL = "ibm-granite/granite-docling-258M"
_WHY_CPU_MODEL = (
    f"No GPU was found and no model is named, so this run uses {CPU_MODEL}, which is small enough for a CPU. "
    f"It is a try-out: a deployed worker serves {DEFAULT_MODEL}. Set MODEL_NAME to choose."
)
TEXT_PROMPT = "Text Recognition:"
LOCATE_PIXELS = (3136, 4096 * 2160)

# No two crops share a prefix or an image, so both caches only cost hashing and memory. The processor
# cache also answers one 500 for an image that was refused before.
_NO_CACHES = ("--no-enable-prefix-caching", "--mm-processor-cache-gb", "0")
# Otherwise vLLM profiles, and reserves memory for, the largest video that the model could take.
_NO_VIDEO = ("--limit-mm-per-prompt", '{"video": 0}')


@dataclass(frozen=True)
class Profile:
    name: str
    # Pieces of a model's name, and its `model_type`s, in lower case.
    signs: tuple[str, ...] = ()
    # Who finds a page's regions: the layout model, the model itself, or nobody.
    regions: Literal["detector", "doctags", "none"] = "none"
    # None takes both from the SDK's settings.
    prompts: dict[str, str] | None = field(default_factory=lambda: {"text": TEXT_PROMPT})
    sampling: dict[str, Any] | None = field(default_factory=lambda: {"max_tokens": 4096, "temperature": 0})
    extract_prompt: str = "Fill in this JSON with the information in the image:"
    flags: tuple[str, ...] = _NO_CACHES
    max_model_len: int = 16384
    max_num_seqs: int = 64
    max_num_batched_tokens: int | None = None
    speculative_config: str = ""
    locates: bool = False


GLM_OCR = Profile(
    "glm-ocr",
    signs=("glm-ocr", "glm_ocr", "glmocr"),
    regions="detector",
    prompts=None,
    sampling=None,
    extract_prompt="请按下列JSON格式输出图中信息:",
    flags=(*_NO_CACHES, *_NO_VIDEO),
    # Answers are short and the model is small, so only a wide batch fills a GPU.
    max_num_seqs=256,
    # Most tokens are image tokens: one step takes in several pages' crops.
    max_num_batched_tokens=16384,
    # As its makers serve it. The MTP layer ships in its weights.
    speculative_config='{"method": "mtp", "num_speculative_tokens": 3}',
)
GRANITE_DOCLING = Profile(
    "granite-docling",
    signs=("docling",),
    regions="doctags",
    prompts={
        "text": "Convert this page to docling.",
        "table": "Convert table to OTSL.",
        "formula": "Convert formula to LaTeX.",
    },
    sampling={"max_tokens": 4096, "temperature": 0, "skip_special_tokens": False},
    max_model_len=8192,
)
GTA1 = Profile(
    "gta1",
    signs=("gta1", "qwen2.5-vl", "qwen2_5_vl"),
    # Holds any Qwen2.5-VL model to the size rule that locate maps its answers back by.
    flags=(
        *_NO_VIDEO,
        "--mm-processor-kwargs",
        json.dumps({"min_pixels": LOCATE_PIXELS[0], "max_pixels": LOCATE_PIXELS[1]}),
    ),
    locates=True,
)
PLAIN = Profile("plain", flags=())
PROFILES = (GLM_OCR, GRANITE_DOCLING, GTA1, PLAIN)


@dataclass(frozen=True)
class Model:
    name: str
    path: str
    profile: Profile
    # For the user, where the choice was ours and is not the default.
    why: str = ""


def choose_model(settings: Settings, *, has_gpu: bool) -> Model:
    if not (settings.model_name or settings.model_path or settings.engine_url or settings.deployed or has_gpu):
        return Model(CPU_MODEL, CPU_MODEL, GRANITE_DOCLING, _WHY_CPU_MODEL)
    name = settings.model_name or DEFAULT_MODEL
    path = settings.model_path or name
    if settings.model_profile:
        return Model(name, path, next(each for each in PROFILES if each.name == settings.model_profile))
    # The last parts of the path only: a parent folder may be named after anything.
    clues = (str(model_config(path).get("model_type", "")), Path(path).name, name)
    matches = (each for clue in clues for each in PROFILES if any(sign in clue.lower() for sign in each.signs))
    return Model(name, path, next(matches, PLAIN))


def model_config(path: str) -> dict[str, Any]:
    """A model folder's config.json, or nothing where there is none to read."""
    try:
        return dict(json.loads((Path(path) / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}
