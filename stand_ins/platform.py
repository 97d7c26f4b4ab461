"""The development endpoint, with handler.py as a subprocess that works for it."""

import contextlib
import os
import signal
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

import requests
from aiohttp import web

from ocr_worker.platforms.runpod.dev_queue import JobQueue
from ocr_worker.platforms.runpod.dev_routes import Routes, worker_environment
from ocr_worker.settings import ALIASES, variables
from stand_ins.servers import Server, eventually, free_port

ROOT = Path(__file__).parents[1]
WITH_BOXES = ("-m", "stand_ins.with_boxes")


# Most scripted pages show bars and no print, so nothing could bear their answers out. A test of the check switches
# it on. No second reader is downloaded. Most of a short test's time is the start of its decoder processes.
FOR_SCRIPTED_ANSWERS = {"CHECK_INK": "false", "LINE_MODEL": "/no/second/reader", "RENDER_PROCESSES": "1"}


def clean_environment():
    """Ours, less any setting of the worker's that the person who runs the tests may have."""
    ours = {*variables(), *(alias for aliases in ALIASES.values() for alias in aliases)}
    # Each of the many child processes would compile the project again.
    ours.add("PYTHONDONTWRITEBYTECODE")
    kept = {name: value for name, value in os.environ.items() if name not in ours and not name.startswith("RUNPOD_")}
    return kept | FOR_SCRIPTED_ANSWERS


class RecordingQueue(JobQueue):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.posts, self.chunks = defaultdict(list), defaultdict(list)

    def report(self, job, body):
        self.posts[job.id].append(body)
        super().report(job, body)

    def add_chunk(self, job, chunk):
        self.chunks[job.id].append(chunk)
        super().add_chunk(job, chunk)


class WorkerProcess:
    def __init__(self, url, name, environment, command):
        self._folder = tempfile.TemporaryDirectory()
        self.folder = Path(self._folder.name)
        (self.folder / "tmp").mkdir()
        cache = os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache")
        own = {
            "HOME": str(self.folder),
            "XDG_CACHE_HOME": cache,
            "TMPDIR": str(self.folder / "tmp"),
            "ENGINE_PORT": str(free_port()),
        }
        environment = clean_environment() | worker_environment(url, name) | own | environment
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-u", *command],
                cwd=ROOT,
                env=environment,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def close(self):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self._folder.cleanup()


class Platform(Server):
    def __init__(self, lost_after_s=10):
        self.queue, self.workers = RecordingQueue(lost_after_s), []
        # Given each request first. It may answer in the endpoint's place.
        self.interfere = None
        application = Routes(self.queue).application()
        application.middlewares.append(self._interfering)
        super().__init__(application)
        self.base, self.url = f"{self.url}/v2", f"{self.url}/v2/test"

    def __exit__(self, *details):
        for worker in self.workers:
            worker.close()
        super().__exit__(*details)

    def start_worker(self, *, wait=True, command=("handler.py",), **environment):
        name = f"worker{len(self.workers)}"
        self.workers.append(
            worker := WorkerProcess(self.url, name, {key: str(value) for key, value in environment.items()}, command)
        )
        if wait:
            eventually(lambda: name in self.queue.last_heard or worker.process.poll() is not None, 600)
            assert name in self.queue.last_heard, worker.log
        return worker

    def submit(self, job_input, **beside):
        return requests.post(f"{self.url}/run", json={"input": job_input, **beside}, timeout=30).json()["id"]

    def status(self, job):
        return requests.get(f"{self.url}/status/{job}", timeout=30).json()

    def cancel(self, job):
        requests.post(f"{self.url}/cancel/{job}", timeout=30).raise_for_status()

    def wait(self, job, seconds=90):
        eventually(
            lambda: self.queue.jobs[job].ended or all(each.process.poll() is not None for each in self.workers), seconds
        )
        assert self.queue.jobs[job].ended, self.workers[-1].log[-3000:]
        return self.status(job)

    def run(self, job_input, seconds=90, **beside):
        return self.wait(self.submit(job_input, **beside), seconds)

    @web.middleware
    async def _interfering(self, request, handler):
        answer = await self.interfere(request) if self.interfere else None
        return await handler(request) if answer is None else answer
