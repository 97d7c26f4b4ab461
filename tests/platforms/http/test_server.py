"""The HTTP server as a process: its own routes, its guards, its limits and its end."""

import base64
import json
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import openai
import pytest
import requests
from aiohttp import ClientSession, web

from ocr_worker.client import Client, JobFailed
from ocr_worker.errors import WorkerError
from ocr_worker.platforms.http.errors import STATUSES
from ocr_worker.platforms.http.server import host_to_listen_on
from ocr_worker.settings import Settings
from stand_ins.engine import Reply, read_bars
from stand_ins.http_server import HttpServer
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import eventually
from tests.commands import COMMAND, run
from tests.rig import coded_text, serving

BOOK, PNG = coded_pdf([1, 2, 3]), file_bytes(coded_image(7))


def events(response):
    return [json.loads(line[6:]) for line in response.content.splitlines() if line.startswith(b"data: {")]


def begin(server, head, body=b""):
    """An open connection on which a request has been sent."""
    connection = socket.create_connection(("127.0.0.1", urlsplit(server.url).port), 30)
    connection.sendall(f"POST /v1/run HTTP/1.1\r\nHost: x\r\n{head}\r\n\r\n".encode() + body)
    return connection


@pytest.mark.parametrize("path", ["/v1/run", "/"])
@pytest.mark.parametrize(
    "sent",
    [
        {"json": {"url": data_url(BOOK), "pages": "2-"}},
        {"json": {"input": {"url": data_url(BOOK), "pages": [2, 3]}}},
        {"json": {"inputs": base64.b64encode(BOOK).decode(), "parameters": {"pages": "2-3"}}},
        {"files": {"file": ("Übung 1.pdf", BOOK)}, "data": {"pages": "[2, 3]", "structure": "false"}},
        {
            "files": [("file", ("a.pdf", coded_pdf([1, 2]))), ("file", ("b.pdf", coded_pdf([3])))],
            "data": {"pages": "2-"},
        },
        {"data": BOOK, "params": {"pages": "2-3"}},
        {"data": iter([BOOK[:100], BOOK[100:]]), "params": {"pages": "2-3"}},
        {"data": json.dumps({"url": data_url(BOOK), "pages": "2-"}).encode("utf-8-sig")},
    ],
    ids=["bare", "input", "inputs", "form", "two files", "bytes", "chunked", "byte order mark"],
)
def test_a_job_may_come_in_any_form(rig, server, path, sent):
    sent = sent | {"data": iter([BOOK[:100], BOOK[100:]])} if hasattr(sent.get("data"), "__next__") else sent
    result = requests.post(server.url + path, headers=server.headers, timeout=60, **sent).json()
    assert (result["markdown"], result["warnings"]) == (coded_text([2, 3]), [])


def test_a_schema_may_be_a_file_of_the_form(rig, server):
    rig.answers('{"a": "b"}')
    files = {"file": ("scan.png", PNG), "schema": ("schema.json", '{"a": ""}'.encode("utf-8-sig"))}
    assert server.post("/v1/run", files=files).json()["data"] == {"a": "b"}


def test_a_stream_is_server_sent_events_and_an_early_failure_has_its_status(rig, server):
    response = server.post("/v1/run", files={"file": BOOK}, data={"stream": "true", "pdf": "true"})
    *pages, pdf, done = events(response)
    assert response.headers["content-type"].startswith("text/event-stream")
    assert [page["markdown"] for chunk in pages for page in chunk["pages"]] == ["code 1", "code 2", "code 3"]
    assert pdf["pdf"][:20] == "data:application/pdf"
    assert done["type"] == "done"
    assert done["complete"] is True
    assert server.post("/v1/run", files={"file": b"nothing"}, data={"stream": "true"}).status_code == 415


def test_the_openai_client_chats_streams_and_gets_its_own_errors(rig, server):
    client = openai.OpenAI(base_url=f"{server.url}/v1", api_key="second")
    image = {"type": "image_url", "image_url": {"url": data_url(PNG)}}
    call = {"model": client.models.list().data[0].id, "messages": [{"role": "user", "content": [image]}]}
    assert client.chat.completions.create(**call).choices[0].message.content == "code 7"
    stream = client.chat.completions.create(**call, stream=True)
    assert "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices) == "code 7"
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(model="x", messages=[])
    assert refusal.value.code == "invalid_input"


def test_every_error_code_has_a_status():
    assert {each.code for each in (WorkerError, *WorkerError.__subclasses__())} == STATUSES.keys()


@pytest.mark.parametrize(
    ("sent", "status", "code"),
    [
        ({"json": {"url": __file__}}, 403, "source_forbidden"),
        ({"json": {"url": "test_input.json"}}, 403, "source_forbidden"),
        ({"json": {"url": "upload 1", "uploads": {"upload 1": __file__}}}, 403, "source_forbidden"),
        ({"json": {"url": data_url(BOOK), "pages": "x"}}, 400, "invalid_input"),
        ({"json": [1]}, 400, "invalid_input"),
        ({"data": b"{not JSON"}, 400, "invalid_input"),
        ({"data": BOOK[:400]}, 422, "corrupt_document"),
        ({"files": {"file": b"PK\x03\x04"}}, 415, "unsupported_format"),
        ({"files": {"file": BOOK}, "data": {"url": data_url(BOOK)}}, 400, "invalid_input"),
    ],
)
def test_bad_input_gets_its_code_and_its_status(rig, server, sent, status, code):
    response = requests.post(f"{server.url}/v1/run", headers=server.headers, timeout=60, **sent)
    assert (response.status_code, response.json()["code"]) == (status, code)


def test_a_form_that_is_cut_off_is_not_read(rig, server):
    whole = requests.Request("POST", server.url, files={"file": PNG}).prepare()
    headers = server.headers | {"Content-Type": whole.headers["Content-Type"]}
    assert "cut off" in server.post("/v1/run", data=whole.body[:-50], headers=headers).json()["error"]


def test_private_addresses_are_refused(rig, server, files):
    assert server.post("/v1/run", {"url": files.add("a.png", PNG)}).status_code == 403
    assert files.hits == []


def test_the_key_is_checked_before_the_body_is_read(server):
    for key in ("", "Authorization: Bearer firs\r\n", "Authorization: Basic first\r\n", "Authorization: Bearer é\r\n"):
        with begin(server, f"{key}Content-Length: 1000") as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 401")
    statuses = {
        path: server.get(path, headers={}).status_code for path in ("/", "/health", "/ping", "/metrics", "/v1/models")
    }
    assert statuses == {"/": 200, "/health": 200, "/ping": 200, "/metrics": 401, "/v1/models": 401}
    assert "first" not in server.post("/v1/run", {"task": "status"}).text + server.log


@pytest.mark.parametrize(
    ("settings", "host"),
    [
        ({}, "127.0.0.1"),
        ({"api_key": " , "}, "127.0.0.1"),
        ({"api_key": "k"}, "0.0.0.0"),
        ({"platform_authenticates": True}, "0.0.0.0"),
    ],
)
def test_with_no_key_it_keeps_to_loopback(settings, host):
    assert host_to_listen_on(Settings(http_host="0.0.0.0", **settings)) == host


def test_a_taken_port_is_named_before_any_engine_starts(server):
    done = run("api", "--port", str(urlsplit(server.url).port))
    assert done.returncode == 2
    assert "already in use" in done.stderr
    assert "vLLM" not in done.stderr


def test_a_caller_who_leaves_cancels_the_job_and_its_files_go(rig, server):
    rig.answers(Reply(delay=600))
    for fields in ({}, {"stream": True}):
        body = json.dumps({"url": data_url(BOOK), **fields}).encode()
        with begin(server, f"Authorization: Bearer first\r\nContent-Length: {len(body)}", body):
            eventually(lambda: rig.engine.open == 3)
            assert server.metric("ocr_jobs_running") == 1
        eventually(lambda: rig.engine.open == 0 == server.metric("ocr_jobs_running"))
    # The one that stays is the folder for /v1/files.
    eventually(lambda: len(list((server.folder / "tmp").glob("ocr-*"))) == 1)


def test_metrics_count_pages_tokens_stages_warnings_and_errors(rig, server):
    names = ["ocr_pages_total", 'ocr_tokens_total{kind="prompt"}', 'ocr_warnings_total{code="unknown_field"}']
    names += ['ocr_errors_total{code="invalid_input"}', 'ocr_jobs_total{outcome="ok",task="parse"}']
    before = list(map(server.metric, names))
    for stream in (False, True):
        server.post("/v1/run", {"url": data_url(BOOK), "colour": 1, "stream": stream})
    server.post("/v1/run", {})
    assert [server.metric(name) - count for name, count in zip(names, before, strict=True)] == [6, 60, 2, 1, 2]
    assert server.metric('ocr_stage_seconds_total{stage="engine"}') > 0


def test_a_full_server_answers_429_and_an_oversized_body_413(rig):
    with serving(rig, CONCURRENCY=1, MAX_WAITING_JOBS=1, MAX_WAIT_S=1, MAX_DOWNLOAD_MB=0.1) as server:
        rig.answers(Reply(delay=600))
        with begin(server, f"Content-Length: {len(PNG)}", PNG):
            eventually(lambda: rig.engine.open)
            waited = server.post("/v1/run", data=PNG)
            assert waited.status_code == 429
            assert "MAX_WAIT_S" in waited.text
            assert waited.headers["Retry-After"] == "2"
            with begin(server, f"Content-Length: {len(PNG)}", PNG):
                eventually(lambda: server.metric("ocr_jobs_waiting"))
                assert "MAX_WAITING_JOBS" in server.post("/v1/run", data=bytes(3_000_000)).text
        eventually(lambda: not server.metric("ocr_jobs_waiting") + server.metric("ocr_jobs_running"))
        with begin(server, "Content-Length: 9000000000") as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 413")
        for sent in ({"data": bytes(200_000)}, {"files": {"file": bytes(200_000)}}, {"data": iter([bytes(2_000_000)])}):
            assert server.post("/v1/run", **sent).status_code == 413


def test_200_callers_each_get_their_own_result_or_429(rig, server):
    rig.engine.answer = lambda question: Reply(read_bars(question), delay=0.05)
    with ThreadPoolExecutor(200) as threads:
        responses = list(
            threads.map(lambda code: server.post("/v1/run", data=file_bytes(coded_image(code))), range(200))
        )
    served = {code: each.json()["markdown"] for code, each in enumerate(responses) if each.status_code != 429}
    assert len(served) >= 144
    assert served == {code: f"code {code}" for code in served}


def test_sigterm_lets_the_running_job_finish(rig):
    rig.answers(held := Reply("slow", release=threading.Event()))
    with serving(rig) as server, ThreadPoolExecutor() as threads:
        response = threads.submit(server.post, "/v1/run", data=PNG)
        eventually(lambda: rig.engine.open)
        server.process.send_signal(signal.SIGTERM)
        eventually(lambda: server.ping() is None)
        held.release.set()
        assert (response.result().json()["markdown"], server.process.wait(90)) == ("slow", 0)


def test_it_is_starting_then_broken_says_why_and_exits(tmp_path):
    vllm = ScriptedVllm(tmp_path, {"boot_s": 3, "exit": 1, "log": "torch.OutOfMemoryError: CUDA out of memory."})
    with HttpServer(
        wait=False, command=[COMMAND, "api"], VLLM_BIN=vllm.program, USE_GLMOCR_SDK="off", SPECULATIVE_CONFIG="off"
    ) as server:
        assert (server.ping(), server.get("/health").status_code) == (204, 503)
        response = server.post("/v1/run", data=PNG)
        assert response.status_code == 503
        assert "GPU_MEMORY_UTILIZATION" in response.json()["error"]
        assert (server.ping(), server.get("/health").json()) == (503, {"status": "broken"})
        assert server.process.wait(90) == 1


def test_our_client_splits_a_book_over_the_servers_behind_one_address(rig, server, files, tmp_path, monkeypatch):
    (tmp_path / "book.pdf").write_bytes(coded_pdf(range(20)))
    with serving(rig, API_KEY="first") as other:

        async def balance(request):
            target = (server, other)[len(files.hits) % 2].url
            if len(files.hits) == 3:
                return web.Response(status=502)
            async with ClientSession() as session:
                headers = {"Authorization": request.headers.get("Authorization", "")}
                answer = await session.post(f"{target}/v1/run", data=await request.read(), headers=headers)
                return web.Response(body=await answer.read(), status=answer.status)

        files.add("v1/run", balance)
        with Client(files.url, api_key="first") as client:
            assert client.parse(tmp_path / "book.pdf")["markdown"] == coded_text(range(20))
            with pytest.raises(JobFailed, match="invalid_input"):
                client.run({})
        assert 0 < other.metric("ocr_pages_total") < 20
    done = run("parse", tmp_path / "book.pdf", "--endpoint", server.url)
    assert done.returncode == 1
    assert "Check API_KEY" in done.stderr
    monkeypatch.setenv("API_KEY", "second")
    assert run("parse", tmp_path / "book.pdf", "--endpoint", server.url).stdout == coded_text(range(20)) + "\n"


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(rig, tmp_path):
    with serving(rig, command=["-m", "stand_ins.without_downloads"]) as server:
        command = [
            COMMAND.with_name("schemathesis"),
            "run",
            f"{server.url}/openapi.json",
            "--checks=not_a_server_error",
        ]
        done = subprocess.run(
            [*command, "--seed=1", "--max-examples=15", "--generation-database=none"],
            capture_output=True,
            text=True,
            cwd=tmp_path,
        )
        assert done.returncode == 0, done.stdout[-3000:] + server.log[-2000:]
        assert "Tested: 17" in done.stdout
