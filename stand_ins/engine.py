"""A scripted OpenAI-compatible server, with a fixed number of slots and a time per token."""

import asyncio
import json
import threading
import time
from dataclasses import dataclass
from functools import cached_property

from aiohttp import web

from stand_ins.pages import from_data_url, read_code

CHAT = "/v1/chat/completions"


@dataclass
class Reply:
    text: str = ""
    finish: str = "stop"
    status: int = 200
    delay: float = 0
    reset: bool = False
    logprob: float = -0.01
    # A stream reports an error after this many events.
    break_after: int | None = None
    # The whole response, in place of a proper one.
    body: dict | None = None
    # The answer is held back until the test sets this.
    release: threading.Event | None = None


class Question:
    def __init__(self, body):
        self.body = body
        parts = [part for each in body["messages"] if isinstance(each.get("content"), list) for part in each["content"]]
        self.urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
        self.prompt = "".join(part["text"] for part in parts if part["type"] == "text")

    @cached_property
    def image(self):
        return from_data_url(self.urls[0])


def read_bars(question):
    code = read_code(question.image) if question.urls else None
    return "text" if code is None else f"code {code}"


class ScriptedEngine:
    def __init__(self, answer=read_bars, slots=10_000, token_s=0.0, keep=True):
        self.answer, self.token_s, self._keep = answer, token_s, keep
        self.questions = []
        # Each batch's size. None for an engine that has no such route.
        self.batches = []
        self.open = self.most_open = self.requests = self.tokens = 0
        self.hung, self.owner = False, "vllm"
        self.on_check = lambda question: None
        self._slots = asyncio.Semaphore(slots)
        # When each request held a slot.
        self.busy = []

    def application(self):
        async def models(_):
            return web.json_response(
                {"object": "list", "data": [{"id": "scripted", "object": "model", "owned_by": self.owner}]}
            )

        async def health(_):
            return web.Response()

        application = web.Application(client_max_size=1 << 30)
        application.add_routes([web.get("/health", health), web.get("/v1/models", models)])
        application.add_routes([web.post(CHAT, self._chat), web.post(f"{CHAT}/batch", self._batch)])
        return application

    async def _chat(self, request):
        return await self._answer(request, Question(json.loads(await request.read())))

    async def _batch(self, request):
        """As in vLLM, one conversation's failure is the whole request's."""
        if self.batches is None:
            raise web.HTTPNotFound
        body = json.loads(await request.read())
        self.batches.append(len(body["messages"]))
        questions = [Question(body | {"messages": each}) for each in body["messages"]]
        responses = await asyncio.gather(*(self._answer(request, each) for each in questions))
        if failures := [each for each in responses if each.status != 200]:
            return failures[0]
        answers = [json.loads(each.body) for each in responses]
        choices = [each["choices"][0] | {"index": index} for index, each in enumerate(answers)]
        usage = {kind: sum(each["usage"][kind] for each in answers) for kind in answers[0]["usage"]}
        return web.json_response(answers[0] | {"choices": choices, "usage": usage})

    async def _answer(self, request, question):
        self.requests += 1
        self.open += 1
        self.most_open = max(self.most_open, self.open)
        try:
            if self.hung:
                await asyncio.sleep(3600)
            # The worker's own warm-up and its check that the engine lives.
            if question.body.get("max_tokens") in (1, 8):
                self.on_check(question)
                return await self._respond(request, question, Reply("ok"))
            if self._keep:
                self.questions.append(question)
            reply = self.answer(question)
            return await self._respond(request, question, reply if isinstance(reply, Reply) else Reply(reply))
        finally:
            self.open -= 1

    async def _respond(self, request, question, reply):
        tokens = [reply.text[start : start + 4] for start in range(0, len(reply.text), 4)]
        streams = question.body.get("stream")
        async with self._slots:
            began = time.monotonic()
            while reply.release and not reply.release.is_set():  # noqa: ASYNC110
                await asyncio.sleep(0.02)
            await asyncio.sleep(reply.delay + (0 if streams else len(tokens) * self.token_s))
            if self.token_s:
                self.busy.append((began, time.monotonic()))
        if reply.reset:
            request.transport.abort()
        if reply.body:
            return web.json_response(reply.body)
        if reply.status != 200:
            return web.json_response({"error": {"message": reply.text or "scripted failure"}}, status=reply.status)
        self.tokens += len(tokens)
        head = {"id": f"chat-{self.requests}", "created": 1, "model": question.body.get("model")}
        usage = {"prompt_tokens": 10, "completion_tokens": len(tokens), "total_tokens": 10 + len(tokens)}
        if streams:
            return await self._stream(request, head | {"object": "chat.completion.chunk"}, tokens, reply, usage)
        choice = {"index": 0, "message": {"role": "assistant", "content": reply.text}, "finish_reason": reply.finish}
        if question.body.get("logprobs"):
            choice["logprobs"] = {"content": [{"token": token, "logprob": reply.logprob} for token in tokens]}
        return web.json_response(head | {"object": "chat.completion", "choices": [choice], "usage": usage})

    async def _stream(self, request, head, tokens, reply, usage):
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        await response.prepare(request)
        deltas = [{"role": "assistant", "content": ""}, *({"content": token} for token in tokens)]
        events = [head | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
        events[-1]["choices"][0]["finish_reason"] = reply.finish
        events.append(head | {"choices": [], "usage": usage})
        if reply.break_after is not None:
            events[reply.break_after :] = [{"error": {"message": "EngineCore encountered an issue"}}]
        for event in events:
            await response.write(f"data: {json.dumps(event)}\n\n".encode())
            await asyncio.sleep(self.token_s)
        await response.write(b"data: [DONE]\n\n")
        return response
