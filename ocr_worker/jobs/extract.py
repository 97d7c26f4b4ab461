"""The extract task: a document to JSON that fits a schema, with evidence for each value."""

import asyncio
import contextlib
import json
import math
import re
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.budget import Slot, together
from ocr_worker.documents.crops import whole_crop
from ocr_worker.documents.rendering import render_page
from ocr_worker.engine.client import answer_text
from ocr_worker.errors import EngineDown, InvalidInput, LimitExceeded, UnusableAnswer, WorkerError, redact
from ocr_worker.job import Job
from ocr_worker.jobs import schemas
from ocr_worker.jobs.evidence import child_pointer, find_evidence, leaves, unsupported_values
from ocr_worker.jobs.fields import ExtractFields, ParseFields
from ocr_worker.jobs.grammar import for_grammar
from ocr_worker.jobs.parse import DEADLINE, Parse
from ocr_worker.jobs.selection import Selection, open_selection
from ocr_worker.notices import Notice
from ocr_worker.output.results import is_whole
from ocr_worker.output.wire import Json
from ocr_worker.processes.child import CallFailed
from ocr_worker.services import Services

_ABSENT = (None, "")


@dataclass
class _Merged:
    """The pages' answers as one: lists join, and the first page that has a single value gives it."""

    data: Any = None
    # The page that each value came from, by JSON pointer.
    origins: dict[str, int] = field(default_factory=dict)
    notices: list[Notice] = field(default_factory=list)
    failure: WorkerError | None = None

    def add(self, held: Any, new: Any, page: int, pointer: str = "") -> Any:
        if isinstance(new, dict) and isinstance(held, dict | None):
            held = held or {}
            return held | {
                key: self.add(held.get(key), value, page, child_pointer(pointer, key)) for key, value in new.items()
            }
        if isinstance(new, list) and isinstance(held, list | None):
            held = held or []
            # A page with no rows tends to echo the template's one empty row.
            rows = [row for row in new if any(value not in _ABSENT for _, value in leaves(row))]
            for index, row in enumerate(rows, len(held)):
                self.origins |= {each: page for each, _ in leaves(row, child_pointer(pointer, index))}
            return held + rows
        if new in _ABSENT:
            return new if held is None else held
        if held in _ABSENT:
            self.origins[pointer] = page
            return new
        if new != held:
            message = f"{pointer} is {held!r:.80} on an earlier page and {new!r:.80} on this one. The first is kept."
            self.notices.append(Notice("values_disagree", message, page))
        return held


async def extract(services: Services, job: Job, fields: ExtractFields) -> Json:
    schema = schemas.read_schema(fields.wanted)
    selection = await open_selection(services, job, fields)
    parsed: list[Json] = []
    answers: list[list[Any] | WorkerError] = []
    reading = [_parse(services, job, fields, selection, parsed)] if fields.evidence else []
    await together([_extract_pages(services, job, fields, selection, schema, answers), *reading])
    # After a deadline, a page counts only if both of its readings have finished.
    done = min(len(answers), len(parsed)) if fields.evidence else len(answers)
    parsed, unread = parsed[:done], selection.numbers[done:]
    if not done:
        raise LimitExceeded('"deadline_s" passed before the first page was read. Allow more time.')
    merged = _merge(selection.numbers, answers[:done])
    if merged.data is None:
        raise merged.failure or UnusableAnswer("every page is blank, so there is nothing to extract.")
    data, pool = _without_forbidden_nulls(merged.data, schema), services.documents.pool
    try:
        violation = await pool.run(
            job, schemas.first_violation, data, schemas.for_one_of_many_pages(schema) if unread else schema
        )
    except CallFailed as error:
        raise InvalidInput(f'"schema" could not be applied: {error}. Simplify its patterns.') from None
    if violation:
        raise UnusableAnswer(f"the answer does not fit the schema: {violation}. Let missing values be null.")
    evidence = await pool.run(job, find_evidence, data, parsed, merged.origins) if fields.evidence else {}
    notices = [*selection.notices, *merged.notices, *([DEADLINE] if unread else [])]
    for pointer in unsupported_values(data, evidence):
        notices.append(Notice("no_evidence", f"The value at {pointer} stands nowhere in the parsed text."))
    job.pages = done
    return {
        "data": data,
        "evidence": evidence,
        "complete": merged.failure is None and not unread and all(map(is_whole, parsed)),
        **({"next_page": unread[0]} if unread else {}),
        "warnings": [
            *(notice.as_json() for notice in notices),
            *(each for page in parsed for each in page["warnings"]),
        ],
        "model": services.model.name,
        "usage": job.usage(),
        "timings": job.timings(),
    }


async def _parse(services: Services, job: Job, fields: ExtractFields, selection: Selection, pages: list[Json]) -> None:
    run = Parse(services, job, ParseFields(rotate=fields.rotate), selection)
    async with contextlib.aclosing(run.pages()) as arriving:
        pages += [page async for page in arriving]
    if isinstance(run.error, EngineDown):
        raise run.error


async def _extract_pages(
    services: Services,
    job: Job,
    fields: ExtractFields,
    selection: Selection,
    schema: Json,
    answers: list[list[Any] | WorkerError],
) -> None:
    """Adds each page's answers, one for each of its strips, to `answers` until the deadline."""
    documents, grammar = services.documents, for_grammar(schema)
    template = json.dumps(schemas.template_of(grammar), ensure_ascii=False, indent=4)
    prompt = f"{services.model.profile.extract_prompt}\n{template}"
    sampling = services.sampling_with(fields.sampling()) | {"skip_special_tokens": True}

    async def ask(image: str, page_schema: Json, slot: Slot) -> Any:
        body = {"model": services.model.name, **sampling}
        body["response_format"] = {"type": "json_schema", "json_schema": {"name": "extract", "schema": page_schema}}
        return _json_in(await job.ask(slot, lambda: services.client.ask_about(image, prompt, body)))

    async def extract_page(number: int, page_slot: Slot) -> list[Any] | WorkerError:
        try:
            images = []
            with job.stage("render"):
                options = documents.options(fields.rotate)
                page = await documents.decode(job, render_page, *selection.page(number), options, job.new_path())
                for strip in page.strips:
                    whole = await documents.decode(job, whole_crop, strip, services.rules)
                    strip.path.unlink()
                    images += [whole.data_url] if whole else []
            alone = len(selection.numbers) == len(images) == 1
            page_schema = grammar if alone else schemas.for_one_of_many_pages(grammar)
            with services.requests.request_all(job, len(images), page_slot) as slots:
                return await together(ask(image, page_schema, slot) for image, slot in zip(images, slots, strict=True))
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


def _merge(numbers: list[int], answers: list[list[Any] | WorkerError]) -> _Merged:
    merged = _Merged()
    for number, outcome in zip(numbers, answers, strict=False):
        if isinstance(outcome, WorkerError):
            merged.failure = merged.failure or outcome
            merged.notices.append(Notice("page_failed", redact(str(outcome)), number))
            continue
        for answer in outcome:
            merged.data = merged.add(merged.data, answer, number)
    return merged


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


def _without_forbidden_nulls(data: Any, schema: Any) -> Any:
    """Null was only how each page said "not here". Where no page had the value, say that as the schema allows."""
    if not isinstance(data, dict) or not isinstance(schema, dict):
        return data
    result = {}
    for name, value in data.items():
        rule = schema.get("properties", {}).get(name)
        kind = rule.get("type") if isinstance(rule, dict) else None
        if value is not None or not isinstance(kind, str) or kind == "null":
            result[name] = _without_forbidden_nulls(value, rule)
        elif name in schema.get("required", ()):
            result[name] = "" if kind == "string" else None
    return result
