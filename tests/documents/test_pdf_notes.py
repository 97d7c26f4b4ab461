"""What a PDF holds beside its pages: lost forms, comments and attachments."""

import hashlib
import io

import numpy as np
import pypdfium2 as pdfium
import pytest

from ocr_worker.client import Client
from stand_ins.pages import coded_pdf, data_url, pdf_stream, raw_pdf
from tests.rig import codes

FONT = "/Font << /F << /Type /Font /Subtype /Type1 /BaseFont /Helvetica >> >>"
LABEL = "BT /F 14 Tf 30 160 Td (Amount:) Tj ET"


def dark_pixels(image, left=0):
    return np.count_nonzero(np.asarray(image.convert("L"))[:, left:] < 128)


@pytest.mark.parametrize("appearance", ["", "/AP << /N 6 0 R >>"])
def test_a_field_is_drawn_though_the_file_lost_its_form(rig, appearance):
    field = f"<< /Subtype /Widget /FT /Tx /T (a) /V (812.40) /DA (/F 12 Tf 0 g) /Rect [210 152 380 176] {appearance} >>"
    drawn = pdf_stream(
        "BT /F 12 Tf 2 8 Td (812.40) Tj ET", f"/Subtype /Form /BBox [0 0 170 24] /Resources << {FONT} >>"
    )
    (page,) = rig.seen(data_url(raw_pdf(LABEL, FONT, field, drawn, page="/Annots [5 0 R]")))
    assert dark_pixels(page, page.width // 2) > 500


def test_the_clients_part_of_such_a_file_keeps_an_inherited_value(rig, platform, tmp_path):
    widget = "<< /Subtype /Widget /Parent 6 0 R /Rect [210 152 380 176] >>"
    parent = "<< /FT /Tx /T (a) /V (812.40) /DA (/F 12 Tf 0 g) /Kids [5 0 R] >>"
    document = pdfium.PdfDocument(raw_pdf(LABEL, FONT, widget, parent, page="/Annots [5 0 R]"))
    document.import_pages(pdfium.PdfDocument(coded_pdf([1], ballast=300_000)))
    document.save(tmp_path / "merged.pdf")
    platform.start_worker(ENGINE_URL=rig.url, USE_GLMOCR_SDK="off")
    with Client(platform.url) as client:
        client.parse(tmp_path / "merged.pdf", pages=[1])
    page = rig.engine.questions[0].image
    assert dark_pixels(page, page.width // 2) > 500


def test_comments_become_regions(rig):
    notes = [
        "<< /Subtype /Text /Contents (Two boxes <damaged>\\rCall back) /Rect [210 150 252 170] >>",
        "<< /Subtype /Highlight /Contents <FEFF00C4> /Rect [30 150 90 175] >>",
        "<< /Subtype /Text /F 2 /Contents (hidden) /Rect [0 0 9 9] >>",
        "<< /Subtype /Link /Contents (a link) /Rect [0 0 9 9] >>",
    ]
    source = data_url(raw_pdf(LABEL, FONT, page=f"/Annots [{' '.join(notes)}]"))
    result = rig.parse(source)
    assert result["markdown"] == "text\n\nTwo boxes \\<damaged>\n\nCall back\n\nÄ"
    assert result["complete"] is True
    note, turned = (each["layout_json"][0][1] for each in (result, rig.parse(source, rotate=180)))
    assert (note["native_label"], note["bbox_2d"][0], turned["bbox_2d"][2]) == ("comment", 500, 500)


def with_attachment(name, ballast=0):
    document = pdfium.PdfDocument(coded_pdf([1, 2, 3, 4], ballast))
    document.new_attachment(name).set_data(coded_pdf([9]))
    document.save(file := io.BytesIO())
    return data_url(file.getvalue())


def test_attached_documents_are_reported_but_an_invoices_xml_twin_is_not(rig, platform):
    result = rig.parse(with_attachment("März.pdf"))
    assert codes(result) == ["attachments_unread"]
    assert result["complete"] is False
    assert "März.pdf" in result["warnings"][0]["message"]
    assert rig.parse(with_attachment("factur-x.xml"))["complete"]
    pinned = "/Annots [<< /Subtype /FileAttachment /FS << /F (a.pdf) >> /Rect [0 0 9 9] >>]"
    result = rig.parse(data_url(raw_pdf(LABEL, FONT, page=pinned)))
    assert codes(result) == ["attachments_unread"]
    assert result["complete"] is False
    platform.start_worker(ENGINE_URL=rig.url, USE_GLMOCR_SDK="off")
    with Client(platform.url) as client:
        for ballast in (0, 100_000):
            result = client.parse(with_attachment("a.pdf", ballast))
            assert codes(result) == ["attachments_unread"]
            assert result["complete"] is False


def test_padding_is_ignored_but_does_not_hide_a_cut(rig):
    padded = coded_pdf([1]) + bytes(3 << 20)
    assert rig.parse(data_url(padded), sha256=hashlib.sha256(padded).hexdigest())["markdown"] == "code 1"
    assert "cut off" in rig.run(data_url(coded_pdf([1, 2])[:1500] + bytes(3 << 20)))["error"]
