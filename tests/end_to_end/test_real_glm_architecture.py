"""handler.py under the real runpod loop, with both real architectures, tiny and random, and a real vLLM."""

import json
import time

import psutil
import pytest
import requests

from ocr_worker.engine.client import image_question
from ocr_worker.engine.connection import BATCH
from ocr_worker.engine.responses import read_batch
from ocr_worker.reading.requests import FIRST_TRY_REPEAT_LIMIT
from stand_ins.pages import data_url, text_image
from stand_ins.platform import ROOT, Platform
from stand_ins.scripted_vllm import is_running
from stand_ins.servers import eventually, free_port

# On a slow CPU, and beside other tests, a start or a page takes minutes.
pytestmark = [pytest.mark.model, pytest.mark.slow, pytest.mark.timeout(1500)]
INVOICE = json.loads((ROOT / "test_input.json").read_text())["input"]


@pytest.fixture(scope="module")
def endpoint(cpu_vllm, tiny_detector, tmp_path_factory):
    from stand_ins.tiny_models import save_glm_ocr

    save_glm_ocr(model := tmp_path_factory.mktemp("model"))
    with Platform() as platform:
        settings = {
            "VLLM_BIN": cpu_vllm,
            "MODEL_PATH": model,
            "VLLM_EXTRA_ARGS": "--load-format dummy",
            # As on a GPU.
            "API_SERVER_COUNT": 2,
            "CROPS_PER_REQUEST": 4,
            "OMP_NUM_THREADS": 1,
            "ENGINE_PORT": (port := free_port()),
        }
        yield platform, platform.start_worker(**settings, **tiny_detector), port


def metric(port, name):
    lines = requests.get(f"http://127.0.0.1:{port}/metrics").text.splitlines()
    return sum(float(line.split()[-1]) for line in lines if line.startswith(name))


def test_our_command_line_starts_with_mtp_and_answers_the_real_detectors_crops(endpoint):
    platform, _, port = endpoint
    output = platform.run(INVOICE | {"max_tokens": 4}, 900)["output"]
    read = [each for each in output["layout_json"][0] if each["source"] == "model"]
    # Random weights stop only where a retry happens to draw the end token.
    statuses = {each["status"] for each in output["layout_json"][0]}
    assert "truncated" in statuses
    assert "failed" not in statuses
    assert "page" not in {each["native_label"] for each in read}
    assert output["usage"]["completion_tokens"] >= 4 * len(read)
    assert metric(port, "vllm:spec_decode_num_drafts_total") > 0


def test_a_jobs_tokens_are_those_that_the_engine_counted(endpoint):
    platform, _, port = endpoint

    def counted():
        return [metric(port, f"vllm:{kind}_tokens_total") for kind in ("prompt", "generation")]

    prompt, completion = counted()
    usage = platform.run(INVOICE | {"max_tokens": 2}, 900)["output"]["usage"]
    eventually(lambda: counted() == [prompt + usage["prompt_tokens"], completion + usage["completion_tokens"]])


def batch_of_two(**fields):
    messages = [[image_question(data_url(text_image([text], (112, 56))), "Text Recognition:")] for text in "AB"]
    return {"messages": messages, "temperature": 0, "max_tokens": 8000, **fields}


def test_the_batch_route_stops_a_loop_though_it_does_not_list_that_field(endpoint):
    body = batch_of_two(repetition_penalty=0.01, **FIRST_TRY_REPEAT_LIMIT)
    response = requests.post(f"http://127.0.0.1:{endpoint[2]}{BATCH}", json=body, timeout=900).json()
    assert [answer.finish_reason for answer in read_batch(response, 2)] == ["repetition"] * 2


def test_closing_a_batch_stops_its_answers(endpoint):
    port = endpoint[2]
    finished = metric(port, "vllm:request_success_total")
    with pytest.raises(requests.Timeout):
        requests.post(f"http://127.0.0.1:{port}{BATCH}", json=batch_of_two(ignore_eos=True), timeout=3)

    def has_stopped():
        before = metric(port, "vllm:generation_tokens_total")
        time.sleep(2)
        return metric(port, "vllm:generation_tokens_total") == before

    eventually(has_stopped)
    assert metric(port, "vllm:request_success_total") == finished


def test_our_default_request_is_accepted_and_a_loop_is_stopped_early(endpoint):
    output = endpoint[0].run(
        {
            "url": data_url(text_image(["One line"], (200, 80))),
            "layout": False,
            "repetition_penalty": 0.01,
            "temperature": 0,
        },
        900,
    )["output"]
    assert output["layout_json"][0][0]["status"] == "truncated"
    assert output["usage"]["completion_tokens"] < 8192


TEXT, NUMBER = {"type": "string"}, {"type": "number"}
# vLLM answers 400 to each of these, as a field's rule.
REFUSED_RULES = [
    NUMBER | {"multipleOf": 0.01},
    {"type": "array", "items": TEXT, "uniqueItems": True},
    {"type": "array", "contains": NUMBER, "minContains": 1},
    TEXT | {"format": "iban"},
    TEXT | {"format": "date", "maxLength": 10},
    TEXT | {"pattern": "^[A-Z]+$", "minLength": 2},
    TEXT | {"pattern": "^(a)\\1$"},
    TEXT | {"pattern": "^\\bINV$"},
    {"allOf": [TEXT, {"enum": ["yes", "no"]}]},
    {"type": "object", "properties": {"a": TEXT}, "patternProperties": {"^x": TEXT}},
    {"type": "object", "properties": {"a": TEXT}, "propertyNames": {"pattern": "^[a-z]+$"}},
    {"anyOf": [NUMBER | {"multipleOf": 5}, {"type": "null"}]},
    TEXT | {"not": TEXT | {"format": "iban"}},
]


@pytest.mark.parametrize("rule", REFUSED_RULES, ids=json.dumps)
def test_extract_takes_the_schemas_that_vllm_refuses(endpoint, rule):
    schema = {"type": "object", "properties": {"value": rule}, "required": ["value"]}
    as_it_is = {"type": "json_schema", "json_schema": {"name": "test", "schema": schema}}
    chat = {"messages": [{"role": "user", "content": "hi"}], "response_format": as_it_is, "max_tokens": 2}
    assert endpoint[0].run(chat)["output"]["code"] == "engine_rejected"
    job = {"url": data_url(text_image(["A"], (100, 100))), "schema": schema, "max_tokens": 2, "evidence": False}
    assert "the answer was cut off" in endpoint[0].run(job)["error"]


def test_a_job_survives_the_death_of_the_engine_core(endpoint):
    platform, worker, _ = endpoint
    family = psutil.Process(worker.process.pid).children(recursive=True)
    (core,) = [each for each in family if "EngineCore" in " ".join(each.cmdline())]
    (guardian,) = [each for each in family if any(part.endswith("guardian.py") for part in each.cmdline())]
    first_vllm = guardian.children(recursive=True)
    forced = {
        "structured_outputs": {"choice": ["known text " * 40]},
        "messages": [{"role": "user", "content": "hi"}],
    }
    jobs = [platform.submit(forced) for _ in range(12)]
    eventually(lambda: any(platform.queue.jobs[job].ended for job in jobs), 200)
    core.kill()
    assert not all(platform.queue.jobs[job].ended for job in jobs)
    assert {platform.wait(job, 900)["output"]["choices"][0]["message"]["content"] for job in jobs} == {
        "known text " * 40
    }
    assert platform.run({"task": "status"})["output"]["engine"]["restarts"] == 1
    assert core in first_vllm
    assert [each.pid for each in first_vllm if is_running(each.pid)] == []


def test_killing_the_worker_leaves_no_api_server_or_engine_core(endpoint):
    worker = endpoint[1]
    family = psutil.Process(worker.process.pid).children(recursive=True)
    assert sum("APIServer" in " ".join(each.cmdline()) for each in family) == 2
    worker.process.kill()
    eventually(lambda: not any(is_running(each.pid) for each in family))
