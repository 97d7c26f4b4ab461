"""The names in zip files."""

import struct
import zlib

import pytest

from stand_ins.containers import zip_file, zip_with_names
from tests.commands import markdown_files, png, run
from tests.inputs.runs import read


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
