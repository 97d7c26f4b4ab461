"""Mistral's /v1/ocr through RunPod's OpenAI passthrough."""

from typing import Any

from ocr_worker.errors import LimitExceeded, WorkerError
from ocr_worker.platforms.collector import CHUNK_BYTES
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.platforms.mistral import MistralRequest, answer_ocr
from ocr_worker.tasks.delivery import JobRequest
from ocr_worker.wire import Json, made_valid


def is_ocr_request(job_input: Any) -> bool:
    return isinstance(job_input, dict) and job_input.get("openai_route") == "/v1/ocr"


async def answer_ocr_job(worker: JsonWorker, job: Json) -> Json:
    try:
        request = MistralRequest.read(job["input"].get("openai_input"))
        response, size = made_valid(await answer_ocr(worker, JobRequest.of(job), request, request.document.url()))
        if size > CHUNK_BYTES:
            raise LimitExceeded("this route carries answers of up to 1 MB. Ask for fewer pages, or for no images.")
    except WorkerError as error:
        return made_valid(error.as_result())[0]
    return response
