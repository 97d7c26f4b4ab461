"""The page at /, in Chromium."""

import json
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from reportlab.lib.pdfencrypt import StandardEncryption

from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from tests.rig import coded_text

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""
expect.set_options(timeout=60_000)


@pytest.fixture
def tab(rig, server, program):
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=program("chromium")).new_page()
        tab.fetched = []
        tab.on("request", lambda request: tab.fetched.append(request.url))
        tab.goto(server.url)
        yield tab


def test_it_asks_for_the_key_shows_pages_as_they_arrive_and_offers_the_files(rig, server, tab):
    held = Reply("code 2", release=threading.Event())
    rig.engine.answer = lambda question: held if read_bars(question) == held.text else read_bars(question)
    tab.evaluate(DROP, ["book.pdf", list(book := coded_pdf([1, 2]))])
    expect(tab.locator("#state")).to_contain_text("unauthorized")
    expect(tab.get_by_label("Key")).to_be_focused()
    tab.keyboard.type("first\n")
    expect(tab.locator("#state")).to_have_text("book.pdf: 1 of 2 pages")
    assert tab.locator("section").count() == 1
    held.release.set()
    expect(tab.locator("#state")).to_have_text("book.pdf: 2 pages, complete, 0 warnings")
    assert tab.evaluate("document.querySelector('.sheet img').naturalWidth") == 1100
    files = {}
    for label in ("Markdown", "JSON", "Searchable PDF"):
        with tab.expect_download() as download:
            tab.get_by_role("link", name=label).click()
        files[download.value.suggested_filename] = download.value.path().read_bytes()
    assert (
        files["book.pdf.md"].decode()
        == json.loads(files["book.pdf.json"])["markdown"] + "\n"
        == coded_text([1, 2]) + "\n"
    )
    assert files["book.pdf.searchable.pdf"].startswith(book)
    assert [url for url in tab.fetched if not url.startswith((server.url, "data:", "blob:"))] == []


def test_a_locked_file_asks_for_its_password_and_its_text_and_name_stay_text(rig, tab):
    hostile = "<img src=x onerror='window.ran = 1'>"
    rig.answers(hostile)
    tab.get_by_label("Key").fill("first")
    locked = {
        "name": f"{hostile}.pdf",
        "mimeType": "application/pdf",
        "buffer": coded_pdf([1], encrypt=StandardEncryption("pw")),
    }
    tab.locator("#file").set_input_files(locked)
    expect(tab.get_by_label("PDF password")).to_be_focused()
    tab.keyboard.type("pw")
    tab.keyboard.press("Tab")
    expect(tab.locator("#state")).to_contain_text(f"{hostile}.pdf: 1 page, complete")
    assert hostile in tab.locator(".region").inner_text()
    assert tab.evaluate("window.ran") is None
