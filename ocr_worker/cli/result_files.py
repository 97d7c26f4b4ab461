"""A reading as the files of an output folder, and those files back as a reading."""

import base64
import os
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ocr_worker.cli.names import as_link, marked, on_disk
from ocr_worker.cli.spreadsheets import table_csv
from ocr_worker.cli.workbooks import tables_workbook
from ocr_worker.export.rebuild import rebuild
from ocr_worker.export.result import result_json
from ocr_worker.export.wire import Json, json_lines
from ocr_worker.model.reading import OutputOptions, Reading

# Writing the outputs gives these anew.
_FROM_OUTPUTS = ("table_malformed", "pdf_failed", "pages_past_end")


def files_of(name: str, reading: Reading, options: OutputOptions) -> tuple[Json, dict[str, bytes]]:
    """The result as it is stored, and the other files by their names in the folder."""
    path = PurePosixPath(name)
    if not options.figures:
        pages = (
            replace(page, regions=tuple(replace(each, figure=None) for each in page.regions)) for page in reading.pages
        )
        reading = replace(reading, pages=tuple(pages))
    options = replace(options, figures=True, figure_folder=f"{_as_text(path.name)}.figures", raw=False, page_data=True)
    result = result_json(replace(reading, pdf=None), options)
    files = {
        str(path.parent / on_disk(link)): base64.b64decode(image.partition(",")[2])
        for link, image in result.pop("images").items()
    }
    if isinstance(reading.pdf, bytes):
        files[f"{name}.searchable.pdf"] = reading.pdf
    if "chunks" in result:
        files[f"{name}.chunks.jsonl"] = json_lines(result["chunks"])
    if tables := result.get("tables"):
        files |= {f"{name}.tables/table{number}.csv": table_csv(each) for number, each in enumerate(tables, 1)}
        files[f"{name}.tables.xlsx"] = tables_workbook(tables)
    return result, files | {f"{name}.md": markdown_file(result)}


def markdown_file(result: Json) -> bytes:
    return f"{result.get('markdown')}\n".encode(errors="replace")


def stored_reading(result: Json, folder: Path) -> Reading:
    """`folder` holds the result's own file."""
    images = {
        link: f"data:image/jpeg;base64,{base64.b64encode(path.read_bytes()).decode()}"
        for _, link, path in _figures(result, folder)
        if path.is_file()
    }
    warnings = [each for each in result["warnings"] if each["code"] not in _FROM_OUTPUTS]
    return rebuild(result | {"images": images, "warnings": warnings})


def pages_with_lost_figures(result: Json, folder: Path) -> set[int]:
    return {page for page, _, path in _figures(result, folder) if not path.is_file()}


def _figures(result: Json, folder: Path) -> list[tuple[int, str, Path]]:
    return [
        # Only its last two steps, so that an edited result cannot name a file elsewhere.
        (info["page"], link, folder.joinpath(*(each for each in on_disk(link).split("/")[-2:] if each != "..")))
        for info, regions in zip(result["page_info"], result["layout_json"], strict=True)
        for region in regions
        if (link := region.get("image_path"))
    ]


def _as_text(name: str) -> str:
    """JSON and Markdown can only link to a name that is UTF-8."""
    try:
        return os.fsencode(name).decode()
    except UnicodeDecodeError:
        return marked(as_link(name).replace("%", ""), name)
