"""A bucket of small images, read by four shards through one HTTP server. CORPUS_OBJECTS sets their number."""

import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import psutil

from bench.inputs import Inputs
from bench.measuring import Row, family
from stand_ins import s3
from stand_ins.engine import ScriptedEngine
from stand_ins.http_server import HttpServer
from stand_ins.pages import coded_image, coded_pdf, file_bytes
from stand_ins.servers import Server, eventually

_SHARDS, _JOBS, _FILES = 4, 32, 2000
_COMMAND = str(Path(sys.executable).with_name("ocr-worker"))


def _server(url: str, **settings: object) -> Any:
    return HttpServer(ENGINE_URL=url, USE_GLMOCR_SDK="false", **settings)


def _cpu_of(arguments: Sequence[str], environment: dict[str, str]) -> float:
    """Of one run of the command, with its decoder processes."""
    process = subprocess.Popen([_COMMAND, *arguments], env=environment, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, arguments
    return usage.ru_utime + usage.ru_stime


def _resources(pid: int) -> tuple[float, int]:
    processes = family(pid)
    return sum(each.memory_full_info().pss for each in processes) / 1e6, sum(each.num_fds() for each in processes)


def shards(_: Inputs) -> Iterator[Row]:
    count, store = int(os.environ.get("CORPUS_OBJECTS", "100000")), s3.MemoryStore()
    images, engine = [file_bytes(coded_image(code)) for code in range(100)], ScriptedEngine(keep=False)
    for number in range(count):
        store.put(f"in/{number:07}.png", images[number % len(images)])
    with Server(store.application()) as bucket, Server(engine.application()) as vllm, _server(vllm.url) as server:
        environment, command = (
            os.environ | s3.environment(bucket.url),
            ["parse", "s3://b/in/", "-o", "s3://b/out", "--endpoint", server.url],
        )

        def start(shard: int) -> "subprocess.Popen[bytes]":
            return subprocess.Popen(
                [_COMMAND, *command, "--shard", f"{shard + 1}/{_SHARDS}"], env=environment, stderr=subprocess.DEVNULL
            )

        began, running, killed = time.monotonic(), list(map(start, range(_SHARDS))), 0
        samples: list[tuple[float, int]] = []
        while any(each.poll() is None for each in running):
            time.sleep(1)
            done = server.metric("ocr_pages_total") / count
            if killed < _SHARDS and done > 0.15 * (killed + 1):
                running[killed].send_signal(signal.SIGKILL)
                running[killed].wait()
                running[killed], killed = start(killed), killed + 1
            if done > 0.1 * (len(samples) + 1) and len(samples) < 9:
                samples.append(_resources(server.process.pid))
                print(f"At {done:.0%} after {time.monotonic() - began:.0f} s: {samples[-1]}", file=sys.stderr)
        assert ([each.returncode for each in running], killed) == ([0] * _SHARDS, _SHARDS)
        rows = json.loads(store.objects["out/report.json"][0])["documents"]
        texts = (store.objects.get(f"out/{number:07}.png.md", (b"",))[0] for number in range(count))
        lost = sum(text != f"code {number % len(images)}\n".encode() for number, text in enumerate(texts))
        yield Row(
            f"{count:,} objects in {_SHARDS} shards, each killed once: lost",
            [lost],
            "",
            "<= 0",
            str(Counter(row["state"] for row in rows)),
        )
        yield Row(
            "read twice",
            [store.requests["GET", "in"] - count],
            "",
            f"<= {_SHARDS * _JOBS}",
            "downloads; the target is the jobs in flight",
        )
        for index, (name, unit) in enumerate((("memory", " MB"), ("descriptors", ""))):
            yield Row(
                f"the server's {name} under load, at each tenth",
                [each[index] for each in samples],
                unit,
                "",
                ", ".join(f"{each[index]:.0f}" for each in samples),
            )
        before = store.requests.copy()
        yield Row(
            "a rerun with nothing to read: CPU for an object",
            [1000 * _cpu_of(command, environment) / count],
            " ms",
            "<= 1",
            str(dict(store.requests - before)),
        )


def small_files(_: Inputs) -> Iterator[Row]:
    """Less the command's start, which a run over one file shows."""
    engine, store = ScriptedEngine(keep=False), s3.MemoryStore()
    with (
        tempfile.TemporaryDirectory() as folder,
        Server(engine.application()) as vllm,
        _server(vllm.url) as server,
        Server(store.application()) as bucket,
    ):
        for name, count in (("one", 1), ("many", _FILES + 1)):
            Path(folder, name).mkdir()
            for number in range(count):
                Path(folder, name, f"{number}.png").write_bytes(content := file_bytes(coded_image(number)))
                store.put(f"{name}/{number}.png", content)
        environment = os.environ | s3.environment(bucket.url)
        for kind, top in (("folder", folder), ("bucket", "s3://b")):
            for measure, target in (("a small file", "<= 5"), ("a rerun with nothing to read", "<= 1")):
                one, many = (
                    _cpu_of(
                        ["parse", f"{top}/{name}/", "-o", f"{top}/out-{name}", "--endpoint", server.url], environment
                    )
                    for name in ("one", "many")
                )
                yield Row(
                    f"the client's CPU for {measure}, {kind} to {kind}", [1000 * (many - one) / _FILES], " ms", target
                )


def beside_stalled_callers(_: Inputs) -> Iterator[Row]:
    page, book = file_bytes(coded_image(1)), coded_pdf([2] * 40)
    engine = ScriptedEngine(lambda question: "code 1" if question.image.width < 500 else "word " * 40_000, keep=False)
    with Server(engine.application()) as vllm, _server(vllm.url, CALLER_TIMEOUT_S=300) as server:

        def times() -> list[float]:
            def one() -> float:
                began = time.monotonic()
                assert server.post("/v1/run", data=page).status_code == 200
                return 1000 * (time.monotonic() - began)

            return [one() for _ in range(60)][10:]

        def stalled(path: str, size: int, body: bytes) -> socket.socket:
            connection = socket.socket()
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            connection.connect(("127.0.0.1", urlsplit(server.url).port))
            connection.sendall(f"POST {path} HTTP/1.1\r\nHost: x\r\nContent-Length: {size}\r\n\r\n".encode() + body)
            return connection

        alone = Row("a one-page job over HTTP, alone", times(), " ms")
        callers = [stalled("/v1/run?stream=true&check_ink=false", len(book), book) for _ in range(20)]
        # Their jobs go on until the answers have filled all buffers.
        time.sleep(2)
        eventually(
            lambda: server.metric("ocr_jobs_running") == 0 and psutil.Process(server.process.pid).cpu_percent(1) < 5,
            300,
        )
        callers += [stalled("/v1/run", 1_000_000, b"{") for _ in range(200)]
        beside = Row(
            "the same, beside 200 stalled uploads and 20 stalled readers", times(), " ms", f"<= {2 * alone.median:.1f}"
        )
        yield from (
            alone,
            beside,
            Row("connections that were still open then", [len(psutil.Process(server.process.pid).net_connections())]),
        )
        for each in callers:
            each.close()
