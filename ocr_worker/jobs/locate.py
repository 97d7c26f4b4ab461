"""The locate task: a screenshot and a description to the point to click."""

import re
from dataclasses import replace

from ocr_worker.documents.rendering import render_exact
from ocr_worker.documents.values import CropRules
from ocr_worker.engine.client import answer_text, image_question
from ocr_worker.errors import InvalidInput, UnusableAnswer
from ocr_worker.job import Job
from ocr_worker.jobs import messages
from ocr_worker.jobs.fields import LocateFields
from ocr_worker.output.wire import Json
from ocr_worker.profiles import LOCATE_PIXELS
from ocr_worker.services import Services

# PNG, because JPEG blurs the small print and thin borders of a screen.
RULES = CropRules(28, *LOCATE_PIXELS, "PNG")
_SYSTEM = (
    "You find user interface elements in screenshots. This image has height {height} and width {width}. "
    "Answer with the pixel position of the centre of the element that the user describes, "
    "as one pair and nothing else, in exactly this form: (x,y)"
)
_NUMBER = r"\s*(-?\d{1,9}(?:\.\d{1,20})?)\s*"
_POINT = re.compile(rf"[(\[]{_NUMBER},{_NUMBER}(?:,{_NUMBER},{_NUMBER})?[)\]]|^{_NUMBER},{_NUMBER}$")


async def locate(services: Services, job: Job, fields: LocateFields) -> Json:
    if not services.model.profile.locates:
        raise InvalidInput(
            f"locate needs a grounding model, and this worker serves {services.model.name}. "
            'Set MODEL_ID=HelloKKMe/GTA1-7B, or send "task": "parse".'
        )
    conversation = messages.checked(fields.messages) if fields.messages else []
    sources = [source for source in (fields.image or fields.url, *messages.image_sources(conversation)) if source]
    description = fields.user or messages.text_of(conversation, "user")
    if len(sources) != 1 or not description.strip():
        raise InvalidInput('locate needs one screenshot in "image", and what to find in "user".')
    documents = services.documents
    document = await documents.open(job, sources)
    if len(document.pages) > 1:
        raise InvalidInput(f"locate needs one screenshot, and this source has {len(document.pages)} pages.")
    with job.stage("render"):
        options = replace(documents.options(), max_side=0)
        image, width, height = await documents.decode(job, render_exact, *document.pages[0], options, RULES)
    system = fields.system or messages.text_of(conversation, "system") or _SYSTEM
    system = system.replace("{width}", str(width)).replace("{height}", str(height))
    question = [{"role": "system", "content": system}, image_question(image, description)]
    body = {"model": services.model.name, "messages": question, "temperature": 0, "max_tokens": 32}
    response = await job.ask(services.requests.request(job), lambda: services.client.complete(body))
    job.pages, answer = 1, answer_text(response)
    warnings = [notice.as_json() for notice in fields.notices()]
    return {"points": points_in(answer, width, height), "raw": answer, "warnings": warnings}


def points_in(answer: str, width: int, height: int) -> list[Json]:
    """The model answers in pixels of the image that it saw. A box counts as its centre."""
    points = []
    for match in _POINT.finditer(answer):
        numbers = [float(group) for group in match.groups() if group]
        x, y = (sum(axis) / len(axis) for axis in (numbers[::2], numbers[1::2]))
        points.append({"x": min(1.0, max(0.0, x / width)), "y": min(1.0, max(0.0, y / height))})
    if not points:
        raise UnusableAnswer(f"the model gave no point, but {answer[:200]!r}. Describe the element another way.")
    return points
