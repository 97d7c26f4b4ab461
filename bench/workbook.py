"""Next month's run into a workbook of 20,000 invoices with three lines each. They are e-invoices, so no model reads."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from bench.inputs import Inputs
from bench.measuring import Row, memory_samples
from stand_ins.e_invoices import ubl
from stand_ins.engine import ScriptedEngine
from stand_ins.papers import invoice
from stand_ins.servers import Server

_STORED, _NEW = 20_000, 20


def next_month(_: Inputs) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder, Server(ScriptedEngine().application()) as engine:
        (inputs := Path(folder, "in")).mkdir()

        def run(name: str, numbers: range, *targets: str) -> list[Row]:
            for number in numbers:
                (inputs / f"{number}.xml").write_bytes(ubl(invoice(number)[0].values))
            command = [str(Path(sys.executable).with_name("ocr-worker")), "extract", "in", "-o", "out"]
            command += ["--schema", "invoice", "--xlsx", "rows.xlsx"]
            began, environment = time.monotonic(), os.environ | {"ENGINE_URL": engine.url}
            with (
                subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) as process,
                memory_samples(process.pid) as megabytes,
            ):
                assert not process.wait()
            seconds = time.monotonic() - began
            return [
                Row(f"{name}: time", [seconds], " s", targets[0]),
                Row(f"{name}: memory", [max(megabytes)], " MB", targets[1]),
            ]

        yield from run(f"{_STORED:,} e-invoices into a new workbook", range(_STORED), "", "")
        yield from run("Again, with nothing new", range(0), "<= 30", "<= 500")
        yield from run(f"With {_NEW} more", range(_STORED, _STORED + _NEW), "<= 30", "<= 500")
