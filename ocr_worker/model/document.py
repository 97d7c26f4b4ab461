"""Pages put together: what every output is made from."""

from dataclasses import dataclass

from ocr_worker.model.labels import Role
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region


@dataclass(frozen=True)
class Part:
    """One region's share of a block. `page` and `index` are its origin."""

    page: int
    index: int
    region: Region
    # What stands between the part before and this one.
    separator: str = ""
    # The part before ends in a hyphen that only broke a word, and that is left out.
    drops_hyphen: bool = False


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, formula, table or figure, made of one region or of several."""

    role: Role
    parts: tuple[Part, ...]
    # For a title or a heading, from 1.
    level: int | None = None


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]
    # In reading order.
    blocks: tuple[Block, ...]
