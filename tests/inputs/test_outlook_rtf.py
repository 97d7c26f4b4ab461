"""An email's text that Outlook keeps in RTF."""

import html
import struct
from pathlib import Path

import pytest
from compressed_rtf import compress

from ocr_worker.inputs.mail import email_members
from stand_ins.containers import outlook_message, winmail
from tests.commands import markdown_files, png, report, run, write
from tests.inputs.runs import read

FONTS = r"{\fonttbl{\f0\fswiss Arial;}{\f1\fswiss\fcharset204 Arial;}{\f2\fnil\fcharset128 Gothic;}}"
AROUND_HTML = r"{\rtf1\ansi\ansicpg1252\fromhtml1\deff0" + FONTS + r"{\colortbl;\red0\green0\blue0;}%s}"
RICH_TEXT = r"{\rtf1\ansi\ansicpg1252\deff0" + FONTS + r"{\*\generator An editor;}%s}"
STRUCK_IN_HTML = (
    r"{\*\htmltag64 <p>}We shall {\*\htmltag84 <s>}\htmlrtf {\strike \htmlrtf0 not\htmlrtf }\htmlrtf0 "
    r"{\*\htmltag92 </s>} pay 38.90{\*\htmltag72 </p>}"
)
STRUCK = r"\pard We shall {\strike not} pay 38.90\par"


def packed(rtf):
    return compress(rtf.encode())


def message(rtf, plain="We shall not pay 38.90", is_current=True, attachments=None):
    texts = {"1000001F": plain, "0037001F": r"Grüße {\par}"}
    streams = {f"__substg1.0_{tag}": text.encode("utf-16-le") for tag, text in texts.items() if text}
    streams["__properties_version1.0"] = bytes(32) + struct.pack("<IIQ", 0x0E1F000B, 0, is_current)
    return outlook_message(attachments or {}, streams=streams | {"__substg1.0_10090102": rtf})


def own_text(content, name="m.msg"):
    """By the name of each file that the email gives."""
    write(name, content)
    texts = {}
    for member in email_members(Path(name), name):
        member.write_to(Path("member"))
        texts[member.name] = html.unescape(Path("member").read_text(errors="replace"))
    return texts


@pytest.mark.long
def test_struck_words_stay_struck_and_the_subject_comes_first(engine, libreoffice, checking):
    libreoffice("writer")
    write("in/html.msg", message(packed(AROUND_HTML % STRUCK_IN_HTML)))
    write("in/rich.msg", message(packed(RICH_TEXT % STRUCK)))
    write("in/winmail.dat", winmail({}, packed(RICH_TEXT % STRUCK)))
    engine.answer = lambda _: "We shall not pay 38.90"
    assert run("parse", "in", "-o", "out").returncode == 0
    texts = markdown_files()
    assert sorted(texts) == ["html.msg/message.html.md", "rich.msg/message.rtf.md", "winmail.dat/message.rtf.md"]
    assert all(each.endswith("We shall ~~not~~ pay 38.90") for each in texts.values()), texts
    assert texts["rich.msg/message.rtf.md"] == texts["html.msg/message.html.md"]
    assert "Grüße {" in texts["rich.msg/message.rtf.md"]


@pytest.mark.parametrize(
    ("rtf", "text"),
    [
        (r"Gr\'fc\'dfe \'80 5", "Grüße € 5"),
        (r"{\f1 \'d1\'f7\'e5\'f2} \'e9", "Счет é"),
        (r"\htmlrtf\f1\htmlrtf0 \'d1\plain \'e9", "Сé"),
        ("{\\f2 \\'95\\\\\\'8e\r\n\\'a6}", "表示"),
        (r"\u8364?5 \u8364\'805 {\uc0\u8364 5} {\uc2\u26085\'93\'fa5}", "€5 €5 €5 日5"),
        (r"\u-10179?\u-8704?", "😀"),
        (r"1{\*\htmltag84 &lt;}\htmlrtf <\htmlrtf0 2 \{a\}", "1<2 {a}"),
        (r"1\htmlrtf {\field{\*\fldinst HYPERLINK x}{\fldrslt\htmlrtf0 2\htmlrtf }}\htmlrtf0 3", "123"),
        (r"1{\*\mhtmltag84 <b>}{\pict\bin3 }}}}2\endash 3", "12–3"),
    ],
)
def test_the_wrapped_html_has_every_character_once(engine, rtf, text):
    assert f"<div>{text}</div>" in own_text(message(packed(AROUND_HTML % rtf)))["message.html"]


def test_wrapped_plain_text_is_not_taken_for_html(engine):
    rtf = (AROUND_HTML % r"\pard <b>one\par two").replace(r"\fromhtml1", r"\fromtext")
    assert "<tt><b>one<br>two</tt>" in own_text(winmail({}, packed(rtf)), "winmail.dat")["message.html"]


@pytest.mark.parametrize(("plain", "text"), [("The newer text", "The newer text"), ("", "The older text")])
def test_rtf_that_is_out_of_date_counts_only_if_it_is_all_there_is(engine, plain, text):
    content = message(packed(AROUND_HTML % "The older text"), plain, is_current=False)
    assert text in own_text(content)["message.html"]


@pytest.mark.parametrize(("rtf", "names"), [(r"\pard\par", []), (r"\pard{\*\shppict{\pict 00}}", ["message.rtf"])])
def test_rich_text_is_a_document_only_if_it_has_words_or_a_picture(engine, rtf, names):
    assert list(own_text(winmail({"a.png": png(1)}, packed(RICH_TEXT % rtf)), "winmail.dat")) == ["a.png", *names]


def test_damaged_rtf_fails_alone_and_says_why(engine):
    content = message(packed(RICH_TEXT % STRUCK)[:-9], "", attachments={"a.png": png(1)})
    assert read("m.msg", content).returncode == 1
    assert markdown_files() == {"m.msg/a.png.md": "code 1"}
    assert ["formatted text is damaged" in each["error"] for each in report()["documents"] if each.get("error")] == [
        True
    ]
