"""handler.py under the real runpod loop, with a real vLLM on the CPU as its child."""

import json

import openai
import psutil
import pytest
import requests

from tests.support.pages import data_url, text_image
from tests.support.platform import ROOT, Platform
from tests.support.scripted_vllm import is_running
from tests.support.servers import eventually, free_port

pytestmark = pytest.mark.model
INVOICE = json.loads((ROOT / "test_input.json").read_text())["input"]


class TestGraniteDocling:
    @pytest.fixture(scope="class")
    def endpoint(self, cpu_vllm):
        with Platform() as platform:
            platform.start_worker(
                VLLM_BIN=cpu_vllm, MODEL_NAME="ibm-granite/granite-docling-258M", ALLOW_PRIVATE_URLS="true"
            )
            yield platform

    def test_a_generated_page_gives_its_words_boxes_and_table(self, endpoint):
        output = endpoint.run(INVOICE | {"confidence": True}, 400)["output"]
        assert "The total of 188.50 EUR is due within 30 days." in output["markdown"]
        (table,) = [each for each in output["layout_json"][0] if each["label"] == "table"]
        assert "<td>Toner</td><td>2</td><td>61.25</td>" in table["content"]
        assert table["bbox_2d"] == pytest.approx([95, 327, 905, 623], abs=25)
        assert 0.8 < table["confidence"] <= 1
        assert output["complete"]

    def test_public_documents_give_their_phrases(self, endpoint, shared, files):
        phrases = {
            "invoice.pdf": "$127.50",
            "c02-22.pdf": "went tip-toeing along a path amongst",
            "webp-test.webp": "Docling bundles PDF document conversion",
        }
        jobs = {name: endpoint.submit(files.add(name, (shared / "documents" / name).read_bytes())) for name in phrases}
        markdown = {name: endpoint.wait(job, 550)["output"]["markdown"] for name, job in jobs.items()}
        for name, phrase in phrases.items():
            assert phrase in markdown[name]
        assert "<td>Service A</td><td>12</td><td>$10.00</td><td>$120.00</td>" in markdown["invoice.pdf"]

    def test_extract_fits_its_schema(self, endpoint):
        properties = {"title": {"enum": ["Invoice 2041"]}, "total": {"enum": [999.99]}}
        schema = {
            "type": "object",
            "properties": properties,
            "required": ["title", "total"],
            "additionalProperties": False,
        }
        output = endpoint.run(INVOICE | {"schema": schema}, 400)["output"]
        assert output["data"] == {"title": "Invoice 2041", "total": 999.99}
        assert (output["evidence"]["/title"]["page"], output["evidence"]["/total"]) == (1, None)

    def test_a_chat_streams_through_the_openai_route(self, endpoint):
        client = openai.OpenAI(base_url=f"{endpoint.url}/openai/v1", api_key="x")
        image = {
            "type": "image_url",
            "image_url": {"url": data_url(text_image(["The quick brown fox jumps"], (800, 200)))},
        }
        messages = [{"role": "user", "content": [image, {"type": "text", "text": "Convert this page to docling."}]}]
        stream = client.chat.completions.create(
            model=client.models.list().data[0].id, messages=messages, stream=True, max_tokens=40, temperature=0
        )
        deltas = [choice.delta.content or "" for chunk in stream for choice in chunk.choices]
        assert "The quick brown fox jumps" in "".join(deltas)
        assert len(deltas) > 2


class TestTinyGlmOcr:
    @pytest.fixture(scope="class")
    def endpoint(self, cpu_vllm, tiny_detector, tmp_path_factory):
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

    def test_our_command_line_starts_with_mtp_and_answers_the_real_detectors_crops(self, endpoint):
        platform, _, port = endpoint
        output = platform.run(INVOICE | {"max_tokens": 4}, 400)["output"]
        read = [each for each in output["layout_json"][0] if each["source"] == "model"]
        # Random weights never stop by themselves.
        assert {each["status"] for each in read} == {"truncated"}
        assert "page" not in {each["native_label"] for each in read}
        assert output["usage"]["completion_tokens"] >= 4 * len(read)
        metrics = requests.get(f"http://127.0.0.1:{port}/metrics").text.splitlines()
        assert (
            sum(float(line.split()[-1]) for line in metrics if line.startswith("vllm:spec_decode_num_drafts_total")) > 0
        )

    def test_our_default_request_is_accepted_and_a_loop_is_stopped_early(self, endpoint):
        output = endpoint[0].run(
            {"url": data_url(text_image(["One line"], (200, 80))), "layout": False, "repetition_penalty": 0.01}, 400
        )["output"]
        assert output["layout_json"][0][0]["status"] == "truncated"
        assert output["usage"]["completion_tokens"] < 8192

    def test_a_job_survives_the_death_of_the_engine_core(self, endpoint):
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
