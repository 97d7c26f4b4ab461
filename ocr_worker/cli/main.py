"""The ocr-worker command. Each command imports what it needs, so that --help is quick."""

import argparse
import asyncio
import contextlib
import io
import os
import sys

from ocr_worker.cli.flags import make_parser
from ocr_worker.errors import WorkerError
from ocr_worker.runtime.logs import log_to_stderr


def main() -> None:
    flags = make_parser().parse_args()
    log_to_stderr(engine_log=flags.verbose)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A result is UTF-8 in any locale, as it is in a file.
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    commands = {"read": _read, "view": _view, "status": _status, "api": _api, "serve": _serve, "install": _install}
    commands |= {"fix": _fix, "review": _review, "dataset": _dataset, "check": _check, "compare": _compare}
    commands["schema"] = _schema
    try:
        exit_code = commands[flags.command](flags)
        sys.stdout.flush()
        sys.exit(exit_code)
    except WorkerError as error:
        from ocr_worker.cli.messages import say

        say(f"error: {error}")
        sys.exit(2)
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain again as it exits.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)
    except OSError as error:
        from ocr_worker.cli.messages import say

        say(f"error: cannot write {error.filename2 or error.filename or 'to the disk'}: {error.strerror}.")
        sys.exit(2)
    except KeyboardInterrupt:
        print("Interrupted. Open jobs were cancelled; run the same command to go on.", file=sys.stderr)
        sys.exit(130)


def _read(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.reading_command import read_documents

    return read_documents(flags)


def _schema(flags: argparse.Namespace) -> int:
    from ocr_worker.tasks.extract.schemas import named_schema

    print(named_schema(flags.name), end="")
    return 0


def _status(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.status import show_status

    return asyncio.run(show_status(flags.endpoint))


def _view(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.messages import Printer
    from ocr_worker.inputs.names import printable
    from ocr_worker.results.sources import SourceOpener
    from ocr_worker.results.view import View

    async def write(printer: Printer) -> int:
        async with SourceOpener.started(flags.password, flags.source, 4) as opener:
            view = View(opener, flags.output, printer, printer.notice, is_for_named_paths=True)
            written = await view.write_all(flags.results)
        printer.close()
        for path in written:
            print(printable(path))
        return int(not view.is_whole)

    with contextlib.closing(Printer("document")) as printer:
        return asyncio.run(write(printer))


def _fix(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.messages import Printer
    from ocr_worker.results.fix import Fix

    fix = Fix(flags.result, flags.page, flags.old, flags.new, flags.at)
    return int(not asyncio.run(fix.apply(Printer("document"), flags.source, flags.password)))


def _review(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.messages import Printer
    from ocr_worker.results.review.server import serve_review

    asyncio.run(serve_review(flags.folder, flags.port, flags.password, flags.source, Printer("document")))
    return 0


def _dataset(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.messages import Printer
    from ocr_worker.results.dataset import Dataset

    with contextlib.closing(Printer("document")) as printer:
        (dataset := Dataset(flags.results, flags.output, flags.rows, flags.chunk_chars, printer)).write()
    printer.notice(f"Wrote {dataset.row_count:,} {flags.rows} to {flags.output}.")
    return int(bool(dataset.left_out))


def _check(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.check import check

    return int(not asyncio.run(check(flags.endpoint, flags.dollars_per_hour, flags.speed_pages, as_json=flags.json)))


def _compare(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.compare import show_comparison

    show_comparison(flags.folders[0], flags.folders[1], flags.limit, as_json=flags.json)
    return 0


def _api(flags: argparse.Namespace) -> int:
    from ocr_worker.engine.hardware import visible_gpus
    from ocr_worker.platforms.http.server import serve_http
    from ocr_worker.profiles.choice import choose_model
    from ocr_worker.runtime.exit_signals import exit_on_signals
    from ocr_worker.settings import load_settings

    exit_on_signals()
    chosen = {name: value for name, value in (("http_host", flags.host), ("port", flags.port)) if value}
    # The server counts as deployed, and so would never choose the CPU model for itself.
    if (model := choose_model(load_settings(deployed=False), has_gpu=bool(visible_gpus()))).why:
        print(model.why, file=sys.stderr)
        chosen["model_name"] = model.name
    return serve_http(load_settings(deployed=True).model_copy(update=chosen))


def _serve(flags: argparse.Namespace) -> int:
    from ocr_worker.cli.serve import serve

    asyncio.run(serve(flags.port, verbose=flags.verbose))
    return 0


def _install(flags: argparse.Namespace) -> int:
    from ocr_worker.engine.hardware import visible_gpus
    from ocr_worker.engine.install import install_engine

    print(install_engine(gpu=flags.device == "gpu" if flags.device else bool(visible_gpus())))
    return 0
