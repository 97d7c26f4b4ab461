"""The viewer on an output folder: its index, its warnings and its search, in Chromium."""

import json
import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from ocr_worker.viewer.content import content_html
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from tests.commands import run, write

LONG_NAME = "Müller_" + "Rechnungsanschrift" * 6
TEXTS = {
    1: "Sales were 1.5 million, up 17% or 7 points.",
    2: "Müller paid 15 million, which is 7% more.",
    3: "-250 and 1 5",
    5: "A sum of 15,113.46, and one of 40.00",
}


@pytest.fixture
def folder(engine):
    def answer(question):
        code = int(read_bars(question).split()[1])
        return Reply(f"page {code}", "length") if code in (4, 9) else TEXTS.get(code, f"page {code}")

    engine.answer = answer
    write(f"in/sub/{LONG_NAME}.pdf", coded_pdf(range(1, 11)))
    write("in/plain.png", 20)
    write("in/sub/broken.pdf", b"%PDF-1.4 cut off")
    run("parse", "in", "-o", "out", "--no-check-ink")
    run("view", "out")
    return Path("out").absolute()


@pytest.fixture(params=[1280, 375], ids=["desk", "phone"])
def tab(folder, program, request):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        (tab := browser.new_page(offline=True, viewport={"width": request.param, "height": 700})).goto(
            (folder / "index.html").as_uri()
        )
        yield tab


def open_the_book(tab):
    tab.get_by_role("link", name=LONG_NAME).click()
    tab.wait_for_url(lambda url: "/sub/" in url)


def scrolls_sideways(tab):
    return tab.evaluate("document.documentElement.scrollWidth > innerWidth")


def test_the_index_leads_to_a_warning_on_to_the_next_and_back(tab):
    assert not scrolls_sideways(tab)
    tab.get_by_role("searchbox").fill("muller")
    open_the_book(tab)
    expect(tab.locator("#page-4 .box.current")).to_be_in_viewport()
    assert not scrolls_sideways(tab)
    tab.keyboard.press("n")
    expect(tab.locator("#page-9 .box.current")).to_be_in_viewport()
    expect(tab.locator("#step")).to_contain_text("2 of 2: region_truncated")
    assert tab.locator("#step").evaluate("step => step.scrollWidth <= step.clientWidth"), "its whole text is beside it"
    tab.get_by_role("button", name="Next warning").click()
    expect(tab.locator("#page-4 .box.current")).to_be_in_viewport()
    tab.go_back()
    expect(tab.locator("output")).to_have_text("1 of 1")
    tab.go_forward()
    tab.get_by_role("link", name="All documents").click()
    expect(tab.locator("#documents")).to_be_visible()


def test_a_search_keeps_numbers_apart_and_ignores_accents(tab):
    open_the_book(tab)
    for wanted, found in {
        "15 million": 1,
        "1.5 million": 1,
        "7%": 1,
        "7": 3,
        "5 million": 0,
        "muller": 1,
        "-250": 1,
        "-7": 0,
        "15": 1,
        "40": 1,
    }.items():
        tab.get_by_role("searchbox").fill(wanted)
        expect(tab.locator("header output"), wanted).to_have_text(f"{found} found", use_inner_text=True)
    tab.get_by_role("searchbox").fill("page 10")
    expect(tab.locator("#page-10 .match").first).to_be_in_viewport()
    tab.keyboard.press("Enter")
    expect(tab.locator("header output")).to_have_text("1 of 1")


def index_row(name):
    return next(row for row in Path("out/index.html").read_text().split("<tr") if name in row)


def test_the_index_calls_neither_a_part_of_a_document_nor_an_unsure_region_verified(engine):
    write("in/book.pdf", coded_pdf(range(10)))
    write("in/unsure.png", 1)
    run("parse", "in", "-o", "out", "--pages", "1", "--confidence")
    result = json.loads((path := Path("out/unsure.png.json")).read_text())
    result["layout_json"][0][0]["confidence"] = 0.57
    path.write_text(json.dumps(result))
    run("view", "out")
    assert "1 of 10 pages read" in index_row("book.pdf")
    assert "low confidence" in index_row("unsure.png")
    assert "verified" not in index_row("book.pdf") + index_row("unsure.png").partition("</table>")[0]


def test_a_page_keeps_its_pictures_when_its_source_is_gone(folder):
    shutil.rmtree("in")
    (path := folder / "plain.png.json").write_text(path.read_text().replace("page 20", "edited"))
    done = run("view", path)
    assert "with the pictures that it had" in done.stderr
    assert "is not there" in done.stderr
    page = path.with_suffix(".html").read_text()
    assert ("edited" in page, "data:image/jpeg" in page) == (True, True)


def test_a_subfolder_lists_its_failed_documents_and_a_result_needs_no_markdown(folder):
    os.remove(folder / f"sub/{LONG_NAME}.pdf.md")
    run("view", "out/sub")
    index = (folder / "sub/index.html").read_text()
    assert ("broken.pdf" in index, LONG_NAME in index, "plain.png" in index) == (True, True, False)


@pytest.mark.parametrize(
    ("content", "drawn"),
    [
        ("$$\n\\begin{aligned} a &= b + c \\\\ d &= e \\end{aligned}\n$$", "</mtr><mtr>"),
        ("So $0<x<1$ holds", "<mi>x</mi>"),
        ("<table><tr><td>$\\frac{a}{b}$ for $5 or $6</td></tr></table>", "</math> for $5 or $6"),
        ("<table><tr><td>$0&lt;x$</td></tr></table>", "<mi>x</mi>"),
        ("$\\text{<b>cut}$", "&lt;b&gt;cut"),
    ],
)
def test_formulas_are_drawn(content, drawn):
    page = content_html(content)
    assert drawn in page
    assert "<math" in page
    assert "&amp;" not in page


def test_a_note_is_not_red_and_the_index_leads_past_it(engine, program):
    replies = {"code 1": [Reply("loop " * 400, "length"), "fine"], "code 2": [""]}

    def answer(question):
        left = replies.get(read_bars(question), ["fine"])
        return left.pop(0) if len(left) > 1 else left[0]

    engine.answer = answer
    write("in/a.pdf", coded_pdf([1, 2]))
    write("in/notes.txt", b"text")
    run("parse", "in", "-o", "out", "--no-check-ink")
    run("view", "out")
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program("chromium")).new_page(offline=True)
        tab.goto(Path("out/index.html").absolute().as_uri())
        tab.get_by_role("link", name="1 file passed over").click()
        expect(tab.locator("#passed-over")).to_contain_text("notes.txt: it is plain text, which needs no OCR.")
        tab.get_by_role("link", name="a.pdf").click()
        expect(tab.locator("#step")).to_contain_text("1 of 1: region_empty")
        expect(tab.locator("#page-1 p.note")).to_contain_text("region_retried")
        assert tab.locator("#page-1 .warning, #page-1 .warned").count() == 0


def test_an_extraction_without_evidence_shows_its_first_page(engine):
    engine.answer = lambda _: '{"name": "code 4"}'
    write("in/a.png", 4)
    write("schema.json", b'{"name": ""}')
    run("extract", "in", "-o", "out", "--schema", "schema.json", "--no-evidence")
    assert run("view", "out").returncode == 0
    assert "data:image/" in Path("out/a.png.extract.html").read_text()
