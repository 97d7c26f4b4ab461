"""Jobs, client calls and commands, sent to a checkout's code through its released surface alone."""

import json

from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption

from stand_ins.pages import coded_image, coded_pdf, damage_page, data_url, file_bytes, paragraph, pdf
from tests.golden.checkout import Checkout
from tests.golden.later_scenarios import folders, http, names, outputs
from tests.golden.script import AS_BEFORE, CUT_OFF, EMPTY, LINES, LONG, REFUSED, SILENT, article
from tests.golden.steady import steady

HELLO = [{"role": "user", "content": "Hello"}]
_PROVED = "The harvest is stored in the open at harder times."


def jobs(path):
    page, book = data_url(article()), data_url(coded_pdf([1, 2, 3]))
    locked = data_url(coded_pdf([5], encrypt=StandardEncryption("1234", "owner")))
    prose = data_url(pdf(lambda canvas: (paragraph(canvas, LINES[:1], 80), paragraph(canvas, LINES[1:], 200))))
    # The model proves each character of the second paragraph as it reads the first.
    proved = data_url(pdf(lambda canvas: (paragraph(canvas, LINES[:1], 80), paragraph(canvas, [_PROVED], 200))))
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": data_url(coded_image(6))}}]}]
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "total": {"type": ["number", "null"]}}}
    schema["properties"]["rows"] = {"type": "array", "items": {"type": "string"}}
    strip = Image.new("L", (400, 4000), 255)
    for index in range(3):
        strip.paste(coded_image(index + 1), (0, 1700 * index))
    brief = {"include_raw": False}
    inputs = {
        "a bare source": data_url(coded_image(1)),
        "an article": AS_BEFORE | {"url": page},
        "figures, headers and confidence": brief
        | {"url": page, "figures": True, "read_figures": True, "headers_footers": "markdown", "confidence": True},
        "skipped headers": brief | {"url": page, "headers_footers": "skip"},
        "a page selection": brief | {"url": book, "pages": "12-20", "first_page": 11},
        "several sources": brief | {"urls": [book, data_url(Image.new("L", (90, 90), 255))], "pages": [3, 4]},
        "a turned page": brief | {"image": data_url(coded_image(4).rotate(90, expand=True)), "rotate": 90},
        "a long page": brief | {"url": data_url(strip)},
        "a page with no region": brief | {"url": data_url(coded_image(2, (401, 300)))},
        "whole pages": brief | {"url": book, "pages": 1, "layout": False, "prompt": "Read it."},
        "unused fields": brief | {"url": book, "pages": 1, "prompt": "Read it.", "figure": True},
        "failures": brief | {"url": data_url(damage_page(coded_pdf([1, 2, REFUSED, CUT_OFF, EMPTY]), 2))},
        "a password": brief | {"url": locked, "password": 1234},
        "the text layer": brief | {"url": proved, "text_layer": "use"},
        "checked numbers": brief | {"url": prose, "text_layer": "check"},
        "a deadline": brief | {"url": data_url(coded_pdf([1, SILENT])), "deadline_s": 6},
        "raw dropped": {"url": data_url(coded_pdf([LONG] * 2))},
        "pages dropped": {"url": data_url(coded_pdf([LONG] * 4))},
        "messages as parse": brief | {"messages": image},
        "a stream": AS_BEFORE | {"urls": [page, book], "stream": True, "figures": True, "pages": "1-2"},
        "a failed stream": {"url": data_url(coded_image(REFUSED)), "stream": True},
        "chat": {"messages": HELLO},
        "chat about an image": {"task": "chat", "messages": image},
        "a chat stream": {"messages": HELLO, "stream": True},
        "OpenAI chat": {"openai_route": "/v1/chat/completions", "openai_input": {"messages": HELLO}},
        "an OpenAI stream": {"openai_route": "/v1/chat/completions", "openai_input": {"messages": HELLO, "stream": 1}},
        "OpenAI models": {"openai_route": "/v1/models"},
        "extract": {"url": book, "schema": schema},
        "extract with no evidence": {"url": book, "schema": schema, "pages": 2, "evidence": False},
        "status": {"task": "status"},
        "error: no source": {"page": 1},
        "error: a bad field": {"url": book, "rotate": 45},
        "error: a bad task": {"task": "fly"},
        "error: a bad schema": {"url": book, "schema": {"type": "text"}},
        "error: a private address": "http://127.0.0.1:9/a.pdf",
        "error: a missing file": "/workspace/no-such-file.pdf",
        "error: a web page": data_url(b"<html>"),
        "error: a cut-off file": data_url(coded_pdf([1])[:500]),
        "error: a locked file": locked,
        "error: too many images": {"task": "chat", "messages": image * 65},
        "error: refused by the engine": brief | {"url": data_url(coded_image(REFUSED))},
        "error: an answer that does not fit": {"url": book, "pages": 1, "schema": {"other": ""}},
        "error: no grounding model": {"image": book, "user": "the button"},
    }
    with Checkout(path) as worker:
        yield from ((name, worker.job(job_input)) for name, job_input in inputs.items())
        yield "requests of parse", worker.requests({"url": data_url(coded_image(CUT_OFF)), "confidence": True})
        yield "requests of a job's sampling", worker.requests({"url": book, "pages": 1, "temperature": 0.5})
        yield "requests of extract", worker.requests({"url": book, "pages": 1, "schema": {"a": ""}, "evidence": False})


def other_models(path):
    page = data_url(coded_image(1))
    for model, job_input in {
        "ibm-granite/granite-docling-258M": AS_BEFORE | {"url": page, "include_raw": False, "confidence": True},
        "HelloKKMe/GTA1-7B": {"image": page, "user": "the first bar"},
        "someone/else": {"url": page, "include_raw": False},
    }.items():
        with Checkout(path, MODEL_NAME=model) as worker:
            yield model, worker.job(job_input)
            yield f"requests to {model}", worker.requests(job_input)


CLIENT = """
import json, sys, handler, image_input, vllm_command
from ocr_worker.client import Client, JobFailed
from ocr_worker.output.pieces import join_pieces

answers = {}
with Client(sys.argv[1], jobs=4) as client:
    answers["parse"] = client.parse("book.pdf", pages="2-9", confidence=True)
    answers["parse with figures"] = client.parse("article.png", figures=True, headers_footers="markdown")
    answers["extract"] = client.extract("book.pdf", {"type": "object", "properties": {"name": {}}}, pages=[1])
    answers["run"] = client.run({"messages": [{"role": "user", "content": "Hello"}]})
    try:
        client.parse("refused.png")
    except JobFailed as failure:
        answers["failure"] = [failure.code, str(failure), failure.output["page_info"]]
with Client() as client:
    answers["a local worker"] = client.parse("book.pdf", pages="1", include_raw=True)
answers["EndpointHandler"] = handler.EndpointHandler()({"inputs": "book.pdf", "parameters": {"pages": 1}})
answers["concurrency_modifier"] = handler.concurrency_modifier(1)
answers["decode_data_url"] = image_input.decode_data_url("data:text/plain,a%20b").decode()
answers["build_vllm_command"] = vllm_command.build_vllm_command(
    model_path="/m", model_name="n", port=81, max_model_len="9", gpu_memory_utilization="0.5", speculative_config="{}",
    quantization="fp8", enforce_eager=True, max_num_batched_tokens="8", max_num_seqs="7",
)
piece = {"page": 1, "markdown": "a", "layout": [{"index": 0, "content": "b"}], "images": {"c": "d"}, "warnings": []}
answers["join_pieces"] = join_pieces([piece | {"part": part, "parts": 2} for part in (1, 2)])
print(json.dumps(answers))
"""


def client(path):
    with Checkout(path) as worker:
        worker.write("book.pdf", damage_page(coded_pdf([1, 2, 3, REFUSED, 5, 6]), 3))
        worker.write("article.png", file_bytes(article()))
        worker.write("refused.png", file_bytes(coded_image(REFUSED)))
        run = worker.python(CLIENT, worker.platform.url)
        assert run.returncode == 0, run.stderr
        yield from json.loads(run.stdout).items()


def command_line(path):
    with Checkout(path) as worker:
        endpoint = ("--endpoint", worker.platform.url)
        for name, content in {
            "in/an article.png": file_bytes(article()),
            "in/2026/book.pdf": coded_pdf([1, REFUSED]),
            "in/login.pdf": b"<html>",
            "in/notes.txt": b"words",
            "schema.json": b'{"type": "object", "properties": {"name": {}, "rows": {"type": "array"}}}',
        }.items():
            worker.write(name, content)
        yield "one file", worker.command("parse", "in/2026/book.pdf", "--pages", "1")
        yield "a folder", worker.command("parse", "in", "-o", "out", *endpoint, "--headers-footers", "layout")
        yield "its files", worker.files("out")
        yield "a second run", worker.command("parse", "in", "-o", "out", *endpoint, "--headers-footers", "layout")
        yield "view", worker.command("view", "out")
        yield "extract", worker.command("extract", "in/2026/book.pdf", "--schema", "schema.json", *endpoint)
        worker.command("extract", "in/2026", "--schema", "schema.json", "-o", "data", "--csv", "data/a.csv", *endpoint)
        yield "the files of extract", worker.files("data")
        yield "a mistake", worker.command("parse", "nowhere")


SCENARIOS = {each.__name__: each for each in (jobs, other_models, client, command_line, outputs, http, folders, names)}


def answers(scenario, path):
    return {name: steady(answer) for name, answer in SCENARIOS[scenario](path)}
