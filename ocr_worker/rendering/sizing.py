"""How large a page should be when the model sees it."""

from ocr_worker.documents.source import RenderOptions

_USUAL_STRIP_HEIGHT = 1900
# A phone's screen is up to 2.4 times as high as it is wide. Anything longer scrolled.
_LONG = 2.5
# The SDK's cap on a rendered PDF page.
_LONGEST_PDF_SIDE = 3500
# A smaller PDF page is a scan with a wrong size or has tiny print, so it renders as if it were this long.
_SHORTEST_PDF_INCHES = 8
_LONG_PDF_PIXELS = 60e6


def strip_height(options: RenderOptions) -> int:
    return options.max_side if options.max_side > 0 else _USUAL_STRIP_HEIGHT


def is_long(width: float, height: float, options: RenderOptions) -> bool:
    return height > _LONG * width and height > strip_height(options)


def image_scale(width: int, height: int, options: RenderOptions) -> float:
    """For an upright image. A long one is cut into strips, so only its width has to fit."""
    side = width if is_long(width, height, options) else max(width, height)
    return min(1, options.max_side / side) if options.max_side > 0 else 1


def pdf_scale(width_pt: float, height_pt: float, options: RenderOptions) -> float:
    """Pixels per point."""
    short, long = sorted((width_pt, height_pt))
    scale = options.dpi * max(1 / 72, _SHORTEST_PDF_INCHES / long)
    longest = _LONGEST_PDF_SIDE * max(1, options.dpi / 200)
    scale = min(scale, longest / long if long <= _LONG * short else longest / _LONG / short)
    most_pixels = min(_LONG_PDF_PIXELS, options.max_megapixels * 1e6)
    return float(min(scale, (most_pixels / (short * long)) ** 0.5))
