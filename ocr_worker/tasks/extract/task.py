"""Asks each page for the schema's values, and reads it as well to find where they stand."""

import asyncio
import contextlib
import functools
import json
import math
import re
from dataclasses import replace
from typing import Any

from ocr_worker.engine.responses import read_answer
from ocr_worker.errors import (
    EngineDown,
    InvalidInput,
    LimitExceeded,
    UnusableAnswer,
    WorkerError,
)
from ocr_worker.model.findings import Finding
from ocr_worker.model.page import Page
from ocr_worker.model.results import Extraction, Reading
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.reading.witnesses import Witnesses
from ocr_worker.rendering.barcodes import has_only_barcodes, read_barcodes
from ocr_worker.rendering.crops import strip_as_crop
from ocr_worker.runtime.concurrency import gather_all
from ocr_worker.runtime.gates import Slot
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.delivery import Parsed
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.field_facts import dotted
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.records import RecordBuilder, extraction_of_xml_alone, read_e_invoice, with_schema
from ocr_worker.tasks.extract.spec import ExtractSpec, read_spec
from ocr_worker.tasks.parse import DEADLINE, Parse
from ocr_worker.tasks.selection import Selection, open_selection
from ocr_worker.tasks.services import Services
from ocr_worker.wire import Json


async def extract(services: Services, job: Job, fields: ExtractFields) -> Extraction | Parsed:
    wanted = await with_schema(services.decoders.pool, job, read_spec, fields)
    selection = await open_selection(services, job, fields)
    (source, *others), warnings, from_xml = selection.sources.files, list[Finding](), None
    if source.is_e_invoice and wanted.takes_e_invoices and not others and not fields.include_page_data:
        if source.pages_are_ours:
            return await extraction_of_xml_alone(services.decoders, job, source, wanted)
        read = await read_e_invoice(services.decoders, job, source, wanted)
        from_xml, warnings = (None, [read]) if isinstance(read, Finding) else (read, [])
    names = {each.path[0] for each in wanted.facts.values() if each.path}
    needs_the_model = from_xml is None or not names <= from_xml.keys()
    if needs_the_model and services.profile.extract_prompt is None:
        raise InvalidInput(f"{services.model.name} was not trained to extract. Parse with it, or serve another model.")
    if fields.evidence and fields.with_settings(services.settings).check_numbers:
        await services.second_reader.ready()
    parse_fields = _as_parse_fields(fields, "rotate", "check_numbers", "text_layer").with_values(words=True)
    parsed: list[Page] = []
    asked = [] if needs_the_model else [Page(each, answers=()) for each in selection.numbers]
    parsing = [_parse(services, job, parse_fields, selection, parsed, warnings)] if fields.evidence else []
    asking = [_extract_pages(services, job, selection, wanted, asked)] if needs_the_model else []
    await gather_all([*asking, *parsing])
    if fields.include_page_data and fields.evidence:
        del asked[len(parsed) :]
    elif not asked:
        raise LimitExceeded('"deadline_s" passed before the first page was read. Allow more time.')
    job.pages, pages = len(asked), [*map(_with_text, asked, parsed), *asked[len(parsed) :]]
    warnings = [*selection.warnings, *warnings, *[DEADLINE] * (len(pages) < len(selection.numbers))]
    summary = selection.summary(services, job, warnings, len(pages))
    if fields.include_page_data:
        page_data = {"include_page_data": True, "include_raw": False, "barcodes": fields.reads_barcodes}
        if pages and all(each.answers is None for each in pages):
            summary = replace(summary, error=pages[0].error)
        return Parsed(Reading(tuple(pages), summary), parse_fields.with_values(**page_data))
    builder = RecordBuilder(services.decoders.pool, job, wanted, from_xml)
    extraction = await builder.extraction(pages, summary, len(parsed))
    return replace(extraction, summary=replace(extraction.summary, timings=job.timings()))


def _as_parse_fields(fields: ExtractFields, *names: str) -> ParseFields:
    return ParseFields(**fields.model_dump(include=set(names), exclude_unset=True))


def _with_text(asked: Page, parsed: Page) -> Page:
    """The two were rendered alike, and so share some of their warnings."""
    warnings = tuple(dict.fromkeys((*parsed.warnings, *asked.warnings)))
    return replace(
        parsed, answers=asked.answers, barcodes=asked.barcodes, warnings=warnings, error=asked.error or parsed.error
    )


async def _parse(
    services: Services, job: Job, fields: ParseFields, selection: Selection, pages: list[Page], warnings: list[Finding]
) -> None:
    run = Parse(services, job, fields, selection)
    async with contextlib.aclosing(run.pages()) as arriving:
        pages += [page async for page in arriving]
    warnings += [each for each in run.summary().warnings if each.kind.leaves_unchecked]


async def _extract_pages(
    services: Services, job: Job, selection: Selection, wanted: ExtractSpec, pages: list[Page]
) -> None:
    """Adds each page, with its answers and without its text, to `pages` until the deadline."""
    fields, grammar = wanted.fields, for_grammar(wanted.schema)
    template = json.dumps(schemas.template_of(grammar), ensure_ascii=False, indent=4)
    described = (each for each in wanted.facts.values() if each.description.strip())
    notes = [f"{dotted(each.path)}: {' '.join(each.description.split())}".removeprefix(": ") for each in described]
    prompt = "\n".join([f"{services.profile.extract_prompt}", template, *notes])

    async def ask(image: str, page_schema: Json, slot: Slot) -> Any:
        body = services.requests.body(image, prompt, fields.sampling()) | {"skip_special_tokens": True}
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "extract", "schema": page_schema}}
        data = _json_in(await job.ask(slot, lambda: services.client.complete(body)))
        return _with_nulls(data, absent) if (absent := services.profile.absent_value) else data

    async def extract_page(number: int, page_slot: Slot) -> Page:
        page = Page(number)
        try:
            with contextlib.ExitStack() as pixel_files:
                page, images = await _rendered(services, job, fields, selection, number, pixel_files)
            alone = len(selection.numbers) == len(images) == 1 and not (fields.split or fields.include_page_data)
            page_schema = grammar if alone else schemas.for_one_of_many_pages(grammar)
            with services.request_gate.request_all(job, [1] * len(images), page_slot) as slots:
                asking = (ask(image, page_schema, slot) for image, slot in zip(images, slots, strict=True))
                return replace(page, answers=tuple(await gather_all(asking)))
        except EngineDown:
            raise
        except WorkerError as error:
            return replace(page, error=error, warnings=page.warnings + Page.failed(number, error).warnings)

    with contextlib.suppress(TimeoutError):
        async with (
            contextlib.aclosing(services.each_page(job, selection.numbers, extract_page)) as arriving,
            asyncio.timeout(job.time_left()),
        ):
            async for outcome in arriving:
                pages.append(outcome)


async def _rendered(
    services: Services,
    job: Job,
    fields: ExtractFields,
    selection: Selection,
    number: int,
    pixel_files: contextlib.ExitStack,
) -> tuple[Page, list[str]]:
    """The page, and an image of each strip that may hold values."""
    decode, only_turned = functools.partial(services.decoders.decode, job), _as_parse_fields(fields, "rotate")
    witnesses = Witnesses(job, only_turned, services.decoders, services.second_reader)
    rendered, _ = await witnesses.upright_page(*selection.page(number), pixel_files)
    strips = rendered.strips
    barcodes = await decode(read_barcodes, number, strips) if fields.reads_barcodes else ()
    # A model would make up values for a separator sheet.
    is_sheet = barcodes and len(strips) == 1 and await decode(has_only_barcodes, strips[0], barcodes)
    crops = [] if is_sheet else [await decode(strip_as_crop, each, services.profile.crop_rules) for each in strips]
    page = Page(
        number,
        rendered.width,
        rendered.height,
        rendered.rotation,
        not strips,
        warnings=rendered.warnings,
        barcodes=barcodes,
    )
    return page, [each.data_url for each in crops if each]


def _with_nulls(value: Any, absent: str) -> Any:
    if isinstance(value, dict):
        return {name: _with_nulls(each, absent) for name, each in value.items()}
    if isinstance(value, list):
        return [_with_nulls(each, absent) for each in value if each != absent]
    return None if value == absent else value


def _json_in(response: Json) -> Any:
    def finite(spelled: str) -> float:
        if not math.isfinite(number := float(spelled)):
            raise ValueError(spelled)
        return number

    answer = read_answer(response)
    text = re.sub(r"\A\s*```(?:json)?|(?:```|<\|\w+\|>)\s*\Z", "", answer.text)
    with contextlib.suppress(ValueError, RecursionError):
        data = json.loads(text, strict=False, parse_float=finite, parse_constant=finite)
        if isinstance(data, dict | list):
            return data
    if answer.finish_reason == "length":
        raise UnusableAnswer('the answer was cut off. Raise "max_tokens", or bound the schema\'s lists and strings.')
    raise UnusableAnswer("the model's answer is not JSON. Try a simpler schema.")
