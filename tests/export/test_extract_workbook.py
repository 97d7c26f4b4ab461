"""The workbook lasts: a person works in it, and later runs add to it."""

import csv
import datetime
import os
import shutil
from pathlib import Path

import openpyxl
import pytest
from openpyxl.comments import Comment
from openpyxl.worksheet.table import Table

from stand_ins.containers import email
from stand_ins.e_invoices import ubl, with_xml
from stand_ins.libreoffice import saved_as
from stand_ins.papers import bank_statement, invoice
from tests.commands import report, run, sheet_rows, write

COMMAND = ("extract", "in", "-o", "out", "--schema", "invoice", "--xlsx", "rows.xlsx")


def add_xml(*numbers):
    for number in numbers:
        write(f"in/{number}.xml", ubl(invoice(number)[0].values))


def edit(change):
    change(book := openpyxl.load_workbook("rows.xlsx"))
    book.save("rows.xlsx")


def cell(sheet, row, name):
    return sheet.cell(row, [each.value for each in sheet[1]].index(name) + 1)


def add_column(sheet, name, value):
    column = sheet.max_column + 1
    sheet.cell(1, column, name)
    for row in range(2, sheet.max_row + 1):
        sheet.cell(row, column, value(row))


def sort_backwards(sheet):
    rows = list(sheet.iter_rows(min_row=2, values_only=True))
    for number, row in enumerate(reversed(rows), 2):
        for column, value in enumerate(row, 1):
            sheet.cell(number, column).value = value


def by_number(name):
    return {row["invoice_number"]: row[name] for row in sheet_rows()}


def test_it_has_real_dates_and_amounts_a_filter_and_a_link(engine):
    write("in/an invoice #1.xml", ubl(invoice(1)[0].values | {"invoice_number": "=1+1"}))
    run(*COMMAND)
    sheet = openpyxl.load_workbook("rows.xlsx")["Documents"]
    assert cell(sheet, 2, "date").value == datetime.datetime(2026, 11, 17)
    assert cell(sheet, 2, "total").number_format.startswith("#,##0.00")
    assert cell(sheet, 2, "invoice_number").data_type == "s"
    assert cell(sheet, 2, "_document").hyperlink.target == "in/an%20invoice%20%231.xml"
    assert sheet.auto_filter.ref == sheet.dimensions


@pytest.mark.parametrize("is_saved_by_libreoffice", [False, True])
def test_a_persons_columns_sheets_and_changes_stay_on_their_rows(engine, request, is_saved_by_libreoffice):
    def work(book):
        sheet = book["Documents"]
        add_column(sheet, "paid on", lambda row: f"note for {cell(sheet, row, 'invoice_number').value}")
        add_column(book["items"], "account", lambda row: cell(book["items"], row, "description").value.upper())
        cell(sheet, 2, "total").value, cell(sheet, 3, "buyer").value = 1.5, None
        sort_backwards(sheet), sort_backwards(book["items"])
        cell(sheet, 2, "seller").comment = Comment("Call them", "Accounts")
        book.create_sheet("Mine", 0)["A1"] = "=SUM(Documents!M:M)"

    add_xml(1, 2, 3)
    run(*COMMAND)
    header = list(sheet_rows()[0])
    edit(work)
    if is_saved_by_libreoffice:
        soffice = request.getfixturevalue("libreoffice")("calc")
        Path("rows.xlsx").write_bytes(saved_as(soffice, "xlsx", Path("rows.xlsx").read_bytes()))
    for number in (0, 4):
        add_xml(number)
        assert run(*COMMAND).returncode == 0
    assert list(sheet_rows()[0]) == [*header, "paid on"]
    assert list(by_number("paid on").items()) == [
        *((f"INV-{n}", f"note for INV-{n}") for n in (3, 2, 1)),
        ("INV-0", None),
        ("INV-4", None),
    ]
    assert (by_number("total")["INV-1"], by_number("buyer")["INV-2"]) == (1.5, None)
    assert by_number("_edited") == {"INV-3": None, "INV-2": "buyer", "INV-1": "total", "INV-0": None, "INV-4": None}
    assert [row["account"] == row["description"].upper() for row in sheet_rows("items")] == [True] * 9 + [False] * 6
    book = openpyxl.load_workbook("rows.xlsx")
    assert book["Mine"]["A1"].value == "=SUM(Documents!M:M)"
    assert cell(book["Documents"], 2, "seller").comment.text == "Call them"
    assert str(invoice(1)[0].values["total"]) in cell(book["Documents"], 4, "total").comment.text


def test_a_correction_and_a_new_name_reach_the_row_that_has_a_note(engine):
    add_xml(1, 2)
    run(*COMMAND)
    edit(lambda book: add_column(book["Documents"], "paid", lambda row: row))
    run("fix", "out/1.xml.extract.json", "Northgate Office Ltd", "Northgate")
    os.rename("in/1.xml", "in/renamed.xml")
    run(*COMMAND)
    rows = [(row["_document"], row["buyer"], row["paid"], row["_verdict"], row["_edited"]) for row in sheet_rows()]
    assert rows == [
        ("renamed.xml", "Northgate", 2, "verified", None),
        ("2.xml", "Northgate Office Ltd", 3, "verified", None),
    ]


def test_a_note_stays_with_its_item_when_a_new_reading_has_other_rows(model):
    write("in/a.pdf", model.knows(sheets := invoice(1)))
    true, invented = sheets[0].values["items"], [{"description": name, "amount": 1.5} for name in ("Ghost", "Noted")]
    invented[1]["amount"], sheets[0].values["items"] = 2.5, [*invented, *true[1:]]
    run(*COMMAND)
    edit(lambda book: add_column(book["items"], "account", lambda row: None if row == 2 else row))
    sheets[0].values["items"] = true
    run(*COMMAND, "--again")
    assert [(row["_document"], row["_item"], row["description"], row["account"]) for row in sheet_rows("items")] == [
        ("a.pdf (earlier 1)", 2, "Noted", 3),
        ("a.pdf", 2, true[1]["description"], 4),
        ("a.pdf", 3, true[2]["description"], 5),
        ("a.pdf", 1, true[0]["description"], None),
    ]


def test_another_invoice_under_the_same_name_does_not_take_the_first_ones_note(engine):
    for number in (1, 2, 3):
        write("in/scan.xml", ubl(invoice(1)[0].values | {"invoice_number": f"INV-{number}"}))
        run(*COMMAND)
        if number == 1:
            edit(lambda book: add_column(book["Documents"], "paid", lambda _: "yes"))
    assert [(row["_document"], row["invoice_number"], row["paid"]) for row in sheet_rows()] == [
        ("scan.xml (earlier 1)", "INV-1", "yes"),
        ("scan.xml (earlier 2)", "INV-2", None),
        ("scan.xml", "INV-3", None),
    ]


@pytest.mark.parametrize("second", [(), ("-o", "december")])
def test_rows_stay_that_came_from_another_folder_or_from_none(engine, second):
    add_xml(1, 2)
    run("extract", "in/1.xml", "-o", "november", "--schema", "invoice", "--xlsx", "rows.xlsx")
    run("extract", "in/2.xml", *second, "--schema", "invoice", "--xlsx", "rows.xlsx")
    assert by_number("_verdict") == {"INV-1": "verified", "INV-2": "verified"}
    assert len(sheet_rows("items")) == 6


def test_a_title_a_sum_and_a_formatted_table_are_worked_around(engine):
    def work(book):
        (sheet := book["Documents"]).insert_rows(1)
        sheet["A1"], sheet["E4"] = "November", "=COUNTA(E3:E3)"
        book["items"].auto_filter.ref = None
        book["items"].add_table(Table(displayName="Items", ref=book["items"].dimensions))

    add_xml(1)
    run(*COMMAND)
    edit(work)
    add_xml(2)
    run(*COMMAND)
    book = openpyxl.load_workbook("rows.xlsx")
    assert [each.value for each in book["Documents"]["E"]] == [
        None,
        "invoice_number",
        "INV-1",
        "=COUNTA(E3:E3)",
        "INV-2",
    ]
    assert (book["items"].tables["Items"].ref, book["items"].auto_filter.ref) == (book["items"].dimensions, None)


def test_a_workbook_that_has_lost_its_key_or_does_not_open_loses_nothing(engine):
    add_xml(1)
    run(*COMMAND)
    edit(lambda book: book["Documents"].delete_cols(1))
    add_xml(2)
    edited, done = Path("rows.xlsx").read_bytes(), run(*COMMAND)
    assert (done.returncode, "has lost the column _document" in done.stderr) == (1, True)
    assert Path("rows.xlsx").read_bytes() == edited
    write("rows.xlsx", b"locked")
    assert "a copy is kept" in run(*COMMAND).stderr
    assert len(sheet_rows()) == 2


def test_without_its_notes_of_what_it_wrote_it_keeps_every_value_that_differs(engine):
    add_xml(1)
    run(*COMMAND)
    edit(lambda book: setattr(cell(book["Documents"], 2, "total"), "value", 1.5))
    shutil.rmtree(".ocr-worker-files")
    add_xml(2)
    run(*COMMAND)
    assert by_number("_edited") == {"INV-1": "total", "INV-2": None}
    assert len(sheet_rows("items")) == 6


def test_two_months_of_mixed_invoices_have_only_their_faults_in_review(model):
    def verdicts():
        return {(row["_document"], row["_pages"]): (row["_verdict"], row["_duplicate_of"]) for row in sheet_rows()}

    command, hybrid, wrong = (*COMMAND, "--split-on", "invoice_number"), invoice(4), invoice(6)
    write("in/november/stack.pdf", model.knows([*invoice(1), *invoice(2, pages=2)]))
    write("in/november/hybrid.pdf", first := with_xml(model.knows(hybrid), ubl(hybrid[0].values)))
    run(*command)
    edit(lambda book: add_column(book["Documents"], "paid", lambda _: "yes"))
    wrong[0].values["items"].pop()
    write("in/december/credit.pdf", model.knows(invoice(5, title="Credit note")))
    write("in/december/short.pdf", model.knows(wrong))
    write("in/december/a reminder.eml", bytes(email({"copy.pdf": first, "again.pdf": model.knows(invoice(1))})))
    done = run(*command, "--strict")
    assert verdicts() == {
        ("november/hybrid.pdf", "1"): ("verified", None),
        ("november/stack.pdf", "1"): ("verified", None),
        ("november/stack.pdf", "2-3"): ("verified", None),
        ("december/a reminder.eml/again.pdf", "1"): ("review", "november/stack.pdf, page 1"),
        ("december/a reminder.eml/copy.pdf", "1"): ("review", "november/hybrid.pdf, page 1"),
        ("december/credit.pdf", "1"): ("verified", None),
        ("december/short.pdf", "1"): ("review", None),
    }
    assert [row["paid"] for row in sheet_rows()] == ["yes"] * 3 + [None] * 4
    assert "3 verified, 0 unchecked, 3 review" in done.stderr
    assert report()["run"]["verdicts"] == {"verified": 3, "review": 3}
    # Putting the month's files away makes no duplicate an original.
    before, _ = verdicts(), shutil.move("in/november", "archive")
    add_xml(9)
    run(*command)
    assert before.items() <= verdicts().items()


def test_a_statement_gives_a_row_for_each_transaction_and_its_balance_adds_up(model):
    write("in/a.pdf", model.knows(bank_statement(1)))
    run("extract", "in", "-o", "out", "--schema", "bank_statement", "--csv", "rows.csv")
    (document,), rows = (
        list(csv.DictReader(Path(each).read_text("utf-8-sig").splitlines()))
        for each in ("rows.csv", "rows.transactions.csv")
    )
    assert [row["_item"] for row in rows] == [str(each) for each in range(1, 25)]
    total = float(document["opening_balance"]) + sum(float(row["amount"]) for row in rows)
    assert round(total, 2) == float(document["closing_balance"]) == float(rows[-1]["balance"])
