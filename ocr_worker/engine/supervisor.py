"""Keeps an engine running: starts it, watches it, restarts it, and says why when it gives up."""

import asyncio
import json
import logging
import socket
import time
from collections.abc import Sequence

from ocr_worker.engine.connection import CHAT, Connection, RequestTimedOut
from ocr_worker.engine.diagnosis import diagnose
from ocr_worker.engine.laptop_engines import REQUESTS_AT_ONCE, laptop_engine_name, what_it_lacks
from ocr_worker.engine.launch import Launch
from ocr_worker.engine.process import EngineProcess
from ocr_worker.errors import EngineDown, EngineRejected, redact_url
from ocr_worker.retries import TryAgain, retry
from ocr_worker.runtime.concurrency import cancel, gather_all
from ocr_worker.runtime.restarts import Restarts

log = logging.getLogger(__name__)

# vLLM logs this once it has measured the GPU's memory, and goes on to capture its graphs.
_MEASURED = "KV cache size: "
_EXTERNAL_RETURN_S = 30


class _FailedToStart(EngineDown):
    """vLLM exited, or failed its warm-up. A start that only takes too long is not this."""


class Engine:
    def __init__(self, launch: Launch, warm_up: Sequence[bytes]) -> None:
        """`warm_up` holds the requests that a new engine must answer, all at once, before it counts as ready."""
        self._launch, self._settings, self._warm_up = launch, launch.settings, warm_up
        self._process: EngineProcess | None = None
        self._connection: Connection | None = None
        self._task: asyncio.Task[None] | None = None
        self._ready_or_failed = asyncio.Event()
        self._check_requested = asyncio.Event()
        self._check_finished = asyncio.Event()
        # Set when other processes may take GPU memory without spoiling vLLM's measurement.
        self.memory_measured = asyncio.Event()
        self.failure: EngineDown | None = None
        self.restarts, self.last_trouble, self._restart_limit = 0, "", Restarts()
        self.speculation_dropped = self.is_away = False
        self.seconds: dict[str, float] = {}
        # For llama.cpp or Ollama: its name, and what it cannot do.
        self._laptop_engine: str | None = None
        self.lacks: list[str] = []

    def start(self) -> None:
        self._task = asyncio.create_task(self._supervise())

    async def stop(self, reason: EngineDown | None = None) -> None:
        if self._task:
            await cancel(self._task)
        await self._end(gently=reason is None)
        self.failure = self.failure or reason or EngineDown("the worker is shutting down. Send the job again.")
        self._ready_or_failed.set()
        self._finish_check()

    async def ready(self) -> Connection:
        """The connection of the present run. Waits out a start or a restart."""
        while not self._ready_or_failed.is_set():
            await self._ready_or_failed.wait()
        if self.failure:
            raise EngineDown(*self.failure.args)
        assert self._connection
        return self._connection

    def is_current(self, connection: Connection) -> bool:
        return connection is self._connection and self._ready_or_failed.is_set()

    async def check(self, connection: Connection) -> None:
        """Wait until the engine has either proved that it works or been taken down."""
        if self.is_current(connection):
            self._check_requested.set()
            await self._check_finished.wait()

    def note_answer(self) -> None:
        self._restart_limit.note_success()

    async def health(self) -> str:
        if self.failure:
            return "failed"
        if not self._ready_or_failed.is_set() or not self._connection:
            return "restarting" if self.restarts else "starting"
        return "healthy" if await self._connection.healthy() else "unresponsive"

    async def version(self) -> str | None:
        return await self._connection.version() if self._connection else None

    async def _supervise(self) -> None:
        cache = self._launch.compile_cache()
        try:
            if cache:
                await asyncio.to_thread(cache.restore)
            while True:
                await (self._reconnect() if self.restarts and self._waits_for_it else self._boot())
                self._ready_or_failed.set()
                if cache:
                    asyncio.get_running_loop().run_in_executor(None, cache.publish)
                self.last_trouble = trouble = await self._watch()
                may_restart = self._may_restart()
                self._ready_or_failed.clear()
                self._finish_check()
                await self._end_after_failure()
                if not may_restart and self._waits_for_it:
                    await self._stay_away(EngineDown(f"the engine keeps failing: {trouble}"))
                elif not may_restart:
                    raise EngineDown(f"the engine failed again after a restart: {trouble}")
                log.warning("Restarting the engine: %s", trouble)
                if self._speculates_by_default:
                    log.warning("MTP may be the cause, so it is now off. Reading is slower without it.")
                    self.speculation_dropped = True
                self.restarts += 1
        except Exception as error:
            self.is_away = False
            self.failure = EngineDown(str(error) if isinstance(error, EngineDown) else f"the engine failed: {error!r}")
            await self._end_after_failure()
            log.error("%s", self.failure)
            self.memory_measured.set()
            self._ready_or_failed.set()
            self._finish_check()

    @property
    def _waits_for_it(self) -> bool:
        """Restarting this process would not mend an engine that runs elsewhere."""
        return self._settings.waits_for_its_engine and bool(self._settings.engine_url)

    async def _reconnect(self) -> None:
        while True:
            try:
                await self._boot_once()
                break
            except EngineDown as error:
                await self._stay_away(error)
        if self.is_away:
            log.info("The engine is back.")
        self.failure, self.is_away = None, False

    async def _stay_away(self, why: EngineDown) -> None:
        """Until the engine is back, jobs fail at once."""
        if not self.is_away:
            log.error("Waiting for the engine: %s", why)
        self.failure, self.is_away = EngineDown(*why.args), True
        self._ready_or_failed.set()
        await self._end(gently=False)
        await asyncio.sleep(1)

    def _may_restart(self) -> bool:
        assert self._connection
        if self._connection.has_lone_request:
            return self._restart_limit.allow_after_blame()
        return self._restart_limit.allow_another(had_work=self._connection.requests_at_risk > 0)

    @property
    def _speculates_by_default(self) -> bool:
        return self._launch.speculates_by_default and not self.speculation_dropped

    async def _boot(self) -> None:
        try:
            await self._boot_once()
        except _FailedToStart as error:
            if not self._speculates_by_default:
                raise
            await self._end_after_failure()
            log.warning("%s Trying once more without MTP, which reads more slowly.", error)
            self.speculation_dropped = True
            await self._boot_once()

    async def _boot_once(self) -> None:
        began, limit, url = time.monotonic(), self._settings.startup_timeout_s, self._settings.engine_url
        if url is None:
            port = self._port()
            command = self._launch.command(port, default_speculation=not self.speculation_dropped)
            log.info("Starting vLLM with %s", command[2])
            self.memory_measured.clear()
            self._process = await EngineProcess.start(command, self._launch.environment(), self._on_log_line)
            url = f"http://127.0.0.1:{port}"
        elif self.restarts:
            limit = min(limit, _EXTERNAL_RETURN_S)
        self._connection = connection = Connection(url, self._settings, self._launch.api_servers)
        try:
            async with asyncio.timeout(limit):
                while not await connection.healthy():
                    await self._fail_if_exited_within(0.05)
                self.memory_measured.set()
                self.seconds["engine"] = time.monotonic() - began
                if fault := await self._warm_up_fault(connection):
                    await self._fail_if_exited_within(5)
                    raise _FailedToStart(f"the engine started, but failed its first request: {fault}")
                self.seconds["warm_up"] = time.monotonic() - began - self.seconds["engine"]
        except TimeoutError:
            if self._process is None:
                raise EngineDown(
                    f"nothing healthy answered at {redact_url(url)} within {limit:g} s. Check ENGINE_URL."
                ) from None
            last = self._process.tail[-1] if self._process.tail else "nothing"
            raise EngineDown(
                f"vLLM was not ready within {limit:g} s. Raise STARTUP_TIMEOUT_S, or set ENFORCE_EAGER for a "
                f"quicker start. It last logged: {last[:300]}"
            ) from None

    async def _warm_up_fault(self, connection: Connection) -> object:
        self._laptop_engine = await laptop_engine_name(connection) if self._settings.engine_url else None
        if not self._laptop_engine:
            return next(filter(None, await gather_all(self._try(connection, body) for body in self._warm_up)), None)
        connection.places = asyncio.Semaphore(self._settings.max_num_seqs or REQUESTS_AT_ONCE)
        if not self.lacks:
            try:
                self.lacks = await what_it_lacks(connection, self._warm_up[0])
            except (TryAgain, EngineRejected) as error:
                return error
            log.warning("The engine is %s. It lacks %s.", self._laptop_engine, "; and ".join(self.lacks))
        return None

    async def _fail_if_exited_within(self, seconds: float) -> None:
        if self._process is None:
            await asyncio.sleep(min(seconds, 0.05))
        elif (await asyncio.wait([self._process.ended], timeout=seconds))[0]:
            raise _FailedToStart(f"vLLM failed to start. {diagnose(self._process.tail)}")

    def _on_log_line(self, line: str) -> None:
        if _MEASURED in line:
            self.memory_measured.set()

    def _port(self) -> int:
        """Checked first, or another program's /health would pass for vLLM's."""
        with socket.socket() as trial:
            trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                trial.bind(("127.0.0.1", self._settings.engine_port))
            except OSError:
                if "engine_port" in self._settings.model_fields_set and not self.restarts:
                    raise EngineDown(
                        f"port {self._settings.engine_port} is taken. Set ENGINE_PORT to a free one, "
                        "or ENGINE_URL to use the server there."
                    ) from None
                trial.bind(("127.0.0.1", 0))
            return int(trial.getsockname()[1])

    async def _watch(self) -> str:
        """Returns when the engine is broken, with the reason. Its exit code is no guide: a crash gives 0."""
        checks = asyncio.create_task(self._check_until_broken())
        try:
            ended = [self._process.ended] if self._process else []
            await asyncio.wait([checks, *ended], return_when=asyncio.FIRST_COMPLETED)
            if self._process and (self._process.ended.done() or any(map(_is_error, self._process.tail))):
                how = checks.result() if checks.done() else "vLLM exited."
                return f"{how} {diagnose(self._process.tail)}"
            return checks.result()
        finally:
            await cancel(checks)

    async def _check_until_broken(self) -> str:
        connection, stall_s = self._connection, self._launch.stall_s
        assert connection
        ping = {"model": self._launch.model.name, "max_tokens": 1, "messages": [{"role": "user", "content": "Hi"}]}
        # When the last check ended, and the engine's tokens by then.
        checked_at, tokens_by_then = 0.0, tuple[str, ...]()
        while True:
            try:
                await asyncio.wait_for(self._check_requested.wait(), stall_s / 4)
            except TimeoutError:
                if not connection.open_requests or time.monotonic() - connection.last_progress < stall_s:
                    continue
            if self._laptop_engine:
                # It may be silent for minutes, and has no counters to tell work from a hang.
                if not await connection.healthy():
                    return "it stopped answering."
                self._finish_check()
                continue
            began, tokens = time.monotonic(), await connection.token_counters()
            # With several API servers, a sound one answers our question while another holds the open requests.
            is_silent = connection.last_progress == checked_at and began - checked_at >= stall_s
            if is_silent and connection.open_requests and tokens and tokens == tokens_by_then:
                return "it stopped answering (one of its API servers hangs)."
            try:
                fault = await asyncio.wait_for(self._try(connection, json.dumps(ping).encode()), stall_s)
            except TimeoutError:
                # A full engine keeps our question queued, but it still makes tokens.
                moved = connection.last_progress > began or await connection.token_counters() not in (tokens, ())
                fault = None if moved else "it hangs"
            if isinstance(fault, TryAgain | str):
                return f"it stopped answering ({fault})."
            tokens_by_then = await connection.token_counters() if self._launch.api_servers > 1 else ()
            connection.last_progress = checked_at = time.monotonic()
            self._finish_check()

    async def _try(self, connection: Connection, body: bytes) -> TryAgain | EngineRejected | str | None:
        """What is wrong, if three tries at a request all fail."""

        async def attempt() -> None:
            try:
                await connection.ask(CHAT, body)
            except RequestTimedOut:
                raise TimeoutError from None

        try:
            await retry(attempt, tries=3)
        except (TryAgain, EngineRejected) as error:
            return error
        return None

    def _finish_check(self) -> None:
        self._check_requested.clear()
        self._check_finished.set()
        self._check_finished = asyncio.Event()

    async def _end_after_failure(self) -> None:
        if self._process:
            self._process.show_last_lines()
        await self._end(gently=False)

    async def _end(self, *, gently: bool) -> None:
        if self._connection:
            await self._connection.close()
            self._connection = None
        if self._process:
            await self._process.stop(gently=gently)
            self._process = None


def _is_error(line: str) -> bool:
    return "ERROR " in line
