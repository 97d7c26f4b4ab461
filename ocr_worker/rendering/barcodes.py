"""The bar and QR codes on a page. Everything here runs in the pool's processes."""

from collections.abc import Sequence

from ocr_worker.model.boxes import box_around, box_on_page
from ocr_worker.model.page import Barcode
from ocr_worker.rendering import pixels
from ocr_worker.rendering.crops import is_blank_outside
from ocr_worker.rendering.values import Strip

# Of 1000: how far from a code its own text is printed.
_CAPTION = 35


def read_barcodes(page: int, strips: Sequence[Strip]) -> tuple[Barcode, ...]:
    """From top to bottom."""
    # Imported here: few jobs need it.
    import zxingcpp

    found = []
    for strip in strips:
        height, width = strip.shape[:2]
        for code in zxingcpp.read_barcodes(pixels.grey(pixels.load(strip)), text_mode=zxingcpp.TextMode.Plain):
            corners = (
                getattr(code.position, name) for name in ("top_left", "top_right", "bottom_left", "bottom_right")
            )
            box = box_around([(1000 * each.x / width, 1000 * each.y / height) * 2 for each in corners])
            found.append(Barcode(page, code.format.name, code.text, box_on_page(box, strip.top, strip.bottom)))
    return tuple(sorted(found, key=lambda each: each.box[1::-1]))


def has_only_barcodes(strip: Strip, codes: Sequence[Barcode]) -> bool:
    """For a page of one strip."""
    boxes = (each.box for each in codes)
    around = [
        box_around([(left - _CAPTION, top - _CAPTION, right + _CAPTION, bottom + _CAPTION)])
        for left, top, right, bottom in boxes
    ]
    return is_blank_outside(strip, around)
