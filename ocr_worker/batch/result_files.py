"""A reading as the files of an output folder, and those files back as a reading."""

import hashlib
import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

from image_input import decode_data_url
from ocr_worker.batch.names import as_link, on_disk, printable, with_hash_suffix
from ocr_worker.export.rebuild import rebuild
from ocr_worker.export.result import Outputs
from ocr_worker.model.results import Reading
from ocr_worker.model.warnings import OF_THE_PDF
from ocr_worker.options import ParseFields
from ocr_worker.wire import Json, data_url

# Writing the outputs gives these anew.
_FROM_OUTPUTS = ("table_malformed", "pdf_failed", "pages_past_end", "correction_unplaced", *OF_THE_PDF)


def files_of(name: str, source: str, reading: Reading, options: ParseFields) -> tuple[Json, dict[str, bytes]]:
    """The result as it is stored, and the other files by their names in the folder."""
    path, pdf = PurePosixPath(name), reading.pdf
    outputs = Outputs(
        replace(reading if options.figures else reading.without_figures(), pdf=None),
        options.with_values(figures=True, include_raw=False, include_page_data=True),
        f"{_as_text(path.name)}.figures",
    )
    for chunk in outputs.keys().get("chunks", ()):
        chunk |= {"id": chunk_id(name, chunk["id"]), "source": source}
    result = outputs.result(with_files=False)
    figures = {str(path.parent / on_disk(link)): decode_data_url(url) for link, url in result.pop("images").items()}
    files = (
        ({".searchable.pdf": pdf} if isinstance(pdf, bytes) else {}) | outputs.files() | {".md": markdown_file(result)}
    )
    return result, figures | {name + ending: data for ending, data in files.items()}


def chunk_id(name: str, own: str) -> str:
    """Two documents of a folder may have the same chunk."""
    return hashlib.sha256(f"{printable(name)} {own}".encode()).hexdigest()[:32]


def markdown_file(result: Json) -> bytes:
    return f"{result.get('markdown')}\n".encode(errors="replace")


def stored_reading(result: Json, figure: Callable[[str], bytes | None]) -> Reading:
    """`figure` reads a picture by its path from the result's own folder."""
    images = result.get("images") or {
        link: data_url(data, "image/jpeg") for _, link, path in _figures(result) if (data := figure(path))
    }
    warnings = [each for each in result["warnings"] if each["code"] not in _FROM_OUTPUTS]
    return rebuild(result | {"images": images, "warnings": warnings})


def pages_with_lost_figures(result: Json, has_figure: Callable[[str], bool]) -> set[int]:
    return {page for page, _, path in _figures(result) if not has_figure(path)}


def _figures(result: Json) -> list[tuple[int, str, str]]:
    return [
        # Only its last two steps, so that an edited result cannot name a file elsewhere.
        (info["page"], link, "/".join(each for each in on_disk(link).split("/")[-2:] if each not in ("", "..")))
        for info, regions in zip(result["page_info"], result["layout_json"], strict=True)
        for region in regions
        if (link := region.get("image_path"))
    ]


def _as_text(name: str) -> str:
    """JSON and Markdown can only link to a name that is UTF-8."""
    try:
        return os.fsencode(name).decode()
    except UnicodeDecodeError:
        return with_hash_suffix(as_link(name).replace("%", ""), name)
