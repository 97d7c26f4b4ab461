import asyncio
import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.output.pieces import join_pieces
from ocr_worker.platforms.collector import Collector
from ocr_worker.wire import encode


def delta(text, index=0, request="a", **more):
    return {"id": request, "choices": [{"index": index, "delta": {"content": text}, "finish_reason": None, **more}]}


def page(number, text="", image=""):
    layout = [{"index": 0, "content": text}, {"index": 1, "content": None}]
    return {"page": number, "markdown": text, "layout": layout, "images": {"a": image} if image else {}, "warnings": []}


def collect(chunks, pauses=(), chunk_bytes=10_000):
    """What a consumer takes. Each pause is how many turns of the loop the producer gives it after a put."""

    async def run():
        collector = Collector(chunk_bytes)

        async def consume():
            taken = []
            while (chunk := await collector.take()) is not None:
                taken.append(chunk)
            return taken

        consumer, waits = asyncio.create_task(consume()), iter(pauses)
        for chunk in chunks:
            await collector.put(chunk)
            for _ in range(next(waits, 0)):
                await asyncio.sleep(0)
        collector.close()
        return await consumer

    before = copy.deepcopy(chunks)
    taken = asyncio.run(run())
    assert chunks == before
    assert all(len(encode(chunk)) <= chunk_bytes for chunk in taken)
    return taken


def test_deltas_merge_by_choice_and_repeats_survive():
    def token(text, token_id, **more):
        return delta(
            text, token_ids=[token_id], cumulative_logprob=-0.5, logprobs={"content": [{"token": text}]}, **more
        )

    usages = [{"id": "a", "choices": [], "usage": {"total_tokens": total}} for total in (1, 4)]
    (merged,) = collect(
        [
            token("ha", 1),
            delta("other", 1),
            usages[0],
            token("ha", 1),
            token("haha", 2, finish_reason="stop"),
            delta(""),
            usages[1],
        ]
    )
    first, second = merged["choices"]
    assert (first["delta"]["content"], first["token_ids"], first["cumulative_logprob"]) == ("hahahaha", [1, 1, 2], -1.5)
    assert [each["token"] for each in first["logprobs"]["content"]] == ["ha", "ha", "haha"]
    assert first["finish_reason"] == "stop"
    assert (second["delta"]["content"], merged["usage"]) == ("other", {"total_tokens": 4})


def test_tool_call_arguments_append():
    calls = (
        {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{"}},
        {"index": 0, "function": {"arguments": "}"}},
    )
    (merged,) = collect([{"id": "a", "choices": [{"index": 0, "delta": {"tool_calls": [call]}}]} for call in calls])
    assert merged["choices"][0]["delta"]["tool_calls"] == [
        {"index": 0, "id": "c", "function": {"name": "f", "arguments": "{}"}}
    ]


@pytest.mark.parametrize("last", [{"type": "done", "pages": 2}, {"error": "internal: x", "code": "internal"}])
def test_pages_append_snapshots_replace_and_the_end_follows_unmerged(last):
    puts = [
        each for n in (1, 2) for each in ({"type": "pages", "pages": [page(n)]}, {"type": "progress", "pages_done": n})
    ]
    assert collect([*puts, last]) == [
        {"type": "pages", "pages": [page(1), page(2)]},
        {"type": "progress", "pages_done": 2},
        last,
    ]


@pytest.mark.parametrize("other", [delta("x", request="b"), {"type": "pages", "pages": []}])
def test_different_requests_or_kinds_do_not_mix(other):
    with pytest.raises(ValueError, match="cannot take"):
        collect([delta("x"), other])


def test_a_slow_consumer_slows_the_producer():
    async def run():
        collector, accepted = Collector(1000), 0
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.05):
                for _ in range(1000):
                    await collector.put(delta("x" * 100))
                    accepted += 1
        return accepted

    assert asyncio.run(run()) < 20


TEXT = st.tuples(st.sampled_from(["", "ha", "é\n", '"\\', "\0", "😀"]), st.sampled_from([1, 1, 2, 900])).map(
    lambda pair: pair[0] * pair[1]
)
PAUSES = st.lists(st.integers(0, 3), max_size=30)


@given(st.lists(st.tuples(st.integers(0, 1), TEXT), max_size=30), PAUSES)
def test_any_timing_gives_the_same_text(deltas, pauses):
    choices = [
        choice
        for chunk in collect([delta(text, index) for index, text in deltas], pauses, 1500)
        for choice in chunk["choices"]
    ]
    for wanted in (0, 1):
        joined = "".join(choice["delta"]["content"] for choice in choices if choice["index"] == wanted)
        assert joined == "".join(text for index, text in deltas if index == wanted)


@given(st.lists(st.tuples(TEXT, TEXT), max_size=8), PAUSES)
def test_any_timing_gives_the_same_pages_however_large(contents, pauses):
    pages = [page(number, *content) for number, content in enumerate(contents)]
    pieces = [
        piece
        for chunk in collect([{"type": "pages", "pages": [each]} for each in pages], pauses, 1500)
        for piece in chunk["pages"]
    ]
    assert [piece["page"] for piece in pieces] == sorted(piece["page"] for piece in pieces)
    for each in pages:
        own = [piece for piece in pieces if piece["page"] == each["page"]]
        assert join_pieces(own) == each
        assert [(piece.get("part", 1), piece.get("parts", 1)) for piece in own] == [
            (part + 1, len(own)) for part in range(len(own))
        ]
