"""Places on a page, from 0 to 1000 each way."""

# Left, top, right and bottom.
Box = tuple[int, int, int, int]
Polygon = tuple[tuple[int, int], ...]
FULL_BOX: Box = (0, 0, 1000, 1000)


def box_on_page(box: Box, top: float, bottom: float) -> Box:
    """For a box on a strip that reaches from `top` to `bottom`, which are shares of the page's height."""
    return (box[0], y_on_page(box[1], top, bottom), box[2], y_on_page(box[3], top, bottom))


def y_on_page(y: int, top: float, bottom: float) -> int:
    return round(1000 * top + y * (bottom - top))
