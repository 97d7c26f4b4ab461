"""What a person can do on the review's page, at a desk and on a phone."""

import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect

from stand_ins.papers import Reader, bank_statement, invoice
from stand_ins.servers import eventually
from tests.commands import run, sheet_rows, write
from tests.reviewing import Page, browser, review

EXTRACT = ("extract", "in", "-o", "out", "--xlsx", "rows.xlsx", "--schema")


def result(name="a.pdf.extract.json"):
    return json.loads(Path("out", name).read_text())


def press(tab, name):
    """As a person does, who first reads the doubt."""
    expect(button := tab.get_by_role("button", name=name)).to_be_visible()
    tab.wait_for_timeout(350)
    if folder := os.environ.get("SCREENSHOTS"):
        tab.screenshot(path=Path(folder, f"{tab.viewport_size['width']}-{name.replace('/', '')}.png"))
    button.click()


@pytest.mark.parametrize("width", [1280, 375])
@pytest.mark.slow
def test_a_row_a_date_and_a_duplicate_are_settled_with_buttons_that_say_what_they_do(model, program, width):
    sheets = invoice(1, date="03/11/2026", due="")
    true = list(sheets[0].values["items"])
    del sheets[0].values["items"][1]
    write("in/a.pdf", model.knows(sheets))
    write("in/b.pdf", (content := model.knows(invoice(2))))
    write("in/c.pdf", content)
    run(*EXTRACT, "invoice")
    with review() as url, browser(program, url, width) as tab:
        press(tab, "Show the whole page")
        expect(tab.locator("#print .flag")).to_be_in_viewport()
        press(tab, "Zoom in")
        expect(tab.locator("#print .flag")).to_be_in_viewport()
        assert tab.evaluate("document.documentElement.scrollWidth") <= width
        assert min(each.bounding_box()["height"] for each in tab.locator("button:visible").all()) >= 44
        press(tab, "Add this row")
        press(tab, "Take 11 March 2026")
        press(tab, "Undo: Corrected to 2026-03-11")
        press(tab, "Take 3 November 2026")
        expect(tab.locator("#message")).to_have_text("It is the same file as b.pdf.")
        press(tab, "It is no duplicate")
        expect(tab.locator("#end")).to_have_text("All doubts are settled.")
    assert [row["_verdict"] for row in sheet_rows()] == ["verified"] * 3
    assert result()["data"]["date"] == "2026-11-03"
    assert [each["amount"] for each in result()["data"]["items"]] == [each["amount"] for each in true]


def test_a_double_tap_decides_once_and_early_typing_is_kept(model, program):
    for number in (1, 2, 3):
        (sheets := invoice(number))[0].values["buyer"] = "Nobody"
        write(f"in/{number}.pdf", model.knows(sheets))
    run(*EXTRACT, "invoice")
    with review() as url, browser(program, url) as tab:
        expect(tab.locator("#decide")).to_contain_text("Keep “Nobody”")
        expect(tab.locator("#print.whole img")).to_be_visible()
        # The page's clock stands still, so the second tap is at once, however slow this machine is.
        tab.evaluate("performance.now = () => 0")
        for _ in range(2):
            tab.locator("#decide").click()
            expect(tab.locator("#progress")).to_have_text("1 of 3 settled")
        held = []
        tab.route("**/decide", lambda route: held.append(route), times=1)
        tab.keyboard.type("Second\nThi")
        eventually(lambda: tab.wait_for_timeout(10) or held)[0].continue_()
        expect(tab.locator("#progress")).to_have_text("2 of 3 settled")
        tab.keyboard.type("rd\n")
        expect(tab.locator("#end")).to_be_visible()
    assert [row["buyer"] for row in sheet_rows()] == ["Nobody", "Second", "Third"]


def without(model, *texts):
    def answer(question):
        own = model(question)
        for text, instead in () if "response_format" in question.body else texts:
            own = own.replace(text, instead)
        return own

    return answer


def test_a_printed_number_is_given_to_a_field_and_a_second_tab_is_told(model, engine, program):
    (sheet,) = sheets = invoice(1)
    sheet.below.append("Paid so far\t12.50")
    write("in/a.pdf", model.knows(sheets))
    engine.answer = without(model, (" 12.50", ""))
    run(*EXTRACT, "invoice")
    with review() as url, browser(program, url) as tab:
        other = Page(url)
        expect(tab.locator("#decide")).to_contain_text("No field needs it")
        tab.locator("#field").select_option(label="/paid: empty")
        press(tab, "Set /paid to “12.50”")
        expect(tab.locator("#end")).to_be_visible()
        assert other.call("decide") == 409
    assert (result()["data"]["paid"], result()["verdict"]) == (12.5, "verified")


@pytest.mark.parametrize("form", ["html", "pipes", "lines"])
def test_a_missing_number_goes_into_its_cell_or_beside_its_label(engine, monkeypatch, form):
    monkeypatch.setenv("CHECK_INK", "true")
    (sheet,), model = invoice(1), Reader(form)
    price, vat = sheet.table[2][2], sheet.below[1].partition("\t")[2]
    write("in/a.pdf", model.knows([sheet]))
    engine.answer = model
    run("parse", "in", "-o", "right")
    engine.answer = without(model, (price, ""), (f" {vat}", ""))
    run("parse", "in", "-o", "out")
    with review() as url:
        tab = Page(url)
        tab.call("decide", typed="1.00")
        tab.call("back")
        while tab.doubt:
            tab.call("decide", typed=tab.doubt["second_reading"])
    assert Path("out/a.pdf.md").read_text().split() == Path("right/a.pdf.md").read_text().split()
    assert [each for each in result("a.pdf.json")["warnings"] if each["severity"] != "note"] == []


def test_added_rows_keep_their_order_and_their_corrections_through_a_new_reading(model):
    sheets = bank_statement(1, pages=1)
    true = list(rows := sheets[0].values["transactions"])
    del rows[2:4]
    rows[-1] = rows[-1] | {"description": "Typo"}
    write("in/a.pdf", model.knows(sheets))
    run(*EXTRACT, "bank_statement")
    with review() as url:
        tab = Page(url)
        tab.call("skip")
        for _ in range(2):
            while tab.doubt["asks"] != "row" or tab.doubt["decision"]:
                tab.call("skip")
            tab.call("decide", typed="")
    run("fix", "out/a.pdf.extract.json", "Typo", true[-1]["description"])
    for again in (rows, true):
        assert [{name: each[name] for name in true[0]} for each in result()["data"]["transactions"]] == true
        assert result()["verdict"] == "verified"
        sheets[0].values["transactions"] = again
        run(*EXTRACT, "bank_statement", "--again")
    assert result()["warnings"] == []


def test_a_rule_that_was_settled_shows_no_old_values(model):
    (sheet,) = sheets = invoice(1)
    true, sheet.values["total"] = sheet.values["total"], sheet.values["net"]
    write("in/a.pdf", model.knows(sheets))
    run(*EXTRACT, "invoice")
    with review() as url:
        (tab := Page(url)).call("decide", value=len(tab.doubt["values"]) - 1, typed=str(true))
        tab.call("back")
        assert tab.doubt["message"] == "The rule holds with these values."
        assert tab.doubt["values"][-1]["text"] == str(true)
