"""GLM-OCR, behind the layout model PP-DocLayoutV3. Tests hold the prompts, sampling and crop rule to the SDK's."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from pydantic import BaseModel, Field, field_validator

from ocr_worker.profiles.layout_labels import LAYOUT_LABELS
from ocr_worker.profiles.profile import NO_CACHES, NO_VIDEO, TEXT_PROMPT, Profile
from ocr_worker.rendering.values import CropRules

_PROMPTS = {"text": TEXT_PROMPT, "table": "Table Recognition:", "formula": "Formula Recognition:"}


class _PageLoader(BaseModel):
    """The SDK's `pipeline.page_loader` settings, with its defaults."""

    max_tokens: int = Field(8192, gt=0)
    temperature: float = 0.0
    top_p: float = 0.00001
    top_k: int = 1
    repetition_penalty: float = 1.1
    t_patch_size: int = Field(2, gt=0)
    patch_expand_factor: int = Field(1, gt=0)
    min_pixels: int = 12544
    max_pixels: int = 71372800
    image_format: Literal["JPEG", "PNG", "WEBP"] = "JPEG"
    task_prompt_mapping: dict[str, str] | None = None

    @field_validator("image_format", mode="before")
    @classmethod
    def _in_any_case(cls, value: Any) -> str:
        return str(value).upper()


def _apply_sdk_settings(profile: Profile, settings: Mapping[str, Any]) -> Profile:
    loader = _PageLoader.model_validate(settings)
    # The SDK counts each pixel once for every frame of a temporal patch.
    least, most = (pixels // loader.t_patch_size for pixels in (loader.min_pixels, loader.max_pixels))
    return replace(
        profile,
        prompts=_PROMPTS | (loader.task_prompt_mapping or {}),
        sampling=loader.model_dump(include={"max_tokens", "temperature", "top_p", "top_k", "repetition_penalty"}),
        crop_rules=CropRules(28 * loader.patch_expand_factor, least, most, loader.image_format),
    )


PROFILE = _apply_sdk_settings(
    Profile(
        "glm-ocr",
        name_pieces=("glm-ocr", "glm_ocr", "glmocr"),
        model_types=("glm_ocr",),
        extract_prompt="请按下列JSON格式输出图中信息:",
        apply_sdk_settings=_apply_sdk_settings,
        uses_layout_model=True,
        labels=LAYOUT_LABELS,
        flags=(*NO_CACHES, *NO_VIDEO),
        # Answers are short and the model is small, so only a wide batch fills a GPU.
        max_num_seqs=256,
        # Most tokens are image tokens: one step takes in several pages' crops.
        max_num_batched_tokens=16384,
        # As its makers serve it. The MTP layer ships in its weights.
        speculative_config='{"method": "mtp", "num_speculative_tokens": 3}',
    ),
    {},
)
