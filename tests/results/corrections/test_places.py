"""A correction belongs to a place on the paper. In another reading it is applied there, or not at all."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.model.boxes import turned_box
from ocr_worker.model.region import Word
from ocr_worker.model.results import Extraction, Reading, Record, Summary
from ocr_worker.options import ExtractFields
from ocr_worker.output.stored import Provenance
from ocr_worker.results.corrections.in_text import corrected_reading
from ocr_worker.results.corrections.in_values import corrected_extraction, correction_of
from ocr_worker.results.corrections.places import correction_at, find_places
from ocr_worker.tasks.extract.spec import read_spec
from stand_ins.pages import paragraph, pdf
from tests.books import html, page
from tests.commands import copy_stored, run, sheet_rows, write
from tests.rig import codes

ITEM = {"type": "object", "properties": {"name": {"type": "string"}, "amount": {"type": "number"}}}
SCHEMA = {"type": "object", "properties": {"items": {"type": "array", "items": ITEM}}}
WANTED, SUMMARY = read_spec(ExtractFields.read({"schema": SCHEMA})), Summary(1, "model")
UNPLACED = "unplaced"


def stored(correction):
    return Provenance.model_validate_json(json.dumps(Provenance(corrections=[correction]).as_json())).corrections[0]


def extraction(rows, evidence=None, pages=(1,)):
    """`rows` is such as "Rope 10, Tar 70"."""
    items = [
        {"name": name or None, "amount": int(amount)}
        for name, _, amount in (row.rpartition(" ") for row in rows.split(", "))
    ]
    return Extraction((Record(pages, {"items": items}, evidence or {}, (), True),), (), SUMMARY)


def corrections_of(first, *changes):
    made = []
    for pointer, typed in changes:
        (record,) = corrected_extraction(first, made, WANTED).records
        made.append(stored(correction_of(first, record, 1, pointer, typed, WANTED)))
    return made


def values_after(second, corrections):
    corrected = corrected_extraction(second, corrections, WANTED)
    if corrected.summary.warnings:
        assert corrected.records[0].data == second.records[0].data
        return UNPLACED
    return ", ".join(f"{each['name'] or ''} {each['amount']}".strip() for each in corrected.records[0].data["items"])


def text_after(first, second, old, new, index=0):
    correction = stored(correction_at(first, find_places(first, old)[index], new))
    corrected = corrected_reading(Reading((second,), SUMMARY), [correction])
    if corrected.summary.warnings:
        assert corrected.pages == (second,)
        return UNPLACED
    return corrected.pages[0].regions[0].text


# The first reading, the row whose 10 a person corrects to 70, the second reading, and what must come of it.
ROWS = [
    ("Tar 10", 0, "Rope 10, Tar 70", "Rope 10, Tar 70"),
    ("Tar 10", 0, "Rope 10, Tar 10", "Rope 10, Tar 70"),
    ("Tar 10", 0, "Rope 70, Tar 10", "Rope 70, Tar 70"),
    ("Rope 10, Tar 10", 1, "Tar 10", "Tar 70"),
    ("Rope 10, Tar 10", 1, "Tar 10, Rope 10", "Tar 70, Rope 10"),
    ("Tar 10, Tar 10", 1, "Tar 10, Tar 10", "Tar 10, Tar 70"),
    ("Tar 10, Tar 10", 1, "Tar 10, Tar 70", "Tar 10, Tar 70"),
    ("Tar 10", 0, "Rope 10", UNPLACED),
    ("Tar 10", 0, "Rope 70", UNPLACED),
    ("Tar 10", 0, "Pine Tar 10", UNPLACED),
    ("Tar 10", 0, "Tar 16", UNPLACED),
    ("Tar 10", 0, "Tar 10, Tar 70", UNPLACED),
    ("Tar 10, Tar 10", 1, "Tar 10", UNPLACED),
    ("Part 102 10", 0, "Part 101 10", UNPLACED),
    ("Tar 1 2 3 4 5 10", 0, "Rope 1 2 3 4 5 10", UNPLACED),
    ("Bolt A of blue steel 10", 0, "Bolt B of blue steel 10", UNPLACED),
    ("10, 5", 0, "10, 70", UNPLACED),
    ("10", 0, "Rope 10", UNPLACED),
]


@pytest.mark.parametrize(("first", "row", "second", "expected"), ROWS)
def test_a_value_goes_by_its_row(first, row, second, expected):
    corrections = corrections_of(extraction(first), (f"/items/{row}/amount", "70"))
    assert values_after(extraction(second), corrections) == expected


@pytest.mark.parametrize(
    "as_text",
    [lambda rows: rows.replace(", ", "\n"), lambda rows: html(*rows.replace(" ", "|").split(",|"))],
    ids=["lines", "a table"],
)
@pytest.mark.parametrize(("first", "row", "second", "expected"), ROWS)
def test_a_word_goes_by_its_line(as_text, first, row, second, expected):
    outcome = text_after(page(1, as_text(first)), page(1, as_text(second)), "10", "70", row)
    assert outcome == (expected if expected == UNPLACED else as_text(expected))


def test_a_correction_does_not_make_another_rows_label_equal_to_its_own():
    assert text_after(page(1, "Size 10 costs 10"), page(1, "Size 70 costs 10"), "10", "70", 1) == UNPLACED


@given(st.data())
def test_whatever_rows_two_readings_drop_or_misread_no_other_row_is_changed(data):
    amounts = st.sampled_from([10, 70])
    printed = {name: data.draw(amounts) for name in ("Rope", "Tar", "Oar", "Net")}

    def reading():
        names = data.draw(st.lists(st.sampled_from(list(printed)), min_size=1, unique=True))
        return {name: data.draw(amounts) for name in names}

    first, second = reading(), reading()
    name, rows = data.draw(st.sampled_from(list(first))), lambda own: ", ".join(f"{n} {a}" for n, a in own.items())
    change = (f"/items/{list(first).index(name)}/amount", str(80 - first[name]))
    outcome = values_after(extraction(rows(second)), corrections_of(extraction(rows(first)), change))
    assert outcome == (rows(second | {name: 80 - first[name]}) if name in second else UNPLACED)


@pytest.mark.parametrize("second", ["Tarr 10", "Tar 10", "Tar 70", "Tarr 75", "Tar 75"])
def test_several_corrections_in_one_row_hold_whichever_of_them_a_reading_needs(second):
    changes = [("/items/0/amount", "70"), ("/items/0/name", "Tar"), ("/items/0/amount", "75")]
    assert values_after(extraction(second), corrections_of(extraction("Tarr 10"), *changes)) == "Tar 75"


@pytest.mark.parametrize(("top", "expected"), [(202, "Tar 70"), (215, UNPLACED)])
def test_of_two_rows_that_read_alike_the_evidence_tells_which_was_read(top, expected):
    def read_at(top):
        return extraction("Tar 10", {"/items/0/name": {"page": 1, "bbox_2d": [100, top, 150, top + 14]}})

    assert values_after(read_at(top), corrections_of(read_at(200), ("/items/0/amount", "70"))) == expected


def test_a_value_stays_with_its_invoice_when_the_file_is_cut_in_another_way():
    def invoice(*pages):
        return Extraction((Record(pages, {"total": 100}, {}, (), True),), (), SUMMARY, separators=())

    correction = correction_of(invoice(2), invoice(2).records[0], 2, "/total", "170", WANTED)
    assert corrected_extraction(invoice(2, 3), [correction], WANTED).records[0].data == {"total": 170}
    assert corrected_extraction(invoice(1, 2), [correction], WANTED).records[0].data == {"total": 100}


@pytest.mark.parametrize(
    ("top", "turn", "expected"), [(202, 0, "Tar 70"), (215, 0, UNPLACED), (200, 180, "Tar 70"), (200, 90, "Tar 70")]
)
def test_a_word_goes_by_its_box_too_also_on_a_page_that_is_turned(top, turn, expected):
    def read_at(top, turn):
        words = (Word("Tar", None), Word("10", turned_box((300, top, 330, top + 14), turn)))
        region = replace(page(1, "Tar 10").regions[0], box=(0, 0, 1000, 1000), words=words)
        return replace(page(1), regions=(region,), rotation=turn)

    assert text_after(read_at(200, 0), read_at(top, turn), "10", "70") == expected


def test_a_number_that_is_a_region_by_itself_goes_by_that_regions_box():
    first, below = (page(1, ("paragraph", "10", (700, top, 760, top + 15))) for top in (200, 218))
    assert text_after(first, first, "10", "70") == "70"
    assert text_after(first, below, "10", "70") == UNPLACED


def read_as(engine, rows, **values):
    data = json.dumps(values | extraction(rows).records[0].data)
    engine.answer = lambda question: data if "response_format" in question.body else "\n".join(rows.split(", "))


def test_the_commands_keep_a_correction_on_its_row(engine):
    write("in/a.pdf", pdf(lambda canvas: paragraph(canvas, ["Rope 10", "Tar 70"], 100)))
    write("schema.json", json.dumps(SCHEMA).encode())
    extract = ["extract", "in", "-o", "out", "--schema", "schema.json", "--no-evidence", "--again"]
    parse = ["parse", "in", "-o", "out", "--no-check-ink", "--again"]
    read_as(engine, "Tar 10")
    for command, result in ((extract, "out/a.pdf.extract.json"), (parse, "out/a.pdf.json")):
        run(*command)
        assert run("fix", result, "10", "70").returncode == 0
    read_as(engine, "Rope 10")
    assert "has no place" in run(*extract).stderr
    assert "has no place" in run(*parse).stderr
    assert Path("out/a.pdf.md").read_text().split() == ["Rope", "10"]
    read_as(engine, "Rope 10, Tar 10")
    assert "has no place" not in run(*extract).stderr + run(*parse).stderr
    assert (
        json.loads(Path("out/a.pdf.extract.json").read_text())["data"] == extraction("Rope 10, Tar 70").records[0].data
    )
    assert Path("out/a.pdf.md").read_text().split() == ["Rope", "10", "Tar", "70"]


def test_the_corrections_that_a_release_stored_stay_on_their_rows(engine):
    copy_stored("format-1-reviewed")
    data = {"number": "4717", "items": [{"name": name, "amount": 10.0} for name in ("Rope", "Tar")], "total": 80.0}
    text = "Invoice 4711\nRope 10.00\nTar 10.00\nTotal 80.00"
    engine.answer = lambda question: json.dumps(data) if "response_format" in question.body else text
    for _ in range(2):
        run("parse", "in", "-o", "out", "--no-check-ink", "--again")
        run("extract", "in", "-o", "out", "--schema", "schema.json", "--xlsx", "rows.xlsx", "--again")
        result = json.loads(Path("out/a.pdf.extract.json").read_text())
        assert result["data"]["number"] == "4711"
        assert result["checks"] == [{"rule": "sum(items.amount) = total", "passed": True}]
        assert "correction_unplaced" not in codes(result)
        assert {row["_item"]: (row["name"], row["amount"]) for row in sheet_rows("items")} == {
            1: ("Rope", 10),
            2: ("Tar", 70),
        }
        assert "Rope 10.00 Tar 70.00" in " ".join(Path("out/a.pdf.md").read_text().split())
    assert not Path("out/.replaced").exists()
