"""The entry point: start vLLM and the layout model, then answer RunPod's jobs or serve HTTP."""

import functools
import sys
from typing import Any

from ocr_worker.errors import WorkerError
from ocr_worker.platforms.huggingface import EndpointHandler
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.runpod import local, loop
from ocr_worker.runtime.exit_signals import exit_on_signals
from ocr_worker.runtime.logs import log_to_stderr
from ocr_worker.settings import load_settings

__all__ = ["EndpointHandler", "concurrency_modifier", "handler", "main"]

_settings = functools.cache(load_settings)


@functools.cache
def _worker() -> JsonWorker:
    """Started on first use, so that importing this module starts nothing."""
    return JsonWorker(_settings(), limited=True)


async def handler(job: dict[str, Any]) -> dict[str, Any]:
    return await loop.answer(_worker(), job)


def concurrency_modifier(current: int) -> int:
    """A constant: at any change, the SDK takes no job until all running ones have ended."""
    return _settings().concurrency


def main() -> None:
    exit_on_signals()
    try:
        flags = local.read_flags()
        log_to_stderr(engine_log=flags.verbose or load_settings(deployed=_settings().serve_http or None).logs_engine)
        if _settings().serve_http and not flags.test_input:
            # Imported here, so that a worker for RunPod's queue does not wait for it.
            from ocr_worker.platforms.http.server import serve_http

            sys.exit(serve_http(load_settings(deployed=True)))
        test_job = local.local_job(flags, deployed=_settings().deployed)
        worker = _worker()
    except WorkerError as error:
        sys.exit(f"error: {error}")
    with worker:
        if test_job:
            local.run_once(worker, handler, test_job)
        else:
            loop.serve(worker, handler, concurrency_modifier)


if __name__ == "__main__":
    main()
