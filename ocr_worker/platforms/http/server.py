"""Serving until a signal or a broken engine ends it."""

import asyncio
import contextlib
import ipaddress
import logging
import socket

import uvicorn

from ocr_worker.errors import BadSetting, WorkerError
from ocr_worker.platforms.http.app import make_app
from ocr_worker.platforms.http.connections import WatchedConnection, drop_stalled
from ocr_worker.platforms.http.keys import keys_of
from ocr_worker.platforms.http.upload_stores import BucketStore, DiskStore
from ocr_worker.platforms.http.uploads import Uploads
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.runtime.exit_signals import exit_if_signalled
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import Settings

log = logging.getLogger(__name__)

# How long a broken server goes on answering, so that its callers and its platform learn why.
_LAST_WORDS_S = 3
_SWEEP_EVERY_S = 60
# Longer than a load balancer keeps an idle connection, or its next request could cross our closing it.
_KEEP_ALIVE_S = 620


def serve_http(settings: Settings) -> int:
    """Returns the exit code. `settings` are a deployed worker's."""
    settings = settings.model_copy(
        update={"local_input_dirs": settings.local_input_dirs or (), "waits_for_its_engine": True}
    )
    # First, so that a taken port fails at once, and the engine does not take ours.
    with _listen(settings) as listener, scratch_folder("ocr-upload-") as folder:
        has_limit = "max_result_mb" in settings.model_fields_set
        with JsonWorker(settings, limited=has_limit) as worker:
            bucket = worker.services.bucket
            uploads = Uploads(BucketStore(bucket) if bucket else DiskStore(folder), settings)
            host, port = listener.getsockname()[:2]
            log.info("Serving on http://%s:%d", f"[{host}]" if ":" in host else host, port)
            asyncio.run(_serve(worker, uploads, listener))
            if failure := worker.services.failure:
                log.error("Exiting, so that this server is restarted: %s", failure)
            return int(worker.broken)


def host_to_listen_on(settings: Settings) -> str:
    host = settings.http_host.strip("[]")
    with contextlib.suppress(ValueError):
        if host == "localhost" or ipaddress.ip_address(host).is_loopback:
            return host
    if keys_of(settings) or settings.platform_authenticates:
        return host
    log.warning(
        "There is no API_KEY, so this server listens on loopback only, and nobody outside can reach it. "
        "Set API_KEY, or PLATFORM_AUTHENTICATES=true behind a platform that checks keys."
    )
    return "127.0.0.1"


def _listen(settings: Settings) -> socket.socket:
    if not settings.port.isdecimal() or int(settings.port) > 65535:
        raise BadSetting("bad setting. PORT must be a number up to 65535.")
    host = host_to_listen_on(settings)
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, int(settings.port)), family=family, backlog=2048)
    except OSError as error:
        raise BadSetting(f"cannot listen on {host}, port {settings.port}: {error.strerror}.") from None
    # Connections inherit it. Otherwise a response's body waits 40 ms behind its headers.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve(worker: JsonWorker, uploads: Uploads, listener: socket.socket) -> None:
    # No access log: a signed address is a secret, and each job logs a line of its own.
    config = uvicorn.Config(
        make_app(worker, uploads),
        log_config=None,
        access_log=False,
        lifespan="off",
        http=WatchedConnection,
        ws="none",
        server_header=False,
        timeout_keep_alive=_KEEP_ALIVE_S,
    )
    server = uvicorn.Server(config)
    limit_s = worker.services.settings.caller_timeout_s
    watching = (_end_when_broken(worker, server), _watch_connections(server, limit_s), _sweep(uploads))
    watchers = list(map(asyncio.create_task, watching))
    try:
        exit_if_signalled()
        await server.serve([listener])
    finally:
        await cancel(*watchers)


async def _end_when_broken(worker: JsonWorker, server: uvicorn.Server) -> None:
    while not worker.broken:  # noqa: ASYNC110
        await asyncio.sleep(0.2)
    await asyncio.sleep(_LAST_WORDS_S)
    server.config.timeout_graceful_shutdown = _LAST_WORDS_S
    server.should_exit = True


async def _watch_connections(server: uvicorn.Server, limit_s: float) -> None:
    while True:
        await asyncio.sleep(min(1, limit_s / 4))
        drop_stalled(server.server_state.connections, min(limit_s, _LAST_WORDS_S) if server.should_exit else limit_s)


async def _sweep(uploads: Uploads) -> None:
    while True:
        await asyncio.sleep(_SWEEP_EVERY_S)
        try:
            await asyncio.to_thread(uploads.remove_expired)
        except WorkerError as error:
            log.warning("Expired uploads could not be removed: %s", error)
