"""One caller's slowness costs only that caller, and the server outlives an engine that is away."""

import contextlib
import json
import signal
import socket
import threading
from subprocess import TimeoutExpired
from urllib.parse import urlsplit

import psutil
import pytest

from stand_ins.engine import Reply, ScriptedEngine, read_bars
from stand_ins.http_server import HttpServer
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes
from stand_ins.servers import Server, eventually, free_port
from tests.rig import codes, serving

PNG = file_bytes(coded_image(7))
LONG = ("word" * 50 + " ") * 10_000


@pytest.fixture(scope="module")
def module_server(module_rig):
    with serving(module_rig, CONCURRENCY=2, MAX_WAITING_JOBS=2, CALLER_TIMEOUT_S=600) as server:
        yield server


@pytest.fixture
def small(module_server):
    """A server with room for four requests. A test ends only when the server has seen its callers leave."""
    yield module_server
    eventually(lambda: module_server.metric("ocr_jobs_running") + module_server.metric("ocr_jobs_waiting") == 0, 60)
    eventually(lambda: module_server.metric("ocr_engine_requests") == 0, 60)


@contextlib.contextmanager
def callers(server, count, data):
    """They send this, and then neither send nor read."""
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in connections:
            each.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            each.settimeout(60)
            each.connect(("127.0.0.1", urlsplit(server.url).port))
            each.sendall(data)
        yield connections


def request(body, query="", size=None):
    return f"POST /v1/run{query} HTTP/1.1\r\nHost: x\r\nContent-Length: {size or len(body)}\r\n\r\n".encode() + body


def answer_at_length(rig):
    rig.engine.answer = lambda question: "code 7" if read_bars(question) == "code 7" else LONG


def connections_of(server):
    port = urlsplit(server.url).port
    return sum(
        each.laddr.port == port and each.status == "ESTABLISHED"
        for each in psutil.Process(server.process.pid).net_connections()
    )


@pytest.mark.parametrize("stream", ["true", "false"])
def test_readers_that_stall_give_up_their_places_and_lose_nothing(rig, small, stream):
    answer_at_length(rig)
    with callers(small, 3, request(coded_pdf([1] * 5), f"?stream={stream}&check_ink=false&layout=false")) as stalled:
        eventually(lambda: len(rig.engine.questions) >= 15 and small.metric("ocr_jobs_running") == 0, 60)
        assert small.post("/v1/run", data=PNG).json()["markdown"] == "code 7"
        with stalled[0].makefile("rb") as answer:
            stalled[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1 << 20)
            received = b""
            while b'"complete": true' not in received.replace(b'":true', b'": true'):
                more = answer.read1(1 << 20)
                assert more
                received = received[-100:] + more


def test_callers_who_have_left_get_no_new_caller_refused(rig, small):
    answer_at_length(rig)
    with contextlib.ExitStack() as paused:
        with callers(small, 2, request(coded_pdf([1] * 5), "?stream=true&check_ink=false&layout=false")):
            eventually(lambda: len(rig.engine.questions) >= 10 and small.metric("ocr_jobs_running") == 0, 60)
            # The server then learns at one moment that these have left and that the next have come.
            small.process.send_signal(signal.SIGSTOP)
            paused.callback(small.process.send_signal, signal.SIGCONT)
            eventually(lambda: psutil.Process(small.process.pid).status() == psutil.STATUS_STOPPED, 60)
        with callers(small, 4, request(PNG)) as new:
            paused.close()
            assert [each.recv(12) for each in new] == [b"HTTP/1.1 200"] * 4


def test_uploads_and_headers_that_stall_take_no_place(rig, small):
    with callers(small, 20, request(b"{", size=5000)), callers(small, 20, b"POST /v1/run HTT"):
        assert small.post("/v1/run", data=PNG).json()["markdown"] == "code 7"
        assert small.metric("ocr_jobs_waiting") == 0


def test_a_full_server_still_gives_its_status(rig, small):
    rig.answers(held := Reply("text", release=threading.Event()))
    with callers(small, 4, request(PNG)):
        eventually(lambda: small.metric("ocr_jobs_waiting") == 2, 60)
        assert small.post("/v1/run", data=PNG).status_code == 429
        assert small.post("/v1/run", {"task": "status"}).json()["engine"]["health"] == "healthy"
        held.release.set()


@pytest.mark.long
def test_every_wait_for_a_caller_ends_but_not_that_for_a_slow_job(rig):
    answer_at_length(rig)
    with serving(rig, CALLER_TIMEOUT_S=1) as server, contextlib.ExitStack() as stack:
        for data in (
            b"",
            b"GET /hea",
            request(b"{", size=5000),
            request(coded_pdf([1] * 4), "?check_ink=false"),
        ):
            stack.enter_context(callers(server, 1, data))
        (second_request,) = stack.enter_context(callers(server, 1, b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n"))
        second_request.recv(1000)
        second_request.sendall(b"GET /")
        eventually(lambda: len(rig.engine.questions) >= 4 and connections_of(server) == 0, 60)
        rig.answers(Reply("slow", delay=2.5))
        assert server.post("/v1/run", data=PNG).json()["markdown"] == "slow"


@pytest.mark.long
def test_stalled_callers_do_not_hold_up_sigterm(rig):
    answer_at_length(rig)
    with (
        serving(rig, CALLER_TIMEOUT_S=600) as server,
        callers(server, 1, request(coded_pdf([1] * 4), "?stream=true&check_ink=false")),
        callers(server, 1, request(b"{", size=5000)),
    ):
        eventually(lambda: len(rig.engine.questions) >= 4, 60)
        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0


def test_large_bodies_are_read_in_any_route_and_one_of_countless_values_is_refused(rig, small):
    url = data_url(coded_pdf([7], ballast=3_000_000))
    assert small.post("/v1/run", {"input": {"url": url}}).json()["markdown"] == "code 7"
    assert (
        small.post("/v1/ocr", {"document": {"type": "document_url", "document_url": url}}).json()["pages"][0][
            "markdown"
        ]
        == "code 7"
    )
    assert small.post("/api/paas/v4/layout_parsing", {"file": url}).json()["md_results"] == "code 7"
    chat = {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": url}}]}]}
    assert small.post("/v1/chat/completions", chat).json()["choices"][0]["message"]["content"] == "code 7"
    assert small.post("/v1/run", {"url": url, "x": [0] * 2_000_000}).status_code == 413
    assert small.post("/v1/run", data=json.dumps({"url": url})[:-2].encode()).json()["code"] == "invalid_input"


def test_a_download_takes_no_room_on_the_disk(small):
    name = small.post("/v1/files", files={"file": ("a.pdf", content := bytes(20_000_000))}).json()["id"]
    with callers(small, 3, f"GET /v1/files/{name}/content HTTP/1.1\r\nHost: x\r\n\r\n".encode()):
        eventually(lambda: len(list(small.folder.rglob("upload"))) == 3, 60)
        assert len({each.stat().st_ino for each in (*small.folder.rglob("upload"), *small.folder.rglob(name))}) == 1
    assert small.get(f"/v1/files/{name}/content").content == content


def test_fields_that_have_no_effect_are_named(rig, small):
    result = small.post(
        "/v1/run", {"input": {"url": data_url(PNG), "model": "other"}, "webhook": "https://example.com"}
    ).json()
    assert codes(result) == ["unknown_field"] * 2
    assert '"webhook" beside "input"' in result["warnings"][0]["message"]
    assert small.post("/v1/run", {"url": data_url(PNG), "model": "glm-ocr"}).json()["warnings"] == []


def test_the_routes_are_described_with_no_network_and_with_defaults_that_work(rig, small):
    page, description = small.get("/docs").text, small.get("/openapi.json").json()
    assert ("POST /v1/run" in page, "check_numbers" in page, "https://" in page) == (True, True, False)
    schemas = description["components"]["schemas"]
    defaults = {
        name: each["default"] for name, each in schemas["ParseFields"]["properties"].items() if "default" in each
    }
    result = small.post("/v1/run", defaults | {"url": data_url(PNG)}).json()
    assert set(schemas["ParseResult"]["required"]) <= result.keys() <= schemas["ParseResult"]["properties"].keys()


@pytest.mark.long
def test_the_server_outlives_an_engine_that_is_away_and_says_so_meanwhile():
    port, settings = free_port(), {"USE_GLMOCR_SDK": "false", "STARTUP_TIMEOUT_S": 3}
    with contextlib.ExitStack() as first:
        url = first.enter_context(Server(ScriptedEngine().application(), port)).url
        with HttpServer(ENGINE_URL=url, **settings) as server:
            first.close()
            assert server.post("/v1/run", data=PNG).status_code == 503
            health = server.get("/health")
            assert (health.status_code, health.json()) == (503, {"status": "engine_away"})
            with pytest.raises(TimeoutExpired):
                server.process.wait(5)
            with Server(ScriptedEngine().application(), port):
                eventually(lambda: server.get("/health").status_code == 200, 60)
                assert server.post("/v1/run", data=PNG).json()["markdown"] == "code 7"
