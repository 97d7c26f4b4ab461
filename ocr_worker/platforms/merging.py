"""Merging a stream's chunks into one, and splitting an OpenAI delta that is too large."""

from typing import Any

from ocr_worker.output.pieces import slices
from ocr_worker.wire import Json

_TEXT_FIELDS = frozenset({"content", "reasoning", "reasoning_content", "refusal", "arguments", "text"})
_LISTS_BY_INDEX = frozenset({"choices", "tool_calls"})
_LATEST_WINS = frozenset({"usage", "prompt_token_ids", "prompt_logprobs"})


def is_delta(chunk: Json) -> bool:
    return "choices" in chunk and all("delta" in choice for choice in chunk["choices"])


def split_delta(chunk: Json, room: int) -> list[Json]:
    """The text in slices, and then all else."""
    head = {key: value for key, value in chunk.items() if key != "usage"}
    parts = [
        head | {"choices": [{"index": choice["index"], "delta": {"content": text}}]}
        for choice in chunk["choices"]
        for text in slices(choice["delta"].get("content") or "", room)
    ]
    return [
        *parts,
        chunk | {"choices": [each | {"delta": each["delta"] | {"content": ""}} for each in chunk["choices"]]},
    ]


class _Text(list[str]):
    """A string in fragments, joined once at the end."""


class _ByIndex(dict[int, Json]):
    """A list whose entries merge by their "index"."""


def merge_into(merged: Json, delta: Json) -> Json:
    for key, value in delta.items():
        held = merged.get(key)
        if value is None:
            merged.setdefault(key, None)
        elif key in _LATEST_WINS:
            merged[key] = value
        elif key in _LISTS_BY_INDEX:
            entries = merged[key] = held or _ByIndex()
            for entry in value:
                merge_into(entries.setdefault(entry.get("index", 0), {}), entry)
        elif isinstance(value, dict):
            merged[key] = merge_into(held or {}, value)
        elif isinstance(value, list):
            merged[key] = held or []
            merged[key].extend(value)
        elif key in _TEXT_FIELDS:
            merged[key] = held or _Text()
            merged[key].append(value)
        else:
            merged[key] = (held or 0) + value if key == "cumulative_logprob" else value
    return merged


def finish_merge(value: Any) -> Any:
    if isinstance(value, _Text):
        return "".join(value)
    if isinstance(value, _ByIndex):
        return [finish_merge(value[index]) for index in sorted(value)]
    return {key: finish_merge(item) for key, item in value.items()} if isinstance(value, dict) else value
