"""The ocr-worker command's flags. Each command imports what it needs, so that --help is quick."""

import argparse
import asyncio
import logging
import sys
from pathlib import Path
from typing import Any

from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.runtime.files import read_json
from ocr_worker.runtime.logs import log_to_stderr

_SWITCH = argparse.BooleanOptionalAction
_DOCUMENT_FLAGS: dict[str, dict[str, Any]] = {
    "pages": {"help": 'such as "1-3,7,10-"'},
    "password": {"help": "for locked PDFs"},
    "rotate": {"choices": ["0", "90", "180", "270", "auto"], "help": "degrees clockwise"},
    "max_tokens": {"type": int, "help": "for each answer"},
    "temperature": {"type": float},
    "repetition_penalty": {"type": float},
}
_JOB_FLAGS: dict[str, dict[str, dict[str, Any]]] = {
    "parse": _DOCUMENT_FLAGS
    | {
        "structure": {"action": _SWITCH, "help": "true heading levels, and paragraphs and tables joined across pages"},
        "table_format": {"choices": ["html", "markdown"]},
        "tables": {"action": _SWITCH, "help": "also write each table as CSV, and all as a workbook"},
        "chunks": {"action": _SWITCH, "help": "also write chunks for a search index, as JSON Lines"},
        "pdf": {"action": _SWITCH, "help": "also write a searchable PDF"},
        "words": {"action": _SWITCH, "help": "give each word its box, in the JSON"},
        "check_ink": {"action": _SWITCH, "help": "catch invented and dropped text (on)"},
        "layout": {"action": _SWITCH, "help": "find regions, or read each page whole"},
        "prompt": {"help": "for whole pages, with --no-layout"},
        "headers_footers": {"choices": ["layout", "markdown", "skip"]},
        "figures": {"action": _SWITCH, "help": "save pictures (on with -o)"},
        "read_figures": {"action": _SWITCH, "help": "read the text in pictures"},
        "text_layer": {"choices": ["off", "use", "check"], "help": "take or check text against the PDF's own"},
        "confidence": {"action": _SWITCH, "help": "a 0-1 figure for each region"},
    },
    "extract": _DOCUMENT_FLAGS | {"evidence": {"action": _SWITCH, "help": "find each value in the parsed text (on)"}},
}


def main() -> None:
    flags = _parser().parse_args()
    log_to_stderr(engine_log=flags.verbose)
    try:
        sys.exit(flags.command(flags))
    except WorkerError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted. Open jobs were cancelled; run the same command to go on.", file=sys.stderr)
        sys.exit(130)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ocr-worker", description="Documents to Markdown and layout JSON.")
    parser.set_defaults(verbose=False)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for task, about in (
        ("parse", "read documents into Markdown and JSON"),
        ("extract", "fill a JSON schema from documents"),
    ):
        batch = commands.add_parser(task, help=about, description=about)
        batch.set_defaults(command=_batch, task=task, csv=None, chunk_chars=None)
        batch.add_argument("inputs", nargs="+", metavar="FILE_FOLDER_OR_URL")
        batch.add_argument(
            "-o", "--output", type=Path, help="the folder for results; without it, one result is printed"
        )
        batch.add_argument(
            "--endpoint", help="a RunPod endpoint's id, or a server's URL; without it, the engine runs here"
        )
        batch.add_argument("--jobs", type=int, default=32, help="jobs kept open at once; about 8 for each worker (32)")
        batch.add_argument("-v", "--verbose", action="store_true", help="show a local engine's log")
        if task == "extract":
            batch.add_argument("--schema", type=Path, required=True, help="a file with a JSON Schema or a template")
            batch.add_argument("--csv", type=Path, help="also write one row for each document to this file")
        else:
            batch.add_argument(
                "--chunk-chars", type=int, metavar="N", help="the longest chunk (2000); implies --chunks"
            )
        for name, details in _JOB_FLAGS[task].items():
            batch.add_argument(f"--{name.replace('_', '-')}", **details)

    view = commands.add_parser("view", help="turn results into HTML files that show what was read")
    view.set_defaults(command=_view)
    view.add_argument("results", nargs="+", type=Path, metavar="RESULT_OR_FOLDER")
    view.add_argument("--source", help="the document, if it has moved or the result came from the API")
    view.add_argument("--password", help="for a locked PDF")
    view.add_argument("-o", "--output", type=Path, help="the HTML file, for one result; by default, beside it")

    api = commands.add_parser("api", help="serve HTTP: our own API, Mistral's, Z.ai's and OpenAI's")
    api.set_defaults(command=_api)
    api.add_argument("--host", help="the address to listen on (HTTP_HOST); any but loopback needs API_KEY")
    api.add_argument("--port", help="(PORT, or 8000)")
    api.add_argument("-v", "--verbose", action="store_true", help="show vLLM's log")

    serve = commands.add_parser("serve", help="a RunPod-like endpoint on loopback, for development only")
    serve.set_defaults(command=_serve)
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("-v", "--verbose", action="store_true", help="show vLLM's and the runpod SDK's logs")

    install = commands.add_parser("install-engine", help="install vLLM in an environment of its own")
    install.set_defaults(command=_install_engine)
    install.add_argument("--device", choices=["gpu", "cpu"], help="by default, the GPU if there is one")
    return parser


def _batch(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.batch import Batch
    from ocr_worker.cli.inputs import find_inputs
    from ocr_worker.client import JobFailed
    from ocr_worker.client.session import Session
    from ocr_worker.tasks.extract.schemas import read_schema
    from ocr_worker.tasks.fields import ParseFields

    options = {name: value for name in _JOB_FLAGS[flags.task] if (value := getattr(flags, name)) is not None}
    if flags.chunk_chars is not None:
        options["chunks"] = {"max_chars": flags.chunk_chars}
    for flag in ("tables", "pdf"):
        if options.get(flag) and not flags.output:
            raise InvalidInput(f"--{flag} writes files. Name a folder for them with -o.")
    ParseFields.read(options)
    if flags.task == "extract":
        options["schema"] = read_json(flags.schema)
        read_schema(options["schema"])
    else:
        options["figures"] = bool(flags.output) and options.get("figures", True)
    inputs, passed_over = find_inputs(flags.inputs, flags.output)
    if len(inputs) > 1 and not (flags.output or flags.csv):
        raise InvalidInput(f"there are {len(inputs)} documents. Name a folder for their results with -o.")
    if flags.jobs < 1:
        raise InvalidInput("--jobs must be at least 1.")
    if passed_over:
        print(
            f"Passing over {len(passed_over)} files that are no documents, such as {passed_over[0]}.", file=sys.stderr
        )
    if not flags.verbose:
        logging.getLogger("ocr_worker.tasks").setLevel(logging.WARNING)

    async def run() -> bool:
        async with Session(flags.endpoint, None, flags.jobs) as session:
            batch = Batch(session, flags.task, options, flags.output, inputs)
            await batch.run()
        return batch.report(flags.csv)

    try:
        return 0 if asyncio.run(run()) else 1
    except JobFailed as error:
        raise InvalidInput(str(error)) from None


def _view(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.view import view

    return asyncio.run(view(flags.results, flags.source, flags.password, flags.output))


def _api(flags: argparse.Namespace) -> int:
    from ocr_worker.platforms.http.server import serve_http
    from ocr_worker.platforms.runpod.loop import exit_on_signals
    from ocr_worker.settings import load_settings

    exit_on_signals()
    chosen = {name: value for name, value in (("http_host", flags.host), ("port", flags.port)) if value}
    return serve_http(load_settings(deployed=True).model_copy(update=chosen))


def _serve(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.serve import serve

    asyncio.run(serve(flags.port, verbose=flags.verbose))
    return 0


def _install_engine(flags: argparse.Namespace) -> int:
    from ocr_worker.engine.hardware import visible_gpus
    from ocr_worker.engine.install import install_engine

    print(install_engine(gpu=flags.device == "gpu" if flags.device else bool(visible_gpus())))
    return 0
