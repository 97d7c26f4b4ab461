"""A child process that passes for `vllm serve`, with an engine core of its own that ignores SIGTERM."""

import json
import math
import os
import random
import subprocess
import sys
import time
from pathlib import Path

import psutil
import requests
from aiohttp import web

from stand_ins.engine import Reply, ScriptedEngine, read_bars

ROOT = Path(__file__).parents[1]


class ScriptedVllm:
    """The tests' side. Each of `boots` scripts one start, and the last one repeats."""

    def __init__(self, folder, *boots):
        self.folder = Path(folder)
        self.program = self.folder / "vllm"
        (self.folder / "boots.json").write_text(json.dumps(boots or [{}]))
        (self.folder / "starts").touch()
        self.program.write_text(
            f'#!/bin/sh\nPYTHONPATH={ROOT} exec {sys.executable} -m {__name__} {self.folder} "$@"\n'
        )
        self.program.chmod(0o755)

    @property
    def starts(self):
        return [json.loads(line) for line in (self.folder / "starts").read_text().splitlines()]

    def control(self, **changes):
        return requests.post(f"http://127.0.0.1:{self.starts[-1]['port']}/control", json=changes, timeout=10).json()

    def survivors(self):
        return [pid for start in self.starts for pid in (start["pid"], start["core"]) if is_running(pid)]


def is_running(pid):
    try:
        return psutil.Process(pid).status() not in (psutil.STATUS_ZOMBIE, psutil.STATUS_DEAD)
    except psutil.NoSuchProcess:
        return False


def _start_core(megabytes):
    """A core that holds memory takes a while to end, and has let go of the log before that, as a real one may."""
    if not megabytes:
        return subprocess.Popen(["sh", "-c", "trap '' TERM; exec sleep 100000"])
    program = f"import signal; held = b'x' * {megabytes << 20}; print(flush=True); signal.pause()"
    core = subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    core.stdout.readline()
    return core


def _main(folder, arguments):
    boots, port = json.loads((folder / "boots.json").read_text()), int(arguments[arguments.index("--port") + 1])
    earlier = len((folder / "starts").read_text().splitlines())
    script = boots[min(earlier, len(boots) - 1)]
    core = _start_core(script.get("core_megabytes"))
    with (folder / "starts").open("a") as starts:
        start = {"pid": os.getpid(), "core": core.pid, "port": port, "arguments": arguments}
        print(json.dumps(start | {"hf_token": os.environ.get("HF_TOKEN")}), file=starts)
    print(script.get("log", "INFO scripted vllm is loading"), flush=True)
    time.sleep(script.get("boot_s", 0))
    if cache := os.environ.get("VLLM_CACHE_ROOT"):
        print(f"found compiled: {sorted(path.name for path in Path(cache).glob('*/*'))}", flush=True)
        (compiled := Path(cache, "graphs", "kernel")).parent.mkdir(parents=True, exist_ok=True)
        compiled.write_text("compiled" * 1000)
    if "exit" in script:
        os._exit(script["exit"])
    chance, answered = random.Random(script.get("seed", 0) + earlier), []

    def answer(question):
        text = read_bars(question)
        if text == script.get("die_on") or int(text.partition(" ")[2] or 0) >= script.get("die_from", math.inf):
            print("ERROR 01-01 00:00:00 [core.py:1] torch.OutOfMemoryError: CUDA out of memory.", flush=True)
            os._exit(0)
        answered[-1000:] = [*answered[-1000:], text]
        fault = next((name for name, share in script.get("faults", {}).items() if chance.random() < share), None)
        delay = {"slow": 0.5, "stall": 3600}.get(fault, script.get("delay", 0))
        delay = script.get("delays", {}).get(text, delay)
        if fault == "odd":
            return Reply(body={"choices": [{"message": chance.choice([None, {"content": [text]}])}]})
        return Reply(text, status=500 if fault == "500" else 200, reset=fault == "reset", delay=delay)

    def on_check(question):
        if script.get("mtp_dies_on") in question.body and "--speculative-config" in arguments:
            os._exit(0)

    engine = ScriptedEngine(answer, keep=False)
    engine.on_check = on_check

    async def control(request):
        script.update(await request.json())
        engine.hung = script.get("hung", False)
        return web.json_response({"open": engine.open, "answered": answered})

    async def metrics(_):
        return web.Response(text=f"vllm:generation_tokens_total {engine.tokens}")

    application = engine.application()
    application.router.add_get("/metrics", metrics)
    application.router.add_post("/control", control)
    engine.hung = script.get("hung", False)
    web.run_app(application, host="127.0.0.1", port=port, print=None, handler_cancellation=True, shutdown_timeout=0.1)


if __name__ == "__main__":
    _main(Path(sys.argv[1]), sys.argv[2:])
