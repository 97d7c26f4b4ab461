"""Reading and writing report.json, and the reports of shards that go into it."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence

from pydantic import ValidationError

from ocr_worker.output.stored import FORMAT_VERSION
from ocr_worker.store.backend import STATE
from ocr_worker.store.manifest import Manifest, digest_of
from ocr_worker.store.names import REPORT
from ocr_worker.store.rows import ReportContent, RunTotals
from ocr_worker.store.store import Store
from ocr_worker.store.upgrade import file_manifest
from ocr_worker.wire import Json, encode

_SHARES = f"{STATE}/reports"


def read_report(store: Store) -> ReportContent:
    """With all that the shards have reported since. It has no documents unless it is one of ours, and whole."""
    whole, *shares = (_if_ours(store.read_json(name)) for name in (REPORT, *_share_names(store)))
    return _merged(whole or ReportContent(format_version=FORMAT_VERSION, documents=[]), filter(None, shares))


def write_report(store: Store, report: ReportContent) -> None:
    with store.backend.locked():
        if not (manifest := store.manifest(REPORT) if store.has(REPORT) else Manifest()):
            # One of format 1 is known only by its form.
            held = store.read_json(REPORT)
            manifest = file_manifest(REPORT, digest_of(_as_file(held)) if _if_ours(held) else None)
        store.write_files(
            REPORT, manifest, {REPORT: _as_file(report.as_json() | {"format_version": FORMAT_VERSION})}, ""
        )


def write_share(store: Store, name: str, report: ReportContent, *, is_last: bool) -> None:
    """A shard's own report. The last one goes into report.json."""
    store.backend.write(f"{_SHARES}/{name}.json", _as_file(report.as_json()))
    # Another shard may end meanwhile, and our report must not be the last word without it.
    written = None
    while is_last and written != (merged := read_report(store)).shards:
        write_report(store, merged)
        written = merged.shards


def _share_names(store: Store) -> list[str]:
    return [name for name in store.backend.names(_SHARES) if name.endswith(".json")]


def _if_ours(content: Json) -> ReportContent | None:
    try:
        return ReportContent.model_validate(content)
    except ValidationError:
        return None


def _merged(whole: ReportContent, shares: Iterable[ReportContent]) -> ReportContent:
    taken, rates, latest = dict(whole.shards), whole.rates, None
    rows, passed_over = {row.key: row for row in whole.documents}, {each.source: each for each in whole.passed_over}
    for run, share in sorted(((each.run, each) for each in shares if each.run), key=lambda pair: pair[0].written):
        if run != taken.get(name := f"{run.task} {run.shard}"):
            rows |= {row.key: row for row in share.documents}
            passed_over |= {each.source: each for each in share.passed_over}
            taken[name], latest, rates = run, run, rates | share.rates
    if not latest:
        return whole
    count = latest.shard.partition("/")[2]
    runs = [each for each in taken.values() if each.task == latest.task and each.shard.endswith(f"/{count}")]
    return ReportContent(
        format_version=FORMAT_VERSION,
        run=_added_up(runs, int(count)),
        rates=rates,
        shards=taken,
        documents=list(rows.values()),
        passed_over=list(passed_over.values()),
    )


def _added_up(runs: Sequence[RunTotals], count: int) -> RunTotals:
    """The shards are taken to have run side by side."""
    pages, seconds = sum(each.pages for each in runs), max(each.seconds for each in runs)
    dollars = [each.dollars for each in runs if each.dollars is not None]
    return RunTotals(
        task=runs[0].task,
        engine=", ".join(dict.fromkeys(each.engine for each in runs)),
        began=min(each.began for each in runs),
        finished=len(runs) == count and all(each.finished for each in runs),
        documents=sum((Counter(each.documents) for each in runs), Counter()),
        verdicts=sum((Counter(each.verdicts) for each in runs), Counter()),
        pages=pages,
        seconds=seconds,
        pages_per_second=float(f"{pages / seconds:.4g}") if seconds else None,
        tokens=sum(each.tokens for each in runs),
        dollars=round(sum(dollars), 6) if dollars else None,
        settings=(last := max(runs, key=lambda each: each.written)).settings,
        deployment=last.deployment,
    )


def _as_file(report: Json) -> bytes:
    """With a line for each document, so that grep and diff work on it."""
    lists = {name: report.get(name, ()) for name in ("documents", "passed_over")}
    head = json.dumps({key: value for key, value in report.items() if key not in lists}, indent=1).removesuffix("\n}")
    return head.encode() + b"".join(_as_lines(*each) for each in lists.items()) + b"\n}\n"


def _as_lines(name: str, items: Iterable[Json]) -> bytes:
    return f',\n "{name}": [\n'.encode() + b",\n".join(map(encode, items)) + b"\n ]"
