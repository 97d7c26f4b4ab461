"""Folders that move, runs that are killed, and archives in archives."""

import asyncio
import io
import json
import os
import resource
import signal
import subprocess
import threading
import zipfile
from pathlib import Path

import pytest
from aiohttp import web

from ocr_worker.inputs import containers
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from stand_ins.servers import eventually
from tests.commands import COMMAND, markdown_files, png, report, run, started, write


def zip_of(contents, ending):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for number, content in enumerate(contents):
            archive.writestr(f"{number}.{ending}", content)
    return file.getvalue()


@pytest.mark.long
def test_many_archives_in_archives_need_few_open_files(engine):
    for number in range(4):
        write(f"in/{number}.zip", zip_of([zip_of([png(1)] * 8, "png")] * 8, "zip"))
    limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (200, 200))  # noqa: E731
    done = subprocess.run([COMMAND, "parse", "in", "-o", "out"], preexec_fn=limit, capture_output=True, text=True)
    assert (done.returncode, len(markdown_files())) == (0, 256), done.stderr[-1000:]


@pytest.mark.parametrize(("width", "levels", "cause"), [(16, 4, "MAX_UNPACKED_FILES"), (3, 6, "more than 4 deep")])
def test_an_archive_that_nests_past_a_limit_gets_one_refusal(engine, width, levels, cause):
    content = zip_of([png(1)] * width, "png")
    for _ in range(levels - 1):
        content = zip_of([content] * width, "zip")
    write("in/bomb.zip", content)
    write("in/a.png", 2)
    (line,) = (each for each in run("parse", "in", "-o", "out").stderr.splitlines() if each.startswith("failed"))
    assert (line.startswith("failed: bomb.zip: "), cause in line) == (True, True)
    assert markdown_files() == {"a.png.md": "code 2"}


@pytest.mark.long
def test_after_a_kill_the_report_has_every_token_and_no_draft_stays(engine):
    held = Reply("code 9", release=threading.Event())
    engine.answer = lambda question: held if read_bars(question) == held.text else read_bars(question)
    write("in/book.pdf", coded_pdf(range(10)))
    with started("parse", "in", "-o", "out") as process:
        eventually(lambda: len(list(Path("out").glob(".ocr-worker/*/*/*.json"))) == 4, 60)
        process.send_signal(signal.SIGKILL)
    held.release.set()
    (draft := Path("out", f".{process.pid}-{'a' * 32}.part")).touch()
    run("parse", "in", "-o", "out")
    assert (
        report()["documents"][0]["tokens"]
        == json.loads(Path("out/book.pdf.json").read_text())["usage"]["total_tokens"]
        == 120
    )
    assert not draft.exists()


@pytest.mark.long
def test_a_server_that_does_not_tell_its_settings_costs_no_saved_page(rig, server, files, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    is_full = False

    async def in_front(request):
        if b'"status"' in (body := await request.read()) and is_full:
            return web.Response(status=429)
        answer = await asyncio.to_thread(server.post, "/v1/run", data=body)
        return web.Response(body=answer.content, status=answer.status_code)

    files.add("v1/run", in_front)
    held = Reply("code 9", release=threading.Event())
    rig.engine.answer = lambda question: held if read_bars(question) == held.text else read_bars(question)
    write("book.pdf", coded_pdf(range(10)))
    with started(*(command := ("parse", "book.pdf", "-o", "out", "--endpoint", files.url))) as process:
        eventually(lambda: len(list(Path("out").glob(".ocr-worker/*/*/*.json"))) == 4, 60)
        process.send_signal(signal.SIGKILL)
    held.release.set()
    rig.engine.questions.clear()
    is_full = True
    assert run(*command).returncode == 0
    assert sorted(map(read_bars, rig.engine.questions)) == ["code 8", "code 9"]


def test_a_moved_folder_and_a_renamed_file_are_not_read_again_and_keep_their_corrections(engine):
    write("in/a.pdf", coded_pdf([1, 2]))
    write("in/box.zip", zip_of([png(3)], "png"))
    run("parse", "in", "-o", "out")
    engine.answer = lambda _: "corrected"
    run("parse", "in/a.pdf", "-o", "out", "--pages", "2", "--rotate", "180")
    engine.questions.clear()
    os.rename("in", "moved")
    assert run("view", "out").returncode == 1
    assert run("view", "out", "--source", "moved").returncode == 0
    os.rename("moved/a.pdf", "moved/b.pdf")
    run("parse", "moved", "-o", "out")
    assert (engine.questions, markdown_files()["b.pdf.md"]) == ([], "code 1\n\ncorrected")
    assert run("view", "out/b.pdf.json", "out/box.zip").returncode == 0


def test_pages_past_the_end_do_not_make_a_complete_document_a_failed_one(engine):
    write("in/a.pdf", coded_pdf([1, 2, 3]))
    run("parse", "in", "-o", "out")
    done = run("parse", "in/a.pdf", "-o", "out", "--pages", "9")
    assert (done.returncode, "ends at page 3" in done.stderr) == (1, True)
    assert report()["documents"][0]["state"] == "complete"


def test_view_opens_an_archive_once_for_all_its_documents(engine, monkeypatch):
    write("in/box.zip", zip_of([zip_of(map(png, range(5)), "png")], "zip"))
    run("parse", "in", "-o", "out")
    unpacked, unzip = [], containers._unzip
    monkeypatch.setattr(
        containers, "_unzip", lambda *arguments: unpacked.append(arguments[1].filename) or unzip(*arguments)
    )
    assert run("view", "out").returncode == 0
    assert sorted(unpacked) == ["0.png", "0.zip", "1.png", "2.png", "3.png", "4.png"]


def test_whole_pages_need_no_layout_model(engine, monkeypatch):
    monkeypatch.delenv("USE_GLMOCR_SDK")
    monkeypatch.setattr("ocr_worker.reading.layout.DETECTOR_CLASS", "no_such_package:Detector")
    write("a.png", 1)
    assert run("parse", "a.png", "--no-layout").stdout == "code 1\n"


def test_the_copies_that_we_unpack_need_no_allowed_folder(engine, monkeypatch):
    monkeypatch.setenv("LOCAL_INPUT_DIRS", os.path.abspath("in"))
    write("in/box.zip", zip_of([png(1)], "png"))
    run("parse", "in", "-o", "out")
    assert markdown_files() == {"box.zip/0.png.md": "code 1"}
