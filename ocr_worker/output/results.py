"""Pages to a parse result, and back."""

from collections.abc import Sequence

from ocr_worker.output.wire import Json

_PAGE_CONTENT = ("markdown", "layout", "images", "warnings")
# The keys of a result that grow with its pages.
BULKY = ("markdown", "layout_json", "raw", "images", "page_info")


def is_whole(page: Json) -> bool:
    return page["status"] in ("ok", "blank")


def span_after(end: int, markdown: str) -> list[int]:
    """Where a page's Markdown stands in the document's, when the pages before it reach to `end`."""
    start = end + len("\n\n") if end and markdown else end
    return [start, start + len(markdown)]


def assemble(pages: Sequence[Json], summary: Json, *, raw: bool, figures: bool) -> Json:
    """`summary` holds the keys that do not come from the pages. Its warnings go before theirs."""
    texts, page_info, end = [], [], 0
    for page in pages:
        start, end = span_after(end, page["markdown"])
        texts += [page["markdown"]] if page["markdown"] else []
        page_info.append(
            {key: value for key, value in page.items() if key not in _PAGE_CONTENT} | {"span": [start, end]}
        )
    markdown, layout = "\n\n".join(texts), [page["layout"] for page in pages]
    result: Json = {"markdown": markdown, "layout_json": layout, "page_info": page_info, **summary, "pages": len(pages)}
    result["warnings"] = [*summary["warnings"], *(warning for page in pages for warning in page["warnings"])]
    if figures:
        result["images"] = {name: image for page in pages for name, image in page["images"].items()}
    if raw:
        result["raw"] = {"json_result": layout, "markdown_result": markdown}
    return result


def pages_of(result: Json) -> list[Json]:
    warnings: dict[int | None, list[Json]] = {}
    for warning in result.get("warnings", ()):
        warnings.setdefault(warning.get("page"), []).append(warning)
    return [
        {key: value for key, value in info.items() if key != "span"}
        | {
            "markdown": result["markdown"][slice(*info["span"])],
            "layout": layout,
            "images": {
                each["image_path"]: result["images"][each["image_path"]] for each in layout if "image_path" in each
            },
            "warnings": warnings.get(info["page"], []),
        }
        for info, layout in zip(result.get("page_info", ()), result.get("layout_json", ()), strict=True)
    ]
