import io
import re
import zlib

import numpy as np
import pypdfium2 as pdfium
import pytest
from reportlab.lib.pdfencrypt import StandardEncryption
from reportlab.lib.utils import ImageReader

from stand_ins.pages import (
    coded_pdf,
    damage_page,
    data_url,
    file_bytes,
    paragraph,
    pdf,
    pdf_stream,
    pdf_without_its_font,
    raw_pdf,
    text_image,
)
from tests.rig import coded_text, codes


def edited(content, change):
    document = pdfium.PdfDocument(content)
    change(document[0])
    document.save(file := io.BytesIO())
    return data_url(file.getvalue())


def size(result):
    return result["page_info"][0]["width"], result["page_info"][0]["height"]


def test_a_locked_pdf_needs_its_password_and_never_shows_it(rig):
    locked = data_url(coded_pdf([5], encrypt=StandardEncryption("1234", "owner")))
    assert rig.run(locked)["error"] == 'password_required: this PDF is locked. Send its password in "password".'
    wrong = rig.run({"url": locked, "password": "hunter2"})
    assert wrong["code"] == "password_required"
    assert "hunter2" not in wrong["error"]
    assert rig.parse(locked, password=1234)["markdown"] == "code 5"


@pytest.mark.parametrize("password", [None, "for another file"])
def test_an_owner_password_alone_locks_nothing(rig, password):
    restricted = data_url(coded_pdf([5], encrypt=StandardEncryption("", "owner", canCopy=0)))
    assert rig.parse(restricted, password=password)["markdown"] == "code 5"


@pytest.mark.parametrize("junk", [b"\xef\xbb\xbf", b"<html><b>Warning</b>: headers already sent\n" * 200])
def test_junk_before_the_header_is_ignored(rig, junk):
    assert rig.parse(data_url(junk + coded_pdf([1, 2]) + b"\n<!-- cached -->"))["markdown"] == coded_text([1, 2])


def test_rotation_and_crop_box_apply(rig):
    upside_down = edited(coded_pdf([5]), lambda page: page.set_rotation(180))
    assert rig.parse(upside_down)["markdown"] != "code 5"
    assert rig.parse(upside_down, rotate=180)["markdown"] == "code 5"
    cropped = rig.parse(edited(coded_pdf([5]), lambda page: page.set_cropbox(0, 0, 576, 90)))
    assert (size(cropped), cropped["page_info"][0]["status"]) == ((1600, 250), "blank")


def test_form_values_and_annotations_are_drawn(rig):
    def form(canvas):
        canvas.acroForm.textfield(value="Filled in", name="name", x=100, y=600, borderWidth=0, fillColor=None)

    result = rig.parse(data_url(pdf(form, lambda _: None)))
    assert [info["status"] for info in result["page_info"]] == ["ok", "blank"]
    assert np.asarray(rig.engine.questions[0].image.convert("L")).min() < 80
    stamped = pdf(lambda canvas: canvas.highlightAnnotation("note", (100, 500, 300, 540), Color=[0, 0, 0]))
    assert rig.parse(data_url(stamped))["page_info"][0]["status"] == "ok"


@pytest.mark.parametrize(
    ("points", "pixels"),
    [((612, 792), (1700, 2200)), ((100, 200), (800, 1600)), ((7000, 14000), (1750, 3500)), ((216, 3600), (600, 10000))],
)
def test_pages_render_at_a_readable_size(rig, points, pixels):
    assert size(rig.parse(data_url(pdf(lambda canvas: canvas.drawString(10, 50, "Some text"), size=points)))) == pixels


@pytest.mark.parametrize(
    ("text", "font"),
    [
        ("会議は金曜日です", "HeiseiMin-W3"),
        ("办公用纸合计", "STSong-Light"),
        ("회의는금요일입니다", "HYSMyeongJo-Medium"),
        *(("ИтогоΣύνολο", font) for font in ("ArialMT", "TimesNewRomanPS-BoldMT", "Calibri", "CourierNew", "Tahoma")),
    ],
)
def test_a_font_that_is_not_embedded_is_drawn_with_the_systems(rig, fonts, text, font):
    (page,) = rig.seen(data_url(pdf_without_its_font(text, font)))
    columns = np.flatnonzero((np.asarray(page.convert("L")) < 128).any(axis=0))
    gaps = np.diff(columns)
    # Every character has ink: the line has its full length, and no gap as wide as a character.
    character = page.width * (16 / 612 if font.endswith(("W3", "Light", "Medium")) else 9.8 / 420)
    assert columns[-1] - columns[0] > (len(text) - 0.8) * character
    assert gaps.max() < character


def test_one_damaged_page_costs_only_that_page(rig):
    result = rig.parse(data_url(damage_page(coded_pdf([1, 2, 3]), 2)))
    assert [info["status"] for info in result["page_info"]] == ["ok", "failed", "ok"]
    assert result["markdown"] == coded_text([1, 3])
    assert result["complete"] is False
    assert [(each["code"], each["page"]) for each in result["warnings"]] == [("page_failed", 2)]


def test_a_scan_that_cannot_be_decoded_is_not_taken_for_a_blank_page(rig):
    scan = pdf(
        lambda canvas: canvas.drawImage(ImageReader(io.BytesIO(file_bytes(text_image(), "JPEG"))), 0, 0, 612, 792)
    )
    assert rig.parse(data_url(scan))["page_info"][0]["status"] == "ok"
    broken = re.sub(
        rb"(DCTDecode.*?stream\s+).{400}", lambda match: match[1] + b"5" * 400, scan, count=1, flags=re.DOTALL
    )
    assert rig.run(data_url(broken))["code"] == "corrupt_document"


@pytest.mark.parametrize(
    ("pages", "expected"),
    [
        ("1-2,5-", [1, 2, 5, 6]),
        ("1 - 3", [1, 2, 3]),
        (" 4 , 2–3, 2,", [2, 3, 4]),
        ([6, "1-2"], [1, 2, 6]),
        (3, [3]),
        (2.0, [2]),
        ("ALL", [1, 2, 3, 4, 5, 6]),
    ],
)
def test_page_selections(rig, pages, expected):
    result = rig.parse(data_url(coded_pdf(range(1, 7))), pages=pages)
    assert result["markdown"] == coded_text(expected)
    assert result["total_pages"] == 6
    assert result["complete"] is True
    assert [info["page"] for info in result["page_info"]] == expected


@pytest.mark.parametrize("pages", ["7-", "0", "3-1", "1 2", "-3", "one", [], True, {"a": 1}])
def test_bad_page_selections(rig, pages):
    assert rig.run({"url": data_url(coded_pdf([1, 2])), "pages": pages})["code"] == "invalid_input"


def test_a_range_partly_past_the_end_warns(rig):
    assert codes(rig.parse(data_url(pdf(lambda canvas: paragraph(canvas, ["Some text"], 90))), pages="1-9")) == [
        "pages_past_end"
    ]


DRAWN = "".join(f"BT /F 14 Tf 20 {180 - 16 * row} Td (Row {row * 7919} of the goods) Tj ET\n" for row in range(9))
FONT = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
PACKED = zlib.compress(DRAWN.encode()).decode("latin-1")
FLATE, FORM = "/Filter /FlateDecode", f"/Subtype /Form /BBox [0 0 420 200] /Resources << {FONT} >>"


def page_with(content, keys="", *, in_a_form=False):
    """A first line that is whole, and then this stream."""
    first, stream = "BT /F 14 Tf 220 20 Td (The first line) Tj ET", pdf_stream(content, f"{keys} {FORM * in_a_form}")
    if in_a_form:
        return raw_pdf(f"{first} /X Do", f"{FONT} /XObject << /X 5 0 R >>", stream)
    return raw_pdf(first, FONT, stream, contents="[4 0 R 5 0 R]")


@pytest.mark.parametrize("in_a_form", [False, True], ids=["page", "form"])
@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (PACKED[: len(PACKED) // 2], FLATE),
        (PACKED[:90] + "\xff\x00\x13" + PACKED[93:], FLATE),
        ("not packed at all", FLATE),
        (DRAWN[:-30], ""),
        (DRAWN[:-4], ""),
        (DRAWN + "20 20 m 40", ""),
        (DRAWN[:110] + "\x8f\xd3\x02\xe1" * 20 + DRAWN[190:], ""),
        (DRAWN[:110] + "\0" * 80 + DRAWN[190:], ""),
    ],
    ids=[
        "packed and cut",
        "packed and garbled",
        "no data",
        "cut in a string",
        "cut in text",
        "cut in a path",
        "garbled",
        "zeros",
    ],
)
def test_a_page_whose_instructions_are_damaged_is_read_as_far_as_it_draws_and_is_incomplete(
    rig, content, keys, in_a_form
):
    result = rig.parse(data_url(page_with(content, keys, in_a_form=in_a_form)), check_ink=False)
    assert codes(result) == ["page_damaged"]
    assert result["page_info"][0]["status"] == "partial"
    assert result["complete"] is False
    assert result["markdown"]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        (PACKED, FLATE),
        (PACKED[:-4], FLATE),
        (DRAWN + "% a remark (with \xe4 bracket\n/Name#20\xe4 gs" + "\0" * 40, ""),
        (DRAWN + r"BT /F 9 Tf (a \) and (nested (twice)) \344 BT) Tj ET", ""),
        (DRAWN + "q 9 0 0 9 0 0 cm BI /W 2 /H 2 /BPC 8 /CS /G ID \x01(\xff\x90\nEI Q", ""),
        ("", ""),
    ],
    ids=["packed", "no checksum", "remarks and padding", "brackets", "an inline picture", "empty"],
)
def test_unusual_instructions_that_are_whole_get_no_warning(rig, content, keys):
    assert codes(rig.parse(data_url(page_with(content, keys)), check_ink=False)) == []
