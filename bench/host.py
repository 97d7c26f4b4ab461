"""What reading costs the host, beside the baseline, with the simulated engine and replayed boxes."""

import statistics
from collections.abc import Iterator

import numpy as np
from PIL import Image

from bench.inputs import Inputs
from bench.measuring import Row, ratios, side
from bench.simulated_engine import simulated_engine
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.rendering import pixels
from ocr_worker.rendering.pages import render_page

# A worker that starts its own vLLM sends batches, and one with ENGINE_URL does so only if it is told to.
_AS_DEPLOYED = {"CROPS_PER_REQUEST": 16}


def record_the_second_reader(inputs: Inputs) -> None:
    """Its networks then stay out of every process that is measured. All pages of each document are alike."""
    with simulated_engine(inputs.texts) as url, side("ours", ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes) as ours:
        ours.read([{"url": str(each.path), "pages": 1} for each in inputs.documents.values()], 2)


def cpu(inputs: Inputs) -> Iterator[Row]:
    gains, lean_gains = [], []
    record_the_second_reader(inputs)
    with simulated_engine(inputs.texts) as url:
        settings = {"ENGINE_URL": url, "LAYOUT_MODEL": inputs.boxes, **_AS_DEPLOYED}
        for name, document in (each for each in inputs.documents.items() if each[1].pages < 400):
            jobs = [{"url": str(document.path)}] * (8 if document.pages == 1 else 1)
            with side("baseline", **settings) as baseline, side("ours", **settings) as ours:
                turns = ((baseline, jobs), (ours, jobs), (baseline, [job | {"no_picture": True} for job in jobs]))
                rounds = [[reader.read(work) for reader, work in turns] for _ in range(4 if document.pages == 1 else 2)]
            # An image's first round pays for imports.
            counted, pages = rounds[document.pages == 1 :], len(jobs) * document.pages
            theirs, own, lean = ([1000 * runs[turn].cpu_seconds / pages for runs in counted] for turn in range(3))
            their_ms, own_ms, lean_ms = map(statistics.median, (theirs, own, lean))
            detail = f"{own_ms:.0f} ms against {their_ms:.0f}, or {lean_ms:.0f} without its picture"
            yield (row := Row(f"host CPU per page: {name}", ratios(theirs, own), "× less", ">= 1", detail))
            gains.append(row.median)
            lean_gains.append(lean_ms / own_ms)
    detail = f"{statistics.geometric_mean(lean_gains):.2f}× with the SDK's layout picture switched off"
    yield Row("host CPU per page: geometric mean", [statistics.geometric_mean(gains)], "× less", ">= 2.5", detail)


def memory(inputs: Inputs) -> Iterator[Row]:
    def peak(name: str, kind: str, count: int) -> float:
        """In new processes, so that no peak is an earlier input's."""
        job = {"url": str(inputs.documents[f"{kind}, {count} pages.pdf"].path)}
        with simulated_engine(inputs.texts) as url, side(name, ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes) as reader:
            return reader.read([job], watch_memory=True).peak_mb

    record_the_second_reader(inputs)
    for kind in ("text", "scan"):
        their_few, their_many, few, many = (
            peak(name, kind, count) for name in ("baseline", "ours") for count in (40, 400)
        )
        yield Row(f"peak memory: {kind}, 400 pages", [many], " MB", "<= 375", f"baseline {their_many:.0f} MB")
        yield Row(
            f"peak memory: {kind}, 400 pages over 40",
            [many / few],
            "×",
            "<= 1.2",
            f"baseline {their_many / their_few:.1f}×",
        )


def many_large_jobs(inputs: Inputs) -> Iterator[Row]:
    record_the_second_reader(inputs)
    scan, photo = (str(inputs.documents[name].path) for name in ("scan, 400 pages.pdf", "12 MP photo.jpg"))
    with (
        simulated_engine(inputs.texts, 256, 0.05) as url,
        side("ours", ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes) as ours,
    ):
        run = ours.read([{"url": scan, "pages": "1-50"}, {"urls": [photo] * 10}] * 8, 16, watch_memory=True)
    yield Row(
        "peak memory: 16 large jobs at once", [run.peak_mb], " MB", "<= 1500", "8 of 50 scanned pages, 8 of 10 photos"
    )


def jobs_per_second(inputs: Inputs) -> Iterator[Row]:
    record_the_second_reader(inputs)
    for name in sorted(inputs.documents.keys() & {"page.png", "paper.png", "12 MP photo.jpg"}):
        jobs = [{"url": str(inputs.documents[name].path)}] * 48
        with simulated_engine(inputs.texts, request_s=0.3) as url:
            settings = {"ENGINE_URL": url, "LAYOUT_MODEL": inputs.boxes}
            with side("baseline", **settings) as baseline, side("ours", **settings) as ours:
                rounds = [[len(jobs) / each.read(jobs, 8).seconds for each in (baseline, ours)] for _ in range(3)]
        theirs, own = zip(*rounds, strict=True)
        detail = f"{statistics.median(theirs):.1f} against our {statistics.median(own):.1f}; the most possible is 26.7"
        yield Row(f"jobs per second, 8 at once, 300 ms engine: {name}", ratios(own, theirs), "×", ">= 2.5", detail)


def resampling(inputs: Inputs) -> Iterator[Row]:
    for name in sorted(inputs.documents.keys() & {"paper.png", "12 MP photo.jpg"}):
        path = inputs.documents[name].path
        source = inspect(path, None, 250, path)
        (strip,) = render_page(source, 0, RenderOptions(200, 1900, 250), inputs.boxes.with_name("page")).strips
        ours = pixels.grey(pixels.load(strip))
        exact = Image.open(path).convert("RGB").resize(ours.shape[::-1], Image.Resampling.LANCZOS).convert("L")
        difference = np.abs(np.asarray(exact, float) - ours)
        detail = f"99th percentile {np.percentile(difference, 99):.0f}"
        yield Row(f"mean pixel difference from Lanczos: {name}", [float(difference.mean())], " of 255", detail=detail)
