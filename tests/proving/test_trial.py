"""`ocr-worker check` on each kind of endpoint."""

import json
import re

import pytest
from aiohttp import web

from stand_ins.http_server import HttpServer
from stand_ins.perfect_reader import MODEL, read_known_page
from tests.commands import run

pytestmark = pytest.mark.long


@pytest.fixture
def reading(engine, monkeypatch, checking):
    settings = {"ENGINE_URL": engine.url, "MODEL_NAME": MODEL} | checking
    monkeypatch.delenv("USE_GLMOCR_SDK")
    for name, value in settings.items():
        monkeypatch.setenv(name, value)
    engine.answer = read_known_page
    return settings


def failed(report):
    assert all(bool(each["remedy"]) != each["passed"] for each in report["checks"])
    return {each["name"] for each in report["checks"] if not each["passed"]}


def test_a_local_engine_that_reads_right_passes(engine, reading):
    done = run("check", "--dollars-per-hour", "0.5", "--speed-pages", "0")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (0, "PASS"), done.stdout
    assert done.stderr.startswith("Sending 8 pages whose text is known.")
    assert sum(each.prompt == "grounding" for each in engine.questions) == 8
    assert f"Model: {MODEL}" in done.stdout
    assert "characters: 0.0% wrong" in done.stdout
    speed, price = (float(re.search(rf"{name}: \$?([\d.]+)", done.stdout)[1]) for name in ("Speed", "Price"))
    assert price == pytest.approx(1000 * 0.5 / 3600 / speed, rel=0.02)


def test_an_http_server_passes_and_the_report_holds_no_key(reading, monkeypatch):
    monkeypatch.setenv("API_KEY", "a-secret-key")
    with HttpServer(wait=False, API_KEY="a-secret-key", **reading) as server:
        done = run("check", "--endpoint", server.url, "--json", "--speed-pages", "0")
    assert (done.returncode, failed(json.loads(done.stdout))) == (0, set())
    assert "secret" not in done.stdout


def test_on_runpods_queue_wrong_digits_fail(engine, reading, platform):
    engine.answer = lambda question: read_known_page(question).replace("1.250,00", "7.280,06").replace("77301", "17807")
    platform.start_worker(**reading)
    done = run("check", "--endpoint", platform.url, "--json", "--speed-pages", "0")
    assert (done.returncode, failed(json.loads(done.stdout))) == (1, {"digits"})


@pytest.mark.slow
def test_nonsense_fails_and_its_speed_is_not_paid_for(engine, reading):
    engine.answer = lambda _: "![text](0,0,1000,1000) The quick brown fox jumps over 12 lazy dogs."
    done = run("check", "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["passed"], report["pages_sent"]) == (1, False, 8)
    assert failed(report) == {"characters", "digits", "tables", "formulas", "boxes", "second reader"}


def test_a_missing_second_reader_is_the_only_failure(reading, monkeypatch, tmp_path, program):
    program("tesseract")
    monkeypatch.setenv("NUMBER_MODEL", str(tmp_path))
    assert failed(json.loads(run("check", "--json", "--speed-pages", "0").stdout)) == {"second reader"}


def test_an_endpoint_that_refuses_fails_at_once_and_its_echo_of_the_key_is_hidden(files, monkeypatch):
    async def refuse(request):
        return web.Response(status=401, text=f"bad key {request.headers['Authorization']}")

    monkeypatch.setenv("RUNPOD_API_KEY", "a-secret-key")
    monkeypatch.setenv("RUNPOD_ENDPOINT_BASE_URL", f"{files.url}/v2")
    files.add("v2/id/run", refuse)
    done = run("check", "--endpoint", f"{files.url}/v2/id")
    assert (done.returncode, done.stdout.splitlines()[-1]) == (1, "FAIL")
    assert "Check RUNPOD_API_KEY" in done.stdout
    assert "secret" not in done.stdout


@pytest.mark.slow
def test_the_speed_and_the_price_are_given_for_both_modes(reading, monkeypatch):
    monkeypatch.setattr("ocr_worker.proving.trial._SLOW_S", 10_000)
    done = run("check", "--speed-pages", "1")
    names = [line.partition(":")[0] for line in done.stdout.splitlines()[-5:]]
    assert names == ["Speed", "Price", "Speed with fast", "Price with fast", "PASS"]
