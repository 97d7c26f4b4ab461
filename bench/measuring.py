"""Running a side and counting its time, CPU and memory, its child processes included."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import psutil

from stand_ins.platform import ROOT


@dataclass(frozen=True)
class Row:
    measure: str
    values: Sequence[float]
    unit: str = ""
    # Such as ">= 3".
    target: str = ""
    detail: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.values)

    @property
    def verdict(self) -> str:
        if not self.target:
            return ""
        sign, limit = self.target.split()
        return "met" if (self.median >= float(limit) if sign == ">=" else self.median <= float(limit)) else "MISSED"

    def __str__(self) -> str:
        spread = f" ({min(self.values):.4g}–{max(self.values):.4g})" if len(self.values) > 1 else ""
        return (
            f"| {self.measure} | {self.median:.4g}{self.unit}{spread} | {self.target} {self.verdict} | {self.detail} |"
        )


def share_row(measure: str, part: int, whole: int, target: str = "") -> Row:
    return Row(measure, [100 * part / whole], "%", target, f"{part} of {whole}")


@dataclass(frozen=True)
class Run:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    markdown: list[str]


class Side:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self._process = process
        self._reply()

    def processes(self) -> list[psutil.Process]:
        """Its own first."""
        return family(self._process.pid)

    def read(self, jobs: Sequence[dict[str, Any]], at_once: int = 1, *, watch_memory: bool = False) -> Run:
        assert self._process.stdin
        with memory_samples(self._process.pid) if watch_memory else contextlib.nullcontext([0.0]) as megabytes:
            cpu, began = sum(map(cpu_seconds, self.processes())), time.monotonic()
            print(json.dumps([jobs, at_once]), file=self._process.stdin, flush=True)
            markdown = self._reply()
            seconds = time.monotonic() - began
        return Run(seconds, sum(map(cpu_seconds, self.processes())) - cpu, max(megabytes), markdown)

    def _reply(self) -> list[str]:
        assert self._process.stdout
        if not (line := self._process.stdout.readline()):
            raise RuntimeError("one side of the benchmark failed; the reason is above")
        return list(json.loads(line))


@contextlib.contextmanager
def side(name: str, **settings: object) -> Iterator[Side]:
    environment = os.environ | {key: str(value) for key, value in settings.items()} | {"PYTHONWARNINGS": "ignore"}
    command = [sys.executable, "-m", "bench.side", name]
    with subprocess.Popen(
        command, cwd=ROOT, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        yield Side(process)


def ratios(first: Sequence[float], second: Sequence[float]) -> list[float]:
    return [a / b for a, b in zip(first, second, strict=True)]


def family(pid: int) -> list[psutil.Process]:
    root = psutil.Process(pid)
    return [root, *root.children(recursive=True)]


def cpu_seconds(process: psutil.Process) -> float:
    # Linux's clock for another process, which counts nanoseconds where /proc counts hundredths.
    return time.clock_gettime((~process.pid << 3) | 2)


@contextlib.contextmanager
def memory_samples(pid: int) -> Iterator[list[float]]:
    """Megabytes of a process and its children, as proportional set size: a library that they share counts once."""
    samples, ended = [0.0], threading.Event()

    def watch() -> None:
        while not ended.wait(0.2):
            with contextlib.suppress(psutil.Error):
                samples.append(sum(each.memory_full_info().pss for each in family(pid)) / 1e6)

    threading.Thread(target=watch).start()
    try:
        yield samples
    finally:
        ended.set()
