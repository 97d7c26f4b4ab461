"""A run's share of the sources, and the shares' reports as one."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ocr_worker.errors import InvalidInput
from ocr_worker.wire import Json


class Shard(NamedTuple):
    # From 1.
    number: int
    of: int

    @staticmethod
    def read(text: str) -> "Shard":
        match = re.fullmatch(r"\s*(\d{1,6})\s*/\s*(\d{1,6})\s*", text)
        if not match or not 0 < int(match[1]) <= int(match[2]):
            raise InvalidInput(f"--shard takes a share such as 3/16, counted from 1, and not {text[:40]!r}.")
        return Shard(int(match[1]), int(match[2]))

    @property
    def name(self) -> str:
        return f"{self.number}-of-{self.of}"

    def has(self, name: str) -> bool:
        """It goes by that name alone, so other files and other machines make no difference."""
        return int.from_bytes(hashlib.sha256(os.fsencode(name)).digest()[:8]) % self.of == self.number - 1


def merged_report(whole: Json, shares: Iterable[Json]) -> Json:
    """`whole` is the folder's last report. It notes under "shards" which of the shares' reports it has taken in."""
    taken = dict(whole.get("shards", {}))
    rows = {(row["task"], row["file"]): row for row in whole.get("documents", ())}
    passed_over, latest, rates = {each["source"]: each for each in whole.get("passed_over", ())}, None, {}
    for share in sorted(shares, key=lambda each: each["run"]["written"]):
        if share["run"] != taken.get(name := f"{share['run']['task']} {share['run']['shard']}"):
            rows |= {(row["task"], row["file"]): row for row in share["documents"]}
            passed_over |= {each["source"]: each for each in share["passed_over"]}
            taken[name], latest, rates = share["run"], share, share["rates"]
    if not latest:
        return whole
    task, count = latest["run"]["task"], latest["run"]["shard"].partition("/")[2]
    runs = [each for each in taken.values() if each["task"] == task and each["shard"].endswith(f"/{count}")]
    head = {
        "format_version": latest["format_version"],
        "run": _added_up(runs, int(count)),
        "rates": whole.get("rates", {}) | rates,
    }
    return head | {"shards": taken, "documents": list(rows.values()), "passed_over": list(passed_over.values())}


def _added_up(runs: Sequence[Json], count: int) -> Json:
    """The shards are taken to have run side by side."""
    pages, seconds = sum(each["pages"] for each in runs), max(each["seconds"] for each in runs)
    dollars = [each["dollars"] for each in runs if each["dollars"] is not None]
    return {
        "task": runs[0]["task"],
        "engine": ", ".join(dict.fromkeys(each["engine"] for each in runs)),
        "began": min(each["began"] for each in runs),
        "finished": len(runs) == count and all(each["finished"] for each in runs),
        "documents": dict(sum((Counter(each["documents"]) for each in runs), Counter())),
        "pages": pages,
        "seconds": seconds,
        "pages_per_second": float(f"{pages / seconds:.4g}") if seconds else None,
        "tokens": sum(each["tokens"] for each in runs),
        "dollars": round(sum(dollars), 6) if dollars else None,
    }
