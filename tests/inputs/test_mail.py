"""Mail as people receive it."""

import base64
import quopri
import struct
from email.message import EmailMessage

import pypdf
import pytest

from ocr_worker.client import Client, JobFailed
from ocr_worker.inputs.mail import email_members
from stand_ins.containers import email, outlook_message, pkcs7, winmail, word_file, zip_file
from stand_ins.pages import coded_image, coded_pdf, file_bytes
from tests.commands import markdown_files, png, report, run, write
from tests.inputs.runs import passed_over, read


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


def receipt(text="Total paid 38.90", page=None, pictures=(), **content):
    message = EmailMessage()
    message["From"], message["Date"] = "Müller <shop@example.org>", "Tue, 05 May 2026 10:00:00 +0000"
    message["Subject"] = "Receipt <b>66130</b>"
    message.set_content(text, **content)
    if page:
        message.add_alternative(page, subtype="html")
        for name, size in pictures:
            picture = file_bytes(coded_image(1, size))
            message.get_payload()[1].add_related(picture, "image", "png", cid=f"<{name}>", filename=f"{name}.png")
    return message


def printed(name):
    """The text of the PDF that a message was converted to."""
    return " ".join(
        " ".join(each.extract_text() for each in pypdf.PdfReader(f"out/{name}.searchable.pdf").pages).split()
    )


@pytest.mark.long
def test_an_emails_own_text_is_a_document_and_loads_nothing(engine, libreoffice, files):
    libreoffice("writer")
    outside, wide = files.add("a.png", png(1)), "".join(f"<td nowrap width=400>cell {each}</td>" for each in range(6))
    page = (
        f'<link rel=stylesheet href="{outside}"><body background="{outside}"><p style="background: url({outside})">'
        f'Total paid 38.90 €</p><img src="{outside}" alt="Banner"><iframe src="{outside}"></iframe>'
        f"<table width=3000><tr>{wide}</tr></table>"
        '<ol type="a"><li>One<li value="5">Five</ol>'
        '<img src="cid:logo"><img src="cid:seal" width=60><img src="cid:photo">'
    )
    pictures = [("logo", (400, 120)), ("seal", (800, 800)), ("photo", (800, 600))]
    write("in/page.eml", receipt("Only the poor version", page, pictures).as_bytes())
    write("in/1767225600", receipt("Grüße: 38.90 €", charset="cp1252").as_bytes().replace(b"cp1252", b"iso-8859-1"))
    streams = {"1000001F": "Total paid 38.90", "0037001F": "Receipt 66130", "0C1A001F": "Müller"}
    streams = {f"__substg1.0_{tag}": text.encode("utf-16-le") for tag, text in streams.items()}
    sent = {"__properties_version1.0": bytes(32) + struct.pack("<IIQ", 0x00390040, 0, 134224488000000000)}
    write("in/outlook.msg", outlook_message({}, streams=streams | sent))
    engine.answer = lambda _: "text"
    assert run("parse", "in", "-o", "out", "--pdf").returncode == 0
    names = ["1767225600/message.html", "outlook.msg/message.html", "page.eml/message.html", "page.eml/photo.png"]
    assert sorted(markdown_files()) == [f"{each}.md" for each in names]
    head = "From: Müller <shop@example.org> Date: Tue, 05 May 2026 10:00:00 +0000 Subject: Receipt <b>66130</b>"
    assert f"{head} Grüße: 38.90 €" in printed(names[0])
    assert "From: Müller Date: Tue, 05 May 2026 10:00:00 +0000 Subject: Receipt 66130 Total" in printed(names[1])
    assert f"{head} Total paid 38.90 € Banner {' '.join(f'cell {n}' for n in range(6))}" in printed(names[2])
    assert "a. One e. Five" in printed(names[2])
    assert files.hits == []


SHOWN = {
    'Name<input value="Ada &lt;b>"><input type=hidden value=x><input type=PASSWORD value=x>': "Name Ada <b>",
    "<input type=checkbox checked>Yes<input type=radio>No<input type=checkbox class=menu>": "☑ Yes ☐ No",
    "<select><option>Red<option selected>Blue</select><select><option>S<option>M</select>": "Blue S",
    "<textarea>10</textarea><button>11</button><input type=submit value=12>": "10 11 12",
    "<section>20</section><address>21</address><header>22</header><footer>23</footer>24": "20 21 22 23 24",
    '<div class=row><span>30</span><b>31</b></div><a style="DISPLAY : block">32</a>33': "30 31 32 33",
    '<span style="float: right">40</span>41<span style="display: inline-block">42</span>': "40 4142",
    "<svg><title>x</title><svg><text>50</text></svg><text>5<tspan>1</tspan></text></svg>": "50 51",
    "<math><mi>y</mi><mo>=</mo><mn>60</mn></math>": "y = 60",
    '<table><tr><td style="display: block">70<td style="display: block">71</table>': "70 71",
}


@pytest.mark.long
def test_what_a_browser_shows_of_an_email_is_kept_and_stays_apart(engine, libreoffice):
    libreoffice("writer")
    page = "<style>.row, body {display: flex} .menu {display: none !important}</style>"
    write("in/m.eml", receipt(page=page + "".join(f"<div>{each}</div>" for each in SHOWN)).as_bytes())
    engine.answer = lambda _: "text"
    assert run("parse", "in", "-o", "out", "--pdf").returncode == 0
    assert printed("m.eml/message.html").partition("66130</b> ")[2] == " ".join(SHOWN.values())


@pytest.mark.long
def test_words_stay_struck_however_the_html_says_so(engine, libreoffice, checking):
    libreoffice("writer")
    sheet = "<!-- /* p {text-decoration: line-through} */ @media screen {.old, #gone {text-decoration: LINE-THROUGH}}"
    ways = [
        "<del>one</del>",
        '<font style="text-decoration: line-through">two</font>',
        '<span style="text-decoration-line: line-through"><b>three</b></span>',
        '<span class="x old">four</span>',
        '<span class="old" style="text-decoration: none">five</span>',
    ]
    page = f"<style>{sheet} p:unknown {{text-decoration: line-through}} --></style><p>Pay {' or '.join(ways)}</p>"
    write("in/m.eml", receipt(page=page).as_bytes())
    engine.answer = lambda _: "Pay one or two or three or four or five"
    assert run("parse", "in", "-o", "out").returncode == 0
    assert markdown_files()["m.eml/message.html.md"].endswith("Pay ~~one~~ or ~~two~~ or ~~three~~ or ~~four~~ or five")


@pytest.mark.parametrize(
    ("text", "is_read"), [("The invoice of 03.10.2026 is attached.", False), ("Paid: 38.90", True)]
)
def test_an_extraction_passes_over_a_cover_note(engine, libreoffice, text, is_read):
    libreoffice("writer")
    write("in/m.eml", email({"a.png": png(1)}, text).as_bytes())
    printed = run("extract", "in", "-o", "out", "--schema", "invoice", "--dry-run")
    assert f"To read: {1 + is_read} document" in printed.stdout
    assert ("names no amount" in printed.stderr) != is_read


def test_without_libreoffice_the_attachments_are_read_and_a_text_alone_fails(engine, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write("in/alone.eml", receipt().as_bytes())
    assert read("m.eml", email({"a.png": png(1)}, "Here it is.").as_bytes()).returncode == 1
    assert markdown_files() == {"m.eml/a.png.md": "code 1"}
    assert "Install LibreOffice" in failures()["alone.eml/message.html"]
    assert "Install LibreOffice" in passed_over()["m.eml/message.html"]


def test_the_kind_of_line_ends_changes_nothing(tmp_path):
    content, pages = receipt("Garden hose " * 20 + "38.90", cte="quoted-printable").as_bytes(), set()
    for end in (b"\n", b"\r\n", b"\r"):
        (path := tmp_path / "m.eml").write_bytes(content.replace(b"\n", end))
        email_members(path, path.name)[0].write_to(path)
        pages.add(path.read_text())
    assert ["38.90" in each for each in pages] == [True]


def test_a_text_in_another_character_set_than_it_names_fails_alone(engine):
    content = email({"a.png": png(1)}, "Gruss").as_bytes().replace(b"Gruss", "Grüße".encode("cp1252"))
    assert read("m.eml", content).returncode == 1
    assert markdown_files() == {"m.eml/a.png.md": "code 1"}
    assert "character set" in failures()["m.eml/message.html"]


@pytest.mark.parametrize(
    "content",
    [receipt().as_bytes(), outlook_message({}), winmail(TWO), zip_file({"a.png": png(1)}), word_file("Dear"), None],
    ids=["eml", "msg", "winmail", "zip", "docx", "a folder"],
)
def test_parse_names_the_call_that_takes_what_it_does_not(engine, tmp_path, content):
    with Client() as client, pytest.raises(JobFailed, match="parse_folder"):
        client.parse(content or tmp_path)
