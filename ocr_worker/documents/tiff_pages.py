"""A TIFF's pages. Each points to the next, so Pillow would walk through all the earlier ones to reach one."""

import contextlib
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from warnings import catch_warnings, filterwarnings

from PIL import ExifTags


class FromPage(io.BufferedReader):
    """A TIFF file whose header seems to point at another page, given by its directory's offset."""

    def __init__(self, path: Path, offset: int) -> None:
        super().__init__(io.FileIO(path))
        start = self.peek(8)
        width = 8 if b"+" in start[2:4] else 4
        self._header = start[:width] + offset.to_bytes(width, "little" if start[:2] == b"II" else "big")

    def read(self, size: int | None = -1) -> bytes:
        header = self._header[self.tell() :]
        data = super().read(size)
        return header[: len(data)] + data[len(header) :] if header else data


def seek_each_page(image: Any) -> Iterator[int]:
    """Moves the image to each page in turn, and gives its directory's offset."""
    # Pillow only warns about a cut-off directory, and then takes it for the last one.
    with catch_warnings(), contextlib.suppress(EOFError):
        filterwarnings("error", "Corrupt EXIF|Truncated|Possibly corrupt")
        while True:
            is_preview_or_mask = image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 0b101
            if not is_preview_or_mask:
                yield image.tag_v2.offset
            image.seek(image.tell() + 1)
