"""A region with all that is needed to read and check it, so that the page's pixels can be deleted."""

from dataclasses import dataclass, replace

from ocr_worker.model.boxes import Box, box_on_page, y_on_page
from ocr_worker.model.region import Region, Word
from ocr_worker.rendering.geometry.lines import RegionInk
from ocr_worker.rendering.values import Crop, LayerText, StrayPrint, Strip


@dataclass(frozen=True)
class Prepared:
    # Its boxes are on the strip.
    region: Region
    strip: Strip
    crop: Crop | None
    # False if there is nothing to read, or the model has read it with its page.
    needs_reading: bool
    layer: LayerText | None = None
    ink: RegionInk | None = None
    # For a region that we made of print outside all others.
    stray: StrayPrint | None = None
    # Its text turned out to fit its ink better than by chance.
    is_vouched_for: bool = False

    def on_page(self) -> Region:
        region, top, bottom = self.region, self.strip.top, self.strip.bottom
        if (top, bottom) == (0, 1):
            return region

        def moved(box: Box) -> Box:
            return box_on_page(box, top, bottom)

        words = region.words and tuple(
            Word(word.text, word.box and moved(word.box), tuple(map(moved, word.more_boxes))) for word in region.words
        )
        return replace(
            region,
            box=moved(region.box),
            polygon=tuple((x, y_on_page(y, top, bottom)) for x, y in region.polygon),
            words=words,
            warnings=tuple(replace(each, box=each.box and moved(each.box)) for each in region.warnings),
        )
