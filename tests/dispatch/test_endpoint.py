"""An endpoint that is slow, or is something else."""

import json
import subprocess

import pytest
from aiohttp import web

from ocr_worker.dispatch.addresses import Address
from stand_ins.pages import coded_pdf
from tests.commands import markdown_files, report, run, started, write
from tests.rig import coded_text


@pytest.mark.slow
def test_a_range_that_timed_out_is_split_and_the_client_says_so(engine, platform):
    write("a.pdf", coded_pdf([1, 2]))
    platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="off")
    sent = []

    async def interfere(request):
        if request.path.endswith("/run"):
            sent.append(json.loads(await request.read())["input"]["pages"])
            return [web.Response(status=429), web.json_response({"id": "x", "status": "TIMED_OUT"}), None][
                min(3, len(sent)) - 1
            ]
        return None

    platform.interfere = interfere
    done = run("parse", "a.pdf", "-o", "out", "--endpoint", platform.url)
    assert (sent, markdown_files()) == (["1-2", "1-2", "1", "2"], {"a.pdf.md": coded_text([1, 2])})
    assert "Backing off" in done.stderr
    assert "in halves" in done.stderr
    assert report()["documents"][0]["lost_attempts"] == ["timed out: TIMED_OUT"]


def test_the_client_says_that_it_waits_for_a_worker(engine, platform):
    write("a.png", 1)
    with started("parse", "a.png", "--endpoint", platform.url, stderr=subprocess.PIPE) as client:
        assert "Waiting for a worker" in client.stderr.readline()
        client.terminate()


@pytest.mark.parametrize(
    ("path", "body"),
    [
        ("v1/run", "<html>Welcome</html>"),
        ("v1/run", '{"text": "hello"}'),
        ("v1/run", '{"error": {"message": "no"}}'),
        ("v2/x/run", '{"id": "a", "status": "COMPLETED", "output": {"text": "hello"}}'),
        ("v2/x/run", "[]"),
    ],
)
def test_an_endpoint_that_is_something_else_gets_one_line(engine, files, path, body):
    write("a.png", 1)
    address = files.add(path, body.encode()).removesuffix("/run")
    for command in (["parse", "a.png"], ["status"]):
        done = run(*command, "--endpoint", address)
        assert (done.returncode, len(done.stderr.splitlines()), "endpoint_refused" in done.stderr) == (1, 1, True), (
            done.stderr
        )


@pytest.mark.long
def test_a_change_of_an_endpoints_settings_is_noticed_and_an_unchanged_version_starts_no_worker(
    engine, platform, files, monkeypatch
):
    def pages_read():
        engine.questions.clear()
        assert run("parse", "in", "-o", "out", "--endpoint", platform.url, "--no-check-ink").returncode == 0
        return len(engine.questions)

    write("in/a.png", 1)
    worker = platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="false")
    assert [pages_read(), pages_read()] == [1, 0]
    worker.process.terminate()
    worker.process.wait()
    platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="false", PDF_DPI=100)
    monkeypatch.setattr(Address, "description_url", files.add("endpoint", b'{"version": 3}'))
    assert pages_read() == 1
    jobs = len(platform.queue.jobs)
    assert (pages_read(), len(platform.queue.jobs)) == (0, jobs)
    files.add("endpoint", b'{"version": 4}')
    assert (pages_read(), len(platform.queue.jobs)) == (0, jobs + 1)
