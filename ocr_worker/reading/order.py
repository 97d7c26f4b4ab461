"""Where a region that no layout model found belongs in a page's reading order."""

from collections.abc import Sequence

from ocr_worker.model.region import Region


def with_inserted(ordered: Sequence[Region], further: Sequence[Region]) -> list[Region]:
    regions = list(ordered)
    for new in further:
        at_an_end = {"header": 0, "comment": len(regions), "footer": len(regions)}
        regions.insert(at_an_end.get(new.role, _place(regions, new)), new)
    return regions


def _place(regions: Sequence[Region], new: Region) -> int:
    """After the last text that is above it in its column or beside it on its line; else before the first below it."""
    left, top, right, bottom = new.box
    boxes = {index: each.box for index, each in enumerate(regions)}
    above = [index for index, box in boxes.items() if box[1] < (top + bottom) / 2]
    in_column = [index for index, box in boxes.items() if box[0] < right and left < box[2]]
    on_its_line = [
        index
        for index in above
        if boxes[index][3] > top and boxes[index][0] <= left and boxes[index][3] - boxes[index][1] < 3 * (bottom - top)
    ]
    if before := [*(index for index in in_column if index in above), *on_its_line]:
        return max(before) + 1
    if in_column and above:
        return min(in_column)
    return max(above, default=-1) + 1
