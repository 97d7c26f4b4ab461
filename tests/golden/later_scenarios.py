"""What the second release added: joined documents, ink, the HTTP server, output folders and their commands."""

import json

from stand_ins import boxes
from stand_ins.containers import zip_file
from stand_ins.fonts import embedded_font
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes, paragraph, pdf
from tests.golden.checkout import Checkout
from tests.golden.script import AS_BEFORE, LINES, MARKED_UP, REFUSED, article
from tests.golden.steady import regrouped

JOINED = AS_BEFORE | {"structure": True, "tables": True, "chunks": {"max_chars": 120}, "include_raw": False}


def outputs(path):
    page, marked_up = data_url(article()), data_url(coded_image(MARKED_UP))
    printed = data_url(
        pdf(lambda canvas: paragraph(canvas, LINES[:1], 80, embedded_font("LiberationSerif-Regular.ttf")))
    )
    inputs = {
        "tables alone": AS_BEFORE | {"url": page, "tables": True, "table_format": "markdown", "include_raw": False},
        "a joined stream": JOINED | {"url": page, "stream": True, "pdf": True},
        "markup on a whole page": JOINED | {"url": marked_up, "layout": False, "words": True},
        "words and ink": {"url": printed, "words": True, "check_ink": True, "pdf": True, "include_raw": False},
        "error: a bad limit for chunks": {"url": page, "chunks": {"max_tokens": 5}},
        "error: another digest": {"url": page, "sha256": "00"},
    }
    with Checkout(path) as worker:
        twice = worker.job(JOINED | {"urls": [page, page], "include_page_data": True})
        # The second page's header costs no request if the first one's answer has come by then.
        del twice["output"]["usage"]
        yield "a joined document", twice
        yield from ((name, worker.job(job_input)) for name, job_input in inputs.items())
        document = {"document": {"type": "image_url", "image_url": page}}
        yield "Mistral's route", worker.job({"openai_route": "/v1/ocr", "openai_input": document})


def http(path):
    def answer(response):
        if response.headers["content-type"].startswith("text/event-stream"):
            events = [json.loads(line[6:]) for line in response.text.splitlines() if line.startswith("data: {")]
            return [response.status_code, regrouped([each for each in events if each.get("type") != "progress"])]
        return [response.status_code, response.json()]

    page, book = data_url(article()), data_url(coded_pdf([1, REFUSED]))
    mistral = {"document": {"image_url": page}, "include_blocks": True, "table_format": "html", "extract_header": True}
    annotation = {"json_schema": {"schema": {"type": "object", "properties": {"name": {"type": "string"}}}}}
    bodies = {
        "a job": ("/v1/run", {"input": {"url": book, "include_raw": False}}),
        "a stream": ("/v1/run", {"url": book, "stream": True}),
        "a failed job": ("/v1/run", {"url": book, "pages": 2, "include_raw": False}),
        "Hugging Face": ("/", {"inputs": book, "parameters": {"pages": 1}}),
        "chat": ("/v1/chat/completions", {"messages": [{"role": "user", "content": "Hello"}]}),
        "Mistral": ("/v1/ocr", mistral | {"include_image_base64": True, "confidence_scores_granularity": "block"}),
        "Mistral with a lost page": ("/v1/ocr", {"document": {"document_url": book}}),
        "Mistral with an annotation": (
            "/v1/ocr",
            {"document": {"document_url": book}, "pages": [0], "document_annotation_format": annotation},
        ),
        "Z.ai": ("/api/paas/v4/layout_parsing", {"file": page, "request_id": "mine"}),
        "the SDK's server": ("/glmocr/parse", {"images": [book], "allow_missing_pages": True, "request_id": "mine"}),
        "the page at /": ("/view", {"url": data_url(coded_image(3)), "structure": True}),
    }
    with Checkout(path, over_http=True) as worker:
        yield from ((name, answer(worker.server.post(*each))) for name, each in bodies.items())
        form = {"chunks": '{"max_chars": 50}', "pages": "[1]", "include_raw": "no"}
        yield "a form", answer(worker.server.post("/v1/run", data=form, files={"file": coded_pdf([1, 2])}))
        description = worker.server.get("/openapi.json").json()
        yield "routes", {route: sorted(methods) for route, methods in description["paths"].items()}
        schemas = description["components"]["schemas"]
        yield "described fields", {name: schemas[name]["properties"] for name in ("ParseFields", "ExtractFields")}


def folders(path):
    with Checkout(path) as worker:
        boxes.record(worker.folder / "boxes", [boxes.region((0, 0, 1000, 1000))])
        endpoint = ("-o", "out", "--endpoint", worker.platform.url)
        inside = {"b.png": file_bytes(coded_image(MARKED_UP)), "notes.txt": "words"}
        worker.write("in/a.pdf", coded_pdf([1, 2]))
        worker.write("in/box.zip", zip_file(inside))
        worker.write("in/locked.pdf", coded_pdf([5], encrypt="1234"))
        worker.write("schema.json", b'{"type": "object", "properties": {"name": {}, "rows": {"type": "array"}}}')
        yield "a dry run", worker.command("parse", "in", *endpoint, "--dry-run", "--pages-per-second", "2")
        yield "every output", worker.command("parse", "in", *endpoint, "--structure", "--tables", "--chunks", "--pdf")
        yield "a correction", worker.command("parse", "in/a.pdf", *endpoint, "--pages", "2", "--rotate", "180")
        worker.command("extract", "in/a.pdf", *endpoint, "--schema", "schema.json", "--xlsx", "out/all.xlsx")
        yield "the files", worker.files("out")
        yield "the report", json.loads((worker.folder / "out/report.json").read_bytes())


# The names that the docs give, each with the arguments that it takes by position; and each command's flags.
NAMES = """
import inspect, json, pkgutil, re, sys
from ocr_worker.cli.flags import make_parser

def arguments(name):
    parameters = inspect.signature(pkgutil.resolve_name(name)).parameters.values()
    return {each.name: str(each.kind) for each in parameters if each.name != "self"}

commands = next(each.choices for each in make_parser()._actions if isinstance(each.choices, dict))
print(json.dumps({
    "functions": {name: arguments(name) for name in sys.argv[1:]},
    "types": {
        name: dict.fromkeys(pkgutil.resolve_name(f"ocr_worker.client:{name}").__annotations__)
        for name in ("ParseOptions", "ParseResult", "ExtractResult")
    },
    "flags": {
        command: {flag: each.choices and list(each.choices) for each in parser._actions for flag in each.option_strings}
        for command, parser in commands.items()
    },
}))
"""
FUNCTIONS = [
    *(f"handler:{name}" for name in ("handler", "concurrency_modifier", "EndpointHandler")),
    *(f"vllm_command:{name}" for name in ("build_vllm_command", "speculative_decoding_enabled")),
    "image_input:decode_data_url",
    "ocr_worker.output.pieces:join_pieces",
    "ocr_worker.client:JobFailed",
    *(
        f"ocr_worker.client:{kind}{method}"
        for kind in ("Client", "AsyncClient")
        for method in ("", ".parse", ".extract", ".run")
    ),
    # What a user's own profile is made of.
    "ocr_worker.profiles.profile:Profile",
    "ocr_worker.rendering.values:CropRules",
    "ocr_worker.model.region:Region",
]


def names(path):
    with Checkout(path, with_worker=False) as checkout:
        run = checkout.python(NAMES, *FUNCTIONS)
    assert run.returncode == 0, run.stderr
    yield from json.loads(run.stdout).items()
