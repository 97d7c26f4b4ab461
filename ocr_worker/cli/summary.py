"""The last lines of a run: what was asked for, what fell short, and what it cost."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from ocr_worker.batch.account import Outcome
from ocr_worker.cli.messages import say
from ocr_worker.inputs.names import printable
from ocr_worker.model.findings import KINDS, Finding
from ocr_worker.model.verdicts import WORST_FIRST, urgency
from ocr_worker.output.schema import ParseResult, Result
from ocr_worker.runtime.terminal import counted, print_output
from ocr_worker.store.names import REPORT
from ocr_worker.store.rows import RunTotals
from ocr_worker.store.store import Store
from ocr_worker.wire import Json, json_lines, made_valid

_MOST_WARNINGS, _MOST_NAMED = 20, 5


def print_result(result: Result) -> None:
    if not isinstance(result, ParseResult):
        print_output(json.dumps(made_valid(result.as_json())[0], ensure_ascii=False, indent=2))
    elif "chunks" in result.model_fields_set:
        for chunk in result.chunks:
            print_output(json_lines([chunk]).decode().removesuffix("\n"))
    else:
        print_output(made_valid({"text": result.markdown})[0]["text"])


def list_trouble(outcomes: Sequence[Outcome], why_stopped: str) -> None:
    """Of many documents, only the losses and the doubts about the outputs are listed."""
    for outcome in outcomes:
        name = printable(outcome.document.name)
        if outcome.error:
            say(f"failed: {name}: {outcome.error}")
        listed = [
            each
            for each in _findings(outcome)
            if len(outcomes) == 1 or each.severity == "loss" or (each.severity, each.kind.scope) == ("doubt", "outputs")
        ]
        for each in sorted(listed, key=lambda each: each.severity == "note")[:_MOST_WARNINGS]:
            kind, page = "incomplete" if each.severity == "loss" else "warning", f", page {each.page}" * bool(each.page)
            say(f"{kind}: {name}{page}: {each.code}: {each.message}")
    if untried := sum(each.state in ("not_tried", "interrupted") for each in outcomes):
        say(f"failed: {untried} more were not tried, because {why_stopped}.")


def sum_up(outcomes: Sequence[Outcome], totals: RunTotals, store: Store | None) -> None:
    output = store and store.path
    complete = [each for each in outcomes if each.state == "complete"]
    incomplete = sum(each.state == "incomplete" for each in outcomes)
    warned = sum(bool(each.brief and each.brief.warnings) for each in outcomes)
    if corrected := sum(each.keeps_corrections for each in outcomes):
        say(f"Corrections were kept in {counted(corrected, 'document')}. --again reads them anew.")
    say(
        f"{len(complete)} complete ({sum(each.from_earlier_run for each in complete)} from an earlier run), "
        f"{incomplete} incomplete, {len(outcomes) - len(complete) - incomplete} failed; {warned} with warnings."
    )
    say(f"Verdicts: {', '.join(f'{totals.verdicts.get(each, 0):,} {each}' for each in reversed(WORST_FIRST))}.")
    if unchecked := sum(each.brief.unchecked_pages for each in outcomes if each.brief):
        say(
            f"Unchecked: {counted(unchecked, 'page')}. --check-numbers reads again, with the check, any that an "
            "earlier release read or that lacked the second reader."
        )
    rate = f" in {duration(totals.seconds)}, {totals.pages_per_second or 0:.3g} pages a second" * bool(totals.pages)
    cost = "; --dollars-per-hour gives the cost" if totals.dollars is None else f", {dollars(totals.dollars)}"
    say(f"Read {counted(totals.pages, 'page')}{rate}: {counted(totals.tokens, 'token')}{cost}.")
    nouns = Counter(each.kind.counted_as for one in outcomes for each in _findings(one) if each.severity == "doubt")
    others = nouns.pop("", 0)
    counts = [counted(nouns[each.counted_as], each.counted_as) for each in KINDS.values() if nouns[each.counted_as]]
    if counts := counts + [counted(others, "other doubt" if counts else "doubt")] * bool(others):
        say(
            f"Found {', '.join(counts)}."
            + (f" To settle them, run: ocr-worker review {printable(output)}" if output else "")
        )
    tried = (each for each in outcomes if each.state not in ("not_tried", "interrupted"))
    doubtful = [each for each in tried if each.verdict in ("failed", "review") or each.error]
    doubtful.sort(key=lambda each: (not each.error, urgency(each.verdict, _findings(each))))
    if doubtful:
        names = ", ".join(printable(each.document.name) for each in doubtful[:_MOST_NAMED])
        more = f" and {len(doubtful) - _MOST_NAMED:,} more" if len(doubtful) > _MOST_NAMED else ""
        where = f" See {store.backend.address}{REPORT}" if store else ""
        say(
            f"Needs a look: {names}{more}.{where}"
            + (f", or run: ocr-worker view {printable(output)}" if output else "")
        )


def _findings(outcome: Outcome) -> list[Finding]:
    return outcome.brief.findings() if outcome.brief else []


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
