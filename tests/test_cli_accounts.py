"""What a run says before, while and after it reads: the estimate, the report, the workbook and the index."""

import json
import os
import signal
import subprocess
from pathlib import Path

import openpyxl
import pytest
from aiohttp import web
from playwright.sync_api import sync_playwright

from ocr_worker import __version__
from ocr_worker.viewer.index import IndexRow, index_html
from stand_ins.containers import zip_file
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from stand_ins.servers import eventually
from tests.commands import COMMAND, markdown_files, png, report, run, run_in_a_process, started, write
from tests.rig import coded_text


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


def test_a_range_that_timed_out_is_split_and_the_client_says_so(engine, platform):
    write("a.pdf", coded_pdf([1, 2]))
    platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="off")
    sent = []

    async def interfere(request):
        if request.path.endswith("/run"):
            sent.append(json.loads(await request.read())["input"]["pages"])
            return [web.Response(status=429), web.json_response({"id": "x", "status": "TIMED_OUT"}), None][
                min(3, len(sent)) - 1
            ]
        return None

    platform.interfere = interfere
    done = run("parse", "a.pdf", "-o", "out", "--endpoint", platform.url)
    assert (sent, markdown_files()) == (["1-2", "1-2", "1", "2"], {"a.pdf.md": coded_text([1, 2])})
    assert "Backing off" in done.stderr
    assert "in halves" in done.stderr
    assert report()["documents"][0]["lost_attempts"] == ["timed out: TIMED_OUT"]


def test_the_client_says_that_it_waits_for_a_worker(engine, platform):
    write("a.png", 1)
    with started("parse", "a.png", "--endpoint", platform.url, stderr=subprocess.PIPE) as client:
        assert "Waiting for a worker" in client.stderr.readline()
        client.terminate()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("v1/run", "<html>Welcome</html>"),
        ("v1/run", '{"text": "hello"}'),
        ("v1/run", '{"error": {"message": "no"}}'),
        ("v2/x/run", '{"id": "a", "status": "COMPLETED", "output": {"text": "hello"}}'),
        ("v2/x/run", "[]"),
    ],
)
def test_an_endpoint_that_is_something_else_gets_one_line(engine, files, path, body):
    write("a.png", 1)
    address = files.add(path, body.encode()).removesuffix("/run")
    for command in (["parse", "a.png"], ["status"]):
        done = run(*command, "--endpoint", address)
        assert (done.returncode, len(done.stderr.splitlines()), "endpoint_refused" in done.stderr) == (1, 1, True), (
            done.stderr
        )


def test_messages_name_flags(engine):
    write("locked.pdf", coded_pdf([1], encrypt="pw"))
    write("a.png", 1)
    assert "Give its password with --password." in run("parse", "locked.pdf").stderr
    assert "--pages selects nothing" in run("parse", "a.png", "--pages", "2").stderr


def test_version_and_status(engine, platform):
    assert run("--version").stdout == f"ocr-worker {__version__}\n"
    assert (json.loads(run("status").stdout)["engine"], engine.requests) == ({"failure": None}, 0)
    platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="off")
    assert json.loads(run("status", "--endpoint", platform.url).stdout)["engine"]["health"] == "healthy"


def test_a_workbook_has_a_sheet_for_each_list_marks_what_has_no_evidence_and_holds_no_formula(engine):
    items = [{"name": "code 1", "count": 1, "tags": ["=1+1"]}, {"name": "@invented\x01", "count": 10**16, "tags": []}]
    data = {"seller": {"name": "code 1"}, "a/b": items}
    engine.answer = lambda each: json.dumps(data) if "response_format" in each.body else read_bars(each)
    write("in/=a.png", 1)
    write("in/b.pdf", b"junk")
    Path("schema.json").write_text('{"type": "object"}')
    assert run("extract", "in", "--schema", "schema.json", "--xlsx", "all.xlsx").returncode == 1
    book = openpyxl.load_workbook("all.xlsx")
    assert book.sheetnames == ["Documents", "a_b", "a_b.tags"]
    header, first, second = book["Documents"].values
    assert (header[-1], first[-1], second[3][:18]) == ("seller.name", "code 1", "unsupported_format")
    assert list(book["a_b"].values) == [
        ("_document", "_item", "_unsupported", "name", "count"),
        ("=a.png", 1, None, "code 1", 1),
        ("=a.png", 2, "name count", "@invented\ufffd", str(10**16)),
    ]
    cells = [cell for sheet in book for row in sheet.iter_rows() for cell in row]
    assert [cell.value for cell in cells if cell.fill.fill_type] == ["@invented\ufffd", str(10**16), "=1+1"]
    assert "f" not in {cell.data_type for cell in cells}


@pytest.fixture
def tab(program):
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program("chromium")).new_page(offline=True)


def test_the_index_lists_the_worst_first_and_links_to_the_first_doubtful_page(engine, tab):
    hostile = "<img src=x onerror='window.ran=1'> #1.pdf"
    for name, content in {
        "a.png": 1,
        "b.pdf": coded_pdf([1, 3]),
        f"c/{hostile}": coded_pdf([1, 1, 2]),
        "d.pdf": b"junk",
    }.items():
        write(f"in/{name}", content)
    engine.answer = lambda each: {"code 2": Reply(status=400), "code 3": ""}.get(read_bars(each), "fine")
    done = run_in_a_process("parse", "in", "-o", "out")
    assert done.stderr.splitlines()[-1].startswith(f"Needs a look: d.pdf, c/{hostile}, b.pdf. See")
    Path("out/index.html").write_text("my own page")
    assert run_in_a_process("view", "out").returncode == 0
    assert [path.read_text() for path in Path("out/.replaced").rglob("index.html")] == ["my own page"]
    tab.goto(Path("out/index.html").absolute().as_uri())
    assert tab.locator("tbody td:nth-child(2)").all_inner_texts() == ["failed", "incomplete", "doubtful", "complete"]
    tab.get_by_role("link", name=hostile).click()
    assert (tab.locator(":target h2").inner_text(), tab.evaluate("window.ran")) == ("Page 3 failed", None)


def test_an_index_of_10000_documents_shows_some_and_searches_all(tab, tmp_path):
    documents = [IndexRow(f"scan {number:05}.pdf", "verified", f"{number}.html", 1) for number in range(10_000)]
    (path := tmp_path / "index.html").write_text(index_html("out", documents, []))
    tab.goto(path.as_uri())
    tab.get_by_text("Show more").click()
    assert tab.locator("output").inner_text() == "1000 of 10000"
    tab.get_by_label("Search").fill("09999")
    assert tab.locator("tbody tr:visible a").all_inner_texts() == ["scan 09999.pdf"]


def test_a_pipe_that_closes_early_gives_no_traceback(engine):
    done = subprocess.run(f"{COMMAND} status | true", shell=True, capture_output=True, text=True)
    assert done.stderr == ""
