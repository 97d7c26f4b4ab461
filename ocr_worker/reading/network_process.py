"""A network in a process of its own, fed with batches of pages from all jobs."""

import abc
import asyncio
import logging
from collections.abc import Hashable
from typing import Generic, TypeVar

from ocr_worker.engine.supervisor import Engine
from ocr_worker.errors import EngineDown
from ocr_worker.runtime.child import CallFailed, Child
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.runtime.gates import Gate
from ocr_worker.runtime.restarts import Restarts

log = logging.getLogger(__name__)

BATCH_TIMEOUT_S = 120
# A CUDA error outlasts the page that caused it, so this many failures in a row mean a broken process.
_MOST_FAILURES = 8
_ENVIRONMENT = {"HF_HUB_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_PROGRESS_BARS": "1", "OPENCV_FOR_THREADS_NUM": "1"}

Question = TypeVar("Question")
Answer = TypeVar("Answer")


class NetworkProcess(abc.ABC, Generic[Question, Answer]):
    def __init__(self, name: str, device: str, batch_size: int, engine: Engine) -> None:
        self._name, self._engine, self.device = name, engine, device
        self.batch_size = 1 if device == "cpu" else max(1, batch_size)
        self._gate = Gate(2 * self.batch_size)
        self._queue: asyncio.Queue[tuple[Question, asyncio.Future[Answer]]] = asyncio.Queue()
        self._child: Child | None = None
        self._task: asyncio.Task[None] | None = None
        self._ready_or_failed = asyncio.Event()
        self._failures, self._restarts = 0, Restarts()
        self.failure: EngineDown | None = None

    def start(self) -> None:
        self._task = self._task or asyncio.create_task(self._serve())

    async def stop(self) -> None:
        if self._task:
            await cancel(self._task)
        if self._child:
            await self._child.kill()

    async def ready(self) -> None:
        self.start()
        await self._ready_or_failed.wait()
        if self.failure:
            raise EngineDown(*self.failure.args)

    async def ask(self, owner: Hashable, question: Question) -> Answer:
        """Raises CallFailed for this page alone, and EngineDown when there is no such process any more."""
        async with self._gate.request(owner):
            await self.ready()
            answer: asyncio.Future[Answer] = asyncio.get_running_loop().create_future()
            self._queue.put_nowait((question, answer))
            return await answer

    @abc.abstractmethod
    async def _set_up(self, child: Child) -> None: ...

    @abc.abstractmethod
    async def _answer(self, child: Child, questions: list[Question]) -> list[Answer]: ...

    @abc.abstractmethod
    def _remedy(self, cause: str, kind: str = "") -> str: ...

    async def _wait_for_the_gpu(self) -> None:
        """vLLM sizes its cache from the memory that is free."""
        if self.device != "cpu":
            await self._engine.memory_measured.wait()

    async def _serve(self) -> None:
        batch: list[tuple[Question, asyncio.Future[Answer]]] = []
        try:
            await self._load()
            self._ready_or_failed.set()
            while True:
                batch = [await self._queue.get()]
                while len(batch) < self.batch_size and not self._queue.empty():
                    batch.append(self._queue.get_nowait())
                await self._run(batch)
        except Exception as error:
            self.failure = error if isinstance(error, EngineDown) else EngineDown(f"the {self._name} failed: {error!r}")
            if not self._engine.failure:
                log.error("%s", self.failure)
            self._ready_or_failed.set()
            while not self._queue.empty():
                batch.append(self._queue.get_nowait())
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(EngineDown(*self.failure.args))

    async def _load(self) -> None:
        # On a GPU host torch would start a thread for every core, most of which the container may not use.
        threads = {} if self.device == "cpu" else {"OMP_NUM_THREADS": "2"}
        self._child = child = await Child.start(_ENVIRONMENT | threads)
        try:
            await self._set_up(child)
        except CallFailed as error:
            await child.kill()
            cause = " ".join(str(error).split()).rstrip(".")
            raise EngineDown(f"the {self._name} failed to start: {cause}. {self._remedy(cause, error.kind)}") from None

    async def _run(self, batch: list[tuple[Question, asyncio.Future[Answer]]]) -> None:
        """A batch that fails goes again page by page, so that only the page that caused it is affected."""
        # A restarting vLLM measures the GPU again.
        await self._engine.ready()
        assert self._child
        if not self._child.usable:
            await self._restart("its process ended", self._restarts.allow_another(had_work=False))
        if not (batch := [each for each in batch if not each[1].done()]):
            return
        try:
            pages = await self._answer(self._child, [question for question, _ in batch])
        except CallFailed as error:
            await self._recover(batch, error, crashed=not self._child.usable)
            return
        self._failures = 0
        self._restarts.note_success()
        for (_, answer), page in zip(batch, pages, strict=True):
            if not answer.done():
                answer.set_result(page)

    async def _recover(
        self, batch: list[tuple[Question, asyncio.Future[Answer]]], error: CallFailed, *, crashed: bool
    ) -> None:
        if len(batch) > 1:
            if crashed:
                await self._restart(str(error), self._restarts.allow_another(had_work=True))
            for each in batch:
                await self._run([each])
            return
        # A job that was cancelled has taken its pixels away, which is no fault of the model.
        if not batch[0][1].done():
            self._failures += 1
            error.log()
            batch[0][1].set_exception(error)
        if crashed:
            await self._restart(str(error), self._restarts.allow_after_blame())
        elif self._failures >= _MOST_FAILURES:
            await self._restart(str(error), self._restarts.allow_another(had_work=False))

    async def _restart(self, fault: str, allowed: bool) -> None:
        if not allowed:
            raise EngineDown(f"the {self._name} failed again after a restart: {fault}. {self._remedy(fault)}")
        log.warning("Restarting the %s: %s", self._name, fault)
        assert self._child
        await self._child.kill()
        self._failures = 0
        await self._load()
