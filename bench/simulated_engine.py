"""The simulated engine in a process of its own: a fixed number of slots, and a time per token."""

import base64
import contextlib
import io
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import requests
from aiohttp import web
from PIL import Image

from stand_ins.engine import Reply, ScriptedEngine
from stand_ins.platform import ROOT
from stand_ins.servers import free_port

# A crop's text is looked up by so many of the last characters of its data URL, and failing that by its size.
KEY_LENGTH = 200


@contextlib.contextmanager
def simulated_engine(texts: Path, slots: int = 10_000, token_s: float = 0, request_s: float = 0) -> Iterator[str]:
    port = free_port()
    command = [sys.executable, "-m", __name__, *map(str, (texts, port, slots, token_s, request_s))]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout and process.stdout.readline()
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def busy_times(url: str) -> list[list[float]]:
    """When each request held a slot, since this was last asked."""
    return list(requests.get(f"{url}/busy", timeout=30).json())


def _serve(texts: dict[str, str], port: int, slots: int, token_s: float, request_s: float) -> None:
    def answer(question: Any) -> Any:
        if not question.urls:
            return "hello"
        # The header alone: this process shares the machine with what is being measured.
        header = base64.b64decode(question.urls[0][:2000].partition(",")[2][:1600])
        size = "{}x{}".format(*Image.open(io.BytesIO(header)).size)
        text = texts.get(question.urls[0][-KEY_LENGTH:]) or texts.get(size, "some words " * 20)
        return Reply(text, delay=request_s)

    engine = ScriptedEngine(answer, slots, token_s, keep=False)

    async def busy(_: web.Request) -> web.Response:
        times, engine.busy = engine.busy, []
        return web.json_response(times)

    application = engine.application()
    application.router.add_get("/busy", busy)
    web.run_app(
        application,
        host="127.0.0.1",
        port=port,
        backlog=2048,
        handler_cancellation=True,
        print=lambda _: print(flush=True),
    )


if __name__ == "__main__":
    _serve(json.loads(Path(sys.argv[1]).read_text()), int(sys.argv[2]), int(sys.argv[3]), *map(float, sys.argv[4:6]))
