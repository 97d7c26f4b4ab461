"""The rules of an extraction's "checks"."""

import json
from pathlib import Path

import openpyxl
import pytest

from stand_ins.pages import coded_image, data_url
from tests.commands import report, run, write
from tests.rig import codes

ITEMS = [{"quantity": 3, "price": 0.1, "amount": 0.3}, {"quantity": 1.5, "price": 19.99, "amount": 29.99}]
INVOICE = {"items": ITEMS, "net": 30.29, "vat": 5.76, "total": 36.05}
ROWS = [{"in": None, "out": "20.00", "balance": "80.00"}, {"in": "1,000.00", "out": "", "balance": "1,080.00"}]
BALANCE = "rows.balance = previous(rows.balance, opening) + or_zero(rows.in) - or_zero(rows.out)"


def schema_of(data):
    if isinstance(data, dict):
        return {"type": "object", "properties": {key: schema_of(each) for key, each in data.items()}}
    return {"type": "array", "items": schema_of(data[0])} if isinstance(data, list) else {}


def checked(rig, data, *rules):
    rig.answers(json.dumps(data))
    return rig.run(
        {"url": data_url(coded_image(1)), "schema": schema_of(data), "checks": list(rules), "evidence": False}
    )


@pytest.mark.parametrize(
    ("data", "rule", "passed"),
    [
        (INVOICE, "sum(items.amount) = net", True),
        (INVOICE, "net + vat = total", True),
        (INVOICE | {"total": 36.07}, "net + vat = total within 0.02", True),
        (INVOICE | {"total": 36.08}, "it adds up: net + vat = total within 0.02", False),
        (INVOICE | {"vat": None, "total": 30.29}, "net + vat = total or net = total", True),
        (INVOICE | {"vat": None}, "net + vat = total or net = total", False),
        (INVOICE, "first(items.amount) + last(items.amount) = net", True),
        ({"rows": ROWS, "a": 20}, "last(rows.out) = a", True),
        (INVOICE | {"vat": None}, "has(vat) or has(net)", True),
        (INVOICE | {"vat": None}, "has(vat)", False),
        ({"or": 1, "within": 2}, "or + or = within or within = or within (or)", True),
        (INVOICE, "items.quantity × items.price == items.amount", True),
        (INVOICE, "net * 0.19 = vat", True),
        (INVOICE, "sum(round(items.quantity * items.price, 2)) = net", True),
        (INVOICE | {"total": 36.06}, "net + vat = total", False),
        (INVOICE | {"vat": 5.77}, "net * 19 / 100 = vat", False),
        (INVOICE | {"vat": None}, "net + vat = total", None),
        (INVOICE | {"vat": "exempt"}, "net + vat = total", None),
        ({"a": 0.1, "b": 0.2, "c": 0.3}, "a + b = c", True),
        ({"a": 1, "b": 0}, "a / b = a", None),
        ({"a": "1.250", "b": "0,50 €", "c": "EUR 1.250,50"}, "a + b = c", True),
        ({"a": "$1,250", "b": "(50.00)", "c": "1 200.00"}, "a + b = c", True),
        ({"a": "5.00-", "b": "−5", "c": "10"}, "-(a + b) = abs(c)", True),
        ({"net amount": 1, "from": {"税": 1}}, "`net amount` = from.税", True),
        ({"opening": 100, "rows": ROWS}, BALANCE, True),
        ({"opening": 90, "rows": ROWS}, BALANCE, False),
        ({"opening": 90, "rows": ROWS}, BALANCE.replace(", opening", ""), True),
        (
            {"orders": [{"total": 3, "lines": [1, 2]}, {"total": 9, "lines": [4, 5]}]},
            "sum(orders.lines) = orders.total",
            True,
        ),
        ([{"q": 2, "a": 4}, {"q": 3, "a": 7}], "2 * q = a", False),
        ({"n": "DE89 3704 0044 0532 0130 00"}, "iban(n)", True),
        ({"n": "DE89 3704 0044 0532 0180 00"}, "iban(n)", False),
        ({"n": ""}, "iban(n)", None),
        ({"n": [4006381333931, "73513537"]}, "ean(n)", True),
        ({"n": "978-0-306-40615-1"}, "isbn(n)", False),
        ({"vat": "DE 136 695 976"}, "vat(vat)", True),
        ({"vat": "136695976"}, "vat(vat, DE)", True),
        ({"vat": "DE136695978"}, "vat(vat)", False),
    ],
)
def test_a_rule_passes_fails_or_lacks_a_value(rig, data, rule, passed):
    result = checked(rig, data, rule)
    assert result["checks"] == [{"rule": rule, "passed": passed}]
    assert set(codes(result)) == {True: set(), False: {"check_failed"}, None: {"check_not_run"}}[passed]
    assert result["complete"]


def test_a_failed_rule_names_the_values_of_its_row(rig):
    (warning,) = checked(
        rig, {"items": [ITEMS[0], ITEMS[1] | {"amount": 28.99}]}, "items.quantity * items.price = items.amount"
    )["warnings"]
    assert warning["code"] == "check_failed"
    assert warning["pointers"] == ["/items/1/quantity", "/items/1/price", "/items/1/amount"]
    assert "29.985 is not 28.99" in warning["message"]


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("net + vta = total", "no field 'vta'. The nearest is 'vat'"),
        ("net + = total", "out of place"),
        ("net + vat", 'one "="'),
        ("net = vat = total", 'one "="'),
        ("", "out of place"),
        ("1 = 1", "no field is named"),
        ("items = net", "no single value"),
        ("sum(net) = total", "needs a field of a list"),
        ("net * 0,19 = vat", '"="'),
        ("net ** 2 = vat", "out of place"),
        ("iban(net) = vat", "cannot stand here"),
        ("__import__(net) = vat", "cannot stand here"),
        ("net.__class__ = vat", "no field"),
        ("open('x') = net", "has no meaning"),
        ("(" * 300 + "net", "out of place"),
    ],
)
def test_a_bad_rule_is_refused_before_any_reading(rig, rule, cause):
    result = checked(rig, INVOICE, rule)
    assert result["code"] == "invalid_input"
    assert cause in result["error"]
    assert rig.engine.questions == []


def test_a_folder_marks_failed_rules_and_applies_new_ones_without_reading(engine):
    write("in/a.png", 1)
    write("schema.json", json.dumps(schema_of(INVOICE)).encode())
    engine.answer = lambda _: json.dumps(INVOICE | {"total": 38.05})
    command = [
        "extract",
        "in",
        "-o",
        "out",
        "--schema",
        "schema.json",
        "--no-evidence",
        "--xlsx",
        "rows.xlsx",
        "--csv",
        "rows.csv",
    ]
    refused = run(*command, "--check", "net = nothing")
    assert (refused.returncode, engine.questions) == (2, [])
    assert "--check: in 'net = nothing'" in refused.stderr
    run(*command)
    assert (
        "1 failed check" in run(*command, "--check", "net + vat = total", "--check", "sum(items.amount) = net").stderr
    )
    assert len(engine.questions) == 1
    header, row = openpyxl.load_workbook("rows.xlsx")["Documents"]
    assert [name.value for name, cell in zip(header, row, strict=True) if cell.comment] == [
        "_verdict",
        "net",
        "vat",
        "total",
    ]
    assert "net + vat = total" in Path("rows.csv").read_text()
    assert report()["documents"][0]["failed_checks"] == 1
    run(*command)
    assert "checks" not in json.loads(Path("out/a.png.extract.json").read_text())
