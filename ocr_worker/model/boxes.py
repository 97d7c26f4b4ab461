"""Places on a page, from 0 to 1000 each way."""

from collections.abc import Sequence

# Left, top, right and bottom.
Box = tuple[int, int, int, int]
Polygon = tuple[tuple[int, int], ...]
FULL_BOX: Box = (0, 0, 1000, 1000)
_NEAR = 30


def box_on_page(box: Box, top: float, bottom: float) -> Box:
    """For a box on a strip that reaches from `top` to `bottom`, which are shares of the page's height."""
    return (box[0], y_on_page(box[1], top, bottom), box[2], y_on_page(box[3], top, bottom))


def y_on_page(y: int, top: float, bottom: float) -> int:
    return round(1000 * top + y * (bottom - top))


def box_around(boxes: Sequence[Sequence[float]]) -> Box:
    """Kept within the page."""
    lefts, tops, rights, bottoms = zip(*boxes, strict=True)
    return box_within_page(min(lefts), min(tops), max(rights), max(bottoms))


def box_within_page(left: float, top: float, right: float, bottom: float) -> Box:
    if not (0 <= left <= right <= 1000 and 0 <= top <= bottom <= 1000):
        left, top, right, bottom = (min(1000, max(0, each)) for each in (left, top, right, bottom))
    return round(left), round(top), round(right), round(bottom)


def turned_box(box: Box, degrees_clockwise: int) -> Box:
    for _ in range(degrees_clockwise // 90):
        box = (1000 - box[3], box[0], 1000 - box[1], box[2])
    return box


def are_near(first: Box, second: Box) -> bool:
    """Within about two lines of print."""
    left, top, right, bottom = first
    return overlap((left - _NEAR, top - _NEAR, right + _NEAR, bottom + _NEAR), second) > 0


def are_on_one_line(first: Box, second: Box) -> bool:
    """They overlap, and by over half the height of the lower one."""
    shared = min(first[3], second[3]) - max(first[1], second[1])
    return overlap(first, second) > 0 and 2 * shared > min(first[3] - first[1], second[3] - second[1])


def holds_middle(outer: Box, inner: Box) -> bool:
    return 2 * outer[1] <= inner[1] + inner[3] <= 2 * outer[3] and 2 * outer[0] <= inner[0] + inner[2] <= 2 * outer[2]


def overlap(first: Box, second: Box) -> int:
    """The area that they share."""
    if first[3] <= second[1] or second[3] <= first[1]:
        return 0
    across = min(first[2], second[2]) - max(first[0], second[0])
    return max(0, across) * max(0, min(first[3], second[3]) - max(first[1], second[1]))
