"""Both sides against a real engine: vLLM on this CPU, or any ENGINE_URL."""

import os
import statistics
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import requests
from PIL import Image

from bench.inputs import Inputs
from bench.measuring import Row, ratios, side
from ocr_worker.engine.install import install_engine
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.settings import Settings
from stand_ins import boxes
from stand_ins.engine import ScriptedEngine
from stand_ins.pages import sentence, text_image
from stand_ins.servers import Server, free_port

# It follows GLM-OCR's prompt on small crops, so both sides can do their usual work with it.
_CPU_MODEL = "HuggingFaceTB/SmolVLM-256M-Instruct"
_CROPS = 16


def on_the_cpu(inputs: Inputs) -> Iterator[Row]:
    page, path, script = (
        Image.new("RGB", (960, 1280)),
        inputs.boxes.with_name("crops.png"),
        inputs.boxes.with_name("crops.json"),
    )
    for index in range(_CROPS):
        page.paste(text_image([sentence(index, 3)], (480, 160), px=32), (index % 2 * 480, index // 2 * 160))
    page.save(path)
    boxes.record(script, [boxes.region((x, y, x + 500, y + 125)) for y in range(0, 1000, 125) for x in (0, 500)])
    jobs, port = [{"url": str(path)}], free_port()
    settings = {"MODEL_NAME": _CPU_MODEL, "MODEL_PROFILE": "glm-ocr", "LAYOUT_MODEL": script, "MAX_NUM_SEQS": 4}
    recorder = ScriptedEngine()
    with Server(recorder.application()) as server, side("ours", ENGINE_URL=server.url, **settings) as ours:
        ours.read(jobs)
    flags = (
        "--mm-processor-kwargs",
        '{"size": {"longest_edge": 512}}',
        "--no-enable-prefix-caching",
        "--mm-processor-cache-gb",
        "0",
    )
    program, url = str(install_engine(gpu=False)), f"http://127.0.0.1:{port}"

    def directly() -> float:
        began = time.monotonic()
        with ThreadPoolExecutor(_CROPS) as threads:
            answers = threads.map(
                lambda each: requests.post(f"{url}/v1/chat/completions", json=each.body, timeout=900),
                recorder.questions,
            )
            assert all(answer.json()["choices"][0]["finish_reason"] == "stop" for answer in answers)
        return time.monotonic() - began

    with JsonWorker(
        Settings(model_name=_CPU_MODEL, vllm_bin=program, engine_port=port, max_model_len=8192, vllm_extra_args=flags)
    ) as host:
        host.wait_until_started()
        with side("ours", ENGINE_URL=url, **settings) as ours, side("baseline", ENGINE_URL=url, **settings) as baseline:
            directly()
            direct, own, theirs = zip(
                *((directly(), ours.read(jobs).seconds, baseline.read(jobs).seconds) for _ in range(5)), strict=True
            )
    detail = f"{_CROPS} crops, {statistics.median(direct):.1f} s directly, {_CPU_MODEL}"
    yield Row(
        "real vLLM on the CPU: our time over the same requests sent directly",
        ratios(own, direct),
        "×",
        "<= 1.03",
        detail,
    )
    yield Row("real vLLM on the CPU: the baseline's time over ours", ratios(theirs, own), "×")


def at_a_url(inputs: Inputs, dollars_per_hour: float, replay_boxes: bool) -> Iterator[Row]:
    settings = {"LAYOUT_MODEL": inputs.boxes} if replay_boxes else {}
    chosen = [each for each in inputs.documents.values() if each.pages <= 40]
    jobs, pages = [{"url": str(each.path)} for each in chosen], sum(each.pages for each in chosen)
    rates = {}
    # One after the other, because the GPU has room for one layout model.
    for name in ("baseline", "ours"):
        with side(name, **settings) as reader:
            reader.read(jobs[:1])
            rates[name] = [pages / reader.read(jobs, 8).seconds for _ in range(3)]
        engine = f"{pages} pages, 8 jobs at once, {os.environ.get('MODEL_NAME') or 'zai-org/GLM-OCR'} at ENGINE_URL"
        yield Row(f"pages per second: {name}", rates[name], detail=engine)
        prices = [1000 * dollars_per_hour / 3600 / rate for rate in rates[name]]
        yield Row(f"dollars per 1,000 pages: {name}", prices, detail=f"at ${dollars_per_hour:g} an hour")
    yield Row("pages per second: ours over the baseline", ratios(rates["ours"], rates["baseline"]), "×")
