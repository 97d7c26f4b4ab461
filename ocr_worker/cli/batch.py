"""`ocr-worker parse` and `ocr-worker extract`: many documents, with progress, and an honest summary."""

import asyncio
import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from ocr_worker.cli.inputs import Input
from ocr_worker.cli.spreadsheets import extracts_csv
from ocr_worker.cli.store import Entry
from ocr_worker.client import JobFailed
from ocr_worker.client.documents import OpenDocument
from ocr_worker.client.session import Session
from ocr_worker.errors import redact_url
from ocr_worker.export.result import result_json
from ocr_worker.export.wire import Json, json_lines
from ocr_worker.model.warnings import LEFT_UNREAD
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.files import write_atomically
from ocr_worker.settings import DEFAULT_MODEL
from ocr_worker.tasks.fields import ParseFields

# After one of these, every other document would fail the same way, and only slowly.
_STOPS_THE_RUN = frozenset({"endpoint_refused", "endpoint_unreachable"})
_NOT_TRIED = "not tried, because the endpoint or the engine kept failing"
_MAKES_INCOMPLETE = frozenset({"page_failed", "region_failed", "region_truncated", "glyphs_missing", *LEFT_UNREAD})


@dataclass
class Outcome:
    name: str
    # Without its pages, unless it is to be printed.
    result: Json | None = None
    error: str = _NOT_TRIED
    skipped: bool = False


class Batch:
    def __init__(
        self, session: Session, task: str, options: Json, output: Path | None, inputs: Sequence[Input]
    ) -> None:
        self._session, self._task, self._options, self._output, self._inputs = session, task, options, output, inputs
        self.outcomes = [Outcome(each.name) for each in inputs]
        self._bar = tqdm(total=0, unit="page", disable=None, dynamic_ncols=True, smoothing=0.1)
        self._opened = self._pages_found = self._engine_failures = 0
        self._stopped = False
        # What the CPU try-out read must not pass for GLM-OCR's work in a later run.
        model = session.local_model()
        self._stored_options = options if model in (None, DEFAULT_MODEL) else options | {"model": model}

    async def run(self) -> None:
        work = iter(zip(self._inputs, self.outcomes, strict=True))

        async def read_documents() -> None:
            for document, outcome in work:
                if self._stopped:
                    return
                try:
                    outcome.result, outcome.error = await self._one(document, outcome), ""
                    if not outcome.skipped:
                        self._engine_failures = 0
                except JobFailed as error:
                    outcome.error = str(error)
                    self._engine_failures += error.code == "engine_unavailable"
                    self._stopped |= error.code in _STOPS_THE_RUN or self._engine_failures >= self._session.jobs
                except OSError as error:
                    outcome.error = f"cannot write {error.filename}: {error.strerror}."

        with self._bar:
            await gather_all(read_documents() for _ in range(self._session.jobs))

    def report(self, csv: Path | None) -> bool:
        """Print what was asked for, and what fell short. Returns whether everything is complete."""
        if csv:
            write_atomically(csv, extracts_csv([(each.name, each.result, each.error) for each in self.outcomes]))
        elif self._output is None and (result := self.outcomes[0].result):
            if "chunks" in result:
                print(json_lines(result["chunks"]).decode(), end="")
            else:
                print(result["markdown"] if self._task == "parse" else json.dumps(result, ensure_ascii=False, indent=2))
        failed = incomplete = warned = 0
        for outcome in self.outcomes:
            if outcome.result is None:
                failed += 1
                if outcome.error != _NOT_TRIED:
                    print(f"failed: {outcome.name}: {outcome.error}", file=sys.stderr)
                continue
            complete, warnings = outcome.result["complete"], outcome.result["warnings"]
            incomplete, warned = incomplete + (not complete), warned + bool(warnings)
            shown = [each for each in warnings if each["code"] in _MAKES_INCOMPLETE or len(self.outcomes) == 1]
            for warning in shown[:20]:
                kind = "incomplete" if warning["code"] in _MAKES_INCOMPLETE else "warning"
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
        async with self._session.open(document.address, self._options) as opened:
            entry = None
            if self._output:
                digest = await asyncio.to_thread(opened.source.digest)
                entry = Entry(self._output, document.name, self._task, digest, self._stored_options)
            if entry and (result := await asyncio.to_thread(entry.finished)):
                outcome.skipped = True
                self._expect(0)
                return _without_pages(result)

            address = redact_url(document.address) if "://" in document.address else document.address
            result = await (self._parse if self._task == "parse" else self._extract)(opened, entry, address)
        return _without_pages(result) if entry else result

    async def _parse(self, document: OpenDocument, entry: Entry | None, address: str) -> Json:
        def on_part(part: Json) -> None:
            if entry:
                entry.add_part(part)
            self._bar.update(part["pages"])

        earlier = await asyncio.to_thread(entry.parts) if entry else []
        reading = await self._session.parse_opened(document, self._options, earlier, self._expect, on_part)
        output = ParseFields.read(self._options).output()
        if entry:
            return await asyncio.to_thread(entry.save_reading, reading, output, address)
        return result_json(reading, output)

    async def _extract(self, document: OpenDocument, entry: Entry | None, address: str) -> Json:
        self._expect(len(document.source.frames))
        result = await self._session.extract_opened(document, self._options)
        self._bar.update(len(document.source.frames))
        if entry:
            await asyncio.to_thread(entry.save, result, address)
        return result

    def _expect(self, pages: int) -> None:
        """The documents that are not open yet are taken to be like those that are."""
        self._opened, self._pages_found = self._opened + 1, self._pages_found + pages
        self._bar.total = round(self._pages_found / self._opened * len(self._inputs))
        self._bar.refresh()


def _without_pages(result: Json) -> Json:
    return {key: result[key] for key in ("complete", "warnings", "data", "evidence") if key in result}
