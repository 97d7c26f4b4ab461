"""A real worker in this process, with a scripted engine and recorded boxes."""

import asyncio
import contextlib
import os
import tempfile
from pathlib import Path
from unittest import mock

from PIL import Image

from ocr_worker import settings as worker_settings
from ocr_worker.platforms.collector import Collector
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.reading import layout
from ocr_worker.settings import Settings
from ocr_worker.tasks.delivery import JobRequest
from stand_ins import boxes
from stand_ins.engine import ScriptedEngine, read_bars
from stand_ins.http_server import HttpServer
from stand_ins.pages import coded_image, data_url
from stand_ins.platform import FOR_SCRIPTED_ANSWERS
from stand_ins.servers import Server

SCRIPTED = {name.lower(): value for name, value in FOR_SCRIPTED_ANSWERS.items()}
WHOLE = [boxes.region((0, 0, 1000, 1000))]


class Rig(contextlib.ExitStack):
    def __init__(self, **settings):
        super().__init__()
        self.folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.engine = ScriptedEngine()
        self.reset()
        self.url = self.enter_context(Server(self.engine.application())).url
        self.enter_context(mock.patch.object(layout, "DETECTOR_CLASS", boxes.CLASS))
        own = {"engine_url": self.url, "layout_model": str(self.folder / "boxes"), "glmocr_layout_device": "cpu"}
        chosen = Settings(**(SCRIPTED | own | settings))
        self.worker = self.enter_context(JsonWorker(chosen, limited=True))
        self.worker.wait_until_started()

    def reset(self):
        self.engine.answer, self.engine.token_s, self.engine.most_open = read_bars, 0, 0
        self.engine.questions.clear()
        self.boxes(WHOLE)

    def boxes(self, regions=(), **by_name):
        boxes.record(self.folder / "boxes", regions, **by_name)

    def answers(self, *replies):
        """In turn, and then the last one for ever."""
        left = list(replies)
        self.engine.answer = lambda _: left.pop(0) if len(left) > 1 else left[0]

    def run(self, job_input, **beside):
        return self.worker.submit({"id": "test", "input": job_input, **beside}).result()

    def parse(self, source, **fields):
        result = self.run({"url": source, **fields})
        assert "error" not in result, result["error"]
        return result

    def seen(self, source, **fields):
        """What the model is shown of each page, when pages are read whole and only once."""
        self.engine.questions.clear()
        self.parse(source, layout=False, check_ink=False, **fields)
        return [question.image for question in self.engine.questions]

    def stream(self, job_input):
        async def collect():
            return [chunk async for chunk in self.worker.stream(JobRequest(job_input), Collector())]

        return asyncio.run(collect())


def codes(result):
    return [warning["code"] for warning in result["warnings"]]


def coded_text(numbers):
    return "\n\n".join(f"code {number}" for number in numbers)


def serving(rig, **settings):
    return HttpServer(ENGINE_URL=rig.url, LAYOUT_MODEL=rig.folder / "boxes", **settings)


def load_settings(environment, **options):
    with mock.patch.dict(os.environ, environment):
        return worker_settings.load_settings(**options)


def column_of_codes(numbers):
    """A page with a region for each number, and their boxes."""
    page, step = Image.new("L", (400, 150 * len(numbers))), 1000 // len(numbers)
    for index, number in enumerate(numbers):
        page.paste(coded_image(number).resize((400, 150)), (0, 150 * index))
    return data_url(page), [boxes.region((0, row * step, 1000, (row + 1) * step)) for row in range(len(numbers))]
