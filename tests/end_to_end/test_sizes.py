"""Long documents and huge images. The benchmark has their time and memory."""

import io
import json
import subprocess
import sys

import numpy as np
import psutil
import pytest
import tifftools
from PIL import Image

from ocr_worker.client import Client
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes, text_image
from stand_ins.servers import eventually
from tests.rig import Rig, coded_text

pytestmark = pytest.mark.long


def tiff(numbers, mode="1", **options):
    first, *others = (coded_image(number).convert(mode) for number in numbers)
    return file_bytes(first, "TIFF", save_all=True, append_images=others, **options)


def rewritten(content, **options):
    tifftools.write_tiff(tifftools.read_tiff(io.BytesIO(content)), file := io.BytesIO(), **options)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        tiff(range(12), compression="group4"),
        tiff(range(12), "P"),
        tiff(range(12), "RGB", compression="jpeg"),
        rewritten(tiff(range(12), "L", compression="tiff_lzw"), bigtiff=True),
        rewritten(tiff(range(12), "L", compression="tiff_lzw"), bigEndian=True),
    ],
    ids=["fax", "palette", "JPEG", "BigTIFF", "big-endian"],
)
@pytest.mark.slow
def test_the_client_sends_each_page_of_a_tiff_once(rig, platform, tmp_path, content):
    (path := tmp_path / "book.tif").write_bytes(content)
    assert rig.parse(str(path), pages="2,11-")["markdown"] == coded_text([1, 10, 11])
    sent = []

    async def count(request):
        sent.append(len(json.loads(await request.read())["input"]["url"]) if request.path.endswith("/run") else 0)

    platform.interfere = count
    platform.start_worker(ENGINE_URL=rig.url, USE_GLMOCR_SDK="off")
    with Client(platform.url) as client:
        assert client.parse(path)["markdown"] == coded_text(range(12))
    assert sum(sent) < 1.5 * len(content)


def test_a_file_that_is_saved_over_is_opened_afresh_and_none_stays_open(rig, tmp_path):
    for numbers in ([1, 2], [3, 4]):
        (path := tmp_path / "a.pdf").write_bytes(coded_pdf(numbers))
        assert rig.parse(str(path))["markdown"] == coded_text(numbers)

    def open_files():
        return [file.path for child in psutil.Process().children() for file in child.open_files()]

    eventually(lambda: str(path) not in open_files())


@pytest.mark.parametrize(
    ("mode", "image_format"), [("RGB", "PNG"), ("1", "TIFF"), ("P", "GIF"), ("LA", "PNG"), ("I;16", "TIFF")]
)
def test_an_image_that_shrinks_in_bands_looks_as_it_should(rig, tmp_path, mode, image_format):
    small = text_image(size=(1900, 1520), px=90, mode="L").point(lambda level: 255 * (level > 127))
    large = small.resize((7801, 6241), Image.Resampling.NEAREST)
    large = Image.fromarray(np.asarray(large, np.uint16) * 257) if mode == "I;16" else large.convert(mode)
    large.save(path := tmp_path / "large", image_format, compress_level=1)
    (seen,) = rig.seen(str(path))
    assert np.abs(np.asarray(seen.convert("L"), float) - np.asarray(small.resize(seen.size))).mean() < 1


def test_large_images_wait_for_memory_while_a_small_one_passes(tmp_path):
    coded_image(5).resize((8000, 6000)).convert("RGB").save(path := tmp_path / "large.png", compress_level=1)
    # Other tests leave servers and workers running.
    earlier = set(psutil.pids())
    with Rig(decode_memory_mb=500, render_processes=4) as rig:
        large, most = [rig.worker.submit({"input": str(path)}) for _ in range(4)], 0
        assert rig.parse(data_url(coded_image(1)))["markdown"] == "code 1"
        while not all(each.done() for each in large):
            sizes = [
                each.info["memory_info"]
                for each in psutil.process_iter(["ppid", "memory_info", "cmdline"])
                if each.info["ppid"] == psutil.Process().pid and each.pid not in earlier
                if "ocr_worker.runtime.child_main" in (each.info["cmdline"] or ())
            ]
            most = max(most, sum(bool(size) and size.rss > 230e6 for size in sizes))
        assert ([each.result()["complete"] for each in large], most) == ([True] * 4, 1)


def test_the_cores_are_those_that_the_process_may_use():
    script = "from ocr_worker.settings import Settings; print(Settings().cores)"
    assert (
        subprocess.check_output(
            ["taskset", "-c", str(psutil.Process().cpu_affinity()[0]), sys.executable, "-c", script]
        )
        == b"1\n"
    )
