"""report.json: every document of an output folder with its state and cost, kept up over all runs."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ocr_worker.batch.folder import Folder
from ocr_worker.batch.inputs import Input, PassedOver
from ocr_worker.batch.names import as_link, printable, stored_address
from ocr_worker.batch.older_formats import FORMAT_VERSION, read_stored
from ocr_worker.dispatch.documents import Attempts
from ocr_worker.runtime.files import write_atomically
from ocr_worker.wire import Json, encode

NAME = "report.json"
State = Literal["complete", "incomplete", "failed", "interrupted", "not_tried"]
_COUNTED = {"doubted_numbers": "number_doubted", "missing_numbers": "number_missing", "failed_checks": "check_failed"}
# A rate from fewer pages does not replace one from more.
_ENOUGH_PAGES = 200


@dataclass
class Outcome:
    """What one run did with one document."""

    document: Input
    state: State = "not_tried"
    # Without its pages, unless it is to be printed.
    result: Json | None = None
    error: str = ""
    attempts: Attempts = field(default_factory=Attempts)
    pages_read: int = 0
    # Nothing had to be read.
    from_earlier_run: bool = False
    keeps_corrections: bool = False


class Report:
    def __init__(self, folder: Folder, task: str, arguments: Sequence[str]) -> None:
        """`arguments` are the files and folders that this run covers."""
        self._folder, self._task = folder, task
        self._roots = tuple(f"{stored_address(each).rstrip('/')}/" for each in arguments)
        self.content = self._earlier = read_report(folder.path)
        self._is_foreign = not self._earlier and (folder.path / NAME).exists()
        self._rows = {(row["task"], row["file"]): row for row in self._earlier.get("documents", ())}
        self.files_by_source = {row["source"]: row["file"] for row in self._rows.values() if row["task"] == task}

    def rate(self, engine: str) -> Json | None:
        rate: Json | None = self._earlier.get("rates", {}).get(f"{self._task} on {engine}")
        return rate

    def write(self, outcomes: Iterable[Outcome], passed_over: Iterable[PassedOver], run: Json) -> None:
        """Sets `content` first, so that the caller has it even if the disk is full."""
        # A run that got to its end has seen every file that is still there.
        rows = {
            key: row
            for key, row in self._rows.items()
            if not (run["finished"] and row["task"] == self._task and not row["pages"] and self._covers(row))
        }
        for outcome in outcomes:
            key = (self._task, as_link(outcome.document.name))
            earlier = self._rows.get(key, {})
            is_same = earlier.get("source") == stored_address(outcome.document.address)
            rows[key] = (
                earlier if earlier and outcome.state == "not_tried" else self._row(outcome, earlier if is_same else {})
            )
        skipped = [each for each in self._earlier.get("passed_over", ()) if not self._covers(each)]
        skipped += [{"source": stored_address(each.address), "reason": each.reason} for each in passed_over]
        head = {"format_version": FORMAT_VERSION, "run": run, "rates": self._rates(run)}
        self.content = head | {"documents": list(rows.values()), "passed_over": skipped}
        if self._is_foreign:
            self._folder.keep_copies({NAME: "it is not a report of ours"})
            self._is_foreign = False
        _write(self._folder.path, self.content)

    def _covers(self, entry: Json) -> bool:
        return f"{entry['source']}/".startswith(self._roots)

    def _row(self, outcome: Outcome, earlier: Json) -> Json:
        result, attempts = outcome.result or earlier, outcome.attempts
        stored_tokens = result.get("usage", {}).get("total_tokens", 0) if outcome.from_earlier_run else 0
        return {
            "name": printable(outcome.document.name),
            "file": as_link(outcome.document.name),
            "source": stored_address(outcome.document.address),
            "task": self._task,
            "state": outcome.state,
            "pages": result.get("pages", 0),
            **_warnings_and_counts(result.get("warnings", [])),
            "tokens": earlier.get("tokens", stored_tokens) + attempts.tokens,
            "seconds": round(earlier.get("seconds", 0) + attempts.seconds, 3),
            "error": outcome.error or None,
            "lost_attempts": [*earlier.get("lost_attempts", ()), *attempts.lost],
        }

    def _rates(self, run: Json) -> Json:
        rates: Json = self._earlier.get("rates", {})
        earlier_pages = (self.rate(run["engine"]) or {}).get("pages", 1)
        if run["pages"] < min(earlier_pages, _ENOUGH_PAGES) or not run["pages_per_second"]:
            return rates
        return rates | {f"{self._task} on {run['engine']}": {key: run[key] for key in ("pages_per_second", "pages")}}


def read_report(folder: Path) -> Json:
    """Empty unless it is one of ours, and whole."""
    report = read_stored(folder / NAME) if os.path.isdir(folder) else {}
    keys = {"name", "file", "source", "task", "state", "pages", "warnings", "error"}
    rows = report.get("documents")
    is_ours = isinstance(rows, list) and all(isinstance(row, dict) and keys <= row.keys() for row in rows)
    return report if is_ours and "format_version" in report else {}


def update_report(folder: Path, results: Mapping[tuple[str, str], Json]) -> None:
    """After corrections. `results` are by their task and their document's name."""
    if report := read_report(folder):
        by_link = {(task, as_link(name)): result for (task, name), result in results.items()}
        for row in report["documents"]:
            if result := by_link.get((row["task"], row["file"])):
                for key in _COUNTED:
                    row.pop(key, None)
                row |= _warnings_and_counts(result["warnings"])
        _write(folder, report)


def _warnings_and_counts(warnings: list[Json]) -> Json:
    counts = {key: sum(each["code"] == code for each in warnings) for key, code in _COUNTED.items()}
    return {key: count for key, count in counts.items() if count} | {"warnings": warnings}


def _write(folder: Path, report: Json) -> None:
    """With a line for each document, so that grep and diff work on it."""
    lists = {name: report.get(name, ()) for name in ("documents", "passed_over")}
    head = json.dumps({key: value for key, value in report.items() if key not in lists}, indent=1).removesuffix("\n}")
    write_atomically(folder / NAME, head.encode() + b"".join(_as_lines(*each) for each in lists.items()) + b"\n}\n")


def _as_lines(name: str, items: Iterable[Json]) -> bytes:
    return f',\n "{name}": [\n'.encode() + b",\n".join(map(encode, items)) + b"\n ]"
