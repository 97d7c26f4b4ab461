"""Runs one checkout's worker, client and command line."""

import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import openpyxl
from PIL import Image

from stand_ins import boxes
from stand_ins.engine import ScriptedEngine
from stand_ins.http_server import HttpServer
from stand_ins.platform import ROOT, WITH_BOXES, Platform, clean_environment
from stand_ins.servers import Server
from tests.golden.script import ARTICLE, answer, article_boxes
from tests.golden.steady import regrouped, words_in


class Checkout(contextlib.ExitStack):
    """A deployed worker that runs the code in `path`, and a folder to run its client in."""

    def __init__(self, path, *, with_worker=True, over_http=False, **settings):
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
            # The first release had no ink check, and the scripted answers are not what their pages say.
            "CHECK_INK": "false",
            "RENDER_PROCESSES": "",
            "ENGINE_URL": self.enter_context(Server(self.engine.application())).url,
        }
        settings = self.settings | {"LAYOUT_MODEL": self.folder / "boxes", "MAX_RESULT_MB": 0.1} | settings
        if over_http:
            self.server = self.enter_context(HttpServer(command=("-P", *WITH_BOXES), **settings))
        elif with_worker:
            self.platform = self.enter_context(Platform())
            self.platform.start_worker(command=("-P", *WITH_BOXES), **settings)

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
            if path.suffix == ".xlsx":
                return {sheet.title: list(sheet.values) for sheet in openpyxl.load_workbook(path)}
            if path.suffix == ".pdf":
                return words_in(path.read_bytes())
            return Image.open(path).size if path.suffix == ".jpg" else path.read_text()

        paths = sorted(path for path in (self.folder / folder).rglob("*") if ".ocr-worker" not in path.parts)
        paths = [path for path in paths if path.name != "report.json"]
        return [[str(path.relative_to(self.folder)), content(path)] for path in paths if path.is_file()]
