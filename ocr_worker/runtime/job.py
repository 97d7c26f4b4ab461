"""What belongs to one job while it runs. It is also the job's identity at every gate."""

import contextlib
import time
from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ocr_worker.model.findings import Finding
from ocr_worker.runtime.gates import Slot
from ocr_worker.sources.bucket import Bucket

# Pages done, and pages to do.
Progress = Callable[[int, int], None]


@dataclass(eq=False)
class Job:
    id: str
    # Deleted when the job ends.
    folder: Path
    progress: Progress | None = None
    bucket: Bucket | None = None
    # Files that the platform received for this job, by the names that its sources give them.
    uploads: Mapping[str, Path] = field(default_factory=dict)
    # About the request around it.
    warnings: tuple[Finding, ...] = ()
    # The caller's signed URL for a result that is too large. It is used in place of the bucket.
    result_put_url: str | None = None
    task: str = "unknown"
    pages: int = 0
    # "ok", "incomplete", "cancelled", or an error's code.
    outcome: str = "ok"
    # The seconds after `began` at which the job must end, if any.
    deadline_s: float | None = None
    began: float = field(default_factory=time.monotonic)
    tokens: Counter[str] = field(default_factory=Counter)
    seconds: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    _busy: Counter[str] = field(default_factory=Counter)
    _files: int = 0

    @property
    def can_upload_its_result(self) -> bool:
        return bool(self.bucket or self.result_put_url)

    def new_path(self) -> Path:
        self._files += 1
        return self.folder / str(self._files)

    def time_left(self) -> float | None:
        return self.began + self.deadline_s - time.monotonic() if self.deadline_s else None

    @contextlib.contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Counts the time during which any of the job's pages is in this stage."""
        if not self._busy[name]:
            self.seconds[name] -= time.monotonic()
        self._busy[name] += 1
        try:
            yield
        finally:
            self._busy[name] -= 1
            if not self._busy[name]:
                self.seconds[name] += time.monotonic()

    async def ask(self, slot: Slot, request: Callable[[], Awaitable[dict[str, Any]]]) -> dict[str, Any]:
        """Make an engine request once its slot is granted, and count its time and tokens."""
        async with slot:
            with self.stage("engine"):
                response = await request()
        self.count_tokens(response)
        return response

    def count_tokens(self, response: dict[str, Any]) -> None:
        usage = response.get("usage")
        for kind in ("prompt_tokens", "completion_tokens"):
            if isinstance(usage, dict) and isinstance(usage.get(kind), int):
                self.tokens[kind] += usage[kind]

    def usage(self) -> dict[str, int]:
        prompt, completion = self.tokens["prompt_tokens"], self.tokens["completion_tokens"]
        return {"prompt_tokens": prompt, "completion_tokens": completion, "total_tokens": prompt + completion}

    def timings(self) -> dict[str, float]:
        now = time.monotonic()
        stages = {name: seconds + (now if self._busy[name] else 0) for name, seconds in self.seconds.items()}
        return {name: round(seconds, 3) for name, seconds in (stages | {"total": now - self.began}).items()}
