"""The ready-made schemas, and what any schema can say with the same keywords."""

import json

import pytest
from pydantic import BaseModel, Field

from ocr_worker.client import Client
from stand_ins.pages import data_url
from stand_ins.papers import Sheet, as_pdf, bank_statement, invoice
from tests.commands import run, write
from tests.papers import extracted, warning
from tests.rig import codes

FORMS = ["html", "pipes", "lines"]


@pytest.mark.parametrize("form", FORMS)
def test_an_invoice_of_two_pages_has_its_last_total_and_is_verified(checked, form):
    result = extracted(checked, sheets := invoice(1, pages=2), form=form)
    assert result["warnings"] == []
    assert result["verdict"] == "verified"
    assert result["data"]["total"] == sheets[1].values["total"]
    assert result["evidence"]["/total"]["page"] == 2
    assert len(result["data"]["items"]) == 6


@pytest.mark.parametrize(("seed", "form"), [(0, "html"), (1, "pipes"), (2, "lines"), (5, "html")])
def test_a_statement_has_its_first_and_its_last_balance(checked, seed, form):
    result = extracted(checked, sheets := bank_statement(seed), "bank_statement", form)
    assert result["warnings"] == []
    assert result["verdict"] == "verified"
    assert result["data"]["opening_balance"] == sheets[0].values["opening_balance"]
    assert result["data"]["closing_balance"] == sheets[2].values["closing_balance"]


ITEMS = [
    {"quantity": 3, "price": 33.33, "amount": 100},
    {"quantity": 2, "price": 50, "discount_percent": 10, "amount": 90},
]
TAXES = [{"rate": 7, "base": 100, "amount": 7}, {"rate": 19, "base": 90, "amount": 17.1}]


@pytest.mark.parametrize(
    ("schema", "values", "holds"),
    [
        ("invoice", {"net": 190, "taxes": TAXES, "vat": 24.1, "total": 214.1}, True),
        ("invoice", {"net": 190, "taxes": TAXES[:1], "vat": 24.1, "total": 214.1}, False),
        (
            "invoice",
            {"discounts": [{"amount": -20}], "charges": [{"amount": 5}], "net": 175, "vat": 35, "total": 210},
            True,
        ),
        ("invoice", {"net": 190, "discounts": [{"amount": 20}], "vat": 34, "total": 204}, True),
        ("invoice", {"net": 175, "vat": 35, "total": 210}, False),
        ("invoice", {"net": 190, "vat": 15.39, "rounding": -0.39, "total": 205, "paid": 5, "amount_due": 200}, True),
        ("invoice", {"net": -190, "vat": -38, "total": -228, "is_credit_note": True}, True),
        ("invoice", {"vat": 30.34, "total": 190}, True),
        ("invoice", {"total": 190}, True),
        ("invoice", {"net": 190, "total": 228}, False),
        ("invoice", {"net": 190, "vat": 38, "total": 190}, False),
        ("invoice", {"net": 190, "vat": 38}, False),
        ("invoice", {"total": 190, "invoice_number": None}, False),
        ("receipt", {"items": ITEMS[:1], "vat": 5.66, "total": 100, "paid": 120, "change": 20}, True),
        ("receipt", {"items": ITEMS[:1], "net": 100, "vat": 6.02, "rounding": -0.02, "total": 106}, True),
        ("receipt", {"items": ITEMS[:1], "total": 120, "paid": 120, "change": 20}, False),
    ],
)
def test_the_rules_hold_for_what_real_documents_have(checked, schema, values, holds):
    known = {"invoice_number": "1", "date": "2026-11-17", "seller": "A", "items": ITEMS}
    result = extracted(checked, [Sheet(["Any page"], values=known | values)], schema, evidence=False)
    assert set(codes(result)) == (set() if holds else {"check_failed"})


def own_schema(**total):
    number = {"type": ["number", "null"]}
    return {"type": "object", "properties": {"net": number, "vat": number, "total": number | total}}


def test_the_rules_choose_among_the_pages_and_else_the_schema_does(checked):
    sheets = invoice(1, pages=2)
    first, last = (each.values["total"] for each in sheets)
    by_rule = extracted(checked, sheets, own_schema(**{"x-page": "first"}), checks="net + vat = total")
    assert (by_rule["data"]["total"], by_rule["warnings"]) == (last, [])
    by_page = extracted(checked, sheets, own_schema(**{"x-page": "last"}))
    assert (by_page["data"]["total"], by_page["warnings"]) == (last, [])
    doubt = warning(extracted(checked, sheets, own_schema()), "values_disagree")
    assert doubt["pointer"] == "/total"
    assert doubt["candidates"] == [{"page": 1, "value": first}, {"page": 2, "value": last}]


def test_a_second_invoice_in_one_file_names_the_flag_that_cuts_it(checked):
    sheets = [*invoice(1), *invoice(2)]
    doubt = warning(extracted(checked, sheets), "several_documents")
    assert doubt["page"] == 2
    assert "--split-on invoice_number" in doubt["message"]
    cut = extracted(checked, sheets, split={"on": "invoice_number"})
    assert [each["verdict"] for each in cut["documents"]] == ["verified", "verified"]


def test_descriptions_reach_the_model_also_from_a_pydantic_class(model, engine):
    class Bill(BaseModel):
        total: float | None = Field(description="With tax")

    with Client() as client:
        assert client.extract(model.knows(sheets := invoice(1)), Bill)["data"] == {"total": sheets[0].values["total"]}
    (prompt,) = (each.prompt for each in engine.questions if "response_format" in each.body)
    assert prompt.endswith('{\n    "total": ""\n}\ntotal: With tax')


def test_a_printed_schema_does_the_same_and_other_rules_in_it_need_no_reading(model, engine):
    write("in/a.pdf", model.knows(invoice(1, pages=2)))
    write("mine.json", run("schema", "invoice").stdout.encode())
    command = ("extract", "in", "-o", "out", "--schema", "mine.json")
    assert "1 verified" in run(*command).stderr
    asked, schema = len(engine.questions), json.loads(run("schema", "invoice").stdout)
    write("mine.json", json.dumps(schema | {"x-checks": ["it is small: total = 1"]}).encode())
    assert '"it is small" fails' in run(*command).stderr
    assert len(engine.questions) == asked


@pytest.mark.parametrize(
    ("schema", "named"),
    [
        ("invoices", "invoice, receipt, bank_statement"),
        (own_schema(**{"x-page": "middle"}), '"x-page" of total'),
        (own_schema() | {"x-checks": "net = total"}, '"x-checks"'),
        (own_schema() | {"x-checks": ["net = sum"]}, "no field 'sum'"),
        (own_schema() | {"x-duplicates": ["seller"]}, "'seller'"),
    ],
)
def test_a_mistake_in_a_schema_is_named(checked, schema, named):
    assert named in checked.run({"url": data_url(as_pdf(invoice(1))), "schema": schema})["error"]
