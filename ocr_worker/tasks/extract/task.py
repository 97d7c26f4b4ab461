"""Asks each page for the schema's values, and reads it as well to find where they stand."""

import asyncio
import contextlib
import json
import math
import re
from typing import Any

from ocr_worker.engine.client import answer_text
from ocr_worker.errors import EngineDown, InvalidInput, LimitExceeded, UnusableAnswer, WorkerError
from ocr_worker.export.result import warnings_json
from ocr_worker.export.wire import Json
from ocr_worker.model.page import Page
from ocr_worker.model.warnings import JobWarning
from ocr_worker.rendering.crops import strip_as_crop
from ocr_worker.rendering.pages import render_page
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.concurrency import gather_all, off_loop
from ocr_worker.runtime.gates import Slot
from ocr_worker.runtime.job import Job
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.evidence import find_evidence, unsupported_values
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.merging import merge_answers, without_forbidden_nulls
from ocr_worker.tasks.fields import ExtractFields, ParseFields
from ocr_worker.tasks.parse import DEADLINE, Parse
from ocr_worker.tasks.selection import Selection, open_selection
from ocr_worker.tasks.services import Services


async def extract(services: Services, job: Job, fields: ExtractFields) -> Json:
    schema = await off_loop(schemas.read_schema, fields.wanted)
    selection = await open_selection(services, job, fields)
    parsed: list[Page] = []
    answers: list[list[Any] | WorkerError] = []
    reading = [_parse(services, job, fields, selection, parsed)] if fields.evidence else []
    await gather_all([_extract_pages(services, job, fields, selection, schema, answers), *reading])
    # After a deadline, a page counts only if both of its readings have finished.
    done = min(len(answers), len(parsed)) if fields.evidence else len(answers)
    parsed, unread = parsed[:done], selection.numbers[done:]
    if not done:
        raise LimitExceeded('"deadline_s" passed before the first page was read. Allow more time.')
    merged = merge_answers(selection.numbers, answers[:done])
    if merged.data is None:
        raise merged.failure or UnusableAnswer("every page is blank, so there is nothing to extract.")
    data, pool = without_forbidden_nulls(merged.data, schema), services.renderer.pool
    try:
        violation = await pool.run(
            job, schemas.first_violation, data, schemas.for_one_of_many_pages(schema) if unread else schema
        )
    except CallFailed as error:
        raise InvalidInput(f'"schema" could not be applied: {error}. Simplify its patterns.') from None
    if violation:
        raise UnusableAnswer(f"the answer does not fit the schema: {violation}. Let missing values be null.")
    evidence = await pool.run(job, find_evidence, data, parsed, merged.origins) if fields.evidence else {}
    warnings = [*selection.warnings, *merged.warnings, *([DEADLINE] if unread else [])]
    for pointer in unsupported_values(data, evidence):
        warnings.append(JobWarning("no_evidence", f"The value at {pointer} stands nowhere in the parsed text."))
    job.pages = done
    return {
        "data": data,
        "evidence": evidence,
        "complete": merged.failure is None and not unread and all(page.complete for page in parsed),
        **({"next_page": unread[0]} if unread else {}),
        "warnings": warnings_json([*warnings, *(each for page in parsed for each in page.all_warnings())]),
        "model": services.model.name,
        "usage": job.usage(),
        "timings": job.timings(),
    }


async def _parse(services: Services, job: Job, fields: ExtractFields, selection: Selection, pages: list[Page]) -> None:
    run = Parse(services, job, ParseFields(rotate=fields.rotate), selection)
    async with contextlib.aclosing(run.pages()) as arriving:
        pages += [page async for page in arriving]
    if isinstance(error := run.summary().error, EngineDown):
        raise error


async def _extract_pages(
    services: Services,
    job: Job,
    fields: ExtractFields,
    selection: Selection,
    schema: Json,
    answers: list[list[Any] | WorkerError],
) -> None:
    """Adds each page's answers, one for each of its strips, to `answers` until the deadline."""
    renderer, grammar = services.renderer, for_grammar(schema)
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
                options = renderer.options(fields.rotate)
                page = await renderer.decode(job, render_page, *selection.page(number), options, job.new_path())
                for strip in page.strips:
                    crop = await renderer.decode(job, strip_as_crop, strip, services.profile.crop_rules)
                    strip.path.unlink()
                    images += [crop.data_url] if crop else []
            alone = len(selection.numbers) == len(images) == 1
            page_schema = grammar if alone else schemas.for_one_of_many_pages(grammar)
            with services.request_gate.request_all(job, len(images), page_slot) as slots:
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

    text = re.sub(r"\A\s*```(?:json)?|```\s*\Z", "", answer_text(response))
    with contextlib.suppress(ValueError, RecursionError):
        answer = json.loads(text, strict=False, parse_float=finite, parse_constant=finite)
        if isinstance(answer, dict | list):
            return answer
    if response["choices"][0].get("finish_reason") == "length":
        raise UnusableAnswer('the answer was cut off. Raise "max_tokens", or bound the schema\'s lists and strings.')
    raise UnusableAnswer("the model's answer is not JSON. Try a simpler schema.")
