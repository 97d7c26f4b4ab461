"""Running the ocr-worker command, and reading what it wrote."""

import contextlib
import io
import json
import logging
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path
from unittest import mock

import openpyxl
import pytest

from ocr_worker.cli.main import main
from stand_ins.pages import coded_image, file_bytes

COMMAND = Path(sys.executable).with_name("ocr-worker")
STORED = Path(__file__).with_name("stored")


def run(*arguments):
    """The command's own `main`, in this process, which saves a second for each call."""
    printed, errors = (io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace") for _ in range(2))
    loggers = [logging.getLogger(name) for name in ("ocr_worker", "ocr_worker.tasks", "vllm")]
    with contextlib.ExitStack() as stack:
        # What the command changes for the rest of its process.
        stack.callback(signal.signal, signal.SIGTERM, signal.getsignal(signal.SIGTERM))
        for logger in loggers:
            stack.callback(logger.setLevel, logger.level)
            stack.enter_context(mock.patch.multiple(logger, handlers=[], propagate=True))
        stack.enter_context(
            mock.patch.multiple(sys, argv=["ocr-worker", *map(os.fspath, arguments)], stdout=printed, stderr=errors)
        )
        with pytest.raises(SystemExit) as ended:
            main()
    texts = (stream.detach().getvalue().decode() for stream in (printed, errors))
    return subprocess.CompletedProcess(arguments, ended.value.code, *texts)


def run_in_a_process(*arguments):
    """For a test with a browser, whose driver keeps an event loop running in this thread."""
    return subprocess.run([COMMAND, *arguments], capture_output=True, text=True)


@contextlib.contextmanager
def started(*arguments, **options):
    """The command while it runs. The block's end waits for it, and a failed test kills it."""
    with subprocess.Popen(
        [COMMAND, *arguments],
        text=True,
        # A shell starts a background job with SIGINT ignored, and its children would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        **options,
    ) as process:
        try:
            yield process
            process.wait(90)
        finally:
            process.kill()


def write(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_bytes(content if isinstance(content, bytes) else png(content))


def markdown_files(folder="out"):
    return {
        str(path.relative_to(folder)): path.read_text().strip()
        for path in Path(folder).rglob("*.md")
        if ".replaced" not in path.parts
    }


def png(number):
    return file_bytes(coded_image(number))


def report(folder="out"):
    return json.loads(Path(folder, "report.json").read_bytes())


def copy_stored(name):
    """A folder that a release wrote, into the current one."""
    shutil.copytree(STORED / name, ".", dirs_exist_ok=True)


def sheet_rows(title="Documents", name="rows.xlsx"):
    """Each as a dict by the header's names."""
    header, *rows = openpyxl.load_workbook(name)[title].values
    return [dict(zip(header, row, strict=True)) for row in rows]
