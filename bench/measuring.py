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

    def read(self, jobs: Sequence[dict[str, Any]], at_once: int = 1, *, watch_memory: bool = False) -> Run:
        assert self._process.stdin
        root = psutil.Process(self._process.pid)
        family, peaks, ended = [root, *root.children(recursive=True)], [0], threading.Event()

        def watch() -> None:
            # Proportional set size: a library that several of them share counts once.
            while not ended.wait(0.2):
                with contextlib.suppress(psutil.Error):
                    peaks.append(sum(each.memory_full_info().pss for each in (root, *root.children(recursive=True))))

        if watch_memory:
            threading.Thread(target=watch).start()
        cpu, began = _cpu_seconds(family), time.monotonic()
        try:
            print(json.dumps([jobs, at_once]), file=self._process.stdin, flush=True)
            markdown = self._reply()
        finally:
            ended.set()
        seconds = time.monotonic() - began
        return Run(seconds, _cpu_seconds([root, *root.children(recursive=True)]) - cpu, max(peaks) / 1e6, markdown)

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


def _cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    # Linux's clock for another process, which counts nanoseconds where /proc counts hundredths.
    return sum(time.clock_gettime((~process.pid << 3) | 2) for process in processes)
