"""Mail, zip files and office files as people receive them."""

import base64
import io
import json
import quopri
import struct
import zlib
from pathlib import Path

import openpyxl
import pypdfium2 as pdfium
import pytest

from stand_ins.containers import email, outlook_message, pkcs7, winmail, word_file, zip_file, zip_with_names
from stand_ins.pages import coded_pdf
from tests.commands import markdown_files, png, report, run, write
from tests.rig import codes


def read(name, content, *flags):
    write(f"in/{name}", content)
    return run("parse", "in", "-o", "out", "--no-check-ink", *flags)


def failures():
    return {row["name"]: row["error"] for row in report()["documents"] if row["state"] == "failed"}


def forwarded(encoding, encode):
    head = "Subject: Fwd\nContent-Type: multipart/mixed; boundary=x\n\n--x\n"
    head += f"Content-Type: message/rfc822\nContent-Transfer-Encoding: {encoding}\n\n"
    return head.encode() + encode(email({"a.png": png(1)}).as_bytes()) + b"\n--x--\n"


TWO = {"a.pdf": coded_pdf([1]), "März.pdf": coded_pdf([2])}


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("m.eml", email({"winmail.dat": winmail(TWO)}).as_bytes(), ["winmail.dat/a.pdf", "winmail.dat/März.pdf"]),
        ("winmail.dat", winmail(TWO), ["a.pdf", "März.pdf"]),
        (
            "m.msg",
            outlook_message({"a.png": png(1), "Fwd": {"b.pdf": coded_pdf([2], ballast=5000)}}),
            ["a.png", "Fwd/b.pdf"],
        ),
        ("m.msg", outlook_message({"smime.p7m": email({"a.png": png(1)}).as_bytes()}), ["smime.p7m/a.png"]),
        ("m.msg", outlook_message({"": email({"a.png": png(1)}).as_bytes()}, "multipart/signed"), ["attachment/a.png"]),
        ("m.msg", outlook_message({"": coded_pdf([1])}, "application/pdf"), ["attachment.pdf"]),
        (
            "m.eml",
            email({"smime.p7m": pkcs7(email(TWO).as_bytes())}).as_bytes(),
            ["smime.p7m/a.pdf", "smime.p7m/März.pdf"],
        ),
        ("bill.pdf.p7m", pkcs7(coded_pdf([1])), ["bill.pdf"]),
        ("m.eml", forwarded("base64", base64.encodebytes), ["forwarded.eml/a.png"]),
        ("m.eml", forwarded("base64", bytes), ["forwarded.eml/a.png"]),
        ("m.eml", forwarded("quoted-printable", quopri.encodestring), ["forwarded.eml/a.png"]),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_every_attachment_is_read(engine, name, content, expected):
    assert read(name, content).returncode == 0
    assert markdown_files() == {f"{name}/{each}.md": f"code {number}" for number, each in enumerate(expected, 1)}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("smime.p7m", pkcs7(b"secret", encrypted=True), "it is encrypted"),
        ("smime.p7m", pkcs7(coded_pdf([2]))[:-200], "it is damaged"),
        ("winmail.dat", winmail({"b.txt": bytes(900)})[:-300], "cut off"),
        ("b.msg", outlook_message({"a.png": png(1)})[:700], "damaged"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_what_cannot_be_opened_fails_alone_and_says_why(engine, name, content, cause):
    assert read("m.eml", email({"a.png": png(1), name: content}).as_bytes()).returncode == 1
    assert markdown_files() == {"m.eml/a.png.md": "code 1"}
    assert [cause in each for each in failures().values()] == [True]


def unicode_path(stored, name):
    field = b"\1" + struct.pack("<I", zlib.crc32(stored)) + name.encode()
    return struct.pack("<HH", 0x7075, len(field)) + field


def test_a_zip_files_names_are_read_in_the_code_page_that_they_have(engine, monkeypatch):
    names = [
        ("Verträge/März.png".encode(), b""),
        (b"gr\x81n.png", b""),
        (b"????.png", unicode_path(b"????.png", "Счёт.png")),
    ]
    names += [(b"renamed.png", unicode_path(b"other.png", "stale.png")), ("価格表.png".encode("cp932"), b"")]
    read("z.zip", zip_with_names(names, png))
    found = {text: name for name, text in markdown_files("out/z.zip").items()}
    assert [found[f"code {each}"] for each in range(4)] == [
        "Verträge/März.png.md",
        "grün.png.md",
        "Счёт.png.md",
        "renamed.png.md",
    ]
    assert "code 4" in found
    monkeypatch.setenv("ZIP_ENCODING", "shift-jis")
    run("parse", "in", "-o", "japanese")
    assert markdown_files("japanese/z.zip")["価格表.png.md"] == "code 4"
    monkeypatch.setenv("ZIP_ENCODING", "klingon")
    assert "ZIP_ENCODING" in run("parse", "in", "-o", "out").stderr


def test_a_result_keeps_the_name_that_an_earlier_release_gave_it(engine, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr("ocr_worker.inputs.containers._name_of", lambda entry, _: entry.filename)
        read("z.zip", zip_with_names([("März.png".encode(), b"")], png))
    assert run("parse", "in", "-o", "out", "--no-check-ink", "--structure").returncode == 0
    assert (list(markdown_files()), len(engine.questions)) == (["z.zip/M├ñrz.png.md"], 1)
    assert run("view", "out").returncode == 0


@pytest.mark.filterwarnings("ignore:Duplicate name")
def test_members_whose_names_collide_each_get_a_result(engine):
    names = ["a.png", "a.png", "A.PNG", "./a.png", "é.png", "e\u0301.png", "b.zip/c.png"]
    read(
        "z.zip",
        zip_file([*((name, png(number)) for number, name in enumerate(names)), ("b.zip", zip_file({"c.png": png(7)}))]),
    )
    assert sorted(markdown_files().values()) == [f"code {number}" for number in range(8)]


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
