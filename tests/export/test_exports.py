"""Formats from a folder's stored pages, and page labels."""

import io
from pathlib import Path

import docx
import pypdf

from ocr_worker.client import Client
from stand_ins.pages import coded_pdf, data_url
from tests.commands import run, write


def test_a_folder_makes_them_from_its_stored_pages(engine):
    write("a.pdf", coded_pdf([1, 2]))
    run("parse", "a.pdf", "-o", "out")
    engine.questions.clear()
    assert run("parse", "a.pdf", "-o", "out", "--formats", "text,docx,hocr,alto").returncode == 0
    assert engine.questions == []
    assert [each.text for each in docx.Document("out/a.pdf.docx").paragraphs if each.text] == ["code 1", "code 2"]
    assert all("code" in Path(f"out/a.pdf.{ending}").read_text() for ending in ("txt", "hocr", "alto.xml"))


def test_page_labels_reach_pages_and_chunks_also_when_the_client_cuts_the_file(rig, server):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(coded_pdf(range(6))))
    writer.set_page_label(0, 1, "/r", start=3)
    writer.set_page_label(2, 5, "/D", "A-")
    writer.write(file := io.BytesIO())
    with Client(server.url, api_key="first") as client:
        results = [
            rig.parse(data_url(file.getvalue()), pages="2,5", chunks=True),
            client.parse(file.getvalue(), pages="2,5", chunks=True),
        ]
    for result in results:
        assert [each["label"] for each in result["page_info"]] == result["chunks"][0]["page_labels"] == ["iv", "A-3"]
    assert "label" not in rig.parse(data_url(coded_pdf([1])))["page_info"][0]
