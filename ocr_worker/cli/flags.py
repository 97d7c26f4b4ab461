"""The ocr-worker command's flags."""

import argparse
import math
from pathlib import Path
from typing import Any

from ocr_worker import __version__

_SWITCH = argparse.BooleanOptionalAction
_DOCUMENT_FLAGS: dict[str, dict[str, Any]] = {
    "pages": {"help": 'such as "1-3,7,10-"'},
    "password": {"help": "for locked PDFs"},
    "rotate": {"choices": ["0", "90", "180", "270", "auto"], "help": "degrees clockwise"},
    "max_tokens": {"type": int, "help": "for each answer"},
    "temperature": {"type": float},
    "repetition_penalty": {"type": float},
}
JOB_FLAGS: dict[str, dict[str, dict[str, Any]]] = {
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


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ocr-worker", description="Documents to Markdown and layout JSON.")
    parser.set_defaults(verbose=False)
    parser.add_argument("--version", action="version", version=f"ocr-worker {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for task, about in (
        ("parse", "read documents into Markdown and JSON"),
        ("extract", "fill a JSON schema from documents"),
    ):
        batch = commands.add_parser(task, help=about, description=about)
        batch.set_defaults(command="read", task=task, csv=None, xlsx=None, chunk_chars=None)
        batch.add_argument("inputs", nargs="+", metavar="FILE_FOLDER_OR_URL")
        batch.add_argument(
            "-o", "--output", type=Path, help="the folder for results; without it, one result is printed"
        )
        batch.add_argument(
            "--endpoint", help="a RunPod endpoint's id, or a server's URL; without it, the engine runs here"
        )
        batch.add_argument("--jobs", type=int, default=32, help="jobs kept open at once; about 8 for each worker (32)")
        batch.add_argument("-v", "--verbose", action="store_true", help="show a local engine's log")
        batch.add_argument(
            "--exclude",
            action="append",
            default=[],
            metavar="PATTERN",
            help="pass over files or folders, such as '*.tif'",
        )
        batch.add_argument("--again", action="store_true", help="read what is stored or corrected too")
        batch.add_argument("--dry-run", action="store_true", help="count and estimate, and start no engine")
        batch.add_argument("--dollars-per-hour", type=_amount, metavar="N", help="the price of all the GPUs in use")
        batch.add_argument(
            "--pages-per-second", type=_amount, metavar="N", help="for --dry-run, in place of a measured rate"
        )
        if task == "extract":
            batch.add_argument(
                "--xlsx", type=Path, help="also write a workbook: the documents, and a sheet for each list"
            )
            batch.add_argument("--schema", type=Path, required=True, help="a file with a JSON Schema or a template")
            batch.add_argument("--csv", type=Path, help="also write one row for each document to this file")
        else:
            batch.add_argument(
                "--chunk-chars", type=int, metavar="N", help="the longest chunk (2000); implies --chunks"
            )
        for name, details in JOB_FLAGS[task].items():
            batch.add_argument(f"--{name.replace('_', '-')}", **details)

    view = commands.add_parser("view", help="turn results into HTML files that show what was read")
    view.set_defaults(command="view")
    view.add_argument("results", nargs="+", type=Path, metavar="RESULT_OR_FOLDER")
    view.add_argument("--source", help="the document, if it has moved or the result came from the API")
    view.add_argument("--password", help="for a locked PDF")
    view.add_argument("-o", "--output", type=Path, help="the HTML file, for one result; by default, beside it")

    status = commands.add_parser("status", help="show an endpoint's state, or what a run on this machine would use")
    status.set_defaults(command="status")
    status.add_argument("--endpoint", help="a RunPod endpoint's id, which starts a worker; or a server's URL")

    api = commands.add_parser("api", help="serve HTTP: our own API, Mistral's, Z.ai's and OpenAI's")
    api.set_defaults(command="api")
    api.add_argument("--host", help="the address to listen on (HTTP_HOST); any but loopback needs API_KEY")
    api.add_argument("--port", help="(PORT, or 8000)")
    api.add_argument("-v", "--verbose", action="store_true", help="show vLLM's log")

    serve = commands.add_parser("serve", help="a RunPod-like endpoint on loopback, for development only")
    serve.set_defaults(command="serve")
    serve.add_argument("--port", type=int, default=8000)
    serve.add_argument("-v", "--verbose", action="store_true", help="show vLLM's and the runpod SDK's logs")

    install = commands.add_parser("install-engine", help="install vLLM in an environment of its own")
    install.set_defaults(command="install-engine")
    install.add_argument("--device", choices=["gpu", "cpu"], help="by default, the GPU if there is one")
    return parser


def _amount(text: str) -> float:
    try:
        if 0 < (value := float(text.removeprefix("$"))) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0, such as 0.69")
