"""The worker's second reader, which is found and proved once for all jobs."""

import asyncio
import logging
import time
from pathlib import Path

from ocr_worker.checks.numbers import weights
from ocr_worker.errors import SecondReaderUnavailable
from ocr_worker.runtime.child import CallFailed
from ocr_worker.runtime.pool import Pool
from ocr_worker.settings import Settings

log = logging.getLogger(__name__)
# After a failure, jobs get the same error for this long, and then the next one tries again.
_RETRY_AFTER_S = 60


class SecondReader:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._settings, self._pool, self._lock = settings, pool, asyncio.Lock()
        self._on_disk: Path | None = None
        self._is_proved, self._failure, self._failed_at = False, "", -float(_RETRY_AFTER_S)

    @property
    def is_on_disk(self) -> bool:
        return self._on_disk is not None

    @property
    def state(self) -> str:
        return "ready" if self._is_proved else self._failure or "not downloaded yet"

    async def start(self) -> None:
        """Downloads nothing, unless every job will need it."""
        try:
            await self._look_on_disk()
            if self._on_disk or self._settings.check_numbers:
                await self.ready()
        except SecondReaderUnavailable as error:
            log.error("Numbers cannot be checked: %s", error)

    async def ready(self) -> Path:
        """Its folder. Raises SecondReaderUnavailable."""
        async with self._lock:
            if not self._is_proved and time.monotonic() - self._failed_at >= _RETRY_AFTER_S:
                try:
                    await self._self_test()
                except (SecondReaderUnavailable, CallFailed) as error:
                    self._failure, self._failed_at = str(error), time.monotonic()
        if not self._is_proved or not self._on_disk:
            raise SecondReaderUnavailable(self._failure)
        return self._on_disk

    async def _look_on_disk(self) -> None:
        self._on_disk = await asyncio.to_thread(
            weights.find_on_disk, self._settings.number_model, self._settings.model_dirs
        )

    async def _self_test(self) -> None:
        model, token = self._settings.number_model, self._settings.hf_token
        await self._look_on_disk()
        self._on_disk = self._on_disk or await asyncio.to_thread(
            weights.download, model, token.get_secret_value() if token else None
        )
        await self._pool.run(self, weights.self_test, model, self._on_disk)
        self._is_proved = True
