"""An event loop in a thread of its own."""

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class LoopThread:
    def __init__(self, name: str, blocking_calls: int = 32) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(blocking_calls, name))
        self._tasks: set[asyncio.Task[Any]] = set()
        self._thread = threading.Thread(target=self._loop.run_forever, name=name, daemon=True)
        self._thread.start()

    def submit(self, coroutine: Coroutine[Any, Any, T]) -> Future[T]:
        async def tracked() -> T:
            task = asyncio.current_task()
            assert task
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            return await coroutine

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop)

    def close(self, last: Coroutine[Any, Any, None]) -> None:
        """Cancel what was submitted, wait for it to clean up, run `last`, and end the thread."""
        if self._loop.is_closed():
            last.close()
            return

        async def wind_down() -> None:
            for task in self._tasks:
                # A second cancellation would cut short the clean-up of the first.
                if not task.cancelling():
                    task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks)
            await last
            await self._loop.shutdown_asyncgens()

        try:
            asyncio.run_coroutine_threadsafe(wind_down(), self._loop).result()
        finally:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()
