import json
from pathlib import Path

import pypdfium2 as pdfium
import pytest

from image_input import decode_data_url
from stand_ins import true_invoices
from stand_ins.e_invoices import ubl, with_xml
from stand_ins.pages import data_url
from stand_ins.papers import as_pdf, invoice
from tests.commands import png, report, run, write
from tests.papers import extracted, warning
from tests.rig import Rig, codes

SHEETS = invoice(7)
VALUES, PDF = SHEETS[0].values, as_pdf(SHEETS)


@pytest.fixture(scope="module")
def module_rig():
    with Rig(check_ink=True, use_glmocr_sdk=False) as rig:
        yield rig


def extractions(engine):
    return [each for each in engine.questions if "response_format" in each.body]


@pytest.mark.parametrize("content", [with_xml(PDF, ubl(VALUES)), ubl(VALUES, [("a.pdf", PDF)])], ids=["in", "around"])
def test_the_values_are_the_xmls_and_are_found_on_the_pages(rig, content):
    result = extracted(rig, SHEETS, content=content)
    assert (result["verdict"], result["values_from"]) == ("verified", "xml")
    assert result["data"]["total"] == VALUES["total"]
    assert result["evidence"]["/total"]["page"] == 1
    assert extractions(rig.engine) == []


def test_a_total_or_a_row_that_differs_on_the_pages_is_a_doubt(rig):
    first, *others = VALUES["items"]
    less = {name: round(VALUES[name] - first["amount"], 2) for name in ("net", "total")}
    result = extracted(rig, SHEETS, content=with_xml(PDF, ubl(VALUES | less | {"items": others})))
    assert result["data"]["total"] == less["total"]
    assert {each.get("pointer") for each in result["warnings"]} >= {"/net", "/total"}
    assert first["description"] in warning(result, "row_missing")["message"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "iso-8859-2"])
def test_bare_xml_needs_no_model_in_any_encoding(rig, encoding):
    prologue = f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>\r\n<!-- {"licence " * 900} -->'
    xml = ubl(VALUES | {"seller": "Łódź & Syn"}, prologue=prologue).decode().encode(encoding)
    result = rig.run({"url": data_url(xml), "schema": "invoice"})
    assert (result["verdict"], result["data"]["seller"]) == ("verified", "Łódź & Syn")
    assert rig.engine.questions == []


def test_bare_xml_is_parsed_from_pages_that_show_all_its_text(rig, fonts):
    xml = ubl(VALUES | {"seller": "Łódź Ζευς"})
    result = rig.parse(data_url(xml), pdf=True)
    text = " ".join(each.get_textpage().get_text_range() for each in pdfium.PdfDocument(decode_data_url(result["pdf"])))
    assert "RegistrationName: Łódź Ζευς" in text
    assert f"TaxInclusiveAmount: {VALUES['total']} (currencyID: EUR)" in text
    assert result["complete"]


def test_an_entity_is_never_followed(rig, files, tmp_path):
    (secret := tmp_path / "secret").write_text("the secret")
    entities = f'<!ENTITY a SYSTEM "{secret.as_uri()}"><!ENTITY % b SYSTEM "{files.url}/b.dtd">%b;'
    xml = ubl(VALUES | {"invoice_number": "&a;"}, prologue=f"<!DOCTYPE Invoice [{entities}]>")
    result = rig.run({"url": data_url(xml), "schema": "invoice"})
    assert result["code"] == "corrupt_document"
    assert "DOCTYPE" in result["error"]
    assert not files.hits


@pytest.mark.parametrize(
    ("xml", "cause"),
    [(ubl(VALUES)[:-40], "cut off"), (ubl(VALUES | {"total": "1,5"}), "BT-112"), (ubl(VALUES | {"date": "x"}), "'x'")],
)
def test_damaged_xml_fails_alone_and_is_a_doubt_in_a_pdf(rig, xml, cause):
    assert cause in rig.run({"url": data_url(xml), "schema": "invoice"})["error"]
    result = extracted(rig, SHEETS, content=with_xml(PDF, xml))
    assert codes(result) == ["e_invoice_unread"]
    assert result["data"]["total"] == VALUES["total"]


def test_a_field_that_names_no_term_is_read_by_the_model(rig):
    fields = {"total": {"type": "number", "x-en16931": "BT-112"}, "order": {"type": "string"}}
    (sheets := invoice(7))[0].values |= {"order": "77413", "total": VALUES["net"]}
    result = extracted(rig, sheets, {"type": "object", "properties": fields}, content=with_xml(PDF, ubl(VALUES)))
    assert result["data"] == {"total": VALUES["total"], "order": "77413"}


def test_a_folder_has_one_result_for_each_and_reads_what_else_they_carry(model, engine):
    write("in/hybrid.pdf", with_xml(model.knows(SHEETS), ubl(VALUES)))
    write("in/bare.xml", ubl(invoice(8)[0].values, [("note.png", png(1))]))
    write("in/other.xml", b"<notes/>")
    run("extract", "in", "-o", "out", "--schema", "invoice", "--split-on", "invoice_number")
    assert [each["name"] for each in report()["documents"]] == ["bare.xml", "bare.xml/1 note.png", "hybrid.pdf"]
    for name in ("bare.xml", "hybrid.pdf"):
        (document,) = json.loads(Path(f"out/{name}.extract.json").read_text())["documents"]
        assert (document["values_from"], document["verdict"]) == ("xml", "verified")


def test_the_public_samples_give_the_fields_of_their_xml(rig, shared):
    paths = sorted((shared / "invoices/electronic").iterdir())
    assert len(paths) == 8
    for path in paths:
        xml = (
            bytes(pdfium.PdfDocument(path).get_attachment(0).get_data()) if path.suffix == ".pdf" else path.read_bytes()
        )
        result = rig.run({"url": str(path), "schema": "invoice", "evidence": False})
        assert true_invoices.main_values_of(result["data"]) == true_invoices.main_values_of_xml(xml)
        assert result["warnings"] == []
