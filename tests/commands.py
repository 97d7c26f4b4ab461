"""Running the ocr-worker command, and reading what it wrote."""

import contextlib
import json
import signal
import subprocess
import sys
from pathlib import Path

from stand_ins.pages import coded_image, file_bytes

COMMAND = Path(sys.executable).with_name("ocr-worker")


def run(*arguments):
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
