"""A secret goes only to its owner, and reaches no message and no file."""

import json
from pathlib import Path
from urllib.parse import quote

import pytest
from aiohttp import web

from ocr_worker.client import Client, JobFailed
from ocr_worker.dispatch.addresses import read_addresses
from ocr_worker.errors import InvalidInput
from stand_ins.engine import Reply
from stand_ins.pages import coded_image, coded_pdf, data_url
from stand_ins.servers import Server
from tests.commands import run, write
from tests.rig import Rig

RUNPOD_KEY, SERVER_KEY = "rpa_Q7XK29LMZ4TT81", "srv/8f3a+91c2d7e6b5"


@pytest.fixture(autouse=True)
def keys(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RUNPOD_API_KEY", RUNPOD_KEY)
    monkeypatch.setenv("API_KEY", SERVER_KEY)


@pytest.fixture
def stranger():
    """A server that notes each request, and answers with `reply`."""

    async def handle(request):
        server.heard.append(f"{dict(request.headers)} {await request.text()}")
        return server.reply(server.heard[-1])

    (application := web.Application()).router.add_route("*", "/{path:.*}", handle)
    with Server(application) as server:
        server.heard = []
        yield server


@pytest.mark.parametrize(
    ("address", "key"),
    [
        ("abc123", RUNPOD_KEY),
        ("https://api.runpod.ai/v2/abc123/", RUNPOD_KEY),
        ("https://abc123.api.runpod.ai", RUNPOD_KEY),
        ("https://proxy.example/runpod/abc123", RUNPOD_KEY),
        ("http://api.runpod.ai/v2/abc123", ""),
        ("http://abc123.api.runpod.ai", ""),
        ("https://other.example/v2/abc123", ""),
        ("https://api.runpod.ai.other.example/v2/abc123", ""),
        ("https://api.runpod.ai@other.example/v2/abc123", ""),
        ("https://notapi.runpod.ai", SERVER_KEY),
        ("https://abc123-8000.proxy.runpod.net", SERVER_KEY),
        ("https://proxy.example/runpod-other", SERVER_KEY),
        ("https://proxy.example/runpod/../other", SERVER_KEY),
        ("https://proxy.example:8443/runpod/abc123", SERVER_KEY),
    ],
)
def test_the_address_alone_chooses_the_key(monkeypatch, address, key):
    monkeypatch.setenv("RUNPOD_ENDPOINT_BASE_URL", "https://proxy.example/runpod")
    assert read_addresses([address], None)[0].key == key


def test_one_key_for_runpod_and_another_server_is_refused():
    with pytest.raises(InvalidInput, match="both to RunPod and to another server"):
        read_addresses(["abc123", "http://127.0.0.1:8000"], "a-key")


@pytest.mark.parametrize("status", [401, 404])
@pytest.mark.parametrize("path", ["", "/v2/abc123"])
@pytest.mark.parametrize("has_own_key", [True, False])
def test_runpods_key_is_not_sent_to_another_host(stranger, monkeypatch, status, path, has_own_key):
    monkeypatch.setenv("API_KEY", SERVER_KEY * has_own_key)
    stranger.reply = lambda _: web.Response(status=status)
    with pytest.raises(JobFailed, match="endpoint_refused"), Client(stranger.url + path) as client:
        client.run({"task": "status"})
    (heard,) = stranger.heard
    assert RUNPOD_KEY not in heard
    assert (SERVER_KEY in heard) == (has_own_key and not path)


def test_runpods_key_goes_to_the_base_that_the_user_set(stranger, monkeypatch):
    monkeypatch.setenv("RUNPOD_ENDPOINT_BASE_URL", f"{stranger.url}/v2")
    stranger.reply = lambda _: web.Response(status=401)
    with pytest.raises(JobFailed, match="Check RUNPOD_API_KEY"), Client("abc123") as client:
        client.run({"task": "status"})
    assert RUNPOD_KEY in stranger.heard[0]


def from_the_key(heard):
    return heard[heard.index("Bearer") :]


ECHOES = {
    "as text": lambda heard: web.Response(status=400, text=from_the_key(heard)),
    "with escapes": lambda heard: web.Response(status=401, text=quote(from_the_key(heard), safe="")),
    "where the message is cut": lambda heard: web.Response(status=400, text="x " * 89 + from_the_key(heard)),
    "in a page": lambda heard: web.Response(text=f"<p>{from_the_key(heard)}"),
    "in an error like ours": lambda heard: web.json_response(
        {"code": "invalid_input", "error": f"invalid_input: {heard}"}, status=400
    ),
}


@pytest.mark.parametrize("echo", ECHOES)
def test_a_key_or_a_password_that_a_server_repeats_reaches_no_message_and_no_file(stranger, echo):
    stranger.reply = ECHOES[echo]
    write("a.pdf", coded_pdf([1], encrypt="open sesame"))
    done = run("parse", "a.pdf", "-o", "out", "--endpoint", stranger.url, "--password", "open sesame")
    written = done.stdout + done.stderr + Path("out/report.json").read_text()
    assert done.returncode == 1
    assert "…" in done.stderr or echo == "where the message is cut"
    for piece in ("8f3a", "91c2d7", "sesame"):
        assert piece not in written


def test_a_key_that_a_queue_repeats_in_a_lost_job_reaches_no_message_and_no_file(stranger, monkeypatch):
    monkeypatch.setenv("RUNPOD_ENDPOINT_BASE_URL", f"{stranger.url}/v2")
    stranger.reply = lambda heard: web.json_response({"id": "1", "status": "FAILED", "error": from_the_key(heard)})
    write("a.png", 1)
    done = run("parse", "a.png", "-o", "out", "--endpoint", "abc123")
    assert "Bearer …" in done.stderr
    assert RUNPOD_KEY not in done.stderr + Path("out/report.json").read_text()


def test_a_key_that_the_engine_repeats_does_not_reach_the_jobs_caller():
    with Rig(engine_api_key="engine-4411-secret") as rig:
        rig.answers(Reply("refused Bearer engine-4411-secret", status=400))
        result = rig.run({"url": data_url(coded_image(1))})
    assert result["error"].endswith("refused Bearer ….")
    assert "4411" not in json.dumps(result)


@pytest.mark.parametrize(
    ("address", "described"),
    [
        ("abc123", True),
        ("https://abc123.api.runpod.ai", True),
        ("https://abc123.api.runpod.ai.example.com", False),
        ("http://127.0.0.1:8000/v2/abc123", False),
    ],
)
def test_runpod_is_asked_for_a_version_only_of_its_own_endpoints(address, described):
    (read,) = read_addresses([address], None)
    assert read.description_url == ("https://rest.runpod.io/v1/endpoints/abc123" if described else None)
