"""`ocr-worker review`, in Chromium: from a scanner's stack to a workbook that adds up."""

import contextlib
import json
import signal
import subprocess
from decimal import Decimal
from pathlib import Path

import openpyxl
import pytest
import requests
from playwright.sync_api import expect

from stand_ins.invoices import RULES, SCHEMA, Stack
from tests.commands import report, run, started, write
from tests.reviewing import browser


@contextlib.contextmanager
def review(stop=signal.SIGINT):
    with started("review", "out", stdout=subprocess.PIPE) as process:
        yield process.stdout.readline().strip()
        process.send_signal(stop)
    assert process.returncode == (0 if stop == signal.SIGINT else -stop)


def misread(stack, page, true):
    """With one digit changed, a little before the decimal point."""
    spelled = f"{true:.2f}"
    stack.spoil(page, true, wrong := float(spelled[:-4] + {"3": "8"}.get(spelled[-4], "3") + spelled[-3:]))
    return wrong


def rows(sheet="Documents"):
    header, *body = openpyxl.load_workbook("rows.xlsx")[sheet]
    return [{name.value: cell for name, cell in zip(header, row, strict=True)} for row in body]


def extract(stack, engine):
    engine.answer = stack.answer
    write("scan.pdf", stack.content)
    write("schema.json", json.dumps(SCHEMA).encode())
    checks = [each for rule in RULES for each in ("--check", rule)]
    return run(
        "extract",
        "scan.pdf",
        "-o",
        "out",
        "--schema",
        "schema.json",
        "--split-on",
        "invoice_number",
        *checks,
        "--xlsx",
        "rows.xlsx",
    )


@pytest.mark.slow
def test_a_month_of_invoices_is_split_checked_and_corrected_with_the_keyboard(engine, checking, program):
    stack = Stack()
    assert len(stack.pages) == 30
    true = {
        1: stack.pages[0].values["total"],
        8: stack.pages[7].values["items"][1]["amount"],
        30: stack.pages[29].values["vat"],
    }
    for page, value in true.items():
        misread(stack, page, value)
    assert "3 doubted numbers" in extract(stack, engine).stderr
    assert [row["invoice_number"].value for row in rows()] == [f"INV-{1001 + index}" for index in range(12)]
    assert {row["_pages"].value: row["_doubted"].value for row in rows() if row["_doubted"].value} == {
        "1-2": "/total",
        "7-10": "/items/3/amount",
        "29-30": "/vat",
    }
    with review() as url, browser(program, url) as tab:
        for number, (page, value) in enumerate(true.items(), 1):
            expect(tab.locator("#where")).to_contain_text(f"{number}. scan.pdf · page {page}")
            expect(tab.locator("#print img")).to_have_js_property("naturalWidth", 1200)
            expect(tab.locator("#readings")).to_contain_text(f"Second reader{value:,.2f}")
            tab.keyboard.type(f"{value:.2f}") if number == 1 else tab.keyboard.press("ArrowDown")
            tab.keyboard.press("Enter")
        expect(tab.locator("#progress")).to_have_text("3 of 3 settled")
        expect(tab.locator("#state")).to_contain_text("Every output is up to date")
        for row in rows():
            net, vat, total = (Decimal(str(row[name].value)) for name in ("net", "vat", "total"))
            amounts = [
                Decimal(str(item["amount"].value))
                for item in rows("items")
                if item["_pages"].value == row["_pages"].value
            ]
            assert (sum(amounts), net + vat) == (net, total)
            assert not any(cell.comment for cell in row.values())
    assert report()["documents"][0]["warnings"] == []


@pytest.fixture
def parsed(engine, checking):
    """One page, with a wrong number in a code, a wrong amount and a missing amount."""
    stack = Stack([1])
    values, engine.answer = stack.pages[0].values, lambda question: spoilt(stack.answer(question))
    wrong = misread(stack, 1, values["total"])

    def spoilt(answer):
        return answer.replace("INV-1001", "INV-1007").replace(f"VAT {values['vat']:.2f}", "VAT")

    write("scan.pdf", stack.content)
    run("parse", "scan.pdf", "-o", "out", "--check-numbers", "--no-check-ink")
    return f"{values['total']:.2f}", f"{wrong:.2f}", f"{values['vat']:.2f}"


def markdown():
    return Path("out/scan.pdf.md").read_text()


@pytest.mark.slow
def test_amounts_come_first_and_a_killed_review_resumes_with_its_undo(parsed, program):
    true, wrong, vat = parsed
    with review(stop=signal.SIGKILL) as url, browser(program, url, width=375) as tab:
        expect(tab.locator("#line")).to_contain_text(f"Total {wrong}")
        assert tab.evaluate("document.documentElement.scrollWidth") <= 375
        tab.keyboard.type("<b>1</b>\n")
        expect(tab.locator("#state")).to_contain_text("plain text")
        tab.keyboard.press("Escape")
        tab.keyboard.type("999\n")
        expect(tab.locator("#readings")).to_have_text(f"The model(nothing)Second reader{vat}")
        tab.keyboard.press("ArrowLeft")
        expect(tab.locator("#state")).to_have_text("Corrected to 999.")
        tab.keyboard.type(f"{true}\n")
        expect(tab.locator("#where")).to_contain_text("2.")
        tab.keyboard.type(f"{vat}\n")
        expect(tab.locator("#progress")).to_have_text("2 of 3 settled")
    with review() as url, browser(program, url) as tab:
        expect(tab.locator("#readings")).to_contain_text("INV-1007")
        tab.keyboard.press("Control+z")
        expect(tab.locator("#progress")).to_have_text("1 of 3 settled")
        tab.keyboard.press("ArrowDown")
        tab.keyboard.press("Enter")
        expect(tab.locator("#decide")).to_contain_text("Keep “INV-1007”")
        tab.wait_for_timeout(400)
        tab.keyboard.press("Enter")
        expect(tab.locator("#end")).to_have_text("All doubts are settled.")
    assert [each in markdown() for each in (true, f"VAT {vat}", "INV-1007", wrong, "999")] == [
        True,
        True,
        True,
        False,
        False,
    ]
    assert report()["documents"][0]["warnings"] == []
    before = markdown()
    run("parse", "scan.pdf", "-o", "out", "--check-numbers", "--no-check-ink", "--again")
    assert (markdown(), report()["documents"][0]["warnings"]) == (before, [])


def test_a_failed_rule_offers_each_of_its_values(engine, program):
    stack = Stack([1])
    misread(stack, 1, true := stack.pages[0].values["vat"])
    assert "1 failed check" in extract(stack, engine).stderr
    with review() as url, browser(program, url) as tab:
        expect(tab.locator("#where")).to_contain_text("/total")
        tab.keyboard.press("ArrowUp")
        expect(tab.locator("#where")).to_contain_text("/vat")
        tab.keyboard.type(f"{true}\n")
        expect(tab.locator("#end")).to_have_text("All doubts are settled.")
    assert (rows()[0]["vat"].value, rows()[0]["_failed_checks"].value) == (true, None)


def test_it_refuses_other_sites_and_serves_no_file(parsed):
    write("secret.txt", b"secret")
    with review() as url:
        assert url.startswith("http://127.0.0.1:")
        doubt = requests.post(f"{url}start", json={}).json()["doubt"]
        decision = {"index": doubt["index"], "id": doubt["id"], "typed": "1"}
        for headers in (
            {"Origin": "https://example.com"},
            {"Origin": "null"},
            {"Host": "example.com:80"},
            {"Sec-Fetch-Site": "same-site"},
        ):
            assert requests.post(f"{url}decide", json=decision, headers=headers).status_code == 403
            assert requests.get(url, headers=headers).status_code == 403
        assert (
            requests.post(f"{url}decide", data=json.dumps(decision), headers={"Content-Type": "text/plain"}).status_code
            == 403
        )
        assert requests.post(f"{url}decide", json=decision | {"id": "another"}).status_code == 409
        assert requests.post(f"{url}picture", json={"value": "../secret.txt"}).status_code == 400
        for path in ("..%2fsecret.txt", "%2e%2e/secret.txt", "scan.pdf.json"):
            assert requests.get(url + path).status_code in (404, 405)
        assert requests.post(f"{url}start", json={}).json()["settled"] == 0
