"""One run of `vllm serve`, with its log forwarded."""

import asyncio
import contextlib
import logging
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence

from ocr_worker.errors import redact
from ocr_worker.runtime import guardian

log = logging.getLogger("vllm")


class EngineProcess:
    def __init__(self, process: asyncio.subprocess.Process, on_line: Callable[[str], None]) -> None:
        self._process = process
        self.tail: deque[str] = deque(maxlen=400)
        self.ended = asyncio.create_task(self._forward_log(on_line))

    @staticmethod
    async def start(
        command: Sequence[str], environment: Mapping[str, str], on_line: Callable[[str], None]
    ) -> "EngineProcess":
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-I", "-S", guardian.__file__, str(os.getpid()), *command),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
            env=environment,
            start_new_session=True,
        )
        return EngineProcess(process, on_line)

    async def stop(self, *, gently: bool) -> None:
        if gently and not self.ended.done():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGTERM)
            await asyncio.wait([self.ended], timeout=guardian.GRACE_S + 1)
        if not self.ended.done():
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            await asyncio.wait([self.ended], timeout=guardian.GRACE_S)

    def show_last_lines(self) -> None:
        """After a failure, for a log that has left vLLM's output out so far."""
        if not log.isEnabledFor(logging.INFO):
            log.warning("vLLM's last lines:\n%s", "\n".join(self.tail))

    async def _forward_log(self, on_line: Callable[[str], None]) -> None:
        """Ends when the guardian has emptied the process group, and so closed the pipe."""
        assert self._process.stdout
        rest = b""
        while chunk := await self._process.stdout.read(1 << 16):
            # Progress bars end their lines with a carriage return.
            *lines, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
            rest = rest[:4000]
            for raw in filter(bytes.strip, lines):
                line = redact(raw[:2000].decode(errors="replace"))
                self.tail.append(line)
                log.info("%s", line)
                on_line(line)
        await self._process.wait()
