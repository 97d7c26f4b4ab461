"""Characters that no font draws."""

import pytest

from stand_ins.boxes import region
from stand_ins.pages import data_url, inside_a_form, pdf_without_its_font
from tests.rig import codes

# No font that the image has, and none that PDFium would choose for Arial, has Thai.
THAI = "ยอดรวม"


def test_characters_that_left_no_ink_are_reported_and_taken_from_the_pdf(rig):
    result = rig.parse(data_url(pdf_without_its_font(THAI, "ArialMT")))
    assert result["markdown"] == THAI
    assert codes(result) == ["glyphs_missing"]
    assert result["complete"] is False
    assert "6 characters in ArialMT" in result["warnings"][0]["message"]
    assert (result["page_info"][0]["status"], result["layout_json"][0][0]["source"]) == ("partial", "text_layer")
    assert rig.engine.questions == []


def test_a_line_that_is_partly_drawn_stands_once_and_in_its_place(rig):
    rig.boxes([region((0, 100, 1000, 250)), region((0, 300, 1000, 450))])
    result = rig.parse(data_url(pdf_without_its_font(f"{THAI}120", "ArialMT", before="Invoice")))
    assert result["markdown"] == f"text\n\n{THAI}120"


def test_one_missing_sign_does_not_take_its_line_from_the_model(rig):
    result = rig.parse(data_url(pdf_without_its_font("TheTotalIsNow120฿", "ArialMT")), check_ink=False)
    assert (result["markdown"], codes(result)) == ("text\n\n฿", ["glyphs_missing"])


@pytest.mark.parametrize(
    ("before", "after", "warnings"),
    [
        ("3 Tr", "", []),
        ("1 g", "", []),
        ("", "0 110 400 30 re f", []),
        ("", "1 g 0 110 400 30 re f", ["glyphs_missing"]),
    ],
)
@pytest.mark.parametrize("saved", [bytes, inside_a_form])
def test_undrawn_text_that_nobody_would_see_is_never_quoted(rig, before, after, warnings, saved):
    result = rig.parse(data_url(saved(pdf_without_its_font(THAI, "ArialMT", "Invoice", around=(before, after)))))
    assert (result["markdown"], codes(result)) == ("text", warnings)


def test_extract_reports_missing_glyphs_without_evidence_too(rig):
    rig.answers('{"a": "1"}')
    job = {"url": data_url(pdf_without_its_font(THAI, "ArialMT", "Invoice")), "schema": {"a": ""}}
    for result in (rig.run(job), rig.run(job | {"evidence": False})):
        assert codes(result) == ["glyphs_missing"]
        assert result["complete"] is False
