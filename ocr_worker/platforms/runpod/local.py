"""The runpod SDK's local modes: one job from --test_input or test_input.json, or --rp_serve_api."""

import argparse
import json
import os
import sys
from pathlib import Path
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.runpod.loop import Handler, import_runpod
from ocr_worker.runtime.files import read_json
from ocr_worker.runtime.terminal import for_terminal, print_output
from ocr_worker.wire import Json


def read_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description="Runs the worker. Settings are in docs/settings.md.", allow_abbrev=False
    )
    parser.add_argument("--test_input", help='one job to run, as {"input": ...}; by default, test_input.json')
    parser.add_argument("--rp_serve_api", action="store_true", help="serve the runpod SDK's local API instead")
    parser.add_argument("-v", "--verbose", action="store_true", help="show vLLM's log")
    return parser.parse_known_args()[0]


def local_job(flags: argparse.Namespace, *, deployed: bool) -> Json | None:
    """The one job that this run is for, if it is a test run. Read before the engine starts, to fail at once."""
    if flags.rp_serve_api or os.environ.get("RUNPOD_REALTIME_PORT") or (deployed and not flags.test_input):
        return None
    try:
        job: Any = json.loads(flags.test_input) if flags.test_input else read_json(Path("test_input.json"))
    except json.JSONDecodeError as error:
        raise InvalidInput(f"--test_input is not valid JSON: {error}.") from None
    if not isinstance(job, dict) or job.get("input") is None:
        raise InvalidInput('a test job must look like {"input": {"url": "…"}}.')
    return job


def run_once(worker: JsonWorker, handler: Handler, job: Json) -> None:
    """Prints the result last, after the engine's own goodbyes, and exits as the SDK does."""
    # In a test run the SDK would log the whole result, which is printed below.
    os.environ.setdefault("RUNPOD_LOG_LEVEL", "NOTSET")
    runpod, results = import_runpod(), []
    worker.wait_until_started()

    async def keep(job: Json) -> Json:
        results.append(await handler(job))
        return dict(results[0])

    # The SDK would read test_input.json itself, and only as plain UTF-8.
    sys.argv += ["--test_input", json.dumps(job)]
    try:
        runpod.serverless.start({"handler": keep})
    finally:
        worker.stop()
        for result in results:
            for warning in result.get("warnings", ()):
                print(for_terminal(f"warning: {warning['code']}: {warning['message']}"), file=sys.stderr)
            if "error" in result:
                print(for_terminal(f"error: {result['error']}"), file=sys.stderr)
            else:
                print_output(
                    f"\n{result['markdown']}"
                    if "markdown" in result
                    else json.dumps(result, ensure_ascii=False, indent=2)
                )
