"""A document that is read, and read again. pytest loads this file as a plugin."""

from pathlib import Path

import pytest

from stand_ins.engine import read_bars
from stand_ins.pages import coded_pdf
from tests.commands import run, write

CORRECTED = "code 1\n\nbetter 2\n\ncode 3"


@pytest.fixture
def parse(engine):
    """Runs the command on in/sub/a.pdf's folder, and gives the codes that were read. A prompt improves an answer."""

    def parse(*arguments, exit_code=0):
        engine.questions.clear()
        parse.done = run("parse", *arguments, "-o", "out")
        assert parse.done.returncode == exit_code, parse.done.stderr
        return sorted(int(read_bars(question).split()[1]) for question in engine.questions)

    engine.answer = lambda each: read_bars(each).replace("code", "better") if each.prompt == "Look" else read_bars(each)
    write("in/sub/a.pdf", coded_pdf([1, 2, 3]))
    return parse


def copies():
    return {path.name: path.read_text() for path in Path("out/.replaced").rglob("*") if path.is_file()}
