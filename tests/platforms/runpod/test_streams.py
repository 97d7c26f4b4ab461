"""/stream and the OpenAI route, through the real runpod loop."""

import asyncio
import threading

import openai
import pytest
import requests

from ocr_worker.output.pieces import join_pieces
from stand_ins.engine import Reply, ScriptedEngine, read_bars
from stand_ins.pages import coded_image, coded_pdf, data_url
from stand_ins.platform import Platform
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import Server, eventually
from tests.rig import coded_text, codes

HELLO = [{"role": "user", "content": "hi"}]


@pytest.fixture(scope="module")
def endpoint():
    engine = ScriptedEngine()
    with Server(engine.application()) as server, Platform() as platform:
        platform.start_worker(ENGINE_URL=server.url, USE_GLMOCR_SDK="false", MAX_RESULT_MB=2)
        yield platform, engine


@pytest.fixture
def live(endpoint):
    platform, engine = endpoint
    platform.interfere, engine.answer, engine.token_s = None, read_bars, 0
    return platform, engine, openai.OpenAI(base_url=f"{platform.url}/openai/v1", api_key="x", max_retries=0)


def pages_in(chunks):
    return [page for chunk in chunks if chunk["type"] == "pages" for page in chunk["pages"]]


def test_pages_stream_in_order_as_they_finish_beside_plain_jobs(live):
    platform, engine, _ = live
    last_page = threading.Event()
    replies = {"code 2": Reply("code 2", delay=0.3), "code 4": Reply("code 4", release=last_page)}
    engine.answer = lambda question: replies.get(text := read_bars(question), text)
    job = platform.submit({"url": data_url(coded_pdf([1, 2, 3, 4])), "stream": "true", "progress": True})
    eventually(lambda: len(pages_in(platform.queue.chunks[job])) == 3)
    early = requests.get(f"{platform.url}/stream/{job}").json()
    assert early["status"] == "IN_PROGRESS"
    assert [page["markdown"] for page in pages_in(each["output"] for each in early["stream"])] == [
        "code 1",
        "code 2",
        "code 3",
    ]
    assert platform.run(data_url(coded_image(9)))["output"]["markdown"] == "code 9"
    eventually(lambda: {"type": "progress", "pages_done": 3, "pages_total": 4} in platform.queue.chunks[job])
    last_page.set()
    output = platform.wait(job)["output"]
    assert output == platform.queue.chunks[job]
    assert [coded_text([1, 2, 3, 4])[slice(*page["span"])] for page in pages_in(output)] == [
        f"code {n}" for n in (1, 2, 3, 4)
    ]
    assert output[-1]["type"] == "done"
    assert output[-1]["complete"] is True
    assert output[-1]["pages"] == 4


def test_a_huge_page_comes_in_pieces_and_the_final_output_still_fits(live):
    platform, engine, _ = live
    engine.answer = lambda _: "语言" * 250_000
    job = platform.run({"url": data_url(coded_image(1)), "stream": True})
    pieces = pages_in(platform.queue.chunks[job["id"]])
    assert len(pieces) == pieces[0]["parts"] > 2
    page = join_pieces(pieces)
    assert page["markdown"] == page["layout"][0]["content"] == "语言" * 250_000
    assert len(pages_in(job["output"])) < len(pieces)
    assert codes(job["output"][-1]) == ["output_cut"]


def test_a_failure_in_mid_stream_fails_the_job_and_leaves_the_pages_sent(platform, tmp_path):
    worker = platform.start_worker(
        VLLM_BIN=ScriptedVllm(tmp_path, {"die_from": 20}).program, USE_GLMOCR_SDK="no", MAX_NUM_SEQS=1
    )
    job = platform.run({"url": data_url(coded_pdf(range(1, 31))), "stream": True})
    assert (job["status"], job["error"].split(":")[0]) == ("FAILED", "engine_unavailable")
    sent = [page["markdown"] for page in pages_in(platform.queue.chunks[job["id"]])]
    assert sent[:10] == [f"code {n}" for n in range(1, 11)]
    assert platform.queue.posts[job["id"]][0]["stopPod"] is True
    assert worker.process.wait(90) == 0


def test_tokens_merge_while_a_post_is_in_flight(live):
    platform, engine, _ = live
    engine.answer, engine.token_s = lambda _: "haha" * 400, 0.001

    async def slow(request):
        await asyncio.sleep(0.2 * ("job-stream" in request.path))

    platform.interfere = slow
    chunks = platform.run({"messages": HELLO, "stream": True})["output"]
    assert "".join(choice["delta"]["content"] for chunk in chunks for choice in chunk["choices"]) == "haha" * 400
    assert len(chunks) < 100


def test_a_cancelled_stream_frees_the_engine_even_during_a_post(live):
    platform, engine, _ = live
    engine.answer, engine.token_s, posts = lambda _: "haha" * 10_000, 0.05, []

    async def stuck(request):
        if "job-stream" in request.path:
            posts.append(True)
            await asyncio.sleep(3600)

    platform.interfere = stuck
    job = platform.submit({"messages": HELLO, "stream": True})
    eventually(lambda: posts and engine.open)
    platform.cancel(job)
    eventually(lambda: not engine.open)


def test_the_openai_client_works(live):
    _, engine, client = live
    picture = [
        {
            "role": "user",
            "content": [{"type": "image_url", "image_url": {"url": data_url(coded_image(6, (3800, 300)))}}],
        }
    ]
    assert [model.id for model in client.models.list()] == ["scripted"]
    assert client.chat.completions.create(model="m", messages=picture).choices[0].message.content == "code 6"
    assert engine.questions[-1].image.width == 1900
    engine.answer = lambda _: "Grüße, 世界! " * 9
    chunks = list(client.chat.completions.create(model="m", messages=HELLO, stream=True))
    assert "".join(choice.delta.content for chunk in chunks for choice in chunk.choices) == "Grüße, 世界! " * 9


def test_the_openai_route_has_the_guards_and_reports_failures(live, files):
    _, engine, client = live
    private = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": files.add("a", b"")}}]}]
    with pytest.raises(openai.BadRequestError, match="source_forbidden"):
        client.chat.completions.create(model="m", messages=private, stream=True)
    with pytest.raises(openai.BadRequestError, match="invalid_input"):
        client.embeddings.create(model="m", input="x")
    engine.answer = lambda _: Reply("some words here", break_after=2)
    with pytest.raises(openai.APIError, match="engine_unavailable"):
        list(client.chat.completions.create(model="m", messages=HELLO, stream=True))
    assert files.hits == []
