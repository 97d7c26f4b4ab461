"""handler.py under the real runpod loop, with both real architectures, tiny and random, and a real vLLM."""

import json

import psutil
import pytest
import requests

from tests.support.pages import data_url, text_image
from tests.support.platform import ROOT, Platform
from tests.support.scripted_vllm import is_running
from tests.support.servers import eventually, free_port

pytestmark = pytest.mark.model
INVOICE = json.loads((ROOT / "test_input.json").read_text())["input"]


@pytest.fixture(scope="module")
def endpoint(cpu_vllm, tiny_detector, tmp_path_factory):
    from tests.support.tiny_models import save_glm_ocr

    save_glm_ocr(model := tmp_path_factory.mktemp("model"))
    with Platform() as platform:
        settings = {
            "VLLM_BIN": cpu_vllm,
            "MODEL_PATH": model,
            "VLLM_EXTRA_ARGS": "--load-format dummy",
            "ENGINE_PORT": (port := free_port()),
        }
        yield platform, platform.start_worker(**settings, **tiny_detector), port


def test_our_command_line_starts_with_mtp_and_answers_the_real_detectors_crops(endpoint):
    platform, _, port = endpoint
    output = platform.run(INVOICE | {"max_tokens": 4}, 400)["output"]
    read = [each for each in output["layout_json"][0] if each["source"] == "model"]
    # Random weights stop only where a retry happens to draw the end token.
    statuses = {each["status"] for each in output["layout_json"][0]}
    assert ("truncated" in statuses, "failed" in statuses) == (True, False)
    assert "page" not in {each["native_label"] for each in read}
    assert output["usage"]["completion_tokens"] >= 4 * len(read)
    metrics = requests.get(f"http://127.0.0.1:{port}/metrics").text.splitlines()
    assert sum(float(line.split()[-1]) for line in metrics if line.startswith("vllm:spec_decode_num_drafts_total")) > 0


def test_our_default_request_is_accepted_and_a_loop_is_stopped_early(endpoint):
    output = endpoint[0].run(
        {
            "url": data_url(text_image(["One line"], (200, 80))),
            "layout": False,
            "repetition_penalty": 0.01,
            "temperature": 0,
        },
        400,
    )["output"]
    assert output["layout_json"][0][0]["status"] == "truncated"
    assert output["usage"]["completion_tokens"] < 8192


def test_a_job_survives_the_death_of_the_engine_core(endpoint):
    platform, worker, _ = endpoint
    family = psutil.Process(worker.process.pid).children(recursive=True)
    (core,) = [each for each in family if "EngineCore" in " ".join(each.cmdline())]
    forced = {
        "structured_outputs": {"choice": ["known text " * 40]},
        "messages": [{"role": "user", "content": "hi"}],
    }
    jobs = [platform.submit(forced) for _ in range(12)]
    eventually(lambda: any(platform.queue.jobs[job].ended for job in jobs), 200)
    core.kill()
    assert not all(platform.queue.jobs[job].ended for job in jobs)
    assert {platform.wait(job, 400)["output"]["choices"][0]["message"]["content"] for job in jobs} == {
        "known text " * 40
    }
    assert platform.run({"task": "status"})["output"]["engine"]["restarts"] == 1
    family = psutil.Process(worker.process.pid).children(recursive=True)
    worker.process.kill()
    eventually(lambda: not any(is_running(each.pid) for each in family))
