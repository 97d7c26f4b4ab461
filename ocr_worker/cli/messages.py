"""What the command line says on standard error, in its own terms: flags, and not a job's fields."""

import re
import sys
import time
from collections.abc import Sequence
from typing import Any

from tqdm import tqdm

from ocr_worker.cli.flags import JOB_FLAGS, flag_of
from ocr_worker.inputs.kinds import UNKNOWN_KIND
from ocr_worker.inputs.listing import PassedOver
from ocr_worker.inputs.names import printable
from ocr_worker.runtime.listener import Listener
from ocr_worker.runtime.terminal import for_terminal

_NAMES = "|".join(sorted({"schema", *JOB_FLAGS["parse"], *JOB_FLAGS["extract"]}))
_FIELD = re.compile(rf'"({_NAMES})"(?:: (true|false|"\w+"))?')
_AGAIN_AFTER_S = 30
_MOST_LISTED = 20


def say(line: str) -> None:
    """Above the progress bar, if there is one."""
    tqdm.write(for_terminal(with_flags(line)), sys.stderr)


def with_flags(message: str) -> str:
    def flag(match: re.Match[str]) -> str:
        name, value = flag_of(match[1]).removeprefix("--"), match[2]
        if value == "false":
            return f"--no-{name}"
        return f"--{name}" if value in (None, "true") else f"--{name} {value[1:-1]}"

    return _FIELD.sub(flag, message).replace("Send its password in --", "Give its password with --")


class Printer(Listener):
    def __init__(self, unit: str) -> None:
        self._unit = unit
        self._bar: tqdm[Any] | None = None

    def notice(self, message: str) -> None:
        say(message)

    def progress(self, done: int, total: int) -> None:
        if self._bar is None:
            self._bar = tqdm(unit=self._unit, total=total, disable=None, dynamic_ncols=True, smoothing=0.1)
        self._bar.total = total
        self._bar.update(done - self._bar.n)

    def reword(self, message: str) -> str:
        return with_flags(message)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


class Notices:
    """Says why nothing is moving, but not the same thing for each of many jobs."""

    def __init__(self) -> None:
        self._said_at: dict[str, float] = {}

    def __call__(self, message: str) -> None:
        if time.monotonic() - self._said_at.get(message, -_AGAIN_AFTER_S) >= _AGAIN_AFTER_S:
            self._said_at[message] = time.monotonic()
            say(message)


def list_passed_over(passed_over: Sequence[PassedOver], *, has_report: bool) -> None:
    if others := [each for each in passed_over if each.reason == UNKNOWN_KIND]:
        say(f"Passing over {len(others)} files of kinds that are not read, such as {printable(others[0].address)}.")
    # Those with a reason that a user may not expect come first.
    listed = sorted(passed_over, key=lambda each: each.reason == UNKNOWN_KIND)[: _MOST_LISTED if has_report else None]
    for each in listed:
        say(f"passed over: {printable(each.address)}: {each.reason}.")
    if len(listed) < len(passed_over):
        say(f"passed over: {len(passed_over) - len(listed):,} more, which report.json lists.")
