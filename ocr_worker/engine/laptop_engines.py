"""llama.cpp's server and Ollama, which ENGINE_URL may name in place of vLLM."""

import json
from typing import Any

from ocr_worker.engine.connection import BATCH, CHAT, Connection
from ocr_worker.engine.responses import read_answer
from ocr_worker.errors import EngineDown, RouteMissing

# By what each gives as the owner of its models.
_NAMES = {"llamacpp": "llama.cpp", "library": "Ollama"}
# They work through a queue, and our limit on a request's time would count its wait there.
REQUESTS_AT_ONCE = 2
_OWN_FIELDS = "vLLM's own fields, so it has no penalty on repeats, and a loop runs on to its answer's limit"


async def laptop_engine_name(connection: Connection) -> str | None:
    return _NAMES.get(await connection.owner())


async def what_it_lacks(connection: Connection, question: bytes) -> list[str]:
    """`question` shows it an image. Raises if the answers could not be parsed."""
    body: dict[str, Any] = json.loads(question) | {"logprobs": True}
    answer = read_answer(await connection.ask(CHAT, json.dumps(body).encode()))
    # Without its tags, the cells of a table would run together.
    if body.get("skip_special_tokens") is False and any(length == 0 for length, _ in answer.tokens[:-1]):
        raise EngineDown("the engine leaves out this model's tags. Start llama-server with --special.")
    lacks = [_OWN_FIELDS, *['log-probabilities, so "confidence" is null'] * (not answer.tokens)]
    try:
        await connection.ask(BATCH, json.dumps(body | {"messages": [body["messages"]]}).encode())
    except RouteMissing:
        lacks.append("the batch route, so each crop is a request")
    return lacks
