"""The pages' answers as one record for each document, with its evidence and its checks. On a worker or on a client."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ocr_worker.documents.decoders import Decoders
from ocr_worker.documents.e_invoices import read_terms
from ocr_worker.documents.source import SourceFile
from ocr_worker.errors import CorruptDocument, InvalidInput, UnusableAnswer
from ocr_worker.model.findings import Finding, has_loss
from ocr_worker.model.page import Page
from ocr_worker.model.page_ranges import format_ranges
from ocr_worker.model.pointers import leaves, printed_values
from ocr_worker.model.results import Extraction, Record, Summary
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import R, gather_all, off_loop
from ocr_worker.runtime.job import Job
from ocr_worker.runtime.pool import Pool
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.date_order import with_date_order
from ocr_worker.tasks.extract.doubts import NUMBER_CODES, at_its_values
from ocr_worker.tasks.extract.e_invoice_values import values_of
from ocr_worker.tasks.extract.fitting import fit
from ocr_worker.tasks.extract.in_the_print import Compared, compare_values
from ocr_worker.tasks.extract.merging import Merged, merge_answers
from ocr_worker.tasks.extract.spec import ExtractSpec
from ocr_worker.tasks.extract.splitting import is_blank, split_stack
from ocr_worker.wire import Json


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
    # What an e-invoice's XML gives for the schema's fields.
    from_xml: Json | None = None

    async def extraction(self, pages: Sequence[Page], summary: Summary, parsed: int) -> Extraction:
        """Each page has its answers, and the first `parsed` of them have their text too."""
        fields, searched = self.wanted.fields, {each.number for each in pages[:parsed]}
        is_split = fields.split and self.from_xml is None
        documents, separators = split_stack(pages, fields.split) if fields.split and is_split else ([list(pages)], [])
        if self.from_xml is None and not any(page.answers for document in documents for page in document):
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
        fields, merged = self.wanted.fields, await off_loop(self._merged, pages)
        schema = schemas.for_one_of_many_pages(self.wanted.schema) if is_cut_short else self.wanted.schema
        is_joined = len(pages) > 1 or any(len(each.answers or ()) > 1 for each in pages)
        fitted = await with_schema(self.pool, self.job, functools.partial(fit, merged.data, joined=is_joined), schema)
        warnings, compared = [*merged.warnings, *fitted.warnings], Compared(fitted.data, {}, [], frozenset())
        if fitted.violation and merged.data is not None:
            message = f"the answer does not fit the schema: {fitted.violation}. Let missing values be null."
            if not fields.split:
                raise UnusableAnswer(message)
            warnings.append(Finding("schema_unmet", f"T{message[1:]}", next((each.number for each in pages), None)))
        of_pages = [each for page in pages for each in page.all_warnings() if each.code not in NUMBER_CODES]
        if not pages:
            # The XML is all that there is of this invoice.
            compared = compared._replace(confirmed=frozenset(printed_values(fitted.data)))
        elif fields.evidence:
            compared = await self._compared(fitted.data, pages, searched, merged.origins)
            of_pages = [each for found in of_pages for each in at_its_values(found, compared.data, compared.evidence)]
        warnings += [*compared.findings, *of_pages]
        record = Record(
            tuple(each.number for each in pages),
            compared.data,
            compared.evidence,
            tuple(warnings),
            not is_cut_short and all(each.complete for each in pages) and not has_loss(warnings),
            confirmed=compared.confirmed,
            is_from_xml=self.from_xml is not None,
        )
        return await off_loop(self.wanted.applied_to, with_date_order(record, fields.date_order))

    def _merged(self, pages: Sequence[Page]) -> Merged:
        if (stated := self.from_xml) is None:
            return merge_answers(pages, self.wanted)

        def others(answer: Any) -> Json:
            return (
                {name: each for name, each in answer.items() if name not in stated} if isinstance(answer, dict) else {}
            )

        merged = merge_answers(
            [replace(each, answers=tuple(map(others, each.answers or ()))) for each in pages], self.wanted
        )
        return replace(merged, data=stated | (merged.data or {}))

    async def _compared(
        self, data: Any, pages: Sequence[Page], searched: set[int], origins: dict[str, int]
    ) -> Compared:
        """The data has been paid for, so a search that fails or is cut short costs only the evidence."""
        parsed = [each for each in pages if each.number in searched]
        from_xml = {pointer for pointer, _ in leaves(self.from_xml or {})} & dict(leaves(data)).keys()
        try:
            compared = await self.pool.run(self.job, compare_values, data, parsed, origins, self.wanted.facts, from_xml)
        except CallFailed as error:
            failure = Finding("evidence_failed", f"The search for evidence failed: {error}.")
            return Compared(data, dict.fromkeys(dict(leaves(data))), [failure], frozenset())
        if len(parsed) == len(pages):
            return compared
        failure = Finding("evidence_failed", f"Only {len(parsed)} of {len(pages)} pages could be searched.")
        return compared._replace(
            findings=[*(each for each in compared.findings if each.code != "no_evidence"), failure]
        )


async def read_e_invoice(decoders: Decoders, job: Job, source: SourceFile, spec: ExtractSpec) -> Json | Finding:
    """Its values. If the XML in a PDF is damaged, the model reads the pages instead, with this doubt."""
    try:
        return values_of(await decoders.decode(job, read_terms, source), spec.facts)
    except CorruptDocument as error:
        if source.bare_xml:
            raise
        return Finding("e_invoice_unread", f"The values are from the pages, because {error}")


async def extraction_of_xml_alone(decoders: Decoders, job: Job, source: SourceFile, spec: ExtractSpec) -> Extraction:
    """For a bare e-invoice that has no pages of its own. It needs no model."""
    values = await read_e_invoice(decoders, job, source, spec)
    assert isinstance(values, dict)
    return await RecordBuilder(decoders.pool, job, spec, values).extraction((), Summary(0, ""), 0)
