"""The HTTP server: its rate beside the handler's own, and a crowd of callers."""

import asyncio
import statistics
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import aiohttp

from bench.inputs import Inputs, small_jobs
from bench.measuring import Row, memory_samples, ratios, side
from bench.simulated_engine import simulated_engine
from stand_ins.http_server import HttpServer
from stand_ins.pages import data_url


def rate(inputs: Inputs) -> Iterator[Row]:
    jobs = small_jobs()
    with simulated_engine(inputs.texts, request_s=0.3) as url:
        settings = {"ENGINE_URL": url, "LAYOUT_MODEL": inputs.boxes}
        with HttpServer(**settings) as server, side("ours", **settings) as direct:
            rounds = [(direct.read(jobs, 16).seconds, asyncio.run(_post(server.url, jobs, 16))) for _ in range(4)][1:]
    assert all(statuses.keys() == {200} for _, (_, statuses) in rounds)
    directly, served = [seconds for seconds, _ in rounds], [seconds for _, (seconds, _) in rounds]
    detail = f"{len(jobs) / statistics.median(served):.1f} a second; 16 at once, a 300 ms engine"
    yield Row("jobs a second over HTTP over directly", ratios(directly, served), "×", ">= 0.9", detail)


def crowd(inputs: Inputs) -> Iterator[Row]:
    jobs = [{"url": data_url(inputs.documents["12 MP photo.jpg"].path.read_bytes())}] * 200
    peaks, statuses = [], Counter[int]()
    with (
        simulated_engine(inputs.texts, request_s=0.3) as url,
        HttpServer(ENGINE_URL=url, LAYOUT_MODEL=inputs.boxes) as server,
    ):
        for _ in range(4):
            with memory_samples(server.process.pid) as megabytes:
                statuses += asyncio.run(_post(server.url, jobs, 200))[1]
            peaks.append(max(megabytes))
    answered = (statuses[200] + statuses[429]) / statuses.total()
    yield Row(
        "of 200 callers at once, those with a result or a 429", [100 * answered], "%", ">= 100", f"{dict(statuses)}"
    )
    detail = f"{', '.join(f'{peak:.0f}' for peak in peaks)} MB; each sends {len(jobs[0]['url']) / 1e6:.1f} MB"
    yield Row("peak memory in the fourth such crowd over the first", [peaks[-1] / peaks[0]], "×", "<= 1.1", detail)


async def _post(url: str, jobs: Sequence[dict[str, Any]], at_once: int) -> tuple[float, Counter[int]]:
    """The seconds that all took, and how many got each status."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=at_once)) as session:

        async def post(job: dict[str, Any]) -> int:
            async with session.post(f"{url}/v1/run", json=job) as response:
                await response.read()
                return response.status

        began = time.monotonic()
        statuses = Counter(await asyncio.gather(*map(post, jobs)))
        return time.monotonic() - began, statuses
