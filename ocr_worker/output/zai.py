"""Pages in the shapes of Z.ai's layout_parsing response, and of the glm-ocr SDK's own server."""

from collections.abc import Callable, Sequence

from ocr_worker.export.region_markdown import region_markdown
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.output.other_services import as_link, estimate_of, markdown_of, our_keys, pixel_box
from ocr_worker.structure.repeated_lines import RepeatedLines
from ocr_worker.wire import Json

_BoxOf = Callable[[Page, Region], list[int]]


def zai_json(reading: Reading) -> Json:
    pages = list(reading.pages)
    if any(region.kind == "image" for page in pages for region in page.regions):
        # The SDK cuts each picture from its own copy of the file, and finds the page by its place in these lists.
        pages[:0] = (Page(number) for number in range(1, pages[0].number))
    sizes = [{"width": page.width, "height": page.height, "page": page.number} for page in pages]
    return {
        "model": reading.summary.model,
        "md_results": _markdown(pages, pixel_box),
        "layout_details": _layout(pages, pixel_box),
        "layout_visualization": [],
        "data_info": {"num_pages": len(pages), "pages": sizes},
        "usage": dict(reading.summary.usage),
        **our_keys(reading),
    }


def sdk_server_json(readings: Sequence[Reading]) -> Json:
    """Boxes are from 0 to 1000. Several documents' layouts nest one level deeper."""

    def box_of(_: Page, region: Region) -> list[int]:
        return list(region.box)

    layouts, own = [_layout(each.pages, box_of) for each in readings], list(map(our_keys, readings))
    layout = layouts[0] if len(layouts) == 1 else layouts
    markdown = "\n\n---\n\n".join(_markdown(each.pages, box_of) for each in readings)
    return {
        "model": readings[0].summary.model,
        "json_result": layout,
        "layout_details": layout,
        "markdown_result": markdown,
        "md_results": markdown,
        "data_info": {"pages": []},
        "usage": {},
        "complete": all(each["complete"] for each in own),
        "warnings": [warning | {"source": index} for index, each in enumerate(own) for warning in each["warnings"]],
    }


def _markdown(pages: Sequence[Page], box_of: _BoxOf) -> str:
    texts, lines = [], RepeatedLines()
    for index, page in enumerate(pages):
        regions, left_out = [], lines.on(page)
        for each in (region for number, region in enumerate(page.regions) if number not in left_out):
            link = as_link(each, f"![](page={index},bbox={box_of(page, each)})")
            regions += [link, *estimate_of(each)] if each.kind == "image" else [each]
        texts.append(markdown_of(page, regions, ParseFields(headers_footers="markdown")))
    return "\n\n".join(filter(None, texts))


def _layout(pages: Sequence[Page], box_of: _BoxOf) -> list[list[Json]]:
    return [
        [
            {
                "index": index,
                "label": region.kind,
                "native_label": region.native_label,
                "bbox_2d": box_of(page, region),
                "content": region.figure if region.kind == "image" else region_markdown(region),
                "width": page.width,
                "height": page.height,
            }
            for index, region in enumerate(page.regions)
        ]
        for page in pages
    ]
