"""One run of `vllm serve`, with its log forwarded."""

import asyncio
import contextlib
import logging
import os
import re
import signal
import sys
from collections import deque
from collections.abc import Callable, Mapping, Sequence

import psutil

from ocr_worker.errors import without_secrets
from ocr_worker.runtime import guardian

log = logging.getLogger("vllm")

# The longest wait for killed processes. One that is stuck in the GPU's driver never ends.
_KILL_TAKES_S = 5
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class EngineProcess:
    def __init__(
        self, process: asyncio.subprocess.Process, secrets: Sequence[str], on_line: Callable[[str], None]
    ) -> None:
        self._process, self._secrets = process, secrets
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
        secrets = [value for name, value in environment.items() if name.endswith(("API_KEY", "HF_TOKEN"))]
        return EngineProcess(process, secrets, on_line)

    async def stop(self, *, gently: bool) -> None:
        """Waits for every process, since the engine core can still hold the GPU's memory after its log closes."""
        if gently and not self.ended.done():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._process.pid, signal.SIGTERM)
            await asyncio.wait([self.ended], timeout=guardian.GRACE_S + 1)
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(self._process.pid, signal.SIGKILL)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_KILL_TAKES_S):
                await asyncio.wait([self.ended])
                while any(_runs_in_group(pid, self._process.pid) for pid in psutil.pids()):  # noqa: ASYNC110
                    await asyncio.sleep(0.02)

    def show_last_lines(self) -> None:
        """After a failure, for a log that has left vLLM's output out so far."""
        if not log.isEnabledFor(logging.INFO):
            log.warning("vLLM's last lines:\n%s", "\n".join(self.tail))

    async def _forward_log(self, on_line: Callable[[str], None]) -> None:
        """Ends when the guardian has killed the process group, and so closed the pipe."""
        assert self._process.stdout
        rest = b""
        while chunk := await self._process.stdout.read(1 << 16):
            # Progress bars end their lines with a carriage return.
            *lines, rest = (rest + chunk).replace(b"\r", b"\n").split(b"\n")
            rest = rest[:4000]
            for raw in filter(bytes.strip, lines):
                line = without_secrets(_COLOUR.sub("", raw[:2000].decode(errors="replace")), self._secrets)
                self.tail.append(line)
                log.info("%s", line)
                on_line(line)
        await self._process.wait()


def _runs_in_group(pid: int, group: int) -> bool:
    """A zombie has ended, though no one may ever collect it. It holds memory only while it has other threads."""
    try:
        if os.getpgid(pid) != group:
            return False
        process = psutil.Process(pid)
        return process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
    except (OSError, psutil.Error):
        return False
