"""Reading a chat completion, which an engine behind ENGINE_URL may shape in any way."""

from typing import Any

from ocr_worker.errors import UnusableAnswer
from ocr_worker.model.answer import Answer


def read_answer(response: dict[str, Any], top: float = 0, bottom: float = 1) -> Answer:
    """`top` and `bottom` say which part of its region the image showed."""
    try:
        choice = response["choices"][0]
        text, finish_reason = choice["message"].get("content"), choice.get("finish_reason")
        logprobs = (choice.get("logprobs") or {}).get("content") or ()
        tokens = tuple((len(each["token"]), float(each["logprob"])) for each in logprobs)
        if isinstance(text, str | None) and isinstance(finish_reason, str | None):
            return Answer(text or "", finish_reason or "stop", tokens, top, bottom)
    except (AttributeError, LookupError, TypeError, ValueError):
        pass
    raise UnusableAnswer("the engine's answer is not a chat completion with text. Check ENGINE_URL.")


def read_batch(response: dict[str, Any], count: int) -> list[Answer] | None:
    """None unless the response has an answer for each of the batch's crops."""
    try:
        by_index = {choice["index"]: choice for choice in response["choices"]}
        return [read_answer({"choices": [by_index[index]]}) for index in range(count)]
    except (LookupError, TypeError, UnusableAnswer):
        return None
