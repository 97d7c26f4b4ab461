"""The page at /, in Chromium."""

import json
import threading

import pytest
from playwright.sync_api import expect, sync_playwright
from reportlab.lib.pdfencrypt import StandardEncryption

from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_image, coded_pdf, file_bytes
from tests.rig import coded_text, serving
from tests.viewer.shown import shown_text

DROP = """([name, bytes]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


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
    expect(tab.locator("#state")).to_contain_text("The key is missing or wrong")
    expect(tab.get_by_label("Key")).to_be_focused()
    tab.keyboard.type("first\n")
    expect(tab.locator("#state")).to_have_text("book.pdf: 1 of 2 pages")
    assert tab.locator("section").count() == 1
    held.release.set()
    expect(tab.locator("#state")).to_have_text("book.pdf: 2 pages, unchecked, 0 warnings")
    expect(tab.locator(".sheet img").first).to_have_js_property("naturalWidth", 1100)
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
    expect(tab.locator("#state")).to_contain_text(f"{hostile}.pdf: 1 page, unchecked")
    assert hostile in shown_text(tab.locator(".region"))
    assert tab.evaluate("window.ran") is None
    assert sum("/view?" in url for url in tab.fetched) == 2, "once without the password, and once with it"


def choose(tab, *files):
    tab.get_by_label("Key").fill("first")
    tab.locator("#file").set_input_files([{"name": name, "mimeType": "", "buffer": content} for name, content in files])


def downloaded(tab, label, index=0):
    with tab.expect_download() as download:
        tab.get_by_role("link", name=label).nth(index).click()
    return download.value.path().read_text()


def test_several_files_are_all_read_and_one_that_fails_says_so(tab):
    choose(tab, ("a.pdf", coded_pdf([1])), ("b.pdf", b"%PDF-1.4 cut off"), ("c.pdf", coded_pdf([3])))
    expect(tab.locator("#state")).to_contain_text("3 files: 2 unchecked, 1 failed")
    assert [downloaded(tab, "Markdown", index) for index in range(2)] == ["code 1\n", "code 3\n"]
    assert shown_text(tab.locator("article > h2.warning")).startswith("b.pdf: ")


def test_dragging_over_a_scan_keeps_its_result(rig, tab):
    choose(tab, ("a.pdf", coded_pdf([1])))
    expect(tab.locator("#state")).to_contain_text("unchecked")
    rig.engine.questions.clear()
    tab.evaluate("addEventListener('dragstart', (event) => (window.dragged = !event.defaultPrevented))")
    tab.evaluate("document.querySelector('.box').remove()")
    # Playwright's own mouse intercepts drags.
    box, mouse = tab.locator(".sheet img").bounding_box(), tab.context.new_cdp_session(tab)
    for kind, step in (
        ("mousePressed", 0),
        *(("mouseMoved", each) for each in range(10, 90, 10)),
        ("mouseReleased", 90),
    ):
        place = {"x": box["x"] + 20 + step, "y": box["y"] + 20 + step}
        mouse.send("Input.dispatchMouseEvent", {"type": kind, "button": "left", "buttons": 1, "clickCount": 1} | place)
    assert not tab.evaluate("window.dragged")
    assert (downloaded(tab, "Markdown"), rig.engine.questions) == ("code 1\n", [])


def test_a_sideways_scan_can_be_turned(tab):
    choose(tab, ("a.png", file_bytes(coded_image(5).rotate(90, expand=True))))
    expect(tab.locator("#state")).to_contain_text("1 page")
    tab.get_by_label("Turn").select_option("90")
    expect(tab.locator(".region")).to_contain_text("code 5")


def test_joining_can_be_switched_after_the_reading(rig, tab):
    rig.engine.answer = lambda question: {
        "code 1": "The ferry to the islands leaves the",
        "code 2": "harbour at nine.",
    }[read_bars(question)]
    choose(tab, ("a.pdf", coded_pdf([1, 2])))
    expect(tab.locator("#state")).to_contain_text("2 pages")
    assert downloaded(tab, "Markdown") == "The ferry to the islands leaves the harbour at nine.\n"
    tab.get_by_label("Join the pages").uncheck()
    assert downloaded(tab, "Markdown") == "The ferry to the islands leaves the\n\nharbour at nine.\n"


def test_an_incomplete_result_names_its_page(rig, tab):
    rig.engine.answer = lambda question: Reply("no", status=400) if read_bars(question) == "code 2" else "text"
    choose(tab, ("a.pdf", coded_pdf([1, 2, 3])))
    expect(tab.locator("#state")).to_contain_text("failed (page 2 could not be read in full)")


def test_the_finished_pages_can_be_downloaded_when_the_server_goes_away(rig, program):
    held = Reply("code 2", release=threading.Event())
    rig.engine.answer = lambda question: held if read_bars(question) == held.text else read_bars(question)
    with serving(rig, API_KEY="first") as own, sync_playwright() as playwright:
        (tab := playwright.chromium.launch(executable_path=program("chromium")).new_page()).goto(own.url)
        choose(tab, ("a.pdf", coded_pdf([1, 2])))
        expect(tab.locator("#state")).to_contain_text("1 of 2 pages")
        own.process.kill()
        held.release.set()
        expect(tab.locator("#state")).to_contain_text("cannot be reached")
        assert downloaded(tab, "Markdown") == "code 1\n"


def test_a_key_with_a_pasted_dash_is_named(tab):
    tab.get_by_label("Key").fill("fir–st")
    tab.evaluate(DROP, ["a.pdf", list(coded_pdf([1]))])
    expect(tab.locator("#state")).to_contain_text("The key has the character “–”")
    tab.get_by_label("Key").fill("first")
    tab.keyboard.press("Tab")
    expect(tab.locator("#state")).to_contain_text("unchecked")


def test_a_file_that_could_not_be_read_claims_no_pages(tab):
    photo = file_bytes(coded_image(1).resize((1600, 1200)), "JPEG")
    choose(tab, ("cut.jpg", photo[: len(photo) // 2]))
    expect(tab.locator("#state.warning")).to_contain_text("cut.jpg: ")
    assert "were read" not in shown_text(tab.locator("#state"))
    assert tab.get_by_role("link", name="Markdown").count() == 0


def test_a_wrong_password_is_called_wrong(tab):
    tab.get_by_label("PDF password").fill("other")
    choose(tab, ("a.pdf", coded_pdf([1], encrypt=StandardEncryption("pw"))))
    expect(tab.locator("#state")).to_contain_text("That password does not open this PDF")


def test_a_new_file_clears_the_warning_of_the_one_before(rig, tab):
    rig.answers("")
    choose(tab, ("a.pdf", coded_pdf([1])))
    expect(tab.locator("#state")).to_contain_text("review")
    tab.get_by_role("button", name="Next warning").click()
    expect(tab.locator("#step")).to_contain_text("region_empty")
    rig.answers("fine")
    choose(tab, ("b.pdf", coded_pdf([2])))
    expect(tab.locator("#state")).to_contain_text("b.pdf: 1 page")
    assert tab.locator("#step").text_content() == ""
