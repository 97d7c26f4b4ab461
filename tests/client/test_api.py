"""The client as a library: with no `with`, in other processes, on bytes, and on folders."""

import asyncio
import gc
import io
import json
import pickle
import subprocess
import sys
import threading
from pathlib import Path

import psutil
import pytest

from ocr_worker.client import AsyncClient, Client, JobFailed
from stand_ins.pages import coded_pdf
from tests.commands import markdown_files, png, report, run, sheet_rows, write
from tests.rig import coded_text

# What Python lacks on Windows. Libraries that the client uses are imported first, because they ask the system's name.
AS_ON_A_LAPTOP = """
import asyncio, os, select, subprocess, sys
import aiohttp, psutil
for module, names in ((os, "killpg getpgid pread fork sched_getaffinity"), (select, "select")):
    for name in names.split():
        delattr(module, name)
del asyncio.SelectorEventLoop.add_signal_handler

from ocr_worker.client import Client
client = Client(sys.argv[1], api_key="first")
assert client.parse("in/a.pdf", structure=True, tables=True, chunks=True, words=True, pdf=True)["pdf"]
assert client.parse_folder("in", "out", pdf=True)["run"]["documents"] == {"complete": 2}
print(*sys.modules)
"""
IN_OTHER_PROCESSES = """
import multiprocessing, sys
from concurrent.futures import ProcessPoolExecutor
from ocr_worker.client import Client, JobFailed

client = Client(sys.argv[1], api_key="first")
def read_with_the_parents(name):
    return client.parse(name)["markdown"]

print(read_with_the_parents("a.png"))
with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
    print(pool.submit(client.parse, "a.png").result()["markdown"])
    print(pool.submit(read_with_the_parents, "a.png").result())
    print(pool.submit(client.parse, b"no document").exception().code)
"""


def python(script, *arguments):
    done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True, timeout=200)
    assert done.returncode == 0, done.stderr
    assert done.stderr == ""
    return done.stdout


@pytest.fixture
def client(engine):
    with Client() as started:
        yield started


def test_a_client_of_an_endpoint_needs_no_opencv_no_server_and_nothing_of_linux(rig, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("in/a.pdf", coded_pdf(range(1, 6), ballast=60_000))
    write("in/b.png", 7)
    modules = python(AS_ON_A_LAPTOP, server.url).split()
    assert {"cv2", "runpod", "fastapi", "starlette", "torch", "ocr_worker.worker"} & set(modules) == set()
    assert markdown_files() == {"a.pdf.md": coded_text(range(1, 6)), "b.png.md": "code 7"}


def test_a_client_that_is_in_use_works_in_other_processes(rig, server, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("a.png", 7)
    assert python(IN_OTHER_PROCESSES, server.url).splitlines() == ["code 7", "code 7", "code 7", "unsupported_format"]


def test_a_client_starts_when_it_is_used_and_leaves_nothing_when_it_is_dropped(engine):
    def own():
        return {each.name for each in threading.enumerate()} & {"client", "worker"}, set(psutil.Process().children())

    before, client = own(), pickle.loads(pickle.dumps(Client(jobs=2)))
    assert own() == before
    assert client.parse(png(1))["markdown"] == "code 1"
    client.close()
    assert own()[1] <= before[1]
    assert client.parse(png(2))["markdown"] == "code 2"
    assert own()[1] - before[1]
    del client
    gc.collect()
    assert own()[1] <= before[1]


def test_bytes_and_file_objects_are_sources_whatever_folders_are_allowed(engine, monkeypatch):
    monkeypatch.setenv("LOCAL_INPUT_DIRS", "/nowhere")
    write("a.pdf", book := coded_pdf([1, 2, 3]))
    with Client() as client, open("a.pdf", "rb") as file:
        for source in (book, bytearray(book), io.BytesIO(book), file):
            assert client.parse(source)["markdown"] == coded_text([1, 2, 3])
        for source, code in ((b"", "corrupt_document"), (io.StringIO("text"), "invalid_input"), (7, "invalid_input")):
            with pytest.raises(JobFailed) as failure:
                client.parse(source)
            assert failure.value.code == code


def test_parse_folder_prints_nothing_and_shares_its_folder_with_the_command(client, engine, capfd):
    write("in/a.pdf", coded_pdf([1, 2]))
    write("in/broken.pdf", b"%PDF-1.4 and no more")
    write("in/draft.png", 3)
    options = {"rotate": 0, "pages": range(1, 3), "chunks": {"max_chars": 50}, "exclude": "draft*"}
    assert client.parse_folder("in", "out", dry_run=True, **options)["pages"] == {"done": 0, "left": 2}
    returned = client.parse_folder(Path("in"), "out", **options)
    assert capfd.readouterr() == ("", "")
    assert returned == report()
    assert {row["name"]: row["state"] for row in returned["documents"]} == {"a.pdf": "complete", "broken.pdf": "failed"}
    assert markdown_files() == {"a.pdf.md": coded_text([1, 2])}
    engine.questions.clear()
    assert run("parse", "in/a.pdf", "-o", "out", "--rotate", "0", "--chunk-chars", "50").returncode == 0
    assert engine.questions == []


def test_extract_folder_writes_its_workbook_from_asynchronous_code(engine):
    engine.answer = lambda question: json.dumps({"name": "code 4"}) if "response_format" in question.body else "code 4"
    write("in/a.png", 4)

    async def extract():
        async with AsyncClient() as client:
            return await client.extract_folder(["in/a.png"], "out", {"name": ""}, xlsx="all.xlsx", dollars_per_hour=2)

    assert asyncio.run(extract())["run"]["dollars"] > 0
    assert json.loads(Path("out/a.png.extract.json").read_bytes())["data"] == {"name": "code 4"}
    assert sheet_rows(name="all.xlsx")[0]["name"] == "code 4"


@pytest.mark.parametrize(
    ("source", "options", "cause"),
    [
        ("missing", {}, "no file or folder"),
        ("empty", {}, "no document there"),
        ("a.png", {"strcture": True}, "no option 'strcture'"),
        ("a.png", {"rotate": 45}, '"rotate"'),
        ("a.png", {"dollars_per_hour": -1}, '"dollars_per_hour"'),
        ("a.png", {"xlsx": "a.xlsx"}, "for extract"),
        ("a.png", {"chunks": {"max_tokens": 5, "count_tokens": len}}, "cannot store the function"),
    ],
)
def test_a_mistake_is_named_before_a_folder_is_made(client, source, options, cause):
    write("a.png", 1)
    Path("empty").mkdir()
    with pytest.raises(JobFailed, match=cause):
        client.parse_folder(source, "out", **options)
    assert not Path("out").exists()
