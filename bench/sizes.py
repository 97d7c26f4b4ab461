"""That cost stays in step with size: long documents, huge images, much evidence, and what the client uploads."""

import io
import time
from collections.abc import Iterator
from typing import Any

import tifftools
from PIL import Image

from bench.inputs import PLAIN_LINES, Inputs
from bench.measuring import Row, ratios, side
from bench.simulated_engine import simulated_engine
from ocr_worker.client import Client
from ocr_worker.model.page import Page
from ocr_worker.model.region import Region
from ocr_worker.tasks.extract.in_the_print import compare_values
from stand_ins.pages import file_bytes, paragraph, pdf, sentence, text_image
from stand_ins.platform import Platform


def long_documents(inputs: Inputs) -> Iterator[Row]:
    """All of the long one is read, so that its opening and its growing result are counted."""
    short, long = inputs.boxes.with_name("short"), inputs.boxes.with_name("long")
    for name, make in (("PDF", _pdf), ("TIFF", _tiff)):
        short.write_bytes(make(50))
        long.write_bytes(make(5000))
        with (
            simulated_engine(inputs.texts) as url,
            side("ours", ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes, USE_GLMOCR_SDK="off", MAX_RESULT_MB=100) as ours,
        ):
            few = [{"url": str(short)}] * 8
            ours.read(few[:1])
            before, many, after = (ours.read(jobs).cpu_seconds for jobs in (few, [{"url": str(long)}], few))
        ms_short, ms_long = 1000 * (before + after) / 800, 1000 * many / 5000
        detail = f"{ms_long:.1f} ms against {ms_short:.1f}"
        yield Row(f"CPU for a page of 5,000 over one of 50: {name}", [ms_long / ms_short], "×", "<= 1.2", detail)


def huge_images(inputs: Inputs) -> Iterator[Row]:
    Image.MAX_IMAGE_PIXELS = None
    scan = text_image(PLAIN_LINES, (1581, 1581), paper="ivory").resize((15810, 15810), Image.Resampling.NEAREST)
    kinds: dict[str, dict[str, Any]] = {
        "a.png": {"compress_level": 1},
        "b.jpg": {},
        "c.jpg": {"progressive": True},
        "d.tif": {"compression": "tiff_lzw"},
    }
    for name, options in kinds.items():
        scan.save(inputs.boxes.with_name(name), **options)
    del scan
    jobs = [{"url": str(inputs.boxes.with_name(name))} for name in kinds] * 4
    with simulated_engine(inputs.texts) as url, side("ours", ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes) as ours:
        run = ours.read(jobs, 16, watch_memory=True)
    detail = f"colour PNG, JPEG, progressive JPEG and TIFF; {run.seconds:.0f} s"
    yield Row("peak memory: sixteen 250-megapixel images at once", [run.peak_mb], " MB", "<= 2500", detail)


def huge_searchable(inputs: Inputs) -> Iterator[Row]:
    Image.MAX_IMAGE_PIXELS, path = None, inputs.boxes.with_name("large.png")
    text_image(PLAIN_LINES, (1200, 1200), paper="ivory").resize((12000, 12000), Image.Resampling.NEAREST).save(
        path, compress_level=1
    )
    with simulated_engine(inputs.texts) as url, side("ours", ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes) as ours:
        run = ours.read([{"url": str(path), "pdf": True}] * 2, 2, watch_memory=True)
    yield Row("peak memory: two 144-megapixel colour images to searchable PDFs", [run.peak_mb], " MB", "<= 1800")


def evidence(_: Inputs) -> Iterator[Row]:
    few, many = ([_evidence_seconds(count) for _ in range(3)] for count in (100, 400))
    yield Row("CPU for the evidence of 400 pages of 40 rows", many, " s", "<= 2", "three values a row")
    yield Row("the same over that of 100 pages", ratios(many, few), "×", "<= 4.8", "4 is linear")


def uploads(inputs: Inputs) -> Iterator[Row]:
    (path := inputs.boxes.with_name("fax.tif")).write_bytes(_tiff(400))
    sent = []

    async def count(request: Any) -> None:
        sent.append(request.content_length if request.path.endswith("/run") else 0)

    with simulated_engine(inputs.texts) as url, Platform() as platform:
        platform.interfere = count
        platform.start_worker(ENGINE_URL=url, USE_GLMOCR_SDK="off")
        with Client(platform.url) as client:
            assert client.parse(path)["complete"]
    yield Row(
        "bytes that the client uploads for a 400-page TIFF", [sum(sent) / path.stat().st_size], "× the file", "<= 2"
    )


def _pdf(count: int) -> bytes:
    return bytes(pdf(*[lambda canvas: paragraph(canvas, PLAIN_LINES, 60)] * count))


def _tiff(count: int) -> bytes:
    page = file_bytes(text_image(PLAIN_LINES, (1240, 1754), mode="1", px=20), "TIFF", compression="group4")
    tifftools.write_tiff(tifftools.read_tiff(io.BytesIO(page))["ifds"] * count, file := io.BytesIO())
    return file.getvalue()


def _evidence_seconds(page_count: int) -> float:
    rows = [
        {"item": f"{sentence(row, 3)} {row}", "count": row % 9 + 1, "price": row + 0.25}
        for row in range(40 * page_count)
    ]
    pages, hints = [], dict[str, int]()
    for number in range(1, page_count + 1):
        own = range(40 * (number - 1), 40 * number)
        cells = ("".join(f"<td>{value}</td>" for value in rows[row].values()) for row in own)
        text = "<table>" + "".join(f"<tr>{each}</tr>" for each in cells) + "</table>"
        table = Region("table", "table", "table", (50, 50, 950, 950), status="ok", text=text)
        pages.append(Page(number=number, width=1700, height=2200, rotation=0, blank=False, regions=(table,)))
        hints |= {f"/rows/{row}/{key}": number for row in own for key in rows[row]}
    began = time.process_time()
    assert all(compare_values({"rows": rows}, pages, hints, {}, ()).evidence.values())
    return time.process_time() - began
