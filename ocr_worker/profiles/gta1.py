"""GTA1 and other grounding models on Qwen2.5-VL, which say where something is on a screenshot."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from ocr_worker.profiles.profile import NO_VIDEO, Locator, Profile
from ocr_worker.rendering.values import CropRules

# PNG, because JPEG blurs the small print and thin borders of a screen.
_RULES = CropRules(28, 3136, 4096 * 2160, "PNG")
# Holds the model's processor to the size rule that answers are mapped back by.
_FLAGS = (
    *NO_VIDEO,
    "--mm-processor-kwargs",
    json.dumps({"min_pixels": _RULES.min_pixels, "max_pixels": _RULES.max_pixels}),
)
_NUMBER = r"\s*(-?\d{1,9}(?:\.\d{1,20})?)\s*"
_POINT = re.compile(rf"[(\[]{_NUMBER},{_NUMBER}(?:,{_NUMBER},{_NUMBER})?[)\]]|^{_NUMBER},{_NUMBER}$")


def _parse_points(answer: str) -> list[tuple[float, float]]:
    """A box counts as its centre."""
    points = []
    for match in _POINT.finditer(answer):
        numbers = [float(group) for group in match.groups() if group]
        x, y = (sum(axis) / len(axis) for axis in (numbers[::2], numbers[1::2]))
        points.append((x, y))
    return points


def _divisible_heads(config: Mapping[str, Any]) -> int:
    # Every size of Qwen2.5-VL has a multiple of 4 heads, and 16 in its vision tower.
    text_heads = config.get("text_config", config).get("num_attention_heads", 4)
    return math.gcd(text_heads, config.get("vision_config", {}).get("num_heads", 16))


PROFILE = Profile(
    "gta1",
    name_pieces=("gta1", "qwen2.5-vl", "qwen2_5_vl"),
    locator=Locator(
        system_prompt=(
            "You find user interface elements in screenshots. This image has height {height} and width {width}. "
            "Answer with the pixel position of the centre of the element that the user describes, "
            "as one pair and nothing else, in exactly this form: (x,y)"
        ),
        sampling={"temperature": 0, "max_tokens": 32},
        crop_rules=_RULES,
        parse_points=_parse_points,
        model_types=("qwen2_5_vl",),
        flags=_FLAGS,
    ),
    locates_by_default=True,
    flags=_FLAGS,
    divisible_heads=_divisible_heads,
)
