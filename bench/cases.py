"""A page with its real witness, and a worker with the defaults, for the benchmarks of accuracy."""

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

from ocr_worker.checks.comparing.comparison import Comparison, compare
from ocr_worker.checks.comparing.disputes import compare_with_disputes, settled
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.witness.joining import with_the_rest
from ocr_worker.checks.witness.networks import ONNX_WEIGHTS, Files
from ocr_worker.checks.witness.pdf_text import pdf_witness
from ocr_worker.checks.witness.second_reading import Request, read_strips
from ocr_worker.checks.witness.shapes import with_other_shapes
from ocr_worker.checks.witness.values import Line, Witness
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.model.region import Region
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import upright_pixels
from ocr_worker.settings import Settings
from stand_ins import boxes
from stand_ins.engine import ScriptedEngine
from stand_ins.second_reader import second_reader
from stand_ins.servers import Server


@dataclass
class Case:
    page: Any
    witness: Witness
    # Each of its lines, as the second reader reads it once more.
    again: Sequence[Line]
    # The print that the detector has overlooked.
    shapes: Sequence[Line]

    def compared(self, regions: Sequence[Any]) -> tuple[list[Region], Comparison]:
        read = [
            Region(
                each.kind.replace("chart", "image"),
                "paragraph",
                each.kind,
                each.box,
                status="ok",
                text=each.text,
                source="model",
            )
            for each in regions
        ]
        comparison, disputed = compare_with_disputes(subject := Subject(read, self.witness))
        subject, comparison = settled(subject, disputed, dict(enumerate(self.again))) or (subject, comparison)
        if self.shapes and any(one.code == "words_without_ink" for each in comparison.regions for one in each.findings):
            witness = replace(subject.witness, lines=(*subject.witness.lines, *self.shapes))
            return read, compare(replace(subject, witness=witness))
        return read, comparison

    def with_rows(self, index: int, rows: list[Any]) -> Comparison:
        regions = list(self.page.regions)
        regions[index] = replace(regions[index], rows=rows)
        return self.compared(regions)[1]


def case_of(page: Any) -> Case:
    settings, folders = Settings(), second_reader()
    files = Files(Path(folders["line_model"]), Path(folders["number_model"]), ONNX_WEIGHTS)
    options = RenderOptions(settings.pdf_dpi, settings.max_image_side, settings.max_megapixels)
    with tempfile.TemporaryDirectory() as scratch:
        (path := Path(scratch, "source")).write_bytes(page.content)
        source = inspect(path, None, settings.max_megapixels, Path(scratch, "copy"))
        strip = pixels.store(upright_pixels(source, 0, options), Path(scratch, "page"), 0, 1)
        own = pdf_witness(source, 0, options, strip) if source.format == "PDF" else None
        if not own or not own.is_read:
            within = tuple(own.box(each.frame) for each in own.lines if not each.font) if own else None
            read = read_strips(files, "cpu", [Request(strip, within=within)])[0].witness
            own = with_the_rest(own, read) if own else read
        again = read_strips(files, "cpu", [Request(strip, frames=tuple(each.frame for each in own.lines))])[0].witness
        shapes = () if source.format == "PDF" else with_other_shapes(own, strip).lines[len(own.lines) :]
    return Case(page, own, again.lines, shapes)


@contextlib.contextmanager
def worker_with_the_defaults() -> Iterator[tuple[JsonWorker, Any, Path]]:
    """With its scripted engine, and the file of its recorded boxes."""
    engine = ScriptedEngine()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(engine.application()) as server,
        mock.patch.object(layout, "DETECTOR_CLASS", boxes.CLASS),
    ):
        boxes.record(script := Path(folder, "boxes"))
        settings = Settings(
            engine_url=server.url, layout_model=str(script), glmocr_layout_device="cpu", **second_reader()
        )
        with JsonWorker(settings) as worker:
            yield worker, engine, script
