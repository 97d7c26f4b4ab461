"""Where a PDF page draws its pictures and shapes. PDFium gives an object inside a form in that form's coordinates."""

import math
from typing import Any, NamedTuple

import pypdfium2 as pdfium
import pypdfium2.raw as raw

from ocr_worker.documents.pdf_characters import Rectangle, page_boxes
from ocr_worker.model.boxes import Box, box_within_page


class Picture(NamedTuple):
    box: Box
    # How many times its own size it is drawn at, and at least 1.
    enlarged: float


def pictures_on(page: Any, rotation: int, pixel_count: int) -> tuple[Picture, ...]:
    """On the page as it is drawn with so many pixels, and then turned."""
    found = list(page.get_objects(filter=[raw.FPDF_PAGEOBJ_IMAGE]))
    boxes, pictures = page_boxes(page, rotation, list(map(bounds_on_page, found))).tolist(), []
    for picture, box in zip(found, boxes, strict=True):
        # A picture's own matrix places a square with sides of 1.
        matrix = picture.get_matrix().multiply(_to_page(picture))
        share = abs(matrix.a * matrix.d - matrix.b * matrix.c) / math.prod(page.get_size())
        enlarged = math.sqrt(share * pixel_count / max(1, math.prod(picture.get_px_size())))
        pictures.append(Picture(box_within_page(*box), max(1, enlarged)))
    return tuple(pictures)


def bounds_on_page(drawn: Any) -> Rectangle:
    left, bottom, right, top = _to_page(drawn).on_rect(*drawn.get_bounds())
    return left, bottom, right, top


def _to_page(drawn: Any) -> Any:
    matrix = pdfium.PdfMatrix()
    while (drawn := drawn.container) is not None:
        matrix = matrix.multiply(drawn.get_matrix())
    return matrix
