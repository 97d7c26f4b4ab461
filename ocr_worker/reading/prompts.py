"""What the model is asked about a crop, and how long its answer may be for the ink that the crop has."""

from dataclasses import dataclass, replace

from ocr_worker.model.labels import Kind
from ocr_worker.model.region import Region
from ocr_worker.profiles.profile import Profile
from ocr_worker.rendering.values import Crop

# Right answers take 0.1 to 0.5 tokens for each stroke of prose, and up to 1 where each short line comes with its box.
# A table adds its tags, and LaTeX spells a sign in several tokens.
_TOKENS_PER_STROKE: dict[Kind, float] = {"text": 1.5, "image": 1.5, "table": 6, "formula": 8}
# The tags of an empty cell take about five, and it has no stroke of its own.
_TOKENS_PER_CELL = 10
# For the markup around any answer.
_SPARE_TOKENS = 96
_MORE_ROOM = 3


@dataclass(frozen=True)
class Prompt:
    text: str
    # None where the answer need not be the crop's print, as with a user's own prompt.
    tokens_per_stroke: float | None = None
    tokens_per_cell: int = 0

    @staticmethod
    def for_region(region: Region, profile: Profile) -> "Prompt":
        if region.is_estimate:
            return Prompt(profile.chart_prompts[region.native_label])
        key = next(each for each in (region.native_label, region.kind, "text") if each in profile.prompts)
        may_have_a_table = region.kind == "table" or region.role == "page"
        return Prompt(profile.prompts[key], _TOKENS_PER_STROKE[region.kind], _TOKENS_PER_CELL * may_have_a_table)

    def most_tokens(self, crop: Crop) -> int | None:
        if self.tokens_per_stroke is None or crop.amount is None:
            return None
        return (
            _SPARE_TOKENS + int(self.tokens_per_stroke * crop.amount.strokes) + self.tokens_per_cell * crop.amount.cells
        )

    def with_more_room(self) -> "Prompt":
        """For the last try, in case the answer really is that long."""
        return replace(self, tokens_per_stroke=self.tokens_per_stroke and _MORE_ROOM * self.tokens_per_stroke)
