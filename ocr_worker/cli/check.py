"""`ocr-worker check`: the trial, and its report as lines or as JSON."""

import contextlib
import json

from ocr_worker.cli.messages import Notices, say
from ocr_worker.dispatch.session import Session
from ocr_worker.proving.trial import KNOWN_PAGES, SPEED_PAGES, Trial
from ocr_worker.runtime.terminal import print_output
from ocr_worker.wire import Json

_JOBS = 32
_MODES = {"": "speed", " with fast": "fast_speed"}


async def check(endpoint: str | None, dollars_per_hour: float, speed_pages: int | None, *, as_json: bool) -> bool:
    speed_pages = SPEED_PAGES if speed_pages is None else max(0, speed_pages)
    more = f", and then up to {speed_pages} more in each mode to measure the speed" * bool(speed_pages)
    say(f"Sending {KNOWN_PAGES} pages whose text is known{more}.")
    async with contextlib.aclosing(Session(endpoint, None, _JOBS, Notices())) as session:
        report = await Trial(session, speed_pages, dollars_per_hour).run()
    print_output(json.dumps(report, ensure_ascii=False, indent=2) if as_json else "\n".join(_lines(report)))
    return bool(report["passed"])


def _lines(report: Json) -> list[str]:
    lines = []
    if start := report.get("cold_start"):
        versions = ", ".join(
            f"{name} {each}" for name in ("glm-ocr-worker", "vllm") if (each := report["versions"].get(name))
        )
        stages = ", ".join(f"{name} {seconds:.1f} s" for name, seconds in start["startup_seconds"].items())
        lines += [
            f"Model: {report['model']}, as {report['profile']}, on {report['device']} ({versions})",
            f"Cold start: ready after {start['ready_after_seconds']:.1f} s. The worker's start took: {stages}",
        ]
    for each in report["checks"]:
        lines.append(f"{'ok    ' if each['passed'] else 'failed'} {each['name']}: {each['detail']}")
        lines += [f"       Remedy: {each['remedy']}"] * (not each["passed"])
    for mode, speed in ((mode, report[key]) for mode, key in _MODES.items() if key in report):
        basis = "known pages, which are too few to fill an engine" if speed["from_known_pages"] else "full pages"
        dollars, rate = speed["dollars_per_1000_pages"], speed["dollars_per_hour"]
        lines += [
            f"Speed{mode}: {speed['pages_per_second']:g} pages a second, on {speed['pages']} {basis}",
            f"Price{mode}: ${dollars:g} for 1,000 pages, at ${rate:g} an hour",
        ]
        if (share := speed.get("witness_share")) is not None:
            lines.append(f"Witness{mode}: it had the GPU for at most {share:.0%} of that time")
    return [*lines, "PASS" if report["passed"] else "FAIL"]
