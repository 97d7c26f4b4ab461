"""handler.py under the real runpod loop, with granite-docling on a real vLLM as its child."""

import json

import openai
import pytest

from stand_ins.pages import data_url, text_image
from stand_ins.platform import ROOT, Platform
from stand_ins.second_reader import second_reader_variables

# On a slow CPU, and beside other tests, a start or a page takes minutes.
pytestmark = [pytest.mark.model, pytest.mark.slow, pytest.mark.timeout(1500)]
INVOICE = json.loads((ROOT / "test_input.json").read_text())["input"]


@pytest.fixture(scope="module")
def endpoint(cpu_vllm, reader):
    with Platform() as platform:
        platform.start_worker(
            VLLM_BIN=cpu_vllm,
            MODEL_NAME="ibm-granite/granite-docling-258M",
            ALLOW_PRIVATE_URLS="true",
            JOB_DEADLINE_S=0,
            CHECK_INK="true",
            **second_reader_variables(),
            # Threads that spin while they wait would starve the tests that run beside these.
            OMP_WAIT_POLICY="passive",
        )
        yield platform


def test_a_generated_page_gives_its_words_boxes_and_table(endpoint):
    output = endpoint.run(INVOICE | {"confidence": True}, 900)["output"]
    assert "The total of 188.50 EUR is due within 30 days." in output["markdown"]
    (table,) = [each for each in output["layout_json"][0] if each["label"] == "table"]
    assert "<td>Toner</td><td>2</td><td>61.25</td>" in table["content"]
    assert table["bbox_2d"] == pytest.approx([95, 327, 905, 623], abs=25)
    assert 0.8 < table["confidence"] <= 1
    assert output["verdict"] == "verified"
    assert (output["warnings"], {each["ink"] for each in output["layout_json"][0]}) == ([], {"matched"})


def test_public_documents_give_their_phrases(endpoint, shared, files):
    phrases = {
        "invoice.pdf": "$127.50",
        "c02-22.pdf": "went tip-toeing along a path amongst",
        "webp-test.webp": "Docling bundles PDF document conversion",
    }
    jobs = {name: endpoint.submit(files.add(name, (shared / "documents" / name).read_bytes())) for name in phrases}
    outputs = {name: endpoint.wait(job, 900)["output"] for name, job in jobs.items()}
    markdown = {name: each["markdown"] for name, each in outputs.items()}
    for name, phrase in phrases.items():
        assert phrase in markdown[name]
    # The model leaves this heading out, and its picture's box cuts it. It is drawn with twigs, so whether the model
    # reads it at the second look depends on single pixels. If it does not, a doubt must quote it.
    quoted = [each.get("second_reading") for each in outputs["c02-22.pdf"]["warnings"]]
    assert "Chapter II" in markdown["c02-22.pdf"] or "Chapter" in quoted
    assert "<td>Service A</td><td>12</td><td>$10.00</td><td>$120.00</td>" in markdown["invoice.pdf"]


def test_extract_fits_its_schema(endpoint):
    properties = {"title": {"enum": ["Invoice 2041"]}, "total": {"enum": [999.99]}}
    schema = {
        "type": "object",
        "properties": properties,
        "required": ["title", "total"],
        "additionalProperties": False,
    }
    page = data_url(text_image(["Invoice 2041", "The total of 188.50 EUR is due."], (800, 200)))
    output = endpoint.run({"url": page, "schema": schema}, 900)["output"]
    assert output["data"] == {"title": "Invoice 2041", "total": 999.99}
    assert (output["evidence"]["/title"]["page"], output["evidence"]["/total"]) == (1, None)


def test_a_chat_streams_through_the_openai_route(endpoint):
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


def test_a_report_comes_out_as_one_document(endpoint, shared):
    job = {"url": data_url((shared / "structure/report.pdf").read_bytes()), "structure": True, "tables": True}
    output = endpoint.run(job, 900)["output"]
    assert [each["level"] for each in output["outline"]] == [1, 2, 3, 3, 2, 2]
    assert "in this report, as they have been" in output["markdown"]
    assert "after a duplicated manifest" in output["markdown"]
    (table,) = output["tables"]
    assert (table["row_pages"], table["rows"][-1][0]) == ([2] * 13 + [3] * 3, "Riga")
