"""The ocr-worker command, as a subprocess."""

import asyncio
import json
import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest

from stand_ins import boxes
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_image, coded_pdf, file_bytes
from stand_ins.platform import WITH_BOXES, Platform
from stand_ins.servers import eventually
from tests.commands import COMMAND, markdown_files, run, started, write
from tests.rig import coded_text


def test_one_file_prints_its_markdown(engine):
    write("a.pdf", coded_pdf([1, 2, 3]))
    done = run("parse", "a.pdf", "--pages", "2-")
    assert (done.returncode, done.stdout) == (0, coded_text([2, 3]) + "\n")


def test_a_tree_is_mirrored_and_failures_are_listed(engine, files):
    write("in/a.pdf", coded_pdf([1]))
    for name, content in {
        "in/a.png": 2,
        "in/März 2026/scan": 3,
        "in/notes.txt": b"words",
        "in/login.pdf": b"<html>",
    }.items():
        write(name, content)
    done = run("parse", "in", "-o", "in/out")
    assert markdown_files("in/out") == {"a.pdf.md": "code 1", "a.png.md": "code 2", "März 2026/scan.md": "code 3"}
    assert done.returncode == 1
    assert "failed: login.pdf: unsupported_format: this is a web page" in done.stderr
    assert "3 complete (0 from an earlier run), 0 incomplete, 1 failed" in done.stderr
    write("other/a.png", 4)
    url = files.add("x/a.png", file_bytes(coded_image(5))) + "?Signature=secret"
    assert run("parse", "in/a.png", "other/a.png", url, "-o", "out").returncode == 0
    assert sorted(markdown_files().values()) == ["code 2", "code 4", "code 5"]
    assert "secret" not in Path("out/127.0.0.1/x/a.png.json").read_text()


def test_a_second_run_does_only_what_is_missing_or_changed(engine, monkeypatch):
    def read_again(*flags):
        engine.questions.clear()
        done = run("parse", "in", "-o", "out", *flags)
        return done, sorted({int(read_bars(question).split()[1]) for question in engine.questions})

    write("in/a.pdf", coded_pdf([1, 2, 3]))
    write("in/b.png", 4)
    write("in/c.png", 5)
    engine.answer = lambda question: (
        Reply("refused", status=400) if read_bars(question) == "code 2" else read_bars(question)
    )
    done, read = read_again()
    assert (done.returncode, read) == (1, [1, 2, 3, 4, 5])
    assert "incomplete: a.pdf, page 2: region_failed" in done.stderr
    engine.answer = read_bars
    write("in/b.png", 6)
    os.utime("in/c.png")
    done, read = read_again()
    assert (done.returncode, read, markdown_files()["a.pdf.md"]) == (0, [2, 6], coded_text([1, 2, 3]))
    Path("out/c.png.md").unlink()
    assert (read_again()[1], markdown_files()["c.png.md"]) == ([], "code 5")
    Path("out/c.png.json").unlink()
    assert read_again()[1] == [5]
    assert read_again("--confidence")[1] == [1, 2, 3, 5, 6]
    monkeypatch.setenv("MODEL_NAME", "another/model")
    assert read_again("--confidence")[1] == [1, 2, 3, 5, 6]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["nowhere"], "no file"),
        (["in"], "-o"),
        (["in/a.png", "--pages", "x"], "1-3,7,10-"),
        (["in/a.png", "--endpoint", "abc"], "RUNPOD_API_KEY"),
    ],
)
def test_mistakes_get_one_line(engine, arguments, hint):
    write("in/a.png", 1)
    write("in/b.png", 1)
    done = run("parse", *arguments)
    assert done.returncode == 2
    assert len(done.stderr.splitlines()) == 1
    assert hint in done.stderr


def test_figures_are_saved_where_the_markdown_links_and_ctrl_c_cancels_open_jobs(engine, platform):
    boxes.record("boxes", [boxes.region((0, 0, 1000, 1000)), boxes.region((0, 300, 300, 500), "image")])
    platform.start_worker(command=WITH_BOXES, ENGINE_URL=engine.url, LAYOUT_MODEL=Path("boxes").absolute())
    write("in/sub/a b.png", 1)
    assert run("parse", "in", "-o", "out", "--endpoint", platform.url).returncode == 0
    assert markdown_files() == {"sub/a b.png.md": "code 1\n\n![](a%20b.png.figures/page1_region1.jpg)"}
    assert Path("out/sub/a b.png.figures/page1_region1.jpg").read_bytes().startswith(b"\xff\xd8")

    engine.answer = lambda _: Reply(delay=3600)
    write("book.pdf", coded_pdf(range(20)))
    delays = iter([0, 0.3, 0.6])

    async def cancel_slowly(request):
        """The first cancellation to be answered must not make the client give up on the others."""
        await asyncio.sleep(next(delays, 1) if "/cancel/" in request.path else 0)

    platform.interfere = cancel_slowly
    with started("parse", "book.pdf", "--endpoint", platform.url, stderr=subprocess.PIPE) as client:
        eventually(lambda: engine.open)
        client.send_signal(signal.SIGINT)
        assert client.wait(90) == 130
        assert "Traceback" not in client.stderr.read()
    assert all(job.ended for job in platform.queue.jobs.values())
    eventually(lambda: not engine.open)


@pytest.mark.slow
def test_every_page_is_there_once_after_a_worker_and_then_the_client_are_killed(engine):
    engine.answer = lambda question: Reply(read_bars(question), delay=0.15)
    write("book.pdf", coded_pdf(range(1, 121), ballast=3000))
    with Platform(lost_after_s=3) as platform:
        workers = [platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="off", MAX_NUM_SEQS=1) for _ in range(2)]
        command = ["parse", "book.pdf", "-o", "out", "--endpoint", platform.url, "--jobs", "8"]
        with started(*command) as client:
            eventually(
                lambda: (
                    len(engine.questions) > 10
                    and any(job.worker == "worker0" and not job.ended for job in list(platform.queue.jobs.values()))
                )
            )
            workers[0].process.kill()
            eventually(lambda: len(list(Path("out/.ocr-worker/parts").rglob("*.json"))) >= 6)
            client.kill()
        assert markdown_files() == {}
        eventually(lambda: all(job.ended for job in platform.queue.jobs.values()))
        stored = sum(json.loads(path.read_bytes())["pages"] for path in Path("out/.ocr-worker/parts").rglob("*.json"))
        engine.questions.clear()
        assert run(*command).returncode == 0
    assert markdown_files() == {"book.pdf.md": coded_text(range(1, 121))}
    assert [info["page"] for info in json.loads(Path("out/book.pdf.json").read_text())["page_info"]] == list(
        range(1, 121)
    )
    assert len(engine.questions) == 120 - stored


def test_a_second_run_that_does_worse_keeps_what_the_first_one_read(engine):
    write("a.pdf", coded_pdf([1, 2]))
    for second_page in (Reply("the start of", "length"), Reply("refused", status=400)):
        engine.answer = lambda question, reply=second_page: "one" if read_bars(question) == "code 1" else reply
        assert run("parse", "a.pdf", "-o", "out").returncode == 1
        assert markdown_files() == {"a.pdf.md": "one\n\nthe start of"}


def test_a_file_that_is_replaced_during_a_run_is_not_stored_under_its_old_hash(engine):
    def replace_the_file(question):
        write("a.pdf", coded_pdf([5, 6, 7]))
        return read_bars(question)

    write("a.pdf", coded_pdf([1, 2, 3]))
    engine.answer = replace_the_file
    done = run("parse", "a.pdf", "-o", "out")
    assert done.returncode == 1
    assert "changed while" in done.stderr
    assert list(Path("out").rglob("a.pdf.*")) == []


def test_an_escape_code_in_the_models_text_does_not_reach_the_terminal(engine):
    engine.answer = lambda question: (
        json.dumps({"a\x1b]0;title\x07": "x\x9b2J"}) if "response_format" in question.body else "x\x1b[2J"
    )
    write("a.png", 1)
    write("schema.json", b'{"type": "object"}')
    for arguments, escaped in ((["parse"], "x\\u001b[2J"), (["extract", "--schema", "schema.json"], "/a\\u001b]0;")):
        ours, theirs = pty.openpty()
        # Without a progress bar, which has control characters of its own.
        subprocess.run(
            [COMMAND, *arguments, "a.png"], stdout=theirs, stderr=theirs, env=os.environ | {"TQDM_DISABLE": "1"}
        )
        shown = os.read(ours, 10_000).decode()
        os.close(ours)
        os.close(theirs)
        assert escaped in shown
        assert not set(shown) & set("\x1b\x07\x9b")
    assert run("parse", "a.png").stdout == "x\x1b[2J\n"
