"""`ocr-worker parse` and `ocr-worker extract`: many documents, with progress, and an honest summary."""

import asyncio
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ocr_worker.budget import together
from ocr_worker.cli.inputs import Input
from ocr_worker.cli.store import Entry, write_atomically
from ocr_worker.cli.table import as_csv
from ocr_worker.client import AsyncClient, JobFailed
from ocr_worker.errors import redact
from ocr_worker.output.wire import Json
from ocr_worker.settings import DEFAULT_MODEL

# After one of these, every other document would fail the same way, and only slowly.
_HOPELESS = frozenset({"endpoint_refused", "endpoint_unreachable"})
_NOT_TRIED = "not tried, because the endpoint or the engine kept failing"
_SERIOUS = frozenset({"page_failed", "region_failed", "region_truncated"})


@dataclass
class Outcome:
    name: str
    # Without its pages, unless it is to be printed.
    result: Json | None = None
    error: str = _NOT_TRIED
    skipped: bool = False


class Batch:
    def __init__(
        self, client: AsyncClient, task: str, options: Json, output: Path | None, inputs: Sequence[Input]
    ) -> None:
        self._client, self._task, self._options, self._output, self._inputs = client, task, options, output, inputs
        self.outcomes = [Outcome(each.name) for each in inputs]
        self._bar = tqdm(total=0, unit="page", disable=None, dynamic_ncols=True, smoothing=0.1)
        self._opened = self._pages_found = self._engine_failures = 0
        self._hopeless = False
        # What the CPU try-out read must not pass for GLM-OCR's work in a later run.
        model = client.local_model()
        self._stored_options = options if model in (None, DEFAULT_MODEL) else options | {"model": model}

    async def run(self) -> None:
        work = iter(zip(self._inputs, self.outcomes, strict=True))

        async def take_turns() -> None:
            for document, outcome in work:
                if self._hopeless:
                    return
                try:
                    outcome.result, outcome.error = await self._one(document, outcome), ""
                    if not outcome.skipped:
                        self._engine_failures = 0
                except JobFailed as error:
                    outcome.error = str(error)
                    self._engine_failures += error.code == "engine_unavailable"
                    self._hopeless |= error.code in _HOPELESS or self._engine_failures >= self._client.jobs
                except OSError as error:
                    outcome.error = f"cannot write {error.filename}: {error.strerror}."

        with self._bar:
            await together(take_turns() for _ in range(self._client.jobs))

    def report(self, csv: Path | None) -> bool:
        """Print what was asked for, and what fell short. Returns whether everything is complete."""
        if csv:
            write_atomically(csv, as_csv([(each.name, each.result, each.error) for each in self.outcomes]))
        elif self._output is None and (result := self.outcomes[0].result):
            print(result["markdown"] if self._task == "parse" else json.dumps(result, ensure_ascii=False, indent=2))
        failed = incomplete = warned = 0
        for outcome in self.outcomes:
            if outcome.result is None:
                failed += 1
                if outcome.error != _NOT_TRIED:
                    print(f"failed: {outcome.name}: {outcome.error}", file=sys.stderr)
                continue
            whole, warnings = outcome.result["complete"], outcome.result["warnings"]
            incomplete, warned = incomplete + (not whole), warned + bool(warnings)
            shown = [each for each in warnings if each["code"] in _SERIOUS or len(self.outcomes) == 1]
            for warning in shown[:20]:
                kind = "incomplete" if warning["code"] in _SERIOUS else "warning"
                page = f", page {warning['page']}" if "page" in warning else ""
                print(f"{kind}: {outcome.name}{page}: {warning['code']}: {warning['message']}", file=sys.stderr)
        if untried := sum(each.error == _NOT_TRIED for each in self.outcomes):
            print(f"failed: {untried} more were {_NOT_TRIED}.", file=sys.stderr)
        if self._output or csv:
            done, skipped = len(self.outcomes) - failed - incomplete, sum(each.skipped for each in self.outcomes)
            counts = f"{done} complete ({skipped} from an earlier run), {incomplete} incomplete, {failed} failed"
            print(f"{counts}; {warned} with warnings.", file=sys.stderr)
        return not failed and not incomplete

    async def _one(self, document: Input, outcome: Outcome) -> Json:
        async with self._client.open(document.address, self._options) as parcel:
            entry = None
            if self._output:
                digest = await asyncio.to_thread(parcel.source.digest)
                entry = Entry(self._output, document.name, self._task, digest, self._stored_options)
            if entry and (result := await asyncio.to_thread(entry.finished)):
                outcome.skipped = True
                self._expect(0)
                return _without_pages(result)

            def on_part(part: Json) -> None:
                if entry:
                    entry.add_part(part)
                self._bar.update(part["pages"])

            if self._task == "parse":
                earlier = await asyncio.to_thread(entry.parts) if entry else []
                result = await self._client.parse_parcel(parcel, self._options, earlier, self._expect, on_part)
            else:
                self._expect(len(parcel.source.frames))
                result = await self._client.extract_parcel(parcel, self._options)
                self._bar.update(len(parcel.source.frames))
        if entry is None:
            return result
        await asyncio.to_thread(entry.save, result, redact(document.address))
        return _without_pages(result)

    def _expect(self, pages: int) -> None:
        """The documents that are not open yet are taken to be like those that are."""
        self._opened, self._pages_found = self._opened + 1, self._pages_found + pages
        self._bar.total = round(self._pages_found / self._opened * len(self._inputs))
        self._bar.refresh()


def _without_pages(result: Json) -> Json:
    return {key: result[key] for key in ("complete", "warnings", "data", "evidence") if key in result}
