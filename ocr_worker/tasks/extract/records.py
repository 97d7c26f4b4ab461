"""The pages' answers as one record for each document, with its evidence and its checks. On a worker or on a client."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ocr_worker.errors import InvalidInput, UnusableAnswer
from ocr_worker.model.findings import Finding, has_loss
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import leaves, no_evidence, unsupported_values
from ocr_worker.model.results import Extraction, Record, Summary
from ocr_worker.options import ExtractFields
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import R, gather_all, off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.pool import Pool
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.doubts import NUMBER_CODES, at_its_values, confirmed_values, with_doubts
from ocr_worker.tasks.extract.evidence import find_evidence
from ocr_worker.tasks.extract.fitting import fit
from ocr_worker.tasks.extract.merging import merge_answers
from ocr_worker.tasks.extract.rule_syntax import Rule, read_rules
from ocr_worker.tasks.extract.rules import with_checks
from ocr_worker.tasks.extract.splitting import check_split, is_blank, split_stack
from ocr_worker.wire import Json


@dataclass(frozen=True)
class ExtractSpec:
    """What an extract job asks for."""

    fields: ExtractFields
    schema: Json
    rules: Sequence[Rule]


def read_spec(fields: ExtractFields) -> ExtractSpec:
    """Raises InvalidInput for what no reading could satisfy."""
    if fields.check_numbers and not fields.evidence:
        raise InvalidInput('"check_numbers" needs "evidence", which finds each value in the print.')
    check_split(fields.split, schema := schemas.read_schema(fields.wanted))
    return ExtractSpec(fields, schema, read_rules(fields.checks, schema))


async def with_schema(pool: Pool, job: Job, function: Callable[[Any], R], argument: Any) -> R:
    """In the pool, because a schema's size or one of its patterns can make it take for ever."""
    try:
        return await pool.run(job, function, argument)
    except (CallFailed, RecursionError) as error:
        if isinstance(error, CallFailed) and error.package == "ocr_worker" and error.kind != "RecursionError":
            raise error.as_internal() from None
        raise InvalidInput(f'"schema" could not be applied: {error}. Simplify it.') from None


@dataclass(frozen=True)
class RecordBuilder:
    pool: Pool
    job: Job
    wanted: ExtractSpec

    async def extraction(self, pages: Sequence[Page], summary: Summary, parsed: int) -> Extraction:
        """Each page has its answers, and the first `parsed` of them have their text too."""
        fields, searched = self.wanted.fields, {each.number for each in pages[:parsed]}
        documents, separators = split_stack(pages, fields.split) if fields.split else ([list(pages)], [])
        if not any(page.answers for document in documents for page in document):
            failure = next((each.error for each in pages if each.answers is None), None)
            what = "blank or a separator" if fields.split else "blank"
            raise failure or UnusableAnswer(f"every page is {what}, so there is nothing to extract.")
        is_cut_short = summary.next_page is not None
        records = await gather_all(
            self._record(each, searched, is_cut_short=is_cut_short and each is documents[-1]) for each in documents
        )
        warnings = [each for page in separators for each in page.all_warnings() if each.severity == "loss"]
        if (
            fields.split
            and fields.split.pages
            and (printed := [each.number for each in separators if not is_blank(each)])
        ):
            message = f'"split" puts page {format_ranges(printed)} in no document.'
            warnings.append(Finding("pages_unassigned", message, printed[0]))
        return Extraction(
            tuple(records),
            tuple(pages[:parsed]),
            replace(summary, warnings=(*summary.warnings, *warnings)),
            tuple(each.number for each in separators) if fields.split else None,
            tuple(code for page in pages for code in page.barcodes) if fields.reads_barcodes else None,
        )

    async def _record(self, pages: Sequence[Page], searched: set[int], *, is_cut_short: bool) -> Record:
        """In a stack, one document that cannot be used does not cost the others."""
        fields, merged = self.wanted.fields, await off_loop(merge_answers, pages)
        schema = schemas.for_one_of_many_pages(self.wanted.schema) if is_cut_short else self.wanted.schema
        is_joined = len(pages) > 1 or len(pages[0].answers or ()) > 1
        fitted = await with_schema(self.pool, self.job, functools.partial(fit, merged.data, joined=is_joined), schema)
        warnings, evidence, confirmed = [*merged.warnings, *fitted.warnings], dict[str, Any](), frozenset[str]()
        if fitted.violation and merged.data is not None:
            message = f"the answer does not fit the schema: {fitted.violation}. Let missing values be null."
            if not fields.split:
                raise UnusableAnswer(message)
            warnings.append(Finding("schema_unmet", f"T{message[1:]}", pages[0].number))
        of_pages = [each for page in pages for each in page.all_warnings() if each.code not in NUMBER_CODES]
        if fields.evidence:
            evidence, doubts = await self._evidence(fitted.data, pages, searched, merged.origins)
            warnings += doubts
            confirmed = await off_loop(confirmed_values, fitted.data, evidence, pages)
            of_pages = [each for found in of_pages for each in at_its_values(found, fitted.data, evidence)]
        warnings += of_pages
        is_complete = not is_cut_short and all(each.complete for each in pages) and not has_loss(warnings)
        numbers = tuple(each.number for each in pages)
        record = Record(numbers, fitted.data, evidence, tuple(warnings), is_complete, confirmed=confirmed)
        return await off_loop(with_checks, record, self.wanted.rules)

    async def _evidence(
        self, data: Any, pages: Sequence[Page], searched: set[int], origins: dict[str, int]
    ) -> tuple[Json, list[Finding]]:
        """The data has been paid for, so a search that fails or is cut short costs only the evidence."""
        parsed = [each for each in pages if each.number in searched]
        try:
            evidence, doubts = await self.pool.run(self.job, _evidence_and_doubts, data, parsed, origins)
        except CallFailed as error:
            return dict.fromkeys(dict(leaves(data))), [
                Finding("evidence_failed", f"The search for evidence failed: {error}.")
            ]
        if len(parsed) < len(pages):
            return evidence, [
                *doubts,
                Finding("evidence_failed", f"Only {len(parsed)} of {len(pages)} pages could be searched."),
            ]
        doubted = {each.pointer for each in doubts}
        return evidence, doubts + [
            no_evidence(each) for each in unsupported_values(data, evidence) if each not in doubted
        ]


def _evidence_and_doubts(data: Any, pages: Sequence[Page], origins: dict[str, int]) -> tuple[Json, list[Finding]]:
    return with_doubts(data, find_evidence(data, pages, origins), pages)
