"""The commands in the manual's `console` blocks, run in a shell. In what they print, … is any text."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from ocr_worker.proving import known_pages as known
from stand_ins.e_invoices import ubl
from stand_ins.http_server import HttpServer
from stand_ins.papers import as_scan, invoice
from stand_ins.perfect_reader import MODEL, read_known_page
from stand_ins.platform import ROOT
from stand_ins.s3 import environment, moto_server
from tests.commands import COMMAND, run, write

pytestmark = pytest.mark.long
# The first needs a GPU, and the second waits for a person. tests/results/review/test_server.py is that person.
NOT_RUN = ("docker ", "ocr-worker review ")
VARYING = re.compile(
    r"[\d.,]+ (?:s|min|pages a second|tokens)\b|\$[\d.]+|(?:Tokens|\"(?:timings|usage)\").*?(?:\n|\})|\[[\d, \[\]]+\]",
    re.DOTALL,
)


def follow(page, **addresses):
    """`addresses` has what takes the place of each host in the page's commands."""
    text = (ROOT / page).read_text()
    blocks = "".join(re.findall(r"```console\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")
    steps = [step.partition("\n")[::2] for step in re.split(r"(?m)^\$ ", blocks)[1:]]
    assert steps
    for command, shown in (step for step in steps if not step[0].startswith(NOT_RUN)):
        command = re.sub(r"http://([a-z]+)[\w-]*:8000", lambda match: addresses[match[1]], command)
        path = {"PATH": f"{COMMAND.parent}{os.pathsep}{os.environ['PATH']}"}
        done = subprocess.run(
            command, shell=True, env=os.environ | path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )
        assert done.returncode == 0, done.stdout
        # A local engine also logs, with the time of day.
        printed = re.sub(r"(?m)^\d\d:\d\d:\d\d .*\n", "", done.stdout)
        pattern = ".*".join(re.escape(each) for each in plain(shown).split("…"))
        assert re.fullmatch(pattern, plain(printed)), f"$ {command}\n{printed}"


def plain(text):
    """Without spaces. A time, a speed, a price, a count of tokens or a box becomes 0, and every other number stays."""
    return "".join(VARYING.sub(lambda each: re.sub(r"\d[\d,]*(?:\.\d+)?", "0", each[0]), text).split())


@pytest.fixture
def settings(engine, monkeypatch, program, checking):
    program("pdftotext"), program("curl")
    chosen = {
        "ENGINE_URL": engine.url,
        "MODEL_NAME": MODEL,
        **checking,
        "API_KEY": "key",
    }
    monkeypatch.delenv("USE_GLMOCR_SDK")
    for name, value in chosen.items():
        monkeypatch.setenv(name, value)
    engine.answer = read_known_page
    write("scans/report.pdf", known.as_pdf([known.prose(), known.amounts(), known.formula()]))
    write("scans/letter.png", known.as_image(known.letter()))
    write("scans/notes.txt", b"text")
    return chosen


@pytest.mark.parametrize("page", ["folders", "archive", "structure", "models"])
def test_with_a_local_engine(settings, page):
    follow(f"docs/{page}.md")


def test_with_a_server_and_a_bucket(settings, monkeypatch):
    with HttpServer(**settings) as server, moto_server() as (url, client, _):
        for name, value in environment(url).items():
            monkeypatch.setenv(name, value)
        client.create_bucket(Bucket="scans")
        for each in Path("scans").iterdir():
            client.put_object(Bucket="scans", Key=f"in/{each.name}", Body=each.read_bytes())
        for page in ("http", "api", "corpus"):
            follow(f"docs/{page}.md", localhost=server.url, gpu=server.url)


def test_with_an_endpoint(settings, platform, monkeypatch):
    platform.start_worker(**settings)
    monkeypatch.setenv("RUNPOD_ENDPOINT_BASE_URL", platform.base)
    monkeypatch.setenv("ENDPOINT_ID", "test --speed-pages 1")
    follow("docs/deployment.md")


def test_with_invoices(model, engine, checking):
    (sheet,) = sheets = invoice(1)
    sheet.values |= {"items": [{"description": "Rope", "amount": 486.95}], "net": 486.95, "vat": 97.39, "total": 583.34}
    sheet.table, sheet.below = [["Item", "Amount"], ["Rope", "486.95"]], ["Net\t486.95", "VAT\t97.39", "Total\t584.34"]
    write("invoices/scan.pdf", model.knows(sheets, as_scan(sheets)))
    for name in ("a.xml", "b.xml"):
        write(f"invoices/{name}", ubl(invoice(2)[0].values))
    follow("docs/invoices.md")
    own = re.search(r"```json\n(.*?)```", (ROOT / "docs/invoices.md").read_text(), re.DOTALL)[1]
    write("mine.json", own.encode())
    assert run("extract", "invoices/a.xml", "--schema", "mine.json").returncode == 0


def test_counts_are_compared_and_times_are_not():
    assert plain("2 complete, 0 failed") != plain("0 complete, 2 failed")
    assert plain("Read 4 pages in 0.7 s") == plain("Read 4 pages in 12.5 s")
