"""A value or a row that is wrong or missing, though all that was extracted is printed somewhere."""

import json
from pathlib import Path

import pytest

from stand_ins.papers import bank_statement, invoice
from tests.commands import run, write
from tests.papers import extracted, warning
from tests.rig import codes

FORMS = ["html", "pipes", "lines"]


def number_schema(name, *fields):
    item = {"description": {"type": "string"}} | {each: {"type": ["number", "null"]} for each in fields}
    return {"type": "object", "properties": {name: {"type": "array", "items": {"type": "object", "properties": item}}}}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(("page", "index"), [(0, 0), (1, 3), (2, 7)])
def test_a_row_that_no_item_accounts_for_is_quoted_without_any_rule(checked, form, page, index):
    sheets = bank_statement(1)
    lost = sheets[page].values["transactions"].pop(index)
    result = extracted(checked, sheets, number_schema("transactions", "amount", "balance"), form)
    doubt = warning(result, "row_missing")
    assert doubt["page"] == page + 1
    assert doubt["second_reading"] == " ".join(sheets[page].table[index + 1])
    assert doubt["missing_at"] == f"/transactions/{8 * page + index}"
    assert doubt["candidates"][0]["value"]["amount"] == lost["amount"]


@pytest.mark.parametrize("form", FORMS)
def test_totals_and_amounts_carried_forward_are_no_missing_rows(checked, form):
    sheets = invoice(3, pages=2)
    for each in sheets:
        each.table += [[line.partition("\t")[0], "", "", line.partition("\t")[2]] for line in each.below]
        each.below = []
    assert extracted(checked, sheets, number_schema("items", "amount"), form)["warnings"] == []


@pytest.mark.parametrize("form", FORMS)
def test_one_of_two_equal_rows_is_missed_and_a_row_that_is_doubled_has_no_evidence(checked, form):
    (sheet,) = sheets = invoice(4)
    sheet.table.append(sheet.table[-1])
    schema = number_schema("items", "quantity", "price", "amount")
    assert codes(extracted(checked, sheets, schema, form)) == ["row_missing"]
    sheet.values["items"] += 2 * sheet.values["items"][-1:]
    assert {each["pointer"][:8] for each in extracted(checked, sheets, schema, form)["warnings"]} == {"/items/4"}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("wrong", [None, "2026-11-30"])
def test_a_rows_date_is_held_against_its_own_row(checked, form, wrong):
    row = (sheets := bank_statement(0, pages=1))[0].values["transactions"][4]
    true, row["date"] = row["date"], wrong
    doubt = warning(extracted(checked, sheets, "bank_statement", form), "other_value_printed")
    assert (doubt["pointer"], doubt["second_reading"]) == ("/transactions/4/date", true)


@pytest.mark.parametrize(
    ("name", "wrong", "true"),
    [("due_date", None, "2026-12-17"), ("date", "2026-12-17", "2026-11-17"), ("invoice_number", "77413", "INV-1")],
)
def test_a_value_is_held_against_the_print_beside_its_label(checked, name, wrong, true):
    (sheets := invoice(1))[0].values[name] = wrong
    result = extracted(checked, sheets)
    assert codes(result) == ["other_value_printed"]
    assert (result["warnings"][0]["pointer"], result["warnings"][0]["second_reading"]) == (f"/{name}", true)


@pytest.mark.parametrize(
    ("date", "due", "answer", "right"),
    [("03.11.2026", "17.11.2026", "2026-03-11", "2026-11-03"), ("11/03/26", "11/17/26", "2026-03-11", "2026-11-03")],
)
def test_day_and_month_follow_the_documents_other_dates(checked, date, due, answer, right):
    (sheets := invoice(1, date=date, due=due))[0].values |= {"date": answer, "due_date": "2026-11-17"}
    result = extracted(checked, sheets, date_order="mdy" if "." in date else "dmy")
    assert result["data"]["date"] == right
    assert (result["verdict"], codes(result)) == ("verified", ["date_corrected"])


def test_a_date_that_could_be_either_is_a_doubt_until_the_user_gives_the_order(model, engine):
    def read(*flags):
        run("extract", "in", "-o", "out", "--schema", "invoice", *flags)
        return json.loads(Path("out/a.pdf.extract.json").read_text())

    write("in/a.pdf", model.knows(invoice(1, date="03/11/2026", due="05/05/2027")))
    assert [each["value"] for each in warning(read(), "date_ambiguous")["candidates"]] == ["2026-11-03", "2026-03-11"]
    asked = len(engine.questions)
    for flags in (("--date-order", "mdy"), ()):
        result = read(*flags)
        assert (result["data"]["date"], result["verdict"]) == ("2026-03-11", "verified")
    assert len(engine.questions) == asked
    assert read("--date-order", "dmy")["data"]["date"] == "2026-11-03"


@pytest.mark.parametrize(
    ("printed", "value", "is_found"),
    [
        ("in €", "EUR", True),
        ("in $", "USD", True),
        ("in $", "$", True),
        ("in CAD $", "USD", False),
        ("in €", "GBP", False),
    ],
)
def test_a_sign_bears_out_its_currency(checked, printed, value, is_found):
    (sheet,) = sheets = invoice(1)
    sheet.above[-1], sheet.values["currency"] = f"Shipping paid {printed}5.00", value
    assert codes(extracted(checked, sheets)) == ([] if is_found else ["no_evidence"])
