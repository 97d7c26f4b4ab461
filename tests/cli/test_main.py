"""What every command has in common."""

import json
import subprocess

from ocr_worker import __version__
from stand_ins.pages import coded_pdf
from tests.commands import COMMAND, run, write


def test_messages_name_flags(engine):
    write("locked.pdf", coded_pdf([1], encrypt="pw"))
    write("a.png", 1)
    assert "Give its password with --password." in run("parse", "locked.pdf").stderr
    assert "--pages selects nothing" in run("parse", "a.png", "--pages", "2").stderr


def test_version_and_status(engine, platform):
    assert run("--version").stdout == f"ocr-worker {__version__}\n"
    assert (json.loads(run("status").stdout)["engine"], engine.requests) == ({"failure": None}, 0)
    platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="off")
    assert json.loads(run("status", "--endpoint", platform.url).stdout)["engine"]["health"] == "healthy"


def test_a_pipe_that_closes_early_gives_no_traceback(engine):
    done = subprocess.run(f"{COMMAND} status | true", shell=True, capture_output=True, text=True)
    assert done.stderr == ""
