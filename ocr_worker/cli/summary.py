"""The last lines of a run: what was asked for, what fell short, and what it cost."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from ocr_worker.batch.bucket_folder import BucketFolder
from ocr_worker.batch.folder import Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.report import NAME, Outcome
from ocr_worker.cli.messages import say
from ocr_worker.model.warnings import MAKE_INCOMPLETE
from ocr_worker.runtime.terminal import print_output
from ocr_worker.viewer.document import counted
from ocr_worker.viewer.index import doubts, severity
from ocr_worker.wire import Json, json_lines

_MOST_WARNINGS, _MOST_NAMED = 20, 5
_ALWAYS_LISTED = {*MAKE_INCOMPLETE, "correction_unplaced"}


def print_result(result: Json) -> None:
    if "chunks" in result:
        for chunk in result["chunks"]:
            print_output(json_lines([chunk]).decode().removesuffix("\n"))
    else:
        print_output(result["markdown"] if "markdown" in result else json.dumps(result, ensure_ascii=False, indent=2))


def list_trouble(outcomes: Sequence[Outcome], why_stopped: str) -> None:
    for outcome in outcomes:
        name = printable(outcome.document.name)
        if outcome.error:
            say(f"failed: {name}: {outcome.error}")
        warnings = outcome.result["warnings"] if outcome.result else []
        for warning in [each for each in warnings if each["code"] in _ALWAYS_LISTED or len(outcomes) == 1][
            :_MOST_WARNINGS
        ]:
            kind = "incomplete" if warning["code"] in MAKE_INCOMPLETE else "warning"
            page = f", page {warning['page']}" if "page" in warning else ""
            say(f"{kind}: {name}{page}: {warning['code']}: {warning['message']}")
    if untried := sum(each.state in ("not_tried", "interrupted") for each in outcomes):
        say(f"failed: {untried} more were not tried, because {why_stopped}.")


def sum_up(outcomes: Sequence[Outcome], totals: Json, folder: Folder | BucketFolder | None) -> None:
    output = folder.path if isinstance(folder, Folder) else None
    complete = [each for each in outcomes if each.state == "complete"]
    incomplete = sum(each.state == "incomplete" for each in outcomes)
    warned = sum(bool(each.result and each.result["warnings"]) for each in outcomes)
    if corrected := sum(each.keeps_corrections for each in outcomes):
        say(f"Corrections were kept in {counted(corrected, 'document')}. --again reads them anew.")
    say(
        f"{len(complete)} complete ({sum(each.from_earlier_run for each in complete)} from an earlier run), "
        f"{incomplete} incomplete, {len(outcomes) - len(complete) - incomplete} failed; {warned} with warnings."
    )
    rate = (
        f" in {duration(totals['seconds'])}, {totals['pages_per_second']:.3g} pages a second" if totals["pages"] else ""
    )
    cost = "; --dollars-per-hour gives the cost" if totals["dollars"] is None else f", {dollars(totals['dollars'])}"
    say(f"Read {counted(totals['pages'], 'page')}{rate}: {counted(totals['tokens'], 'token')}{cost}.")
    warnings = [(each, doubts(each.result["warnings"] if each.result else ())) for each in outcomes]
    doubtful = sorted(
        (pair for pair in warnings if pair[0].state in ("failed", "incomplete") or pair[1]),
        key=lambda pair: severity(pair[0].state, pair[1]),
    )
    codes = Counter(each["code"] for _, own in warnings for each in own)
    nouns = {"number_doubted": "doubted number", "number_missing": "missing number", "check_failed": "failed check"}
    if counts := [counted(codes[code], noun) for code, noun in nouns.items() if codes[code]]:
        say(
            f"Found {', '.join(counts)}."
            + (f" To settle them, run: ocr-worker review {printable(output)}" if output else "")
        )
    if doubtful:
        names = ", ".join(printable(each.document.name) for each, _ in doubtful[:_MOST_NAMED])
        more = f" and {len(doubtful) - _MOST_NAMED:,} more" if len(doubtful) > _MOST_NAMED else ""
        where = (
            f" See {printable(output / NAME)}, or run: ocr-worker view {printable(output)}"
            if output
            else f" See {folder}{NAME}" * bool(folder)
        )
        say(f"Needs a look: {names}{more}.{where}")


def estimate_lines(estimate: Json, price: float | None) -> Iterator[str]:
    def amount(*kinds: str) -> str:
        documents, pages = (sum(estimate[unit][kind] for kind in kinds) for unit in ("documents", "pages"))
        return f"{counted(documents, 'document')}, {counted(pages, 'page')}"

    yield from (f"cannot be read: {each}" for each in estimate["unreadable"])
    yield f"Found {amount('done', 'left')}; {len(estimate['unreadable']):,} more cannot be read."
    yield f"Already done: {amount('done')}."
    yield f"To read: {amount('left')}."
    if estimate["pages"]["left"] and (rate := estimate["rate"]):
        basis = f"as measured on {counted(rate['pages'], 'page')} in this folder" if "pages" in rate else "as given"
        cost = f"{dollars(estimate['dollars'])} at ${price:g} an hour" if price else "--dollars-per-hour gives the cost"
        speed = f"{rate['pages_per_second']:.3g} pages a second"
        yield f"Estimate: {duration(estimate['seconds'])} at {speed}, {basis}; {cost}."
    elif estimate["pages"]["left"]:
        advice = "Read a few documents into it first, or give --pages-per-second."
        yield f"No estimate: no run has measured this engine in the output folder. {advice}"


def duration(seconds: float) -> str:
    size, unit = (1, "s") if seconds < 120 else (60, "min") if seconds < 7200 else (3600, "h")
    return f"{seconds / size:.1f} {unit}"


def dollars(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.4f}"
