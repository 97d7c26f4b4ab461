"""`ocr-worker view`, in Chromium."""

import json

import pytest
from playwright.sync_api import sync_playwright

from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.pages import file_bytes, paragraph, pdf, sentence, text_image
from tests.commands import run, run_in_a_process
from tests.viewer.shown import shown_text

LINES = [
    "Each of the ships was in the harbour for a week, and paid its dues.",
    "Silver bridge is the name of the last.",
]
INVENTED = "and nobody knows where it went from there"
TEXT, BOX = f"{' '.join(LINES)} {INVENTED}", (100, 110, 900, 200)
HOSTILE = "<script>window.ran = 1</script> <img src=x onerror='window.ran = 1'> [a](javascript:window.ran=1)"
TABLE = f"<table onclick='window.ran = 1'><tr><td colspan=2 style='position:fixed'>9.50 {HOSTILE}</td></tr></table>"


@pytest.fixture(scope="module")
def page(module_rig, program, tmp_path_factory):
    folder, chromium = tmp_path_factory.mktemp("view"), program("chromium")
    (folder / "scan.png").write_bytes(file_bytes(text_image([sentence(line, 6) for line in range(9)])))
    labels = ("text", "table", "display_formula", "display_formula")
    module_rig.boxes(
        [region((0, 250 * index, 1000 - 40 * index, 250 * (index + 1)), label) for index, label in enumerate(labels)]
    )
    answers = {
        812: HOSTILE,
        756: Reply(TABLE, logprob=-1),
        728: r"\frac{a}{b}",
        700: Reply(r"\text{<b onclick=x>cut}", "length"),
    }
    module_rig.engine.answer = lambda question: answers[question.image.width]
    result = module_rig.parse(str(folder / "scan.png"), confidence=True)
    (folder / "result.json").write_text(json.dumps({"status": "COMPLETED", "output": result}))
    assert run("view", folder / "result.json", "--source", folder / "scan.png").returncode == 0
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page(offline=True)
        tab.fetched = []
        tab.on("request", lambda request: tab.fetched.append(request.url))
        tab.goto((folder / "result.html").as_uri())
        yield tab


def test_the_page_its_table_and_its_formula_show_with_no_network(page):
    assert page.evaluate("document.querySelector('.sheet img').naturalWidth") == 800
    assert [shown_text(each) for each in page.locator(".box").all()] == ["1", "2", "3", "4"]
    assert shown_text(page.locator("td[colspan='2']")).startswith("9.50")
    assert page.locator("math mfrac").bounding_box()["height"] > 20
    assert [url for url in page.fetched if not url.startswith("data:")] == [page.url]


def test_hovering_over_either_side_lights_the_other(page):
    for hovered, other, index in ((".box", ".region", 1), (".region", ".box", 2)):
        page.locator(hovered).nth(index).hover()
        assert page.locator(f"{other}.lit").get_attribute("data-region") == f"1-{index}"


def test_warnings_and_low_confidence_stand_out(page):
    assert page.locator(".box.doubtful").get_attribute("data-region") == "1-1"
    assert "region_truncated" in shown_text(page.locator(".region.warned .warning"))
    assert "failed" in shown_text(page.locator("header"))


@pytest.fixture(scope="module")
def checked(page, module_rig, tmp_path_factory):
    """A folder with a parse and an extract result, neither of which has its words, and a tab to open them in."""
    folder = tmp_path_factory.mktemp("checked")
    (folder / "scan.pdf").write_bytes(pdf(lambda canvas: paragraph(canvas, LINES, 100)))
    module_rig.boxes([region(BOX)])
    module_rig.engine.answer = lambda each: '{"a": "Silver", "b": 777}' if "response_format" in each.body else TEXT
    for name, fields in (("parse", {}), ("extract", {"schema": {"type": "object"}})):
        result = module_rig.parse(str(folder / "scan.pdf"), check_ink=True, **fields)
        (folder / f"{name}.json").write_text(json.dumps(result))
        assert run_in_a_process("view", folder / f"{name}.json", "--source", folder / "scan.pdf").returncode == 0
    return folder, page.context.browser.new_page(offline=True)


def highlighted(tab, name):
    return tab.evaluate(f"[...CSS.highlights.get('{name}')].map(String)")


def place_on_sheet(tab, selector):
    sheet, box = (tab.locator(each).first.bounding_box() for each in (".sheet", selector))
    return [1000 * (box["x"] - sheet["x"]) / sheet["width"], 1000 * (box["y"] - sheet["y"]) / sheet["height"]]


def test_words_without_ink_are_marked_and_a_search_lights_up_both_sides(checked):
    folder, tab = checked
    tab.goto((folder / "parse.html").as_uri())
    assert (highlighted(tab, "invented"), tab.locator(".flag").count()) == ([INVENTED], 1)
    tab.get_by_role("searchbox").fill("silver  BRIDGE")
    assert (highlighted(tab, "found"), tab.locator(".match").count()) == (["Silver bridge"], 2)
    assert place_on_sheet(tab, ".match") == pytest.approx([118, 148], abs=4)
    tab.get_by_role("searchbox").fill("")
    assert tab.locator(".match").count() == 0


def test_an_extracted_value_is_shown_at_its_evidence(checked):
    folder, tab = checked
    tab.goto((folder / "extract.html").as_uri())
    assert place_on_sheet(tab, ".box.value") == pytest.approx([118, 148], abs=5)
    assert "777" in shown_text(tab.locator(".region.warned"))
    tab.locator(".box.value").hover()
    assert "Silver" in shown_text(tab.locator(".region.lit"))


def test_a_documents_text_stays_text(page):
    page.locator("table").click()
    assert page.evaluate("window.ran") is None
    assert page.locator(".region :is(script, img, a, [onclick], [style])").count() == 0
    assert shown_text(page.locator(".region").first).count("<script>window.ran = 1</script>") == 1
    assert "<script>window.ran = 1</script>" in shown_text(page.locator("td"))


def test_hovering_over_a_warnings_box_lights_its_note_and_its_region(checked):
    folder, tab = checked
    tab.goto((folder / "parse.html").as_uri())
    tab.locator(".flag").hover()
    assert "words_without_ink" in shown_text(tab.locator(".region.lit .warning.lit"))
