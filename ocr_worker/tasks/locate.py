"""The locate task: a screenshot and a description to the point to click."""

from dataclasses import replace

from ocr_worker.engine.client import image_question
from ocr_worker.engine.responses import read_answer
from ocr_worker.errors import InvalidInput, UnusableAnswer
from ocr_worker.model.results import Location
from ocr_worker.options import LocateFields
from ocr_worker.rendering.pages import render_exact
from ocr_worker.runtime.job import Job
from ocr_worker.tasks import messages
from ocr_worker.tasks.services import Services


async def locate(services: Services, job: Job, fields: LocateFields) -> Location:
    if (locator := services.profile.locator) is None:
        raise InvalidInput(
            f"locate needs a grounding model, and this worker serves {services.model.name}. "
            'Set MODEL_ID=HelloKKMe/GTA1-7B, or send "task": "parse".'
        )
    conversation = messages.checked(fields.messages) if fields.messages else []
    sources = [source for source in (fields.image or fields.url, *messages.image_sources(conversation)) if source]
    description = fields.user or messages.text_of(conversation, "user")
    if len(sources) != 1 or not description.strip():
        raise InvalidInput('locate needs one screenshot in "image", and what to find in "user".')
    decoders = services.decoders
    pages = (await decoders.open(job, sources)).pages
    if len(pages) > 1:
        raise InvalidInput(f"locate needs one screenshot, and this source has {len(pages)} pages.")
    with job.stage("render"):
        options = replace(decoders.options(), max_side=0)
        image, width, height = await decoders.decode(job, render_exact, *pages[0], options, locator.crop_rules)
    system = fields.system or messages.text_of(conversation, "system") or locator.system_prompt
    system = system.replace("{width}", str(width)).replace("{height}", str(height))
    question = [{"role": "system", "content": system}, image_question(image, description)]
    body = {"model": services.model.name, "messages": question, **locator.sampling}
    response = await job.ask(services.request_gate.request(job), lambda: services.client.complete(body))
    job.pages, answer = 1, read_answer(response).text
    points = tuple((_share(x, width), _share(y, height)) for x, y in locator.parse_points(answer))
    if not points:
        raise UnusableAnswer(f"the model gave no point, but {answer[:200]!r}. Describe the element another way.")
    return Location(points, answer, tuple(fields.warnings()))


def _share(position: float, length: int) -> float:
    return min(1.0, max(0.0, position / length))
