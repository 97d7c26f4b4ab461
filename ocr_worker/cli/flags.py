"""The ocr-worker command's flags."""

import argparse
import math
import re
from pathlib import Path
from typing import Any

from ocr_worker import __version__
from ocr_worker.options import OPTIONS, SCHEMA_NAMES, DocumentFields, ExtractFields, ParseFields
from ocr_worker.wire import Json


def _flags_of(fields: type[DocumentFields]) -> dict[str, dict[str, Any]]:
    def details(types: dict[str, Json]) -> dict[str, Any]:
        if "boolean" in types:
            return {"action": argparse.BooleanOptionalAction}
        if "enum" in types:
            return {"choices": list(map(str, types["enum"]["enum"]))}
        return {"type": int if "integer" in types else float if "number" in types else str}

    types, options = fields.json_types(), fields.options().items()
    return {
        name: ({"action": "append", "metavar": "RULE"} if each.flag else details(types[name])) | {"help": each.help}
        for name, each in options
        if each.help is not None
    }


JOB_FLAGS = {"parse": _flags_of(ParseFields), "extract": _flags_of(ExtractFields)}


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ocr-worker", description="Documents to Markdown and layout JSON.")
    parser.set_defaults(verbose=False)
    parser.add_argument("--version", action="version", version=f"ocr-worker {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    _add_reading_command(commands, "parse", "read documents into Markdown and JSON")
    _add_reading_command(commands, "extract", "fill a JSON schema from documents")

    schema = commands.add_parser("schema", help="print a ready-made schema, to adapt it")
    schema.set_defaults(command="schema")
    schema.add_argument("name", choices=SCHEMA_NAMES)

    view = commands.add_parser("view", help="turn results into HTML files that show what was read")
    view.set_defaults(command="view")
    view.add_argument("results", nargs="+", type=Path, metavar="RESULT_OR_FOLDER")
    view.add_argument("--source", help="the document or its folder, if it has moved or the result came from the API")
    view.add_argument("--password", help="for a locked PDF")
    view.add_argument("-o", "--output", type=Path, help="the HTML file, for one result; by default, beside it")

    fix = commands.add_parser("fix", help="correct a word or a value, in every output and for every later run")
    fix.set_defaults(command="fix")
    fix.add_argument("result", type=Path, metavar="RESULT.json")
    fix.add_argument("old", metavar="OLD", help="whole words, or a whole value, as the result has them")
    fix.add_argument("new", metavar="NEW")
    fix.add_argument("--page", type=int, metavar="N", help="by default, OLD is looked for on every page")
    fix.add_argument("--at", type=int, metavar="N", help="which place is meant, if OLD stands in several")
    fix.add_argument("--source", help="the document or its folder, if it has moved; only a searchable PDF needs it")
    fix.add_argument("--password", help="for a locked PDF")
    # Otherwise an amount such as -1,250.00 would be taken for a flag.
    fix._negative_number_matcher = re.compile(r"-[^\w-]?\d")

    review = commands.add_parser("review", help="go through a folder's doubts one by one, in a browser")
    review.set_defaults(command="review")
    review.add_argument("folder", type=Path, metavar="OUT")
    review.add_argument("--port", type=int, default=0, help="by default, a free one")
    review.add_argument("--source", help="the folder that the documents have moved to")
    review.add_argument("--password", help="for locked PDFs")

    dataset = commands.add_parser("dataset", help="write a folder's results as one Parquet or JSON Lines file")
    dataset.set_defaults(command="dataset")
    dataset.add_argument("results", metavar="OUT", help="the folder or s3:// prefix that a run wrote")
    dataset.add_argument("-o", "--output", required=True, metavar="FILE", help="ending in .parquet or .jsonl")
    dataset.add_argument("--rows", choices=["documents", "pages", "chunks"], default="documents")
    dataset.add_argument(
        "--chunk-chars", type=int, metavar="N", help="the longest chunk; by default, as stored, or 2000"
    )

    check = commands.add_parser("check", help="prove that an endpoint reads pages whose text is known")
    check.set_defaults(command="check")
    check.add_argument("--endpoint", help="a RunPod endpoint's id or a server's URL; or none, to run here")
    check.add_argument("--dollars-per-hour", type=_amount, default=1.0, metavar="N", help="the GPU's price (1)")
    check.add_argument("--speed-pages", type=int, metavar="N", help="the most pages for measuring the speed (256)")
    check.add_argument("--json", action="store_true", help="print the report as JSON")
    check.add_argument("-v", "--verbose", action="store_true", help="show a local engine's log")

    compare = commands.add_parser("compare", help="show where the readings in two output folders differ")
    compare.set_defaults(command="compare")
    compare.add_argument("folders", nargs=2, type=Path, metavar="OUT")
    compare.add_argument(
        "--limit", type=int, default=50, metavar="N", help="the most differences to list (50), or 0 for all"
    )
    compare.add_argument("--json", action="store_true", help="print all of them as JSON")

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
    install.set_defaults(command="install")
    install.add_argument("--device", choices=["gpu", "cpu"], help="by default, the GPU if there is one")
    return parser


def _add_reading_command(commands: Any, task: str, about: str) -> None:
    command = commands.add_parser(task, help=about, description=about)
    command.set_defaults(command="read", task=task, csv=None, xlsx=None, chunk_chars=None)
    add = command.add_argument
    add("inputs", nargs="*", metavar="FILE_FOLDER_OR_URL", help="also an s3:// prefix")
    add("--from-list", type=Path, metavar="FILE", help="more of them, one on each line; - is standard input")
    add("--shard", metavar="N/COUNT", help="read only this share of them, such as 3/16")
    add("-o", "--output", help="the folder or s3:// prefix for results; without it, one result is printed")
    add(
        "--endpoint",
        action="append",
        help="a RunPod endpoint's id or a server's URL, once for each; or none, to run here",
    )
    add("--jobs", type=int, help="jobs kept open at once; about 8 for each worker (32 for each endpoint)")
    add("-v", "--verbose", action="store_true", help="show a local engine's log")
    add("--exclude", action="append", default=[], metavar="PATTERN", help="pass over files or folders, such as '*.tif'")
    add("--again", action="store_true", help="read what is stored or corrected too")
    add("--strict", action="store_true", help="exit with 1 unless every document is verified")
    add("--dry-run", action="store_true", help="count and estimate, and start no engine")
    add("--dollars-per-hour", type=_amount, metavar="N", help="the price of all the GPUs in use")
    add("--pages-per-second", type=_amount, metavar="N", help="for --dry-run, in place of a measured rate")
    if task == "extract":
        add("--xlsx", type=Path, help="also write a workbook: the documents, and a sheet for each list")
        add("--schema", required=True, help=f"{', '.join(SCHEMA_NAMES)}, or a file with a JSON Schema or a template")
        add("--split-on", metavar="FIELD", help="start a new document where this field changes")
        add("--split-barcode", metavar="TEXT", help="cut at the sheets whose barcode begins with this")
        add("--two-sided", action=argparse.BooleanOptionalAction, help="for --split blank, if its guess is wrong")
        add("--csv", type=Path, help="also write a row for each document to this file, and a file for each list")
    else:
        add("--chunk-chars", type=int, metavar="N", help="the longest chunk (2000); implies --chunks")
    for name, details in JOB_FLAGS[task].items():
        add(flag_of(name), dest=name, **details)


def flag_of(field: str) -> str:
    return f"--{(field in OPTIONS and OPTIONS[field].flag) or field.replace('_', '-')}"


def _amount(text: str) -> float:
    try:
        if 0 < (value := float(text.removeprefix("$"))) < math.inf:
            return value
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0, such as 0.69")
