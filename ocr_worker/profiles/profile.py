"""What a profile can say about its model."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.model.answer import Answer
from ocr_worker.model.labels import Role
from ocr_worker.model.region import Region
from ocr_worker.rendering.values import CropRules

TEXT_PROMPT = "Text Recognition:"
# No two crops share a prefix or an image, so both caches only cost hashing and memory. The processor
# cache also answers one 500 for an image that was refused before.
NO_CACHES = ("--no-enable-prefix-caching", "--mm-processor-cache-gb", "0")
# Otherwise vLLM profiles, and reserves memory for, the largest video that the model could take.
NO_VIDEO = ("--limit-mm-per-prompt", '{"video": 0}')
# A request says so too, for an engine that was started without our flags.
NO_THINKING_FLAGS = ("--default-chat-template-kwargs", '{"enable_thinking": false}')
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}


def answer_as_it_is(answer: Answer, _: Region) -> str:
    return answer.text.strip()


@dataclass(frozen=True)
class Locator:
    """How to ask a model where something is on a screenshot."""

    # `{width}` and `{height}` become the size of the image that is sent.
    system_prompt: str
    sampling: Mapping[str, Any]
    crop_rules: CropRules
    # The points in an answer, in pixels of the image that was sent.
    parse_points: Callable[[str], list[tuple[float, float]]]
    # Any model of one of these `model_type`s can be asked, if vLLM runs with these flags.
    model_types: tuple[str, ...]
    flags: tuple[str, ...]


@dataclass(frozen=True)
class Profile:
    name: str
    # The profile is chosen for a model whose name holds one of these, or whose config.json has one of those.
    name_pieces: tuple[str, ...] = ()
    model_types: tuple[str, ...] = ()

    # By a region's label, or else by its kind. "text" is also for whole pages, and for all that has no prompt.
    prompts: Mapping[str, str] = field(default_factory=lambda: {"text": TEXT_PROMPT})
    # By label, for the pictures that the model turns into tables of estimated values.
    chart_prompts: Mapping[str, str] = field(default_factory=dict)
    sampling: Mapping[str, Any] = field(default_factory=lambda: {"max_tokens": 4096, "temperature": 0})
    crop_rules: CropRules = field(default_factory=CropRules)
    # For a second try at print outside every region, if the first gave no text.
    short_text_prompt: str | None = None
    # None for a model that cannot extract.
    extract_prompt: str | None = "Fill in this JSON with the information in the image:"
    # What it writes for a field that the page lacks.
    absent_value: str | None = None
    # Given the profile and the SDK's `pipeline.page_loader` settings, returns the profile with them applied.
    apply_sdk_settings: Callable[["Profile", Mapping[str, Any]], "Profile"] | None = None

    # With neither a layout model nor `parse_regions`, each page is read whole.
    uses_layout_model: bool = False
    # For a model that finds its own regions: the regions in its answer for a page.
    parse_regions: Callable[[Answer], list[Region]] | None = None
    # If those need a prompt of their own. Its answer may describe pictures, so the page's ink does not limit it.
    regions_prompt: str | None = None
    # The text in its answer for this region.
    parse_text: Callable[[Answer, Region], str] = answer_as_it_is
    # The role of each label that the model, or its layout model, gives.
    labels: Mapping[str, Role] = field(default_factory=dict)

    locator: Locator | None = None
    # Whether a job with an image and no task is a locate job.
    locates_by_default: bool = False

    flags: tuple[str, ...] = NO_CACHES
    # Even on a CPU that is slow at it.
    needs_bfloat16: bool = False
    max_model_len: int = 16384
    max_num_seqs: int = 64
    max_num_batched_tokens: int | None = None
    speculative_config: str = ""
    # Given its config.json, the number of attention heads that tensor parallelism must divide.
    # None for a model that is too small to gain by several GPUs.
    divisible_heads: Callable[[Mapping[str, Any]], int] | None = None

    @property
    def finds_regions(self) -> bool:
        return self.uses_layout_model or self.parse_regions is not None
