"""The processes that do pixel work. PDFium is not thread-safe, and any decoder can crash or hang."""

import asyncio
import contextlib
from collections.abc import Callable, Hashable, Sequence
from typing import Any

from ocr_worker.runtime.child import Arguments, CallFailed, Child, R
from ocr_worker.runtime.concurrency import cancel, gather_all
from ocr_worker.runtime.gates import Gate, Slot
from ocr_worker.runtime.preload import preload
from ocr_worker.settings import Settings

_MOST_BY_DEFAULT = 6
# A call that takes longer than this no longer keeps other jobs waiting.
_OVERDUE_S = 3
# A cancelled call gets this long to finish, which is cheaper than a new process.
_GRACE_S = 0.4
# A call that needs more memory than this waits for it. Its process then ends, which gives all of it back.
_LARGE_MB = 256
_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "OPENCV_FOR_THREADS_NUM": "1",
    "OPENCV_LOG_LEVEL": "SILENT",
    # glibc would hand each page-sized buffer back to the kernel, and fault it in again for the next page.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(96 << 20),
}


class Pool:
    def __init__(self, settings: Settings) -> None:
        self.size = settings.render_processes or min(settings.cores, _MOST_BY_DEFAULT)
        self._timeout_s = settings.render_timeout_s
        self._gate, self._memory = Gate(self.size), Gate(settings.decode_memory_mb)
        self._idle: list[Child] = []
        self._calls: set[asyncio.Task[Any]] = set()

    async def warm_up(self, modules: Sequence[str]) -> None:
        # Whatever is wrong will be reported by the first job that meets it.
        with contextlib.suppress(CallFailed):
            await gather_all(self.run(index, preload, modules) for index in range(self.size))

    async def run(
        self,
        owner: Hashable,
        function: Callable[[*Arguments], R],
        *arguments: *Arguments,
        more_seconds: float = 0,
        megabytes: int = 0,
    ) -> R:
        """Raises what the function raised if that was a WorkerError, else CallFailed."""
        with contextlib.ExitStack() as waiting:
            if is_large := megabytes > _LARGE_MB:
                waiting.callback((await self._memory.request(owner, megabytes).__aenter__()).release)
            waiting.callback((slot := await self._gate.request(owner).__aenter__()).release)
            held = waiting.pop_all()
        call = asyncio.create_task(self._call(slot, self._timeout_s + more_seconds, is_large, function, *arguments))
        self._calls.add(call)
        call.add_done_callback(self._calls.discard)
        call.add_done_callback(lambda _: held.close())
        try:
            return await asyncio.shield(call)
        except CallFailed as error:
            # Not for a cancelled call, which fails because its job's files are gone.
            error.log()
            raise
        except asyncio.CancelledError:
            asyncio.get_running_loop().call_later(_GRACE_S, call.cancel)
            call.add_done_callback(lambda done: done.cancelled() or done.exception())
            raise

    async def close(self) -> None:
        await cancel(*self._calls)
        idle, self._idle = self._idle, []
        await gather_all(child.kill() for child in idle)

    async def _call(
        self, slot: Slot, timeout_s: float, is_large: bool, function: Callable[[*Arguments], R], *arguments: *Arguments
    ) -> R:
        self._idle = [child for child in self._idle if child.usable]
        child = self._idle.pop() if self._idle else await Child.start(_ENVIRONMENT)
        overdue = asyncio.get_running_loop().call_later(_OVERDUE_S, self._gate.mark_overdue, slot)
        try:
            return await child.call(timeout_s, function, *arguments)
        finally:
            overdue.cancel()
            if child.usable and len(self._idle) < self.size and not is_large:
                self._idle.append(child)
            else:
                await child.kill()
