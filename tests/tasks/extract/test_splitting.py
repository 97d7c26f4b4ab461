"""One scan cut into its documents, and barcodes."""

import csv
import json

import numpy as np
import pytest
import zxingcpp
from PIL import Image

from ocr_worker.client import Client
from stand_ins.engine import Reply
from stand_ins.pages import coded_image, data_url, file_bytes, read_code
from tests.commands import run, sheet_rows, write
from tests.rig import codes

TEMPLATE = {"number": "", "items": [""], "total": ""}
BLANK = Image.new("L", (400, 300), 255)


def with_barcode(page, text, kind="QRCode"):
    code = zxingcpp.create_barcode(text, getattr(zxingcpp.BarcodeFormat, kind)).to_image(scale=2)
    (page := page.convert("L")).paste(Image.fromarray(np.array(code)), (150, 5))
    return page


def stack(engine, *pages):
    """A page is an image, or the values that the model finds on it."""

    def answer(question):
        # The bars begin below any barcode.
        values = pages[number := read_code(question.image.crop((0, 95, *question.image.size)))]
        if isinstance(values, Reply):
            return values
        values = {"number": None, "items": [f"item {number + 1}"], "total": None} | values
        return (
            json.dumps(values)
            if "response_format" in question.body
            else f"{values['number']} item {number + 1} {values['total']}"
        )

    def image(index, page):
        if isinstance(page, Image.Image):
            return page
        return (
            with_barcode(coded_image(index), page.pop("barcode"))
            if isinstance(page, dict) and "barcode" in page
            else coded_image(index)
        )

    engine.answer, images = answer, [image(*each).convert("L") for each in enumerate(pages)]
    return file_bytes(images[0], "TIFF", save_all=True, append_images=images[1:])


def cut(rig, split, *pages, **fields):
    return rig.run({"url": data_url(stack(rig.engine, *pages)), "schema": TEMPLATE, "split": split, **fields})


def sheet(text="NEXT"):
    return with_barcode(BLANK, text, "Code128")


@pytest.mark.parametrize(
    ("split", "pages", "documents", "separators"),
    [
        ("page", lambda: [{}, {}, BLANK, {}], [[1], [2, 3], [4]], []),
        (" Page ", lambda: [BLANK, {}, {}], [[1, 2], [3]], []),
        ("blank", lambda: [{}, BLANK, {}, {}, BLANK, {}, BLANK], [[1], [3, 4], [6]], [2, 5, 7]),
        ("blank", lambda: [{}, BLANK, {}, BLANK, BLANK, BLANK, {}, {}], [[1, 2, 3, 4], [7, 8]], [5, 6]),
        ({"blank": True, "two_sided": True}, lambda: [{}, BLANK, {}, BLANK], [[1, 2, 3, 4]], []),
        ("barcode", lambda: [sheet(), {}, {}, sheet(), BLANK, {}], [[2, 3], [6]], [1, 4, 5]),
        ("barcode", lambda: [{"barcode": "a"}, {}, {"barcode": "b"}], [[1, 2], [3]], []),
        ({"barcode": "NE"}, lambda: [{}, {"barcode": "pay here"}, sheet(), {}], [[1, 2], [4]], [3]),
        (
            {"on": "number"},
            lambda: [{}, {"number": "A-1"}, {}, {"number": "a 1"}, {"number": "A-2"}, BLANK],
            [[1, 2, 3, 4], [5, 6]],
            [],
        ),
        ({"pages": ["1-2", 3, "4-"]}, lambda: [{}, {}, {}, {}, {}], [[1, 2], [3], [4, 5]], []),
    ],
)
def test_each_page_is_in_one_document_or_is_a_separator(rig, split, pages, documents, separators):
    result = cut(rig, split, *pages(), evidence=False)
    assert [each["pages"] for each in result["documents"]] == documents
    assert result["separators"] == separators
    assert result["complete"]


def test_a_page_that_the_given_ranges_leave_out_is_named(rig):
    result = cut(rig, {"pages": ["1", "3"]}, {}, {}, {}, evidence=False)
    assert (result["separators"], codes(result)) == ([2], ["pages_unassigned"])


def test_each_document_has_its_own_data_evidence_and_checks(rig):
    pages = [{"number": "71"}, {"total": "71"}, {"number": "72", "total": "95"}]
    result = cut(rig, {"on": "number"}, *pages, checks=["total = number"])
    first, second = result["documents"]
    assert first["data"] == {"number": "71", "items": ["item 1", "item 2"], "total": "71"}
    assert [first["evidence"]["/total"]["page"], second["evidence"]["/total"]["page"]] == [2, 3]
    assert [each["checks"][0]["passed"] for each in (first, second)] == [True, False]
    (failed,) = (each for each in result["warnings"] if each["code"] == "check_failed")
    assert (failed["document"], failed["page"]) == (1, 3)
    assert result["data"] == [first["data"], second["data"]]


def test_a_page_that_fails_costs_only_its_own_document(rig):
    result = cut(rig, "page", {}, Reply("no", status=400), {}, evidence=False)
    assert [each["complete"] for each in result["documents"]] == [True, False, True]
    assert (result["complete"], codes(result)) == (False, ["page_failed"])


@pytest.mark.parametrize(
    ("split", "cause"),
    [
        ("pages", 'send "page"'),
        ({}, 'send "page"'),
        ({"on": "numbr"}, "no single value named 'numbr'"),
        ({"on": "items"}, "no single value named"),
        ({"pages": ["1-2", "2-3"]}, "page 2 is named twice"),
        ({"pages": ["1"], "on": "number"}, 'send "page"'),
    ],
)
def test_a_bad_split_is_refused_before_any_reading(rig, split, cause):
    assert cause in cut(rig, split, {})["error"]
    assert rig.engine.questions == []


def test_documents_that_cross_the_cuts_between_jobs_come_out_as_from_one_job(rig, server):
    def pages():
        return [
            {"number": f"N{index}"} if index % 3 == 0 else {"total": "5"} if index % 3 == 2 else {}
            for index in range(9)
        ]

    whole = cut(rig, {"on": "number"}, *pages(), checks=["total = 5"])
    with Client(server.url, api_key="first") as client:
        spread = client.extract(stack(rig.engine, *pages()), TEMPLATE, split={"on": "number"}, checks=["total = 5"])
    assert [each["pages"] for each in spread["documents"]] == [[1, 2, 3], [4, 5, 6], [7, 8, 9]]
    assert (spread["documents"], spread["warnings"]) == (whole["documents"], whole["warnings"])


def test_each_document_gets_a_row_with_its_pages(engine):
    write("scan.tif", stack(engine, {"number": "A"}, {}, {"number": "B"}))
    write("schema.json", json.dumps(TEMPLATE).encode())
    for flags in (["--split-on", "number"], ["--split", "1-2,3"]):
        assert (
            run(
                "extract",
                "scan.tif",
                "-o",
                "out",
                "--schema",
                "schema.json",
                "--xlsx",
                "a.xlsx",
                "--csv",
                "a.csv",
                *flags,
            ).returncode
            == 0
        )
        with open("a.csv", encoding="utf-8-sig") as file:
            assert [(row["_pages"], row["number"]) for row in csv.DictReader(file)] == [("1-2", "A"), ("3", "B")]
        rows = [(row["_pages"], row["value"]) for row in sheet_rows("items", "a.xlsx")]
        assert rows == [("1-2", "item 1"), ("1-2", "item 2"), ("3", "item 3")]


def test_barcodes_are_read_with_their_place_and_stay_text(rig, engine):
    text = "=cmd|' /C calc'!A0 <b>ü</b>\n2"
    page = with_barcode(coded_image(1), text)
    result = rig.parse(data_url(page), barcodes=True)
    (code,) = result["barcodes"]
    assert (code["page"], code["format"], code["text"]) == (1, "QRCode", text)
    assert code["bbox_2d"] == pytest.approx([395, 43, 520, 210], abs=10)
    assert "calc" not in result["markdown"]
    assert "barcodes" not in rig.parse(data_url(page))
    assert rig.stream({"url": data_url(page), "barcodes": True, "stream": True})[0]["pages"][0]["barcodes"] == [code]
    write("a.png", file_bytes(page))
    for flags in (["--barcodes"], ["--structure"]):
        run("parse", "a.png", "-o", "out", *flags)
        with open("out/a.png.json") as file:
            assert json.load(file)["barcodes"] == [code]
