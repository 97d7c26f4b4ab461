"""aiohttp applications on loopback, in a thread."""

import contextlib
import itertools
import os
import socket
import time

from aiohttp import web

from ocr_worker.runtime.loop_thread import LoopThread

# Each process has 200 ports of its own, below those that the system hands out, so none is taken before its use.
_FIRST_PORT = 10_000 + 200 * (os.getpid() % 100)
_ports = itertools.cycle(range(_FIRST_PORT, _FIRST_PORT + 200))


class Server:
    def __init__(self, application, port=0):
        self._thread = LoopThread("server")
        self._runner = web.AppRunner(application, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        self.call(self._runner.setup())
        self.call(web.TCPSite(self._runner, "127.0.0.1", port, backlog=1024).start())
        self.port = self._runner.addresses[0][1]
        self.url = f"http://127.0.0.1:{self.port}"

    def call(self, coroutine):
        return self._thread.submit(coroutine).result()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._thread.close(self._runner.cleanup())


class FileServer(Server):
    """Serves `routes`: a name to bytes, or to an aiohttp handler."""

    def __init__(self):
        self.routes, self.hits = {}, []
        application = web.Application(client_max_size=1 << 30)
        application.router.add_route("*", "/{name:.*}", self._serve)
        super().__init__(application)

    def add(self, name, content):
        self.routes[name] = content
        return f"{self.url}/{name}"

    async def _serve(self, request):
        self.hits.append(request.match_info["name"])
        content = self.routes.get(request.match_info["name"])
        if content is None:
            raise web.HTTPNotFound
        return web.Response(body=content) if isinstance(content, bytes) else await content(request)


def free_port():
    for port in itertools.islice(_ports, 200):
        with socket.socket() as trial, contextlib.suppress(OSError):
            trial.bind(("127.0.0.1", port))
            return port
    raise OSError(f"the 200 ports from {_FIRST_PORT} are taken")


def eventually(condition, seconds=90):
    """The condition's first true value. The limit ends a broken test, before a download would time out."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.02)
    return value
