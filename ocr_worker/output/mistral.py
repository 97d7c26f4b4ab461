"""Pages in the shape of Mistral's OCR response."""

from dataclasses import dataclass
from typing import Literal

from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.model.labels import FURNITURE, Role
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.output.other_services import as_link, estimate_of, markdown_of, our_keys, pixel_box
from ocr_worker.wire import Json

_BLOCK_TYPES: dict[Role, str] = {
    "title": "title",
    "heading": "title",
    "list_item": "list",
    "caption": "caption",
    "reference": "references",
    "aside": "aside_text",
    "algorithm": "code",
    "code": "code",
    "formula": "equation",
    "table": "table",
}
_CORNERS = ("top_left_x", "top_left_y", "bottom_right_x", "bottom_right_y")


@dataclass(frozen=True)
class MistralOptions:
    dpi: int
    image_limit: int | None
    image_min_size: int
    # None leaves each table in the Markdown.
    table_format: Literal["markdown", "html"] | None
    # Of "header" and "footer", those that move out of the Markdown.
    extracted: frozenset[str]
    blocks: bool
    confidence: Literal["page", "block"] | None


def mistral_json(reading: Reading, options: MistralOptions) -> Json:
    writer = _Writer(options)
    return {
        "pages": [writer.page(page) for page in reading.pages],
        "model": reading.summary.model,
        "usage_info": {"pages_processed": len(reading.pages)},
        "document_annotation": None,
        **our_keys(reading),
    }


class _Writer:
    """Images and tables are numbered through the document."""

    def __init__(self, options: MistralOptions) -> None:
        self._options = options
        self._output = ParseFields(headers_footers="markdown", table_format=options.table_format or "markdown")
        self._image_count = self._table_count = 0

    def page(self, page: Page) -> Json:
        options, in_markdown, blocks = self._options, list[Region](), []
        parts: dict[str, list[Json]] = {"images": [], "tables": []}
        moved_out: dict[str, list[str]] = {"header": [], "footer": []}
        for region in page.regions:
            block = {"type": _block_type(region), **_corners(page, region), "content": region_markdown(region)}
            if region.kind == "image":
                if not (image := self._image(page, region)):
                    in_markdown += estimate_of(region)
                    continue
                parts["images"].append(image)
                block |= {"image_id": image["id"], "content": f"![{image['id']}]({image['id']})"}
                in_markdown += [as_link(region, block["content"]), *estimate_of(region)]
            elif not region.text:
                continue
            elif block["type"] in options.extracted:
                moved_out[block["type"]].append(block["content"])
            elif region.kind == "table" and options.table_format:
                parts["tables"].append(table := self._table(page, region))
                block |= {"table_id": table["id"], "content": table["content"]}
                in_markdown.append(as_link(region, f"[{table['id']}]({table['id']})"))
            else:
                in_markdown.append(region)
            if options.confidence == "block":
                block["confidence_scores"] = {
                    "average_content_confidence_score": region.likelihood.confidence,
                    "block_type_confidence_score": region.score,
                }
            blocks.append(block)
        return {
            "index": page.number - 1,
            "markdown": markdown_of(page, in_markdown, self._output),
            **parts,
            "dimensions": {"dpi": options.dpi, "height": page.height, "width": page.width} if page.width else None,
            **{name: "\n".join(texts) or None for name, texts in moved_out.items()},
            "confidence_scores": _page_scores(page) if options.confidence else None,
            "blocks": blocks if options.blocks else None,
            "status": page.status,
        }

    def _image(self, page: Page, region: Region) -> Json | None:
        left, top, right, bottom = pixel_box(page, region)
        if (
            self._image_count == self._options.image_limit
            or min(right - left, bottom - top) < self._options.image_min_size
        ):
            return None
        self._image_count += 1
        return {"id": f"img-{self._image_count - 1}.jpeg", **_corners(page, region), "image_base64": region.figure}

    def _table(self, page: Page, region: Region) -> Json:
        content = markdown_of(page, [region], self._output)
        # A table with merged cells stays HTML.
        is_html = self._options.table_format == "html" or content.startswith("<table")
        self._table_count += 1
        name = f"tbl-{self._table_count - 1}.{'html' if is_html else 'md'}"
        return {"id": name, "content": content, "format": "html" if is_html else "markdown"}


def _block_type(region: Region) -> str:
    if region.kind == "image":
        return "image"
    if region.role in FURNITURE:
        is_at_top = region.role == "header" or (region.role == "page_number" and region.box[1] < 500)
        return "header" if is_at_top else "footer"
    return _BLOCK_TYPES.get(region.role, "text")


def _corners(page: Page, region: Region) -> Json:
    return dict(zip(_CORNERS, pixel_box(page, region), strict=True))


def _page_scores(page: Page) -> Json | None:
    """The minimum is that of the page's regions."""
    scores = [score for region in page.regions if (score := region.likelihood.confidence) is not None]
    if page.confidence is None or not scores:
        return None
    return {"average_page_confidence_score": page.confidence, "minimum_page_confidence_score": min(scores)}
