"""Mail as people receive it."""

import base64
import quopri

import pytest

from stand_ins.containers import email, outlook_message, pkcs7, winmail
from stand_ins.pages import coded_pdf
from tests.commands import markdown_files, png, report
from tests.inputs.runs import read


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
