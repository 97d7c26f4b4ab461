"""How well the worker feeds the simulated engine, and shares it."""

import asyncio
import contextlib
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

from bench.host import record_the_second_reader
from bench.inputs import Inputs
from bench.measuring import Row
from bench.simulated_engine import busy_times, simulated_engine
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.settings import Settings
from ocr_worker.tasks.delivery import JobRequest
from stand_ins import boxes
from stand_ins.pages import data_url
from stand_ins.replayed_reader import replaying_beside
from stand_ins.second_reader import second_reader
from stand_ins.servers import eventually


@contextlib.contextmanager
def _worker(inputs: Inputs, slots: int, token_s: float) -> Iterator[tuple[JsonWorker, str]]:
    record_the_second_reader(inputs)
    with (
        replaying_beside(inputs.boxes),
        simulated_engine(inputs.texts, slots, token_s) as url,
        mock.patch.object(layout, "DETECTOR_CLASS", boxes.CLASS),
    ):
        settings = Settings(
            engine_url=url,
            layout_model=str(inputs.boxes),
            glmocr_layout_device="cpu",
            max_num_seqs=slots,
            crops_per_request=min(16, slots // 4),
            **second_reader(),
        )
        with JsonWorker(settings) as worker:
            worker.wait_until_started()
            yield worker, url


def _job(inputs: Inputs, name: str, **fields: object) -> dict[str, Any]:
    return {"input": {"url": str(inputs.documents[name].path), **fields}}


def _seconds(worker: JsonWorker, job: dict[str, Any]) -> float:
    began = time.monotonic()
    assert worker.submit(job).result()["complete"]
    return time.monotonic() - began


def sharing(inputs: Inputs) -> Iterator[Row]:
    slots, small, used = 32, _job(inputs, "text, 40 pages.pdf", pages=1), []
    with _worker(inputs, slots, 0.005) as (worker, url):
        for _ in range(3):
            busy_times(url)
            _seconds(worker, _job(inputs, "text, 40 pages.pdf"))
            times = busy_times(url)
            # Work is queued from the first request until the last one has a slot.
            first, last = min(start for start, _ in times), max(start for start, _ in times)
            used.append(100 * sum(min(end, last) - start for start, end in times) / (slots * (last - first)))
        alone = min(_seconds(worker, small) for _ in range(3))
        large = worker.submit(_job(inputs, "text, 400 pages.pdf"))
        time.sleep(2)
        behind = [_seconds(worker, small) / alone for _ in range(5)]
        assert large.cancel()
    yield Row("engine slots in use while work is queued", used, "%", ">= 95", "32 slots, 5 ms a token, 40 pages")
    yield Row("a one-page job behind a 400-page job", behind, "× its time alone", "<= 3", f"alone {alone:.2f} s")


def _job_folders() -> Iterator[Path]:
    return Path(tempfile.gettempdir()).glob("ocr-job-*")


def reactions(inputs: Inputs) -> Iterator[Row]:
    book = inputs.documents["scan, 40 pages.pdf"].path
    bad = [data_url(content) for content in (b"<html>", b"PK\3\4word/", book.read_bytes()[:99_999])]
    freed, refused = [], []
    with _worker(inputs, 32, 1) as (worker, _):
        for job_input in (*bad, {"url": str(book), "pages": "41-"}):
            began = time.monotonic()
            assert worker.submit({"input": job_input}).result()["code"]
            refused.append(time.monotonic() - began)
        for _round in range(3):
            others = set(_job_folders())
            job = worker.submit(_job(inputs, "scan, 400 pages.pdf"))
            eventually(lambda: worker.services.request_gate.in_use)
            began = time.monotonic()
            job.cancel()
            eventually(
                lambda others=others: not worker.services.request_gate.in_use and others.issuperset(_job_folders())
            )
            freed.append(time.monotonic() - began)
    yield Row("a bad file is refused", [max(refused)], " s", "<= 1", "the slowest of four kinds")
    yield Row("a cancelled job has freed its requests and files", freed, " s", "<= 1", "checked every 20 ms")


def first_page(inputs: Inputs) -> Iterator[Row]:
    async def seconds(worker: JsonWorker, name: str) -> float:
        await asyncio.sleep(0.5)
        began = time.monotonic()
        async with contextlib.aclosing(
            worker.stream(JobRequest.of(_job(inputs, name, stream=True)), Collector())
        ) as chunks:
            assert (await anext(chunks))["type"] == "pages"
            return time.monotonic() - began

    with _worker(inputs, 256, 0) as (worker, _):
        for name in ("text, 400 pages.pdf", "scan, 400 pages.pdf"):
            times = [asyncio.run(seconds(worker, name)) for _ in range(5)]
            yield Row(f"first page out: {name}", times, " s", "<= 0.5", "an engine that takes no time")


def collector(_: Inputs) -> Iterator[Row]:
    async def stream(tokens: int, token_s: float, post_s: float) -> tuple[float, int]:
        pipe, posts, began = Collector(), 0, time.process_time()

        async def produce() -> None:
            for _ in range(tokens):
                await pipe.put({"id": "a", "choices": [{"index": 0, "delta": {"content": "ha"}, "token_ids": [1]}]})
                if token_s:
                    await asyncio.sleep(token_s)
            pipe.close()

        producer = asyncio.create_task(produce())
        while await pipe.take():
            posts += 1
            await asyncio.sleep(post_s)
        await producer
        return time.process_time() - began, posts

    def cost(tokens: int, repeats: int) -> float:
        return sum(asyncio.run(stream(tokens, 0, 0))[0] for _ in range(repeats)) / repeats

    # The short stream is repeated, so that both are measured for as long.
    growth = [cost(100_000, 1) / cost(10_000, 10) for _ in range(5)]
    yield Row("collector CPU at 10× the tokens", growth, "×", "<= 12", "10,000 and 100,000 tokens")
    merged = [1000 / asyncio.run(stream(1000, 0.002, 0.05))[1] for _ in range(3)]
    yield Row("tokens for each POST", merged, "", ">= 10", "2 ms a token, 50 ms a POST")
