"""Asks each page for the schema's values, and reads it as well to find where they stand."""

import asyncio
import contextlib
import functools
import json
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ocr_worker.engine.responses import read_answer
from ocr_worker.errors import EngineDown, InvalidInput, LimitExceeded, UnusableAnswer, WorkerError
from ocr_worker.model.page import Page
from ocr_worker.model.pointers import leaves, unsupported_values
from ocr_worker.model.results import Extraction
from ocr_worker.model.warnings import LEFT_UNREAD, JobWarning
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.rendering.crops import strip_as_crop
from ocr_worker.rendering.pages import render_page
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import R, gather_all, off_loop
from ocr_worker.runtime.gates import Slot
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.evidence import find_evidence
from ocr_worker.tasks.extract.fitting import fit
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.merging import merge_answers
from ocr_worker.tasks.parse import DEADLINE, Parse
from ocr_worker.tasks.selection import Selection, open_selection
from ocr_worker.tasks.services import Services
from ocr_worker.wire import Json


async def extract(services: Services, job: Job, fields: ExtractFields) -> Extraction:
    schema = await _with_schema(services, job, schemas.read_schema, fields.wanted)
    selection = await open_selection(services, job, fields)
    parsed: list[Page] = []
    answers: list[list[Any] | WorkerError] = []
    render_warnings: list[JobWarning] = []
    parsing = [_parse(services, job, fields, selection, parsed)] if fields.evidence else []
    await gather_all([_extract_pages(services, job, fields, selection, schema, answers, render_warnings), *parsing])
    if not answers:
        raise LimitExceeded('"deadline_s" passed before the first page was read. Allow more time.')
    job.pages, unread = len(answers), selection.numbers[len(answers) :]
    merged = await off_loop(merge_answers, selection.numbers, answers)
    if merged.data is None:
        raise merged.failure or UnusableAnswer("every page is blank, so there is nothing to extract.")
    is_joined = len(answers) > 1 or (isinstance(answers[0], list) and len(answers[0]) > 1)
    schema = schemas.for_one_of_many_pages(schema) if unread else schema
    fitted = await _with_schema(services, job, functools.partial(fit, merged.data, joined=is_joined), schema)
    if fitted.violation:
        raise UnusableAnswer(f"the answer does not fit the schema: {fitted.violation}. Let missing values be null.")
    warnings = [*selection.warnings, *merged.warnings, *fitted.warnings, *([DEADLINE] if unread else [])]
    evidence: Json = {}
    del parsed[len(answers) :]
    if fields.evidence:
        evidence, doubts = await _evidence(services, job, fitted.data, parsed, merged.origins, len(answers))
        warnings += [*doubts, *(each for page in parsed for each in page.all_warnings())]
    warnings += sorted((each for each in render_warnings if each not in warnings), key=lambda each: each.page or 0)
    left_unread = any(each.code in (*LEFT_UNREAD, "glyphs_missing") for each in warnings)
    complete = not (merged.failure or unread or left_unread) and all(page.complete for page in parsed)
    summary = selection.summary(services, job, warnings, len(answers))
    return Extraction(fitted.data, evidence, tuple(parsed), summary, complete)


async def _with_schema(services: Services, job: Job, function: Callable[[Any], R], schema: Any) -> R:
    """In the pool, because a schema's size or one of its patterns can make it take for ever."""
    try:
        return await services.decoders.pool.run(job, function, schema)
    except (CallFailed, RecursionError) as error:
        if isinstance(error, CallFailed) and error.package == "ocr_worker" and error.kind != "RecursionError":
            raise error.as_internal() from None
        raise InvalidInput(f'"schema" could not be applied: {error}. Simplify it.') from None


async def _evidence(
    services: Services, job: Job, data: Any, parsed: list[Page], origins: dict[str, int], page_count: int
) -> tuple[Json, list[JobWarning]]:
    """The data has been paid for, so a search that fails or is cut short costs only the evidence."""
    try:
        evidence = await services.decoders.pool.run(job, find_evidence, data, parsed, origins)
    except CallFailed as error:
        return dict.fromkeys(dict(leaves(data))), [
            JobWarning("evidence_failed", f"The search for evidence failed: {error}.")
        ]
    if len(parsed) < page_count:
        return evidence, [JobWarning("evidence_failed", f"Only {len(parsed)} of {page_count} pages could be searched.")]
    messages = (
        f"The value at {each} stands nowhere in the parsed text." for each in unsupported_values(data, evidence)
    )
    return evidence, [JobWarning("no_evidence", message) for message in messages]


async def _parse(services: Services, job: Job, fields: ExtractFields, selection: Selection, pages: list[Page]) -> None:
    run = Parse(services, job, ParseFields(rotate=fields.rotate, words=True), selection)
    async with contextlib.aclosing(run.pages()) as arriving:
        pages += [page async for page in arriving]


async def _extract_pages(
    services: Services,
    job: Job,
    fields: ExtractFields,
    selection: Selection,
    schema: Json,
    answers: list[list[Any] | WorkerError],
    warnings: list[JobWarning],
) -> None:
    """Adds each page's answers, one for each of its strips, to `answers` until the deadline."""
    decoders, grammar = services.decoders, for_grammar(schema)
    template = json.dumps(schemas.template_of(grammar), ensure_ascii=False, indent=4)
    prompt = f"{services.profile.extract_prompt}\n{template}"

    async def ask(image: str, page_schema: Json, slot: Slot) -> Any:
        body = services.requests.body(image, prompt, fields.sampling()) | {"skip_special_tokens": True}
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "extract", "schema": page_schema}}
        return _json_in(await job.ask(slot, lambda: services.client.complete(body)))

    async def extract_page(number: int, page_slot: Slot) -> list[Any] | WorkerError:
        try:
            images = []
            with job.stage("render"):
                options = decoders.options(fields.rotate)
                page = await decoders.decode(job, render_page, *selection.page(number), options, job.new_path())
                warnings.extend(replace(each, page=number) for each in page.warnings)
                for strip in page.strips:
                    crop = await decoders.decode(job, strip_as_crop, strip, services.profile.crop_rules)
                    strip.path.unlink()
                    images += [crop.data_url] if crop else []
            alone = len(selection.numbers) == len(images) == 1
            page_schema = grammar if alone else schemas.for_one_of_many_pages(grammar)
            with services.request_gate.request_all(job, [1] * len(images), page_slot) as slots:
                return await gather_all(
                    ask(image, page_schema, slot) for image, slot in zip(images, slots, strict=True)
                )
        except EngineDown:
            raise
        except WorkerError as error:
            return error

    with contextlib.suppress(TimeoutError):
        async with (
            contextlib.aclosing(services.each_page(job, selection.numbers, extract_page)) as arriving,
            asyncio.timeout(job.time_left()),
        ):
            async for outcome in arriving:
                answers.append(outcome)


def _json_in(response: Json) -> Any:
    def finite(spelled: str) -> float:
        if not math.isfinite(number := float(spelled)):
            raise ValueError(spelled)
        return number

    answer = read_answer(response)
    text = re.sub(r"\A\s*```(?:json)?|```\s*\Z", "", answer.text)
    with contextlib.suppress(ValueError, RecursionError):
        data = json.loads(text, strict=False, parse_float=finite, parse_constant=finite)
        if isinstance(data, dict | list):
            return data
    if answer.finish_reason == "length":
        raise UnusableAnswer('the answer was cut off. Raise "max_tokens", or bound the schema\'s lists and strings.')
    raise UnusableAnswer("the model's answer is not JSON. Try a simpler schema.")
