"""`ocr-worker view`: find results and their documents, and write a page for each."""

import sys
from collections.abc import Sequence
from pathlib import Path

from ocr_worker.cli.store import check_version
from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.export.wire import Json
from ocr_worker.rendering.pages import render_preview
from ocr_worker.rendering.renderer import Renderer
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.files import read_json, write_atomically
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.viewer.page import result_html


async def view(arguments: Sequence[Path], source: str | None, password: str | None, output: Path | None) -> int:
    results = [found for argument in arguments for found in _results(argument)]
    if len(results) > 1 and (source or output):
        raise InvalidInput("--source and -o are for a single result.")
    settings = load_settings(deployed=False)
    renderer, exit_code = Renderer(settings), 0
    try:
        for path in results:
            result = _read(path)
            try:
                with scratch_folder("ocr-client-") as folder:
                    job = Job("view", folder, bucket=Bucket.from_settings(settings))
                    pictures = await _pictures(renderer, job, result, source, password)
            except WorkerError as error:
                print(f"warning: {path} is shown without its pages: {error}", file=sys.stderr)
                pictures, exit_code = {}, 1
            target = output or path.with_suffix(".html")
            write_atomically(target, result_html(path.stem, result, pictures).encode(errors="replace"))
            print(target)
    finally:
        await renderer.pool.close()
    return exit_code


def _results(argument: Path) -> list[Path]:
    if not argument.is_dir():
        return [argument]
    if found := [path for path in sorted(argument.rglob("*.json")) if path.with_suffix(".md").is_file()]:
        return found
    raise InvalidInput(f"{argument} holds no results of `ocr-worker parse`.")


def _read(path: Path) -> Json:
    stored = read_json(path)
    # As RunPod's /status gives it.
    result = stored.get("output", stored) if isinstance(stored, dict) else None
    if not isinstance(result, dict) or not {"layout_json", "page_info", "markdown"} <= result.keys():
        raise InvalidInput(f"{path} is not the result of a parse job.")
    return check_version(result, path)


async def _pictures(
    renderer: Renderer, job: Job, result: Json, source: str | None, password: str | None
) -> dict[int, str]:
    if not (address := source or result.get("source")):
        raise InvalidInput("the result does not name its document. Give it with --source.")
    document = await renderer.open(job, [address], password)
    if not source and result.get("sha256") != document.files[0].digest():
        raise InvalidInput("the document has changed since it was read. Parse it again, or insist with --source.")
    pages = {
        info["page"]: info for info in result["page_info"] if info["width"] and info["page"] <= len(document.pages)
    }

    async def preview(number: int) -> str:
        source, frame = document.pages[number - 1]
        return await renderer.decode(job, render_preview, source, frame, renderer.options(pages[number]["rotation"]))

    return dict(zip(pages, await gather_all(map(preview, pages)), strict=True))
