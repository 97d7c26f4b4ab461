"""Figures through the real runpod loop, on the development endpoint."""

import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import requests

from bench.inputs import Inputs
from bench.measuring import Row
from bench.simulated_engine import simulated_engine
from ocr_worker.client import Client
from stand_ins.pages import coded_pdf, data_url
from stand_ins.platform import WITH_BOXES, Platform
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import eventually, free_port


def loop_rate(inputs: Inputs) -> Iterator[Row]:
    name = "paper.png" if "paper.png" in inputs.documents else "12 MP photo.jpg"
    source = data_url(inputs.documents[name].path.read_bytes())
    for slots in (8, 16):
        with simulated_engine(inputs.texts, request_s=0.3) as url, Platform() as platform:
            platform.start_worker(command=WITH_BOXES, ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes, CONCURRENCY=slots)
            began = time.monotonic()
            assert all(
                platform.wait(job)["status"] == "COMPLETED" for job in [platform.submit(source) for _ in range(96)]
            )
            yield Row(
                f"jobs per second through the runpod loop, CONCURRENCY={slots}",
                [96 / (time.monotonic() - began)],
                detail=f"{name}, 300 ms engine",
            )


def ready_after_healthy(_: Inputs) -> Iterator[Row]:
    from stand_ins.tiny_models import save_detector

    def healthy(port: int) -> bool:
        with contextlib.suppress(requests.ConnectionError):
            return requests.get(f"http://127.0.0.1:{port}/health", timeout=5).ok
        return False

    delays = []
    with tempfile.TemporaryDirectory() as folder:
        save_detector(folder)
        vllm = ScriptedVllm(folder, {"boot_s": 12})
        for _round in range(3):
            with Platform() as platform:
                platform.start_worker(
                    wait=False, VLLM_BIN=vllm.program, LAYOUT_MODEL=folder, ENGINE_PORT=(port := free_port())
                )
                job = platform.queue.jobs[platform.submit({"task": "status"})]
                eventually(lambda port=port: healthy(port), 120)
                began = time.monotonic()
                eventually(lambda job=job: job.deliveries)
                delays.append(time.monotonic() - began)
    yield Row(
        "first job taken after the engine is healthy",
        delays,
        " s",
        "<= 0.5",
        "a 12 s boot; the real detector code, tiny, on the CPU",
    )


def fleet(inputs: Inputs) -> Iterator[Row]:
    seconds = []
    (path := Path(inputs.boxes).with_name("book.pdf")).write_bytes(coded_pdf(range(400), ballast=2000))
    for workers in (1, 4):
        with contextlib.ExitStack() as stack:
            platform = stack.enter_context(Platform())
            for _ in range(workers):
                url = stack.enter_context(simulated_engine(inputs.texts, slots=4, request_s=0.6))
                platform.start_worker(ENGINE_URL=url, USE_GLMOCR_SDK="off", MAX_NUM_SEQS=4)
            client, began = stack.enter_context(Client(platform.url)), time.monotonic()
            assert client.parse(path)["complete"]
            seconds.append(time.monotonic() - began)
    detail = f"{seconds[0]:.1f} s against {seconds[1]:.1f} s; each engine has 4 slots and takes 0.6 s a page"
    yield Row("one 400-page PDF on four workers", [seconds[0] / seconds[1]], "× faster", ">= 3.5", detail)
