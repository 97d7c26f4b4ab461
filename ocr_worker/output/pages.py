"""A page that was read, as JSON. Streams send these as they are, and results are made of them."""

from collections.abc import Callable
from dataclasses import replace
from urllib.parse import quote

from ocr_worker.output.markdown import Block, format_region, join_blocks
from ocr_worker.output.wire import Json
from ocr_worker.reading.values import FURNITURE, Likelihood, Page, Region


def page_json(page: Page, *, furniture_in_markdown: bool = False, confidence: bool = False) -> Json:
    layout, blocks, images = [], [], {}
    notices = [replace(notice, page=page.number) for notice in page.notices]
    for index, region in enumerate(page.regions):
        content = format_region(region)
        entry = _region_json(index, region, content)
        if confidence:
            entry["confidence"] = region.likelihood.confidence
        shown = furniture_in_markdown or region.native_label not in FURNITURE
        if region.figure:
            entry["image_path"] = name = f"imgs/page{page.number}_region{index}.jpg"
            images[name] = region.figure
            blocks += [Block("figure", _link(name))] * shown
        blocks += [Block(region.native_label, content, region.label == "formula")] * shown
        layout.append(entry)
        notices += [replace(notice, page=page.number, region=index) for notice in region.notices]
    result: Json = {
        "page": page.number,
        "width": page.width,
        "height": page.height,
        "rotation": page.rotation,
        "status": page.status,
    }
    if confidence:
        result["confidence"] = sum((region.likelihood for region in page.regions), Likelihood()).confidence
    warnings = [notice.as_json() for notice in notices]
    return result | {"markdown": join_blocks(blocks), "layout": layout, "images": images, "warnings": warnings}


def rename_figures(page: Json, rename: Callable[[str], str | None]) -> Json:
    """The page with its figures under other names. One that is named None goes, and so does its link."""
    names = {name: rename(name) for name in page["images"]}
    if not names:
        return page
    links = {_link(old): new and _link(new) for old, new in names.items()}
    paragraphs = (links.get(paragraph, paragraph) for paragraph in page["markdown"].split("\n\n"))
    layout = []
    for region in map(dict, page["layout"]):
        if name := names.get(region.pop("image_path", None)):
            region["image_path"] = name
        layout.append(region)
    return page | {
        "markdown": "\n\n".join(paragraph for paragraph in paragraphs if paragraph is not None),
        "layout": layout,
        "images": {new: page["images"][old] for old, new in names.items() if new},
    }


def _link(name: str) -> str:
    return f"![]({quote(name)})"


def _region_json(index: int, region: Region, content: str) -> Json:
    left, top, right, bottom = region.box
    corners = region.polygon or ((left, top), (right, top), (right, bottom), (left, bottom))
    return {
        "index": index,
        "label": region.label,
        "native_label": region.native_label,
        "content": None if region.status in ("skipped", "failed") else content,
        "bbox_2d": list(region.box),
        "polygon": [list(corner) for corner in corners],
        "score": region.score,
        "status": region.status,
        "source": region.source,
    }
