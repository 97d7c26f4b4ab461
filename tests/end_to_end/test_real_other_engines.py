"""The other architectures on a real vLLM, tiny and random; and granite-docling on llama.cpp's own server."""

import pytest

from ocr_worker.profiles.choice import CPU_MODEL
from stand_ins import boxes
from stand_ins.llama_cpp import llama_server
from stand_ins.pages import data_url, text_image
from stand_ins.servers import free_port
from tests.rig import Rig

pytestmark = [pytest.mark.model, pytest.mark.slow, pytest.mark.timeout(1500)]
LINE = "The ferry leaves the harbour at 09:45."


@pytest.mark.parametrize(
    ("name", "save"),
    [("lightonai/LightOnOCR-3-0.8B", "save_lighton_ocr"), ("PaddlePaddle/PaddleOCR-VL-1.6", "save_paddleocr_vl")],
)
def test_our_flags_start_it_and_our_requests_are_answered(cpu_vllm, tmp_path, name, save):
    from stand_ins import tiny_models

    getattr(tiny_models, save)(tmp_path)
    engine = {"engine_url": None, "vllm_bin": str(cpu_vllm), "engine_port": free_port(), "crops_per_request": 4}
    with Rig(model_name=name, model_path=str(tmp_path), vllm_extra_args=("--load-format", "dummy"), **engine) as rig:
        assert rig.run({"task": "status"})["engine"]["failure"] is None
        labels = enumerate(("text", "table", "display_formula", "chart"))
        rig.boxes([boxes.region((0, 250 * row, 1000, 250 * row + 250), label) for row, label in labels])
        result = rig.parse(data_url(text_image([LINE] * 8, (600, 400))), max_tokens=4, confidence=True)
    assert {each["status"] for each in result["layout_json"][0]} <= {"truncated", "ok", "empty"}
    assert result["usage"]["completion_tokens"] >= 4
    assert result["usage"]["prompt_tokens"] > 200


def test_llama_cpp_reads_a_page(program):
    with llama_server(program("llama-server"), "--special") as url, Rig(engine_url=url, model_name=CPU_MODEL) as rig:
        result = rig.parse(data_url(text_image([LINE], (900, 200), px=36)), confidence=True)
        assert LINE in result["markdown"]
        assert result["page_info"][0]["confidence"] > 0.5
        assert "batch route" in rig.run({"task": "status"})["engine"]["lacks"][-1]


def test_llama_cpp_is_refused_if_it_leaves_out_the_models_tags(program):
    with llama_server(program("llama-server")) as url, Rig(engine_url=url, model_name=CPU_MODEL) as rig:
        assert "--special" in rig.run({"task": "status"})["engine"]["failure"]
