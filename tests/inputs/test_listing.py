"""Whatever a folder holds: links, odd names and our own results."""

import os
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest

from stand_ins import boxes
from stand_ins.containers import zip_file
from stand_ins.platform import WITH_BOXES
from tests.commands import COMMAND, markdown_files, png, report, run, write
from tests.inputs.runs import passed_over


def test_results_may_be_written_among_their_sources(engine):
    write("in/a.zip", zip_file({"a.png": png(1)}))
    for _ in range(2):
        assert run("parse", "in", "-o", "in", "--pdf").returncode == 0
    assert (markdown_files("in"), len(engine.questions)) == ({"a.zip.contents/a.png.md": "code 1"}, 1)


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


@pytest.mark.slow
def test_an_ascii_locale_prints_the_result_and_unpacks_any_name(engine):
    write("ü.zip", zip_file({"größe.png": png(1)}))
    write("a.png", 1)
    engine.answer = lambda _: "Größe 中文"
    ascii_locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert subprocess.check_output([COMMAND, "parse", "a.png"], env=ascii_locale).decode() == "Größe 中文\n"
    for command in (["parse", "ü.zip", "-o", "out"], ["view", "out"]):
        subprocess.check_output([COMMAND, *command], env=ascii_locale)
    assert markdown_files() == {"ü.zip/größe.png.md": "Größe 中文"}
