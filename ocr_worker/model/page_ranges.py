"""Page selections such as "1-3,7,10-"."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.model.findings import Finding

# First and last page, both counted. None is the end of the document.
Ranges = tuple[tuple[int, int | None], ...]
ALL: Ranges = ((1, None),)

_RANGE = re.compile(r"(\d{1,9})?\s*(-)?\s*(\d{1,9})?")


def parse_ranges(value: Any) -> Ranges:
    items = value if isinstance(value, list | tuple | range) else [value]
    text = ",".join(str(int(item) if isinstance(item, float) and item.is_integer() else item) for item in items)
    if text.strip().lower() == "all":
        return ALL
    ranges = []
    for part in filter(None, map(str.strip, re.split(r"[,;，]", re.sub(r"[–—]|\.\.", "-", text.strip("[] "))))):
        match = _RANGE.fullmatch(part)
        # "-3" could mean the first three pages or the third from the end.
        if not match or not match[1] or (match[3] and not match[2]):
            raise InvalidInput(f'{part[:40]!r} is not a page or a range. Write pages as "1-3,7,10-".')
        first = int(match[1])
        last = int(match[3]) if match[3] else None if match[2] else first
        if first < 1 or (last is not None and last < first):
            raise InvalidInput(f"{part!r} is not a valid range. Pages count from 1, and a range runs upwards.")
        ranges.append((first, last))
    if not ranges:
        raise InvalidInput('no page is selected. Write pages as "1-3,7,10-", or leave the field out.')
    return tuple(ranges)


def choose_pages(ranges: Ranges, first: int, last: int) -> tuple[list[int], list[Finding]]:
    """The selected pages from `first` to `last`, in order, each once."""
    pages: list[int] = []
    for start, stop in sorted(ranges, key=lambda each: each[0]):
        pages += range(max(start, pages[-1] + 1 if pages else first), min(stop or last, last) + 1)
    if not pages:
        raise InvalidInput(f'"pages" selects nothing: the document ends at page {last}.')
    if any((stop or start) > last for start, stop in ranges):
        return pages, [Finding("pages_past_end", f'"pages" reaches past the last page, which is {last}.')]
    return pages, []


def format_ranges(pages: Iterable[int]) -> str:
    runs = ([page for _, page in run] for _, run in itertools.groupby(enumerate(pages), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def ranges_text(ranges: Ranges) -> str:
    """The reverse of `parse_ranges`."""
    return ",".join(str(first) if first == last else f"{first}-{last or ''}" for first, last in ranges)
