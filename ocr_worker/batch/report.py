"""report.json: every document of an output folder with its state and cost, kept up over all runs."""

import json
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ocr_worker.batch.bucket_folder import BucketFolder
from ocr_worker.batch.folder import STATE, Folder
from ocr_worker.batch.inputs import Input, PassedOver
from ocr_worker.batch.names import as_link, printable, stored_address, unlinked
from ocr_worker.batch.older_formats import FORMAT_VERSION, parse_stored, result_name
from ocr_worker.batch.shards import Shard, merged_report
from ocr_worker.dispatch.documents import Attempts
from ocr_worker.wire import Json, encode

NAME, _SHARES = "report.json", f"{STATE}/reports"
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
    digest: str = ""
    # Set once the outermost file that it lies in has been gone through: that file's stamp, with the run's options.
    stamp: str = ""
    # The command was at fault and not the document, which stays in the report as it was.
    keeps_its_row: bool = False


class Report:
    def __init__(self, folder: Folder | BucketFolder, task: str, arguments: Sequence[str], shard: Shard | None) -> None:
        """`arguments` are the files and folders that this run covers."""
        self._folder, self._task, self._shard = folder, task, shard
        self._roots = {stored_address(each).rstrip("/") for each in arguments}
        self.content = earlier = read_report_of(folder)
        self._rates_before, self._shards = earlier.get("rates", {}), earlier.get("shards")
        self._rows = {(row["task"], row["file"]): row for row in earlier.get("documents", ())}
        self._passed_over = list(earlier.get("passed_over", ()))
        self.rows = [row for row in self._rows.values() if row["task"] == task]
        self.files_by_source = {row["source"]: row["file"] for row in self.rows}
        # By the stamp of the outermost file that they lie in, or are.
        self.rows_by_stamp, self.passed_over_by_stamp = _by_stamp(self.rows), _by_stamp(self._passed_over)

    def rate(self, engine: str) -> Json | None:
        rate: Json | None = self._rates_before.get(f"{self._task} on {engine}")
        return rate

    def write(
        self, outcomes: Iterable[Outcome], passed_over: Iterable[PassedOver], run: Json, *, is_last: bool
    ) -> None:
        """Sets `content` first, so that the caller has it even if the disk is full."""
        # A run that got to its end has seen every file that is still there. A shard lists only its own.
        rows = {
            key: row
            for key, row in ({} if self._shard else self._rows).items()
            if row["pages"] or not (run["finished"] and row["task"] == self._task and self._covers(row))
        }
        for outcome in outcomes:
            key = (self._task, as_link(outcome.document.name))
            earlier = self._rows.get(key, {})
            is_same = (
                earlier.get("source") == stored_address(outcome.document.address)
                or earlier.get("sha256") == outcome.digest
            )
            stays = earlier and (outcome.state == "not_tried" or outcome.keeps_its_row)
            rows[key] = earlier if stays else self._row(outcome, earlier if is_same else {})
        skipped = [each for each in self._passed_over if not self._shard and not self._covers(each)]
        skipped += [
            {"source": stored_address(each.address), "reason": each.reason} | _if_any(stamp=each.stamp)
            for each in passed_over
        ]
        if self._shard:
            run = run | {"shard": f"{self._shard.number}/{self._shard.of}", "written": time.time()}
        head = {"format_version": FORMAT_VERSION, "run": run, "rates": self._rates(run)} | _if_any(
            shards=not self._shard and self._shards
        )
        self.content = head | {"documents": list(rows.values()), "passed_over": skipped}
        if self._shard:
            self._folder.write(f"{_SHARES}/{self._task}-{self._shard.name}.json", _as_file(self.content))
        else:
            _save(self._folder, self.content)
        # Another shard may end meanwhile, and our report must not be the last word without it.
        seen = None
        while self._shard and is_last and seen != (seen := self._folder.versions(_SHARES)):
            _save(self._folder, read_report_of(self._folder))

    def _covers(self, entry: Json) -> bool:
        steps = entry["source"].split("/")
        return any("/".join(steps[:count]) in self._roots for count in range(1, len(steps) + 1))

    def _row(self, outcome: Outcome, earlier: Json) -> Json:
        result, attempts = outcome.result or earlier, outcome.attempts
        # A run that was killed has not reported all its jobs, but their pages are in the result.
        tokens = max(earlier.get("tokens", 0) + attempts.tokens, result.get("usage", {}).get("total_tokens", 0))
        container = outcome.document.container
        return {
            "name": printable(outcome.document.name),
            "file": as_link(outcome.document.name),
            "source": stored_address(outcome.document.address),
            "task": self._task,
            "state": outcome.state,
            "pages": result.get("pages", 0),
            **_warnings_and_counts(result.get("warnings", [])),
            "tokens": tokens,
            "seconds": round(earlier.get("seconds", 0) + attempts.seconds, 3),
            "error": outcome.error or None,
            "lost_attempts": [*earlier.get("lost_attempts", ()), *attempts.lost],
            **_if_any(sha256=outcome.digest, container=container and stored_address(container), stamp=outcome.stamp),
        }

    def _rates(self, run: Json) -> Json:
        rates: Json = self._rates_before
        earlier_pages = (self.rate(run["engine"]) or {}).get("pages", 1)
        if run["pages"] < min(earlier_pages, _ENOUGH_PAGES) or not run["pages_per_second"]:
            return rates
        return rates | {f"{self._task} on {run['engine']}": {key: run[key] for key in ("pages_per_second", "pages")}}


def read_report(folder: Path) -> Json:
    return read_report_of(Folder(folder, print))


def read_report_of(folder: Folder | BucketFolder) -> Json:
    """With all that the shards have reported since. Empty unless it is one of ours, and whole."""
    whole, *shares = (
        _if_ours(parse_stored(folder.read(name), f"{folder}/{name}")) for name in (NAME, *folder.versions(_SHARES))
    )
    return merged_report(whole, filter(None, shares))


def _if_ours(report: Json) -> Json:
    keys, rows = {"name", "file", "source", "task", "state", "pages", "warnings", "error"}, report.get("documents")
    is_ours = isinstance(rows, list) and all(isinstance(row, dict) and keys <= row.keys() for row in rows)
    return report if is_ours and "format_version" in report else {}


def _by_stamp(entries: Iterable[Json]) -> dict[str, list[Json]]:
    found: dict[str, list[Json]] = {}
    for each in (entry for entry in entries if "stamp" in entry):
        found.setdefault(each["stamp"], []).append(each)
    return found


def _if_any(**values: object) -> Json:
    return {name: value for name, value in values.items() if value}


def update_report(folder: Folder, warnings: Mapping[str, list[Json]]) -> None:
    """After corrections. `warnings` are by the name of their result's file."""
    report, has_changed = read_report_of(folder), False
    for row in report.get("documents", ()):
        if (own := warnings.get(result_name(unlinked(row["file"]), row["task"]), row["warnings"])) != row["warnings"]:
            for key in _COUNTED:
                row.pop(key, None)
            row |= _warnings_and_counts(own)
            has_changed = True
    if has_changed:
        _save(folder, report)


def _save(folder: Folder | BucketFolder, report: Json) -> None:
    def is_unedited(data: bytes) -> bool:
        """A report of an earlier release is known only by its form."""
        return bool(held := _if_ours(parse_stored(data, NAME))) and data == _as_file(held)

    folder.replace(NAME, _as_file(report), is_unedited)


def _warnings_and_counts(warnings: list[Json]) -> Json:
    counts = {key: sum(each["code"] == code for each in warnings) for key, code in _COUNTED.items()}
    return {key: count for key, count in counts.items() if count} | {"warnings": warnings}


def _as_file(report: Json) -> bytes:
    """With a line for each document, so that grep and diff work on it."""
    lists = {name: report.get(name, ()) for name in ("documents", "passed_over")}
    head = json.dumps({key: value for key, value in report.items() if key not in lists}, indent=1).removesuffix("\n}")
    return head.encode() + b"".join(_as_lines(*each) for each in lists.items()) + b"\n}\n"


def _as_lines(name: str, items: Iterable[Json]) -> bytes:
    return f',\n "{name}": [\n'.encode() + b",\n".join(map(encode, items)) + b"\n ]"
