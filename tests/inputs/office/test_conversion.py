"""LibreOffice converts office files."""

import io
import json
import shutil
from pathlib import Path

import openpyxl
import pypdf
import pypdfium2 as pdfium
import pytest

from stand_ins import contract
from stand_ins.containers import open_document, word_file, zip_file
from stand_ins.scripted_vllm import is_running
from stand_ins.servers import eventually
from tests.commands import png, run, write
from tests.inputs.runs import errors, read
from tests.rig import codes


@pytest.mark.long
def test_office_files_are_converted_once_and_fetch_nothing(engine, libreoffice, files):
    libreoffice("writer", "calc", "impress")
    workbook = openpyxl.Workbook()
    workbook.active.append(["Quarterly", 12])
    workbook.save(sheet := io.BytesIO())
    frame = '<draw:frame svg:width="9cm" svg:height="3cm">{}</draw:frame>'
    linked = frame.format(f'<draw:image xlink:href="{files.add("a.png", png(1))}"/>')
    slide = frame.format("<draw:text-box><text:p>Agenda</text:p></draw:text-box>")
    write("in/letter.docx", word_file("Dear reader", "Second page"))
    write("in/sheet.xlsx", sheet.getvalue())
    write("in/box.zip", zip_file({"linked.odt": open_document(f"<text:p>Linked {linked}</text:p>")}))
    write("in/talk.odp", open_document(f"<draw:page>{slide}</draw:page>", "presentation"))
    write("in/broken.docx", word_file("x")[:200])
    write("in/text.docx", b"plain words")
    engine.answer = lambda _: "text"
    run("parse", "in", "-o", "out", "--pdf")
    printed = {
        path.name.removesuffix(".searchable.pdf"): " ".join(each.extract_text() for each in pypdf.PdfReader(path).pages)
        for path in Path("out").rglob("*.pdf")
    }
    expected = {"letter.docx": "Second page", "sheet.xlsx": "Quarterly", "linked.odt": "Linked", "talk.odp": "Agenda"}
    assert {name: expected[name] in text for name, text in printed.items()} == dict.fromkeys(expected, True)
    assert (errors().keys(), files.hits) == ({"broken.docx", "text.docx", "box.zip/linked.odt"}, [])
    engine.questions.clear()
    run("parse", "in", "-o", "out", "--pdf")
    assert (engine.questions, run("view", "out/letter.docx.json").returncode) == ([], 0)


def test_conversions_leave_the_cache_of_the_machines_libreoffice_alone(engine, libreoffice, monkeypatch, tmp_path):
    libreoffice("writer")
    (cache := tmp_path / "cache of the machine").mkdir()
    monkeypatch.setenv("UNO_SHARED_PACKAGES_CACHE", cache.as_uri())
    write("a.docx", word_file("Dear reader"))
    engine.answer = lambda _: "Dear reader"
    assert (run("parse", "a.docx").stdout.strip(), list(cache.iterdir())) == ("Dear reader", [])


def test_libreoffice_that_is_missing_or_hangs_is_named(engine, monkeypatch, tmp_path):
    write("a.docx", word_file("x"))
    sleep = shutil.which("sleep")
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "Install LibreOffice" in run("parse", "a.docx").stderr
    write("soffice", f"#!/bin/sh\n{sleep} 600 &\necho $! > pid\nwait\n".encode())
    Path("soffice").chmod(0o755)
    monkeypatch.setenv("OFFICE_TIMEOUT_S", "2")
    assert "OFFICE_TIMEOUT_S" in run("parse", "a.docx").stderr
    eventually(lambda: not is_running(int(Path("pid").read_text())))


def converted(name):
    pages = pdfium.PdfDocument(f"out/{name}.searchable.pdf")
    return [" ".join(page.get_textpage().get_text_bounded().split()) for page in pages]


@pytest.mark.long
def test_office_files_show_their_final_text_and_their_whole_cells(engine, libreoffice):
    libreoffice("writer", "calc")
    engine.answer = lambda _: ""
    changes = '</w:t></w:r><w:del w:id="1" w:author="A"><w:r><w:delText>900</w:delText></w:r></w:del>'
    changes += '<w:ins w:id="2" w:author="A"><w:r><w:t>750</w:t></w:r></w:ins><w:r><w:t>'
    write("in/lease.docx", word_file(f"Rent:{changes}/month"))
    write("in/plain.docx", word_file("Rent"))
    book, remark = openpyxl.Workbook(), "a remark that goes on " * 12 + "to its end"
    book.active.append(["Lower Valley Timber and Fencing", 1234567.89, remark, "last", "hidden"])
    book.active["B1"].number_format, book.active.column_dimensions["E"].hidden = "#,##0.00", True
    book.save(file := io.BytesIO())
    book.active.protection.password = "locked"
    book.save("in/locked.xlsx")
    read("sums.xlsx", file.getvalue(), "--pdf")
    assert converted("lease.docx") == ["Rent:750/month"]
    warned = {
        name: "changes_accepted" in codes(json.loads(Path(f"out/{name}.docx.json").read_text()))
        for name in ("lease", "plain")
    }
    assert warned == {"lease": True, "plain": False}
    assert "1,234,567.89" in converted("locked.xlsx")[0]
    assert "cells_cut_off" in codes(json.loads(Path("out/locked.xlsx.json").read_text()))
    (page,) = converted("sums.xlsx")
    assert sorted(page.split()) == sorted(f"Lower Valley Timber and Fencing 1,234,567.89 {remark} last".split())


@pytest.mark.long
def test_a_word_files_text_comes_out_exact_with_all_that_it_states(engine, libreoffice, checking):
    libreoffice("writer")
    write("in/contract.docx", contract.as_word())
    misread = "\n\n".join(each for each in contract.AS_READ if not each.startswith("Remarks"))
    engine.answer = lambda _: misread.replace("750", "760").replace("carrier", "carner").replace(" fee is", "")
    assert run("parse", "in", "-o", "out", "--strict").returncode == 0
    assert Path("out/contract.docx.md").read_text().strip().split("\n\n") == [
        "Agreement on carriage",
        "The carrier shall ~~not~~ be liable for late delivery. The fee is ~~900~~ 750 for each month.",
        f"Goods arrive within ten days[^1] of the order, as our [price list]({contract.ADDRESS}) says.",
        "☐ I agree to receive offers by email",
        "☑ I have read the terms",
        f"[^1]: {contract.NOTE}",
        "Agreed by phone on 4 May.",
    ]
