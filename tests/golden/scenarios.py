"""Jobs, client calls and commands, sent to a checkout's code through its released surface alone."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from PIL import Image
from reportlab.lib.pdfencrypt import StandardEncryption

from stand_ins import boxes
from stand_ins.engine import Reply, ScriptedEngine, read_bars
from stand_ins.pages import coded_image, coded_pdf, damage_page, data_url, file_bytes, from_data_url, paragraph, pdf
from stand_ins.platform import ROOT, WITH_BOXES, Platform, clean_environment
from stand_ins.servers import Server

# Each region of the article: its label, and what the model answers for it.
ARTICLE = [
    ("header", "Annual report"),
    ("doc_title", "Harbour traffic"),
    ("paragraph_title", "## 1 Scope\nand aims"),
    ("text", "Goods worth $5 and $10 came under an inter-"),
    ("text", "national deal, where $ Q = x_1 $ holds.\n• one\n• two"),
    ("display_formula", "\\[ a^2 + b^2 \\]"),
    ("formula_number", "(2.1)"),
    ("table", "<table><tr><td>Port</td><td>1.250,00</td></tr></table>"),
    ("chart", "Tonnes 12"),
    ("figure_title", "Figure 1: Tonnes"),
    ("algorithm", "```python\nif a:\n    b = 1\n```"),
    ("footnote", "1.Without ballast"),
    ("number", "7"),
]
DOCTAGS = (
    "<doctag><page_header><loc_0><loc_0><loc_500><loc_10>Running</page_header>"
    "<title><loc_0><loc_10><loc_500><loc_30>Title</title>"
    "<section_header_level_2><loc_0><loc_30><loc_500><loc_50>1.5 Section</section_header_level_2>"
    "<unordered_list><list_item><loc_0><loc_50><loc_500><loc_99>an item</list_item></unordered_list>"
    "<otsl><loc_0><loc_99><loc_500><loc_300><ched>A & B<lcel><nl><fcel>1<fcel>2<nl>"
    "<caption><loc_0><loc_300><loc_500><loc_320>Table 1</caption></otsl>"
    "<picture><loc_0><loc_320><loc_500><loc_400><logo></picture>stray words"
    "<code><loc_0><loc_400><loc_500><loc_440><_Python_>a = 1</code>"
    "<checkbox_selected><loc_0><loc_440><loc_500><loc_460>Paid</checkbox_selected>"
    "<formula><loc_0><loc_460><loc_500><loc_500>x^2</formula></doctag>"
)
LINES = ["The first paragraph lets the model prove the font.", "The total of 1,250.00 is owed by the harbour."]
REFUSED, CUT_OFF, EMPTY, LONG, SILENT = range(900, 905)
HELLO = [{"role": "user", "content": "Hello"}]


def article():
    page = Image.new("L", (800, 1000), 255)
    for index, (left, top, _, _) in enumerate(article_boxes()):
        page.paste(coded_image(100 + index).crop((0, 100, 400, 150)), (left * 800 // 1000, top + 10))
    return page


def article_boxes():
    """One below the other, but for the formula's number, which is beside its formula."""
    return [
        (500, 75 * index - 75, 1000, 75 * index) if label == "formula_number" else (0, 75 * index, 500, 75 * index + 75)
        for index, (label, _) in enumerate(ARTICLE)
    ]


def answer(question):
    text = read_bars(question)
    code = int(text.split()[1]) if text != "text" else None
    if "response_format" in question.body:
        return json.dumps({"name": text, "total": 1250 if code == 2 else None, "rows": [f"row {code}"]})
    if question.body["messages"][0]["role"] == "system":
        return "(100,70)"
    if question.prompt == "Convert this page to docling.":
        return DOCTAGS
    if code is None:
        return LINES[0] if question.urls else f"You said {question.body['messages'][-1]['content']}"
    special = {
        REFUSED: Reply("too long", status=400),
        CUT_OFF: Reply("the start of", "length"),
        EMPTY: "",
        LONG: "long " * 3000,
        SILENT: Reply(delay=3600),
    }
    return ARTICLE[code - 100][1] if 100 <= code < 200 else special.get(code, text)


class Checkout(contextlib.ExitStack):
    """A deployed worker that runs the code in `path`, and a folder to run its client in."""

    def __init__(self, path, **settings):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        regions = [boxes.region(box, label) for box, (label, _) in zip(article_boxes(), ARTICLE, strict=True)]
        by_size = {
            "800x1000": regions,
            "1700x2200": [boxes.region((100, 95, 900, 125)), boxes.region((100, 245, 900, 275))],
            "401x300": [],
        }
        boxes.record(self.folder / "boxes", [boxes.region((0, 0, 1000, 1000))], **by_size)
        self.engine = ScriptedEngine(answer)
        self.settings = {
            "PYTHONPATH": os.pathsep.join([str(path), str(ROOT)]),
            "ENGINE_URL": self.enter_context(Server(self.engine.application())).url,
        }
        self.platform = self.enter_context(Platform())
        own = {"LAYOUT_MODEL": self.folder / "boxes", "MAX_RESULT_MB": 0.1}
        self.platform.start_worker(command=("-P", *WITH_BOXES), **self.settings | own | settings)

    def job(self, job_input):
        status = self.platform.run(job_input)
        if isinstance(chunks := status.get("output"), list):
            status["output"] = regrouped(chunks)
        return {key: value for key, value in status.items() if key not in ("id", "workerId")}

    def requests(self, job_input):
        """What the engine is asked."""
        self.engine.questions.clear()
        self.platform.run(job_input)
        return sorted((question.body for question in self.engine.questions), key=json.dumps)

    def python(self, script, *arguments):
        environment = clean_environment() | self.settings | {"USE_GLMOCR_SDK": "off"}
        command = [sys.executable, "-P", "-c", script, *arguments]
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def command(self, *arguments):
        run = self.python("from ocr_worker.cli.main import main; main()", *arguments)
        # Without the log's lines, which start with the time.
        errors = [line for line in run.stderr.splitlines() if not re.match(r"\d\d:\d\d:\d\d ", line)]
        printed = json.loads(run.stdout) if run.stdout.startswith("{") else run.stdout
        return {"exit code": run.returncode, "printed": printed, "errors": errors}

    def write(self, name, content):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(content)

    def files(self, folder):
        def content(path):
            if path.suffix == ".json":
                return json.loads(path.read_bytes())
            return Image.open(path).size if path.suffix == ".jpg" else path.read_text()

        paths = sorted(path for path in (self.folder / folder).rglob("*") if ".ocr-worker" not in path.parts)
        paths = [path for path in paths if path.name != "report.json"]
        return [[str(path.relative_to(self.folder)), content(path)] for path in paths if path.is_file()]


def regrouped(chunks):
    """How a stream's pages or tokens are grouped into chunks depends on timing."""
    if chunks and isinstance(chunks[0], str):
        *events, last = "".join(chunks).removesuffix("\n\n").split("\n\n")
        return [*regrouped([json.loads(event.removeprefix("data: ")) for event in events]), last]
    if chunks and chunks[0].get("object") == "chat.completion.chunk":
        choices = [choice for chunk in chunks for choice in chunk["choices"]]
        text = "".join(choice["delta"]["content"] for choice in choices)
        return [{"text": text, "finish": choices[-1]["finish_reason"], "usage": chunks[-1]["usage"]}]
    pages = [page for chunk in chunks if chunk.get("type") == "pages" for page in chunk["pages"]]
    return [*pages, *(chunk for chunk in chunks if chunk.get("type") != "pages")]


def jobs(path):
    page, book = data_url(article()), data_url(coded_pdf([1, 2, 3]))
    locked = data_url(coded_pdf([5], encrypt=StandardEncryption("1234", "owner")))
    prose = data_url(pdf(lambda canvas: (paragraph(canvas, LINES[:1], 80), paragraph(canvas, LINES[1:], 200))))
    image = [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": data_url(coded_image(6))}}]}]
    schema = {"type": "object", "properties": {"name": {"type": "string"}, "total": {"type": ["number", "null"]}}}
    schema["properties"]["rows"] = {"type": "array", "items": {"type": "string"}}
    strip = Image.new("L", (400, 4000), 255)
    for index in range(3):
        strip.paste(coded_image(index + 1), (0, 1700 * index))
    brief = {"include_raw": False}
    inputs = {
        "a bare source": data_url(coded_image(1)),
        "an article": {"url": page},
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
        "the text layer": brief | {"url": prose, "text_layer": "use"},
        "checked numbers": brief | {"url": prose, "text_layer": "check"},
        "a deadline": brief | {"url": data_url(coded_pdf([1, SILENT])), "deadline_s": 2},
        "raw dropped": {"url": data_url(coded_pdf([LONG] * 2))},
        "pages dropped": {"url": data_url(coded_pdf([LONG] * 4))},
        "messages as parse": brief | {"messages": image},
        "a stream": {"urls": [page, book], "stream": True, "figures": True, "pages": "1-2"},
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
        "ibm-granite/granite-docling-258M": {"url": page, "include_raw": False, "confidence": True},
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
        yield "a folder", worker.command("parse", "in", "-o", "out", *endpoint)
        yield "its files", worker.files("out")
        yield "a second run", worker.command("parse", "in", "-o", "out", *endpoint)
        yield "view", worker.command("view", "out")
        yield "extract", worker.command("extract", "in/2026/book.pdf", "--schema", "schema.json", *endpoint)
        worker.command("extract", "in/2026", "--schema", "schema.json", "-o", "data", "--csv", "data/a.csv", *endpoint)
        yield "the files of extract", worker.files("data")
        yield "a mistake", worker.command("parse", "nowhere")


SCENARIOS = {each.__name__: each for each in (jobs, other_models, client, command_line)}
# Their values differ from run to run, or with the versions that are installed.
VARYING = {"id", "timings", "startup_seconds", "versions", "sha256", "ENGINE_PORT", "ENGINE_URL", "LAYOUT_MODEL"}


def steady(value, varies=False):
    if isinstance(value, dict):
        return {key: steady(each, varies or key in VARYING) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [steady(each, varies) for each in value]
    if varies:
        return "varies"
    if not isinstance(value, str):
        return value
    if value.startswith("data:image/"):
        return f"{value.partition(';')[0]} of {from_data_url(value).size}"
    value = re.sub(r"(?:long ){100,}", lambda words: f"({len(words[0])} characters)", value)
    return re.sub(rf"{re.escape(tempfile.gettempdir())}/tmp\w+", "FOLDER", value)


def answers(scenario, path):
    return {name: steady(answer) for name, answer in SCENARIOS[scenario](path)}
