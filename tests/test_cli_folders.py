"""Whatever a folder holds: containers, office files, links and odd names."""

import io
import os
import shutil
import subprocess
from pathlib import Path
from urllib.parse import unquote

import openpyxl
import pypdf
import pytest

from stand_ins import boxes
from stand_ins.containers import email, open_document, portfolio, word_file, zip_file
from stand_ins.pages import coded_pdf
from stand_ins.platform import WITH_BOXES
from stand_ins.scripted_vllm import is_running
from stand_ins.servers import eventually
from tests.commands import COMMAND, markdown_files, png, report, run, write


def errors():
    return {row["name"]: row["error"] for row in report()["documents"] if row["state"] != "complete"}


def passed_over():
    return {each["source"].partition("/in/")[2]: each["reason"] for each in report()["passed_over"]}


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
    assert passed_over().keys() == {
        *("box.zip/notes.txt", "box.zip/__MACOSX/._b.png", "mail.eml/body.txt", "mail.eml/forwarded.eml/body.txt")
    }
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
        "bomb.zip/large.png": "MAX_UNPACKED_MB",
        "cut.zip": "cut off",
        "flipped.zip/a.png": "damaged",
        "cut.eml/the rest of the email": "cut off",
    }
    assert {name: hint in errors()[name] for name, hint in expected.items()} == dict.fromkeys(expected, True)
    assert markdown_files() == {"bomb.zip/small.png.md": "code 3", "cut.eml/a.png.md": "code 4"}


def test_results_may_be_written_among_their_sources(engine):
    write("in/a.zip", zip_file({"a.png": png(1)}))
    for _ in range(2):
        assert run("parse", "in", "-o", "in", "--pdf").returncode == 0
    assert (markdown_files("in"), len(engine.questions)) == ({"a.zip.contents/a.png.md": "code 1"}, 1)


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


def test_every_file_that_is_passed_over_has_its_reason(engine):
    names = ["in/paper.figures/a.png", "elsewhere/b.png", "in/drafts/c.png", "in/x/D.TIF", "in/.d.png", "in/~$a.docx"]
    for number, name in enumerate(names):
        write(name, number)
    write("in/old.rar", b"Rar!")
    for link, target in {"in/linked": "../elsewhere", "in/loop": ".", "in/gone": "nowhere"}.items():
        os.symlink(target, link)
    os.mkfifo("in/pipe.pdf")
    done = run("parse", "in", "-o", "out", "--exclude", "drafts/", "--exclude", "*.tif")
    assert (done.returncode, markdown_files()) == (0, {"paper.figures/a.png.md": "code 0", "linked/b.png.md": "code 1"})
    hints = {"drafts": "--exclude drafts/", "x/D.TIF": "--exclude *.tif", ".d.png": "hidden", "~$a.docx": "lock"}
    hints |= {"old.rar": "Unpack", "loop": "read already", "gone": "broken link", "pipe.pdf": "regular"}
    assert {name: hints[name] in reason for name, reason in passed_over().items()} == dict.fromkeys(hints, True)
    assert all(f"/in/{name}: " in done.stderr for name in hints)


@pytest.mark.parametrize("is_local", [True, False])
def test_any_name_is_read_saved_and_viewed(engine, platform, is_local):
    names = [
        os.fsdecode(b"caf\xe9.png"),
        "scan.png",
        "scan.png ",
        "n" * 247 + ".png",
        "ü" * 125,
        "report",
        "index",
        "a\nb#%41.png",
    ]
    for number, name in enumerate(names):
        write(f"in/{name}", number)
    command = ["parse", "in", "-o", "out"]
    if not is_local:
        boxes.record("boxes", [boxes.region((0, 0, 1000, 1000)), boxes.region((0, 300, 300, 500), "image")])
        platform.start_worker(command=WITH_BOXES, ENGINE_URL=engine.url, LAYOUT_MODEL=Path("boxes").absolute())
        command += ["--endpoint", platform.url]
    for _ in range(2):
        assert run(*command).returncode == 0
    texts = markdown_files()
    assert sorted(text[:6] for text in texts.values()) == [f"code {number}" for number in range(len(names))]
    assert (texts["scan.png .md"][:6], len(engine.questions), len(report()["documents"])) == ("code 2", 8, 8)
    links = [unquote(text.partition("![](")[2][:-1]) for text in texts.values()]
    assert is_local or all(Path("out", link).is_file() for link in links)
    assert run("view", "out").returncode == 0


def test_an_ascii_locale_prints_the_result_and_unpacks_any_name(engine):
    write("ü.zip", zip_file({"größe.png": png(1)}))
    write("a.png", 1)
    engine.answer = lambda _: "Größe 中文"
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([COMMAND, "parse", "a.png"], env=ascii_locale).decode() == "Größe 中文\n"
    for command in (["parse", "ü.zip", "-o", "out"], ["view", "out"]):
        subprocess.check_output([COMMAND, *command], env=ascii_locale)
    assert markdown_files() == {"ü.zip/größe.png.md": "Größe 中文"}
