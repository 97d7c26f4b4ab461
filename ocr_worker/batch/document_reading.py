"""Reading one document of a run by its plan, joining it with what is stored, and saving it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.batch.account import Outcome
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.progress import Progress
from ocr_worker.batch.recipes import Recipe
from ocr_worker.batch.run import Run
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session, is_a_stack
from ocr_worker.dispatch.splitting import SplitParse
from ocr_worker.inputs.names import stored_address
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import choose_pages, format_ranges
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import ParseFields
from ocr_worker.output.schema import ExtractResult, ParseResult, present
from ocr_worker.output.stored import Provenance, StoredResult
from ocr_worker.output.writer import extract_result
from ocr_worker.results.files import reading_as_read, with_everything
from ocr_worker.results.saving import save_extraction, save_reading, stored_extraction
from ocr_worker.sources.s3 import is_s3
from ocr_worker.store.document import StoredDocument

# In pages.
_SHORT = 2


class DocumentReading:
    def __init__(
        self,
        session: Session,
        run: Run,
        progress: Progress,
        outcome: Outcome,
        stored: StoredDocument | None,
        plan: Plan,
        source: OpenDocument,
    ) -> None:
        self._session, self._run, self._progress = session, run, progress
        self._outcome, self._stored, self._plan, self._source = outcome, stored, plan, source
        self._total = len(source.source.frames)

    async def parse(self) -> ParseResult:
        run, stored, plan = self._run, self._stored, self._plan
        wanted = run.pages_to_read(stored, plan, self._total)
        by_recipe: dict[str, list[int]] = {}
        for page in wanted:
            by_recipe.setdefault(repr(plan.recipe_of(page)), []).append(page)
        splits = []
        # Nearly always, all have one recipe.
        for pages in by_recipe.values() or [wanted]:
            recipe = plan.recipe_of(pages[0]) if pages else plan.recipe
            splits.append(split := self._session.split(self._source, run.fields_of(ParseFields, recipe.options)))
            await self._read_in_parts(split, pages, recipe)
            if split is not splits[0]:
                splits[0].add(split.reading(pages)[0])
        reading, failure = splits[0].reading(wanted)
        if stored and plan.stored:
            earlier = await asyncio.to_thread(reading_as_read, stored)
            joined, worse = plan.join(earlier.pages, reading.pages)
            replaces_all = len(wanted) == len(joined) and not worse
            reading = Reading(tuple(joined), reading.summary if replaces_all else _added(earlier.summary, reading))
            self._outcome.error, self._outcome.from_earlier_run = _why_left_out(worse), not wanted
        elif failure:
            raise failure
        else:
            plan.join((), reading.pages)
        reading = reading.with_warnings(*choose_pages(run.fields.pages, 1, self._total)[1])
        fields = run.fields_of(ParseFields, plan.options)
        if not stored:
            return await self._session.result_of(self._source, reading, fields)
        return await save_reading(
            self._session, stored, self._located(plan.provenance()), fields, reading, self._source
        )

    async def _read_in_parts(self, split: SplitParse, wanted: Sequence[int], recipe: Recipe) -> None:
        """Each job's pages are kept as they arrive, so that an interrupted run goes on from them."""
        stored = self._stored

        async def on_part(part: Reading) -> None:
            self._count(len(part.pages))
            # A short document's result follows at once.
            if stored and (len(wanted) > _SHORT or len(part.pages) < len(wanted) or self._plan.options.get("pdf")):
                how = Provenance(sha256=stored.digest, options=recipe.reading_options(), settings=recipe.settings)
                await asyncio.to_thread(lambda: stored.add_part(StoredResult(how, with_everything(part))))

        if stored and wanted and stored.has_parts:
            for part in await asyncio.to_thread(self._run.parts, stored, recipe):
                split.add(part)
        self._progress.expect(len(missing := split.missing(wanted)))
        split.on_part = on_part
        await split.read(missing, self._session.jobs)

    async def extract(self) -> ExtractResult:
        run, stored, plan = self._run, self._stored, self._plan
        if stored and plan.stored and run.has_its_values(plan):
            # Only its rules, the order of its dates or its corrections have changed.
            self._progress.expect(0)
            self._outcome.from_earlier_run, earlier = True, plan.stored.provenance
            options = {name: value for name, value in earlier.options.items() if name != "checks"}
            options |= present(checks=run.options.get("checks"), date_order=run.options.get("date_order"))
            provenance = self._located(
                Provenance(options=options, **present(settings=earlier.settings, corrected=earlier.corrected or None))
            )
            return await asyncio.to_thread(
                lambda: save_extraction(stored, provenance, stored_extraction(stored)[0], run.spec_of(options))
            )
        spec = run.spec_of(plan.wanted_options)
        wanted = choose_pages(spec.fields.pages, 1, self._total)[0]
        if is_a_stack(self._source, spec):
            await self._read_in_parts(stack := self._session.stack_of(self._source, spec.fields), wanted, plan.recipe)
            extraction = await self._session.cut_stack(self._source, spec, stack)
        else:
            self._progress.expect(len(wanted))
            extraction = await self._session.extract_whole(self._source, spec)
            self._count(len(wanted))
        result = await asyncio.to_thread(extract_result, extraction)
        if not stored:
            return result
        # The data of two jobs cannot be joined, so a whole result is not given up lightly.
        has_less = plan.stored and plan.stored.result.complete and ("pages" in run.options or not result.complete)
        reason = "the new result has less of the document" if has_less else ""
        provenance, result = (
            plan.for_whole_result().provenance(),
            result.with_values(pages=len(wanted), total_pages=self._total),
        )
        return await asyncio.to_thread(save_extraction, stored, self._located(provenance), result, spec, reason)

    def _count(self, pages: int) -> None:
        self._outcome.pages_read += pages
        self._progress.count(pages)

    def _located(self, provenance: Provenance) -> Provenance:
        """With where its document is."""
        document = self._outcome.document
        # A PDF with attachments must be opened again, unless the report shows that they are done too.
        has_etag = is_s3(document.address) and not document.container and not self._source.attachments_are_read
        own = present(
            container=document.container and stored_address(document.container),
            etag=(has_etag and document.stamp) or None,
        )
        return provenance.with_values(source=stored_address(document.address), **own)


def _added(stored: Summary, new: Reading) -> Summary:
    """The summary of a result that has stored pages and new ones."""
    own = [each for each in stored.warnings if each.code != "attachments_unread" and each not in new.summary.warnings]
    # The note is for the pages that are now replaced. Any that stay are unchecked by their own coverage.
    own = [each for each in own if not (new.pages and each.kind.leaves_unchecked)]
    summary = replace(stored, warnings=(*new.summary.warnings, *own))
    if not new.pages:
        return summary
    usage, seconds = Counter(stored.usage), dict(stored.timings)
    usage.update(new.summary.usage)
    for stage, value in new.summary.timings.items():
        seconds[stage] = round(seconds.get(stage, 0) + value, 3)
    return replace(summary, model=stored.model or new.summary.model, usage=usage, timings=seconds)


def _why_left_out(worse: list[Page]) -> str:
    if not worse:
        return ""
    cause = next((f"{each.code}: {each.message}" for each in worse[0].all_warnings()), "")
    return f"page {format_ranges(page.number for page in worse)} came out worse, so its earlier text is kept. {cause}"
