"""Pages put together: what every output is made from."""

from dataclasses import dataclass
from typing import Literal

from ocr_worker.model.findings import Finding
from ocr_worker.model.labels import Role
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.table import Origin, Table

# As a part's separator: it starts a paragraph of its own within its block.
NEW_PARAGRAPH = "\n\n"


@dataclass(frozen=True)
class Part:
    """One region's share of a block. A page that was read whole has several parts with the same index."""

    page: int
    index: int
    region: Region
    # What stands between the part before and this one.
    separator: str = ""
    # The part before ends in a hyphen that only broke a word, and that is left out.
    drops_hyphen: bool = False
    # For a header or a footer: the page on the other side of the page break has the same.
    is_running: bool = False
    # For an item of a list: how many items it stands inside.
    depth: int = 0

    @property
    def origin(self) -> Origin:
        return Origin(self.page, self.index, self.region.box)


@dataclass(frozen=True)
class Block:
    """A heading, paragraph, list, formula, table or figure, made of one region or of several."""

    role: Role | Literal["list"]
    parts: tuple[Part, ...]
    # For a title or a heading, from 1.
    level: int | None = None
    # For a table that could be read as a grid.
    table: Table | None = None
    captions: tuple[Part, ...] = ()

    @property
    def is_estimate(self) -> bool:
        return self.parts[0].region.is_estimate and bool(self.parts[0].region.text)


Reason = Literal["page_number", "header", "footer", "repeated_header", "repeated_caption", "continued"]


@dataclass(frozen=True)
class LeftOut:
    """Text that is on a page and not in the document."""

    text: str
    reason: Reason
    page: int
    region: int


@dataclass(frozen=True)
class Document:
    pages: tuple[Page, ...]
    # In reading order.
    blocks: tuple[Block, ...]
    # About putting the pages together. Each page has its own too.
    warnings: tuple[Finding, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
