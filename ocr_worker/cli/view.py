"""`ocr-worker view`: find results and their documents, and write a page for each."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ocr_worker.cli.store import check_version
from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.export.rebuild import rebuild
from ocr_worker.export.wire import Json
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import render_preview
from ocr_worker.rendering.renderer import Renderer
from ocr_worker.rendering.values import SourceFile
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.files import read_json, write_atomically
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.tasks.fields import DocumentFields
from ocr_worker.tasks.searchable import with_words
from ocr_worker.viewer.extract import extract_html
from ocr_worker.viewer.page import reading_html

_PARSE_KEYS, _EXTRACT_KEYS = {"layout_json", "page_info", "markdown"}, {"data", "evidence"}


async def view(arguments: Sequence[Path], source: str | None, password: str | None, output: Path | None) -> int:
    results = [found for argument in arguments for found in _results(argument)]
    if len(results) > 1 and (source or output):
        raise InvalidInput("--source and -o are for a single result.")
    settings = load_settings(deployed=False)
    renderer, exit_code = Renderer(settings), 0
    try:
        for path in results:
            result, target = _read(path), output or path.with_suffix(".html")
            with scratch_folder("ocr-client-") as folder:
                job = Job("view", folder, bucket=Bucket.from_settings(settings))
                try:
                    page = await _html(path.stem, result, await _document(renderer, job, result, source, password))
                except WorkerError as error:
                    print(f"warning: {path} is shown without its pages: {error}", file=sys.stderr)
                    page, exit_code = await _html(path.stem, result, None), 1
            write_atomically(target, page.encode(errors="replace"))
            print(target)
    finally:
        await renderer.pool.close()
    return exit_code


def _results(argument: Path) -> list[Path]:
    if not argument.is_dir():
        return [argument]
    paths = sorted(argument.rglob("*.json"))
    if found := [path for path in paths if path.name.endswith(".extract.json") or path.with_suffix(".md").is_file()]:
        return found
    raise InvalidInput(f"{argument} holds no results of `ocr-worker parse` or `ocr-worker extract`.")


def _read(path: Path) -> Json:
    stored = read_json(path)
    # As RunPod's /status gives it.
    result = stored.get("output", stored) if isinstance(stored, dict) else None
    if not isinstance(result, dict) or not any(keys <= result.keys() for keys in (_PARSE_KEYS, _EXTRACT_KEYS)):
        raise InvalidInput(f"{path} is not the result of a parse or an extract job.")
    return check_version(result, path)


@dataclass(frozen=True)
class _Document:
    renderer: Renderer
    job: Job
    source: SourceFile

    async def pictures(self, rotations: Mapping[int, Any]) -> dict[int, str]:
        """By page number."""
        frames = dict(enumerate(self.source.frames, 1))
        numbers = [number for number in rotations if number in frames]
        previews = (
            self.renderer.decode(
                self.job, render_preview, self.source, frames[each], self.renderer.options(rotations[each])
            )
            for each in numbers
        )
        return dict(zip(numbers, await gather_all(previews), strict=True))


async def _document(renderer: Renderer, job: Job, result: Json, source: str | None, password: str | None) -> _Document:
    if not (address := source or result.get("source")):
        raise InvalidInput("the result does not name its document. Give it with --source.")
    (file,) = (await renderer.open(job, [address], password)).files
    if not source and result.get("sha256") != file.digest():
        raise InvalidInput("the document has changed since it was read. Parse it again, or insist with --source.")
    return _Document(renderer, job, file)


async def _html(title: str, result: Json, document: _Document | None) -> str:
    rotations = {info["page"]: info["rotation"] for info in result.get("page_info", ()) if info["width"]}
    if result.keys() >= _PARSE_KEYS:
        reading = rebuild(result)
        if document:
            pages = await with_words(document.renderer, document.job, document.source, reading.pages)
            reading = replace(reading, pages=pages)
        pictures = await document.pictures(rotations) if document else {}
        return reading_html(title, reading, bool(result.get("complete")), pictures)
    if not rotations:
        # Without evidence, or from the first release, an extract result does not list its pages.
        rotate = DocumentFields.read({"rotate": result.get("options", {}).get("rotate")}).rotate
        rotations = dict.fromkeys([place["page"] for place in result["evidence"].values() if place] or [1], rotate)
    pictures = await document.pictures(rotations) if document else {}
    sizes = {number: pixels.decode(picture).shape[1::-1] for number, picture in pictures.items()}
    return extract_html(title, result, sizes, pictures)
