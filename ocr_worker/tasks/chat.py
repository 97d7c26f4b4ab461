"""The chat task: an OpenAI body, forwarded with its images fetched, resized and inlined."""

import contextlib

from ocr_worker.documents.source import SourceFile
from ocr_worker.engine.client import image_part
from ocr_worker.errors import InvalidInput, LimitExceeded
from ocr_worker.rendering.pages import render_inline
from ocr_worker.runtime.gates import Slot
from ocr_worker.runtime.job import Job
from ocr_worker.tasks import messages
from ocr_worker.tasks.delivery import Delivery
from ocr_worker.tasks.extract.schemas import refuse_remote_references
from ocr_worker.tasks.services import Services
from ocr_worker.wire import Json

# Far more than fits any model's context, and few enough to hold in memory.
MOST_IMAGES = 64


async def chat(services: Services, job: Job, fields: Json) -> Json:
    body = await _body(services, job, fields)
    for name in ("stream", "stream_options"):
        body.pop(name, None)
    return await job.ask(services.request_gate.request(job), lambda: services.client.complete(body))


async def stream_chat(services: Services, job: Job, fields: Json, delivery: Delivery) -> None:
    body = await _body(services, job, fields) | {"stream": True}
    last_with_usage: Json = {}

    async def forward(event: Json) -> None:
        nonlocal last_with_usage
        last_with_usage = event if event.get("usage") else last_with_usage
        await delivery.add_event(event)

    async with services.request_gate.request(job):
        with job.stage("engine"):
            await services.client.stream(body, forward)
    job.count_tokens(last_with_usage)


async def _inline_images(services: Services, job: Job, sources: list[str], password: str | None) -> list[list[str]]:
    """For each source, a data URL for each of its pages or strips."""
    decoders = services.decoders
    opened = await decoders.open(job, sources, password)
    _check_image_count(len(opened.pages))

    async def render(page: tuple[SourceFile, int], _: Slot) -> list[str]:
        with job.stage("render"):
            return await decoders.decode(job, render_inline, *page, decoders.options())

    images: list[list[str]] = []
    async with contextlib.aclosing(services.each_page(job, opened.pages, render)) as pages:
        for source in opened.files:
            images.append([url for _ in source.frames for url in await anext(pages)])
            _check_image_count(sum(map(len, images)))
    job.pages = len(opened.pages)
    return images


async def _body(services: Services, job: Job, fields: Json) -> Json:
    if fields.get("kv_transfer_params") or fields.get("ec_transfer_params"):
        raise InvalidInput("transfer parameters would make the engine contact another host. Leave them out.")
    refuse_remote_references([fields.get(name) for name in ("response_format", "structured_outputs", "tools")])
    conversation, body = messages.checked(fields.get("messages")), dict(fields)
    password = body.pop("password", None)
    images = iter(await _inline_images(services, job, messages.image_sources(conversation), password and str(password)))
    for message in conversation:
        if isinstance(message.get("content"), list):
            message["content"] = [
                inlined
                for part in message["content"]
                for inlined in (map(image_part, next(images)) if part["type"] == "image_url" else [part])
            ]
    return body | {"model": fields.get("model") or services.model.name, "messages": conversation}


def _check_image_count(count: int) -> None:
    if count > MOST_IMAGES:
        raise LimitExceeded(f'a chat takes at most {MOST_IMAGES} images or pages. Use "task": "parse" for documents.')
