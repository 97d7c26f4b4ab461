"""Figures through the real runpod loop, on the development endpoint."""

import contextlib
import statistics
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import requests

from bench.inputs import Inputs, small_jobs
from bench.measuring import Row, ratios, side
from bench.simulated_engine import simulated_engine
from ocr_worker.client import Client
from stand_ins.engine import Reply, ScriptedEngine
from stand_ins.pages import coded_pdf
from stand_ins.platform import WITH_BOXES, Platform
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import Server, eventually, free_port


def loop_rate(inputs: Inputs) -> Iterator[Row]:
    jobs = small_jobs()
    for slots in (8, 16):
        with simulated_engine(inputs.texts, request_s=0.3) as url, Platform() as platform:
            settings = {"ENGINE_URL": url, "LAYOUT_MODEL": inputs.boxes, "CONCURRENCY": slots}
            platform.start_worker(command=WITH_BOXES, **settings)
            with side("ours", **settings) as direct:
                rounds = [(direct.read(jobs, slots).seconds, _through_the_loop(platform, jobs)) for _ in range(4)][1:]
        directly, looped = zip(*rounds, strict=True)
        detail = f"{len(jobs) / statistics.median(looped):.1f} a second; a 300 ms engine"
        measure = f"jobs a second through the runpod loop over directly, CONCURRENCY={slots}"
        yield Row(measure, ratios(directly, looped), "×", ">= 0.9", detail)


def _through_the_loop(platform: Platform, jobs: list[dict[str, Any]]) -> float:
    began = time.monotonic()
    with ThreadPoolExecutor(8) as threads:
        queued = [platform.queue.jobs[job] for job in threads.map(platform.submit, jobs)]
    eventually(lambda: all(job.ended for job in queued), 120)
    assert {job.status for job in queued} == {"COMPLETED"}
    return float(max(job.changed_at for job in queued) - began)


def arrivals(_: Inputs) -> Iterator[Row]:
    engine, delays = ScriptedEngine(lambda _: Reply(delay=3)), []
    with Server(engine.application()) as server, Platform() as platform:
        platform.start_worker(ENGINE_URL=server.url, USE_GLMOCR_SDK="off")
        for _round in range(4):
            began = time.monotonic()
            for job in small_jobs()[:16]:
                platform.submit(job)
                time.sleep(0.01)
            eventually(lambda: engine.open == 16)
            delays.append(time.monotonic() - began)
            eventually(lambda: all(job.ended for job in list(platform.queue.jobs.values())))
    yield Row("16 jobs that arrive 10 ms apart have all reached the engine", delays[1:], " s", "<= 0.5")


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
