"""What a run says before, while and after it reads: the estimate and the report."""

import os
import signal
import subprocess
from pathlib import Path

import pytest

from stand_ins.containers import zip_file
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from stand_ins.servers import eventually
from tests.commands import COMMAND, png, report, run, started, write


def test_a_dry_run_counts_writes_nothing_and_invents_no_rate(engine):
    write("in/a.pdf", coded_pdf([1, 2, 3]))
    write("in/b.zip", zip_file({"b.png": png(4), "c.pdf": "junk"}))
    first = run(
        "parse", "in", "-o", "out", "--dry-run", "--dollars-per-hour", "2", "--endpoint", "no-key-needed"
    ).stdout
    assert all(
        each in first for each in ("To read: 2 documents, 4 pages", "cannot be read: b.zip/c.pdf", "No estimate")
    )
    given = run("parse", "in", "--dry-run", "--dollars-per-hour", "$9", "--pages-per-second", "0.01").stdout
    assert "6.7 min" in given
    assert "$1.00" in given
    assert os.listdir() == ["in"]
    assert engine.requests == 0
    done = run("parse", "in/a.pdf", "-o", "out", "--dollars-per-hour", "3600")
    totals = report()["run"]
    assert (totals["pages"], totals["tokens"], totals["dollars"]) == (3, 36, pytest.approx(totals["seconds"], abs=0.01))
    assert "Read 3 pages in" in done.stderr.splitlines()[-1]
    later = run("parse", "in", "-o", "out", "--dry-run").stdout
    assert all(
        each in later for each in ("done: 1 document, 3 pages", "To read: 1 document, 1 page", "measured on 3 pages")
    )


@pytest.mark.parametrize(
    ("flags", "hint"),
    [
        (["-o", "a.png"], "-o: cannot write"),
        (["-o", "/proc/out"], "-o: cannot write"),
        (["--csv", "a.png/all.csv"], "--csv: cannot write"),
        (["--csv", "."], "is a folder"),
        (["--csv", "all.XLSX"], "Use --xlsx"),
        (["--xlsx", "all.csv"], "Use --csv"),
        (["--max-tokens", "0"], "--max-tokens: "),
    ],
)
def test_a_bad_path_or_value_costs_no_page(engine, flags, hint):
    write("a.png", 1)
    Path("schema.json").write_text('{"a": ""}')
    done = run("extract", "a.png", "--schema", "schema.json", *flags)
    assert done.returncode == 2
    assert hint in done.stderr
    assert len(done.stderr.splitlines()) == 1
    assert engine.requests == 0


def test_a_full_disk_stops_the_run(engine):
    for number in range(30):
        write(f"in/{number}.png", number)
    engine.answer = lambda _: "words " * 8000
    Path("out").mkdir()
    script = f"mount -t tmpfs -o size=600k none out && exec {COMMAND} parse in -o out --jobs 2"
    done = subprocess.run(["unshare", "--map-root-user", "--mount", "sh", "-c", script], capture_output=True, text=True)
    if done.stderr.startswith(("unshare:", "mount:")):
        pytest.skip("this machine allows no private mount")
    assert done.returncode == 1
    assert "disk is full" in done.stderr
    assert "Traceback" not in done.stderr
    assert len(engine.questions) < 10


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_report_survives_an_interruption_and_the_next_run_adds_to_it(engine, stop):
    for number in range(3):
        write(f"in/{number}.png", number)
    engine.answer = lambda each: Reply(text := read_bars(each), delay=600 * (text == "code 1"))
    with started("parse", "in", "-o", "out", "--jobs", "1") as process:
        eventually(lambda: len(engine.questions) == 2)
        process.send_signal(stop)
    states = [(row["state"], row["tokens"]) for row in report()["documents"]]
    assert (process.returncode, states) == (130, [("complete", 12), ("interrupted", 0), ("not_tried", 0)])
    engine.answer = read_bars
    run("parse", "in", "-o", "out")
    assert [(row["state"], row["tokens"]) for row in report()["documents"]] == [("complete", 12)] * 3
