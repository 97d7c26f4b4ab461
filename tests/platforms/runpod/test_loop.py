"""handler.py as a subprocess, under the real runpod loop, with a scripted `vllm` as its child."""

import asyncio
import json
import os
import signal
import subprocess
import sys

import psutil
import pytest
import requests
from aiohttp import web

from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes
from stand_ins.platform import ROOT, Platform
from stand_ins.scripted_vllm import ScriptedVllm, is_running
from stand_ins.servers import eventually, free_port
from tests.rig import coded_text, codes

pytestmark = pytest.mark.long
IMAGE = data_url(coded_image(1))
OUT_OF_MEMORY = {"log": "torch.OutOfMemoryError: CUDA out of memory.", "exit": 0}


def start(platform, vllm, **settings):
    return platform.start_worker(**{"VLLM_BIN": vllm.program, "USE_GLMOCR_SDK": "false"} | settings)


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    vllm = ScriptedVllm(tmp_path_factory.mktemp("vllm"), {"delays": {"code 999": 3600, "code 998": 0.35}})
    with Platform() as platform:
        yield platform, start(platform, vllm, ALLOW_PRIVATE_URLS="true", HF_HUB_TOKEN="token"), vllm


def test_a_job_goes_through_the_loop_and_logs_one_line_without_secrets(running, files):
    platform, worker, vllm = running
    url = files.add("a.pdf", coded_pdf([41, 42])) + "?Signature=s3cret"
    done = platform.run({"url": url, "password": "hunter2"})
    failed = platform.run(f"{files.url}/gone?Signature=s3cret")
    assert (done["status"], done["output"]["markdown"]) == ("COMPLETED", coded_text([41, 42]))
    assert (failed["status"], failed["output"]) == ("FAILED", {"code": "source_unreachable"})
    assert failed["error"].startswith("source_unreachable: ")
    (line,) = [line for line in worker.log.splitlines() if f"job={done['id']}" in line]
    assert "task=parse pages=2 tokens=20+4 fetch=" in line
    assert line.endswith("outcome=ok")
    assert "scripted vllm is loading" in worker.log
    assert [secret for secret in ("s3cret", "hunter2", "code 41") if secret in worker.log] == []
    assert vllm.starts[0]["hf_token"] == "token"


def test_the_runpod_sdks_own_client_works(running, monkeypatch):
    import runpod

    monkeypatch.setattr(runpod, "endpoint_url_base", running[0].base)
    assert runpod.Endpoint("test", api_key="x").run_sync({"input": {"image": IMAGE}})["markdown"] == "code 1"
    assert requests.get(f"{running[0].url}/health").json()["workers"] == {"running": 0, "idle": 1}


def test_a_cancelled_job_frees_its_requests_downloads_and_files(running, files):
    platform, worker, vllm = running
    downloading = []

    async def stall(_):
        downloading.append(True)
        try:
            await asyncio.sleep(3600)
        finally:
            downloading.clear()

    jobs = [platform.submit(data_url(coded_pdf([999] * 50))), platform.submit(files.add("stall", stall))]
    eventually(lambda: vllm.control()["open"] and downloading)
    for job in jobs:
        platform.cancel(job)
    eventually(
        lambda: not vllm.control()["open"] and not downloading and not list((worker.folder / "tmp").glob("ocr-*"))
    )
    assert platform.run(IMAGE)["output"]["markdown"] == "code 1"
    assert [platform.queue.posts[job] for job in jobs] == [[], []]


def test_a_deadline_returns_the_finished_pages_and_where_to_go_on(running):
    output = running[0].run({"url": data_url(coded_pdf([1, 2, 3, 999, 5])), "pages": "1,3-", "deadline_s": 6})["output"]
    assert output["markdown"] == coded_text([1, 3])
    assert output["next_page"] == 4
    assert output["complete"] is False
    assert codes(output) == ["deadline"]


def test_progress_is_reported_and_never_lands_after_the_result(running):
    platform = running[0]

    async def hold_progress(request):
        if "job-done" in request.path and b"IN_PROGRESS" in await request.read():
            await asyncio.sleep(5)

    platform.interfere = hold_progress
    job = platform.run(data_url(coded_pdf([998] * 100)))["id"]
    platform.interfere = None
    *reports, result = platform.queue.posts[job]
    assert reports[0]["status"] == "IN_PROGRESS"
    assert 0 < reports[0]["output"]["pages_done"] < reports[0]["output"]["pages_total"] == 100
    assert result["output"]["pages"] == 100


def test_refused_posts_are_sent_again_and_a_lost_one_fails_its_job(running):
    platform, worker, _ = running

    def run(route, statuses, **fields):
        async def refuse(request):
            return web.Response(status=statuses.pop(0)) if route in request.path and statuses else None

        platform.interfere = refuse
        job = platform.run({"url": data_url(coded_pdf([1, 2])), **fields})
        platform.interfere = None
        return job

    assert run("job-done", [429, 503, 429])["output"]["markdown"] == coded_text([1, 2])
    *chunks, done = platform.queue.chunks[run("job-stream", [429, 500], stream=True)["id"]]
    assert [page["page"] for chunk in chunks for page in chunk["pages"]] == [1, 2]
    assert done["complete"] is True
    for job in (run("job-stream", [400], stream=True), run("job-done", [400])):
        assert (job["status"], job["error"][:29]) == ("FAILED", "internal: RunPod did not take")
        assert f"job={job['id']} outcome=undelivered" in worker.log


def test_the_next_start_removes_a_killed_workers_pages_but_not_a_living_ones(running, platform, tmp_path):
    living, temporary = running[0].submit(data_url(coded_pdf([999]))), running[1].folder / "tmp"
    (kept,) = eventually(lambda: list(temporary.glob("ocr-job-*")))
    vllm = ScriptedVllm(tmp_path, {"delay": 3600})
    killed = start(platform, vllm, TMPDIR=temporary)
    job = platform.submit(IMAGE)
    eventually(lambda: vllm.control()["open"])
    killed.process.kill()
    platform.cancel(job)
    assert len(list(temporary.glob("ocr-job-*"))) == 2
    start(platform, vllm, TMPDIR=temporary)
    assert list(temporary.glob("ocr-job-*")) == [kept]
    running[0].cancel(living)


def test_a_failed_start_tells_the_next_job_why_and_retires_the_worker(platform, tmp_path):
    vllm = ScriptedVllm(tmp_path, OUT_OF_MEMORY)
    first, second = platform.submit(IMAGE), platform.submit(IMAGE)
    worker = start(platform, vllm)
    error = platform.wait(first)["error"]
    assert error.startswith("engine_unavailable: vLLM failed to start. torch.OutOfMemoryError")
    assert "GPU_MEMORY_UTILIZATION" in error
    assert platform.queue.posts[first][0]["stopPod"] is True
    assert worker.process.wait(90) == 0
    assert platform.status(second)["status"] == "IN_QUEUE"
    assert ["--speculative-config" in each["arguments"] for each in vllm.starts] == [True, False]
    assert vllm.survivors() == []


def test_an_engine_that_dies_on_every_page_fails_the_job_keeps_its_pages_and_retires_the_worker(platform, tmp_path):
    vllm = ScriptedVllm(tmp_path, {"die_from": 30})
    worker = start(platform, vllm, MAX_NUM_SEQS=1)
    job = platform.run(data_url(coded_pdf(range(1, 41))))
    assert job["error"].startswith("engine_unavailable: the engine failed again after a restart")
    assert "GPU_MEMORY_UTILIZATION" in job["error"]
    output = job["output"]
    assert output["pages"] > 20
    assert output["markdown"] == coded_text(range(1, min(30, output["next_page"])))
    assert output["complete"] is False
    assert worker.process.wait(90) == 0
    assert len(vllm.starts) < 10
    assert vllm.survivors() == []


def test_sigterm_lets_running_jobs_finish_and_drops_none_in_transit(platform, tmp_path):
    vllm = ScriptedVllm(tmp_path, {"delay": 1.5})
    worker, polls = start(platform, vllm), []

    async def long_poll(request):
        if "job-take" in request.path:
            polls.append(True)
            await platform.queue.until(lambda: platform.queue.waiting, 20)

    running_job = platform.submit(IMAGE)
    eventually(lambda: vllm.control()["open"])
    platform.interfere = long_poll
    eventually(lambda: polls)
    worker.process.terminate()
    assert platform.wait(running_job)["status"] == "COMPLETED"
    assert platform.run(IMAGE)["status"] == "COMPLETED"
    assert (worker.process.wait(90), vllm.survivors()) == (0, [])


@pytest.mark.parametrize(
    ("sent", "boot_s"), [(signal.SIGINT, 0), (signal.SIGKILL, 0), (signal.SIGTERM, 600), (signal.SIGKILL, 600)]
)
def test_no_process_outlives_the_handler(platform, tmp_path, sent, boot_s):
    vllm = ScriptedVllm(tmp_path, {"boot_s": boot_s})
    worker = start(platform, vllm, wait=not boot_s)
    eventually(lambda: vllm.starts)
    family = psutil.Process(worker.process.pid).children(recursive=True)
    assert vllm.starts[0]["core"] in [each.pid for each in family]
    worker.process.send_signal(sent)
    assert worker.process.wait(90) == (-sent if sent == signal.SIGKILL else 0)
    eventually(lambda: not any(is_running(each.pid) for each in family))


SWALLOWS_SIGTERM = """
import contextlib, signal, sys, handler

class Library:
    def find_spec(name, *_):
        if name in ("runpod", "uvicorn"):
            sys.meta_path.remove(Library)
            with contextlib.suppress(BaseException):
                signal.raise_signal(signal.SIGTERM)

sys.meta_path.insert(0, Library)
handler.main()
"""


@pytest.mark.parametrize("settings", [{}, {"SERVE_HTTP": "1", "PORT": "0"}], ids=["queue", "http"])
def test_sigterm_that_a_library_swallows_as_it_is_imported_still_ends_the_worker(platform, tmp_path, settings):
    vllm = ScriptedVllm(tmp_path, {"boot_s": 600})
    worker = start(platform, vllm, command=("-c", SWALLOWS_SIGTERM), wait=False, **settings)
    assert (worker.process.wait(90), "Traceback" in worker.log) == (0, False)
    eventually(lambda: not vllm.survivors())


def test_no_engine_outlives_a_failed_fitness_check(platform, tmp_path):
    vllm = ScriptedVllm(tmp_path)
    script = "import handler, runpod; runpod.serverless.register_fitness_check(lambda: 1 / 0); handler.main()"
    worker = start(platform, vllm, command=("-c", script), wait=False)
    assert (worker.process.wait(90), len(vllm.starts)) == (1, 1)
    eventually(lambda: not vllm.survivors())


def local_environment(tmp_path):
    return os.environ | {
        "VLLM_BIN": str(ScriptedVllm(tmp_path).program),
        "MODEL_NAME": "plain/model",
        "ENGINE_PORT": str(free_port()),
    }


def test_a_local_run_prints_its_markdown_or_its_error(tmp_path):
    environment, command = local_environment(tmp_path), [sys.executable, ROOT / "handler.py"]
    (tmp_path / "scan.png").write_bytes(file_bytes(coded_image(7)))
    (tmp_path / "test_input.json").write_text('{"input": "scan.png"}', encoding="utf-16")
    good = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (good.returncode, good.stdout.splitlines()[-1]) == (0, "code 7")
    bad = subprocess.run(
        [*command, "--test_input", json.dumps({"input": "gone.png"})], env=environment, capture_output=True, text=True
    )
    assert bad.returncode == 1
    assert bad.stderr.splitlines()[-1].startswith("error: source_unreachable: ")


@pytest.mark.slow
def test_a_local_run_shows_its_stages_and_vllms_log_only_on_request_or_after_a_failure(tmp_path):
    def output(*flags):
        command = [sys.executable, "handler.py", "--test_input", json.dumps({"input": IMAGE}), *flags]
        run = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
        return run.stderr + run.stdout

    environment = local_environment(tmp_path)
    quiet = output()
    assert "engine=" in quiet
    assert "total=" in quiet
    assert "scripted vllm" not in quiet
    assert len(quiet.splitlines()) < 8
    assert "scripted vllm is loading" in output("-v")
    ScriptedVllm(tmp_path, {"log": "a clue\nValueError: broken", "exit": 1})
    assert "a clue" in output()


def test_the_sdks_local_api_works(tmp_path):
    port = free_port()
    command = [sys.executable, "handler.py", "--rp_serve_api", "--rp_api_host", "127.0.0.1", "--rp_api_port", str(port)]
    with subprocess.Popen(command, cwd=ROOT, env=local_environment(tmp_path)) as server:
        try:
            eventually(lambda: any(each.laddr.port == port for each in psutil.Process(server.pid).net_connections()))
            answer = requests.post(f"http://127.0.0.1:{port}/runsync", json={"input": {"url": IMAGE, "stream": True}})
        finally:
            server.terminate()
    assert answer.json()["output"]["markdown"] == "code 1"


def test_importing_the_handler_starts_nothing_and_calling_it_works_from_any_loop(tmp_path):
    script = f"""
import asyncio, handler, psutil, sys, threading
assert not psutil.Process().children() and threading.active_count() == 1 and handler.concurrency_modifier(1) == 16
for _ in range(2):
    print(asyncio.run(handler.handler({{"input": {IMAGE!r}}}))["markdown"])
print(sorted({{"torch", "transformers", "vllm", "fitz", "pymupdf", "runpod"}} & sys.modules.keys()))
"""
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=local_environment(tmp_path), capture_output=True, text=True
    )
    assert run.stdout.splitlines() == ["code 1", "code 1", "[]"], run.stderr
