"""Reading one document of a run by its plan, joining it with what is stored, and saving it."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ocr_worker.batch.names import stored_address
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.progress import Progress
from ocr_worker.batch.recipes import Recipe
from ocr_worker.batch.report import Outcome
from ocr_worker.batch.run import Run
from ocr_worker.batch.saving import AnyEntry, about_of, reading_as_read, save_extraction, save_reading
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.dispatch.splitting import SplitParse
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import choose_pages, format_ranges
from ocr_worker.model.results import Reading, Summary
from ocr_worker.options import DocumentFields, ParseFields
from ocr_worker.sources.s3 import is_s3
from ocr_worker.wire import Json

# In pages.
_SHORT = 2


class DocumentReading:
    def __init__(
        self,
        session: Session,
        run: Run,
        progress: Progress,
        outcome: Outcome,
        entry: AnyEntry | None,
        plan: Plan,
        document: OpenDocument,
    ) -> None:
        self._session, self._run, self._progress = session, run, progress
        self._outcome, self._entry, self._plan, self._document = outcome, entry, plan, document

    async def parse(self) -> Json:
        outcome, entry, plan, document = self._outcome, self._entry, self._plan, self._document
        total = len(document.source.frames)
        wanted = self._run.pages_to_read(entry, plan, total)
        by_recipe: dict[str, list[int]] = {}
        for page in wanted:
            by_recipe.setdefault(repr(plan.recipe_of(page)), []).append(page)
        splits = []
        # Nearly always, all have one recipe.
        for pages in by_recipe.values() or [wanted]:
            recipe = plan.recipe_of(pages[0]) if pages else plan.recipe
            splits.append(split := self._session.split(document, self._job_options(recipe.options)))
            await self._read_in_parts(split, pages, recipe)
            if split is not splits[0]:
                splits[0].add(split.reading(pages)[0])
        reading, failure = splits[0].reading(wanted)
        if entry and plan.stored:
            stored = await asyncio.to_thread(reading_as_read, entry)
            joined, worse = plan.join(stored.pages, reading.pages)
            replaces_all = len(wanted) == len(joined) and not worse
            reading = Reading(tuple(joined), reading.summary if replaces_all else _added(stored.summary, reading))
            outcome.error, outcome.from_earlier_run = _why_left_out(worse), not wanted
        elif failure:
            raise failure
        else:
            plan.join((), reading.pages)
        past_end = choose_pages(plan.ranges, 1, total)[1]
        if not entry:
            return await self._session.result_of(
                document, reading.with_warnings(*past_end), ParseFields.read(plan.options)
            )
        return await save_reading(
            self._session, entry, _about(outcome, plan, document), reading.with_warnings(*past_end), document
        )

    def _job_options(self, options: Json) -> Json:
        password = {name: value for name, value in self._run.options.items() if name == "password"}
        return {name: value for name, value in options.items() if name != "model"} | password

    async def _read_in_parts(self, split: SplitParse, wanted: Sequence[int], recipe: Recipe) -> None:
        """Each job's pages are kept as they arrive, so that an interrupted run goes on from them."""
        entry, plan = self._entry, self._plan

        async def on_part(part: Reading) -> None:
            self._count(len(part.pages))
            # A short document's result follows at once.
            if entry and (len(wanted) > _SHORT or len(part.pages) < len(wanted) or plan.options.get("pdf")):
                options = ParseFields.read(split.options | {"include_raw": False})
                options = options.with_values(words=options.words or self._run.task == "extract")
                await asyncio.to_thread(entry.add_part, recipe, options, part)

        for part in await asyncio.to_thread(entry.parts, recipe) if entry and wanted and entry.may_have_parts else ():
            split.add(part)
        self._progress.expect(len(missing := split.missing(wanted)))
        split.on_part = on_part
        await split.read(missing, self._session.jobs)

    async def extract(self) -> Json:
        outcome, entry, plan, document = self._outcome, self._entry, self._plan, self._document
        if entry and self._run.has_its_values(plan):
            # Only its rules or its corrections have changed.
            self._progress.expect(0)
            outcome.from_earlier_run, about = (
                True,
                _origin(outcome, document) | about_of(plan.stored, with_origin=False),
            )
            about["options"] = {name: value for name, value in about["options"].items() if name != "checks"}
            about["options"] |= {name: value for name, value in self._run.options.items() if name == "checks"}
            return await asyncio.to_thread(lambda: save_extraction(entry, about, entry.as_read()))
        options = self._job_options(plan.wanted_options)
        wanted = choose_pages(DocumentFields.read(options).pages, 1, len(document.source.frames))[0]
        if options.get("split"):
            await self._read_in_parts(stack := self._session.stack_of(document, options), wanted, plan.recipe)
            result = await self._session.cut_stack(document, options, stack)
        else:
            self._progress.expect(len(wanted))
            result = await self._session.extract_opened(document, options)
            self._count(len(wanted))
        if not entry:
            return result
        # The data of two jobs cannot be joined, so a whole result is not given up lightly.
        has_less = "pages" in options or not result["complete"]
        reason = "the new result has less of the document" if has_less and plan.stored.get("complete") else ""
        about = _about(outcome, plan.for_whole_result(), document)
        return await asyncio.to_thread(
            save_extraction,
            entry,
            about,
            result | {"pages": len(wanted), "total_pages": len(document.source.frames)},
            reason,
        )

    def _count(self, pages: int) -> None:
        self._outcome.pages_read += pages
        self._progress.count(pages)


def _about(outcome: Outcome, plan: Plan, document: OpenDocument) -> Json:
    return _origin(outcome, document) | plan.record()


def _origin(outcome: Outcome, document: OpenDocument) -> Json:
    if container := outcome.document.container:
        return {"container": stored_address(container)}
    # A PDF with attachments must be opened again, unless the report shows that they are done too.
    has_etag = is_s3(outcome.document.address) and outcome.document.stamp and not document.attachments_are_read
    return {"etag": outcome.document.stamp} if has_etag else {}


def _added(stored: Summary, new: Reading) -> Summary:
    """The summary of a result that has stored pages and new ones."""
    own = [each for each in stored.warnings if each.code != "attachments_unread" and each not in new.summary.warnings]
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
