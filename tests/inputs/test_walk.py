"""Zip files, emails and PDFs that hold documents."""

import os
from pathlib import Path

from stand_ins.containers import email, portfolio, zip_file
from stand_ins.pages import coded_pdf
from tests.commands import markdown_files, png, run, write
from tests.inputs.runs import errors, passed_over


def test_zips_emails_and_portfolios_are_folders_and_are_read_once(engine):
    forwarded = email({"März.png": png(3)})
    write("in/box.zip", zip_file({"a/b.png": png(1), "notes.txt": "x", "__MACOSX/._b.png": "x", "broken.pdf": "junk"}))
    write("in/mail.eml", email({"inner.zip": zip_file({"scan": png(2)}), "": forwarded}).as_bytes())
    write("in/set.pdf", portfolio(coded_pdf([4]), {"part.pdf": coded_pdf([5, 6])}))
    assert run("parse", "in", "-o", "out").returncode == 1
    assert markdown_files() == {
        "box.zip/a/b.png.md": "code 1",
        "mail.eml/inner.zip/scan.md": "code 2",
        "mail.eml/forwarded.eml/März.png.md": "code 3",
        "set.pdf.md": "code 4",
        "set.pdf/part.pdf.md": "code 5\n\ncode 6",
    }
    assert list(errors()) == ["box.zip/broken.pdf"]
    assert passed_over().keys() == {*("box.zip/notes.txt", "box.zip/__MACOSX/._b.png")}
    engine.questions.clear()
    run("parse", "in", "-o", "out")
    assert (engine.questions, run("view", "out").returncode) == ([], 0)
    assert Path("out/set.pdf/part.pdf.html").read_text().count("<img") == 2

    engine.answer = lambda _: "corrected"
    assert run("parse", "in/mail.eml/inner.zip/scan", "-o", "out", "--rotate", "180").returncode == 0
    assert (len(engine.questions), markdown_files()["mail.eml/inner.zip/scan.md"]) == (1, "corrected")
    assert "no such document" in run("parse", "in/box.zip/none.png", "-o", "out").stderr


def test_no_members_name_leads_outside_or_takes_anothers_place(engine, tmp_path):
    names = ["../../up.png", f"{tmp_path}/absolute.png", "..\\..\\win.png", "C:\\drive.png", "up.png", "UP.png", ".."]
    names += ["n" * 300 + ".png", "/".join(["deep" * 50] * 30) + "/end.png"]
    write("in/a.zip", zip_file([(name, png(number)) for number, name in enumerate(names)]))
    assert run("parse", "in", "-o", "out").returncode == 0
    assert sorted(markdown_files("out/a.zip").values()) == [f"code {number}" for number in range(len(names))]
    assert sorted(os.listdir()) == ["in", "out"]


def test_limits_and_damage_are_named_and_spare_the_rest(engine, monkeypatch):
    nested = png(1)
    for depth in range(5):
        nested = zip_file({"in.zip" if depth else "a.png": nested})
    whole = zip_file({"a.png": png(2)})
    write("in/deep.zip", nested)
    write("in/many.zip", zip_file({f"{number}.txt": "" for number in range(11)}))
    write("in/bomb.zip", zip_file({"small.png": png(3), "large.png": bytes(2_000_000)}))
    write("in/cut.zip", whole[:-30])
    write("in/flipped.zip", whole[:60] + bytes(8) + whole[68:])
    write("in/cut.eml", email({"a.png": png(4), "b.png": png(5)}).as_bytes()[:-400])
    monkeypatch.setenv("MAX_UNPACKED_FILES", "10")
    monkeypatch.setenv("MAX_UNPACKED_MB", "1")
    assert run("parse", "in", "-o", "out").returncode == 1
    expected = {
        "deep.zip": "more than 4 deep",
        "many.zip": "MAX_UNPACKED_FILES",
        "bomb.zip": "MAX_UNPACKED_MB",
        "cut.zip": "cut off",
        "flipped.zip/a.png": "damaged",
        "cut.eml/the rest of the email": "cut off",
    }
    assert {name: hint in errors()[name] for name, hint in expected.items()} == dict.fromkeys(expected, True)
    assert markdown_files() == {"bomb.zip/small.png.md": "code 3", "cut.eml/a.png.md": "code 4"}


def test_a_container_over_the_size_limit_gets_one_refusal(engine, monkeypatch):
    write("in/a.zip", zip_file({f"{number}.png": bytes(400_000) for number in range(12)}))
    monkeypatch.setenv("MAX_UNPACKED_MB", "1")
    assert run("parse", "in", "-o", "out").stderr.count("MAX_UNPACKED_MB") == 1


def test_a_mail_with_too_many_parts_is_refused_before_it_is_parsed(engine, monkeypatch):
    head = b'Subject: many\r\nContent-Type: multipart/mixed; boundary="b"\r\n\r\n'
    write("in/a.eml", head + b"--b\r\nContent-Type: image/png\r\n\r\nx\r\n" * 60_000 + b"--b--\r\n")
    monkeypatch.delattr("email.message_from_bytes")
    assert "its 60,000 files or more pass MAX_UNPACKED_FILES" in run("parse", "in", "-o", "out").stderr
