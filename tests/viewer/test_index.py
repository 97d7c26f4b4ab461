"""The index of a folder, in Chromium."""

from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from ocr_worker.viewer.index import IndexRow, index_html
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from tests.commands import run_in_a_process, write
from tests.viewer.shown import shown_text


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
    assert tab.locator("tbody td:nth-child(2)").all_inner_texts() == ["failed", "failed", "review", "unchecked"]
    tab.get_by_role("link", name=hostile).click()
    assert (shown_text(tab.locator(":target h2")), tab.evaluate("window.ran")) == ("Page 3 failed", None)


def test_an_index_of_10000_documents_shows_some_and_searches_all(tab, tmp_path):
    documents = [IndexRow(f"scan {number:05}.pdf", "verified", f"{number}.html", 1) for number in range(10_000)]
    (path := tmp_path / "index.html").write_text(index_html("out", documents, []))
    tab.goto(path.as_uri())
    tab.get_by_text("Show more").click()
    assert shown_text(tab.locator("output")) == "1000 of 10000"
    tab.get_by_label("Search").fill("09999")
    assert tab.locator("tbody tr:visible a").all_inner_texts() == ["scan 09999.pdf"]
