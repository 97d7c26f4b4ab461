import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

from handler import EndpointHandler
from stand_ins.pages import coded_image, data_url, file_bytes
from stand_ins.platform import ROOT
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import free_port

IMAGE = coded_image(3)
URL = data_url(IMAGE)


def settings(vllm):
    return {
        "VLLM_BIN": str(vllm.program),
        "MODEL_ID": "org/model",
        "HUGGINGFACE_HUB_TOKEN": "t",
        "ENGINE_PORT": str(free_port()),
    }


def test_every_form_of_body_is_served_by_one_engine_with_the_guards_on(tmp_path, monkeypatch, files):
    vllm = ScriptedVllm(tmp_path)
    for name, value in settings(vllm).items():
        monkeypatch.setenv(name, value)
    endpoint = EndpointHandler(str(tmp_path))
    assert vllm.starts == []
    inputs = [{"url": URL}, URL, json.dumps({"url": URL}), json.dumps({"url": URL}).encode(), file_bytes(IMAGE), IMAGE]
    bodies = [{"image": URL}, *({"inputs": each, "parameters": {"include_raw": False}} for each in inputs)]
    try:
        with ThreadPoolExecutor(len(bodies)) as callers:
            results = list(callers.map(endpoint, bodies))
        assert [(result["markdown"], "raw" in result) for result in results] == [("code 3", True)] + [
            ("code 3", False)
        ] * 6
        assert (
            endpoint({"inputs": {"messages": [{"role": "user", "content": "hi"}], "stream": True}})["model"]
            == "org/model"
        )
        assert [endpoint({"inputs": each})["code"] for each in (files.add("a", b""), "/etc/hostname", "{bad", 5)] == [
            "source_forbidden"
        ] * 2 + ["invalid_input"] * 2
    finally:
        endpoint.close()
    assert [start["hf_token"] for start in vllm.starts] == ["t"]


def test_the_engine_stops_at_exit_and_runpod_is_never_imported(tmp_path):
    vllm = ScriptedVllm(tmp_path)
    script = f"import handler, sys; result = handler.EndpointHandler()({{'inputs': {URL!r}}})"
    script += "; print(result['markdown'], 'runpod' in sys.modules)"
    run = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=os.environ | settings(vllm), capture_output=True, text=True
    )
    assert (run.stdout, len(vllm.starts), vllm.survivors()) == ("code 3 False\n", 1, [])
