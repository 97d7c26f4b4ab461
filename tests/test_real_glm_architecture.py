"""handler.py under the real runpod loop, with both real architectures, tiny and random, and a real vLLM."""

import json

import psutil
import pytest
import requests

from stand_ins.pages import data_url, text_image
from stand_ins.platform import ROOT, Platform
from stand_ins.scripted_vllm import is_running
from stand_ins.servers import eventually, free_port

pytestmark = pytest.mark.model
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
