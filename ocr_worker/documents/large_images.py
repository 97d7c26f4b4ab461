"""Images of many megapixels: the memory that they take, and shrinking one before any copy is made of it."""

import math

from PIL import Image

# Bytes for each pixel that a format's decoder holds beside Pillow's own pixels.
_DECODER_BYTES = {"WEBP": 12, "JPEG2000": 12, "AVIF": 6, "HEIF": 6, "TIFF": 1}
# An image is not shrunk below this here, so that tiny print still shows and can be warned about.
_LEAST_PIXELS = 12e6
_BAND_PIXELS = 4e6
# Bytes for each pixel of all the copies that later steps make of a colour image.
_COPY_BYTES = 10
_MODES_TO_AVERAGE = {"1": "L", "L": "L", "F": "F"}


def decode_megabytes(image: Image.Image, image_format: str) -> int:
    """An estimate from the header, for an image that shrinks. One that is long keeps its size."""
    pixels, own_bytes = image.width * image.height, 1 if image.mode in ("1", "L", "P") else 4
    is_long = max(image.size) > 2.5 * min(image.size)
    copied = pixels if is_long or pixels < 4 * _LEAST_PIXELS else 2 * _LEAST_PIXELS
    if image_format == "JPEG" and not is_long:
        # It shrinks as it decodes. Only a progressive one is first held whole, as two bytes for each sample.
        whole = 2 * len(image.getbands()) * pixels if image.info.get("progressive") else 0
        return round((whole + min(pixels, _LEAST_PIXELS) * (own_bytes + _COPY_BYTES)) / 1e6)
    return round((pixels * (own_bytes + _DECODER_BYTES.get(image_format, 0)) + copied * _COPY_BYTES) / 1e6)


def reduced(image: Image.Image, scale: float) -> Image.Image:
    """Smaller by a whole factor, if that leaves twice what `scale` asks for. It is converted a band at a time."""
    factor = int(min(0.5 / scale, math.sqrt(image.width * image.height / _LEAST_PIXELS)))
    if factor < 2:
        return image
    if image.mode.startswith("I"):
        mode = "I"
    else:
        mode = "RGBA" if image.has_transparency_data else _MODES_TO_AVERAGE.get(image.mode, "RGB")
    small = Image.new(mode, (math.ceil(image.width / factor), math.ceil(image.height / factor)))
    rows = factor * math.ceil(_BAND_PIXELS / image.width / factor)
    for top in range(0, image.height, rows):
        band = image.crop((0, top, image.width, min(image.height, top + rows)))
        small.paste(band.convert(mode).reduce(factor), (0, top // factor))
    small.info = image.info if mode == "I" else {}
    return small
