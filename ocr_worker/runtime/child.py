"""A Python process that runs one call at a time."""

import asyncio
import logging
import os
import pickle
import sys
from collections.abc import Callable, Mapping
from typing import TypeVar, TypeVarTuple, cast

from ocr_worker.errors import WorkerError, bug
from ocr_worker.processes import kill_with_children

log = logging.getLogger(__name__)

Arguments = TypeVarTuple("Arguments")
R = TypeVar("R")


class CallFailed(Exception):
    """The function raised something other than a WorkerError. The child is still usable."""

    def __init__(
        self, cause: str, kind: str = "", errno: int | None = None, package: str = "", where: str = ""
    ) -> None:
        """`kind` names the exception's type, `package` the one whose code raised it, and `where` is its traceback."""
        super().__init__(cause)
        self.kind, self.errno, self.package, self._where = kind, errno, package, where

    def log(self) -> None:
        """The exception's own text may quote a document, so the log gets only where it arose."""
        if self._where:
            log.error("%s in a child process:\n%s", self.kind, self._where)

    def as_internal(self) -> WorkerError:
        return bug(self.kind)


class ChildLost(CallFailed):
    """The child crashed, or was killed for taking too long."""

    def as_internal(self) -> WorkerError:
        return WorkerError(f"a process of the worker was lost: {self}.")


class Child:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self._process = process
        self.alive = True

    @staticmethod
    async def start(environment: Mapping[str, str]) -> "Child":
        # In a session of its own, so that Ctrl-C or SIGTERM leaves it to finish the running jobs.
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "ocr_worker.runtime.child_main", str(os.getpid())),
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            env={**os.environ, **environment, "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
            start_new_session=True,
            limit=1 << 22,
        )
        return Child(process)

    @property
    def usable(self) -> bool:
        return self.alive and self._process.returncode is None

    async def call(self, timeout: float, function: Callable[[*Arguments], R], *arguments: *Arguments) -> R:
        """A call that is cancelled or overruns kills the child."""
        calls, replies = self._process.stdin, self._process.stdout
        assert calls and replies
        message = pickle.dumps((function, arguments), pickle.HIGHEST_PROTOCOL)
        try:
            async with asyncio.timeout(timeout):
                calls.write(message)
                size = int.from_bytes(await replies.readexactly(8))
                kind, outcome = pickle.loads(await replies.readexactly(size))
        except TimeoutError:
            await self.kill()
            raise ChildLost(f"it took over {timeout:g} s") from None
        except asyncio.IncompleteReadError:
            await self.kill()
            raise ChildLost(f"it crashed with code {self._process.returncode}") from None
        except asyncio.CancelledError:
            await self.kill()
            raise
        if kind == "refused":
            raise outcome
        if kind == "raised":
            raise CallFailed(*outcome)
        return cast(R, outcome)

    async def kill(self) -> None:
        self.alive = False
        if self._process.returncode is None:
            kill_with_children(self._process.pid)
        await self._process.wait()
