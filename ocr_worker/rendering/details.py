"""Places on a page, enlarged for a person to look at. Everything here runs in the pool's processes."""

from collections.abc import Sequence

import cv2
import numpy as np

from ocr_worker.documents.source import RenderOptions, SourceFile
from ocr_worker.model.boxes import Box
from ocr_worker.rendering import pixels
from ocr_worker.rendering.crops import edges_in_pixels
from ocr_worker.rendering.pages import upright_pixels
from ocr_worker.rendering.pixels import Pixels

_WIDTH, _WIDTH_OF_A_PAGE = 1200, 2000
# In heights of a line: what is shown before the place, after it, and above and below it.
_BEFORE, _AFTER, _ABOVE = 13, 4, 1.6
_HIGHEST_LINE = 60
_RED = (200, 38, 30)


def render_details(source: SourceFile, frame: int, options: RenderOptions, boxes: Sequence[Box | None]) -> list[str]:
    """A data URL for each box, in which it is underlined. None gives the whole page."""
    page = upright_pixels(source, frame, options)
    return [
        pixels.encode(_detail(page, box) if box else _scaled(page, min(1, _WIDTH_OF_A_PAGE / page.shape[1])))
        for box in boxes
    ]


def _scaled(area: Pixels, scale: float) -> Pixels:
    return pixels.resize(area, max(1, round(area.shape[1] * scale)), max(1, min(60_000, round(len(area) * scale))))


def _detail(page: Pixels, box: Box) -> Pixels:
    left, top, right, bottom = edges_in_pixels(page, box)
    line = max(8, min(_HIGHEST_LINE, bottom - top))
    x, y = max(0, left - round(_BEFORE * line)), max(0, top - round(_ABOVE * line))
    area = page[y : bottom + round(_ABOVE * line), x : right + round(_AFTER * line)]
    shown = _scaled(area, scale := _WIDTH / area.shape[1])
    shown = np.ascontiguousarray(np.dstack([shown] * 3) if shown.ndim == 2 else shown)
    # Below the print, because a frame around it could hide a sign or a decimal mark.
    row = round((bottom - y + 0.15 * line) * scale)
    cv2.line(shown, (round((left - x) * scale), row), (round((right - x) * scale), row), _RED, 4)
    return shown
