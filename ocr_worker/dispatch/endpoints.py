"""Several endpoints as one. Each job goes to the one with most room, and moves on if that fails."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ocr_worker.dispatch.documents import OpenDocument, Part
from ocr_worker.dispatch.endpoint import Endpoint, as_part
from ocr_worker.errors import JobFailed
from ocr_worker.options import JobFields
from ocr_worker.runtime.concurrency import cancel, gather_all
from ocr_worker.wire import Json

# How long one is left alone when it is full, and at most when it keeps failing.
_BUSY_S, _LONGEST_REST_S = 1, 30
# The run fails once all of them have been failing for so long.
_PATIENCE_S = 45
# A server whose job has been open for so long is asked for its health, and has as long again to answer.
_SILENCE_S = 20
_MOVES_ON = ("busy", "endpoint_unreachable", "endpoint_refused", "engine_unavailable")


@dataclass
class _Member:
    endpoint: Endpoint
    open_jobs: int = 0
    rests_until: float = 0
    failing_since: float | None = None
    failure: JobFailed | None = None

    @property
    def takes_a_job(self) -> bool:
        """One that has failed gets a single job, until that succeeds."""
        return self.rests_until <= time.monotonic() and not (self.failure and self.open_jobs)


class Endpoints:
    def __init__(self, endpoints: Sequence[Endpoint], notify: Callable[[str], None]) -> None:
        self._members, self._notify = list(map(_Member, endpoints)), notify
        self.name = ", ".join(sorted(each.name for each in endpoints))
        self.lacks_key = any(each.lacks_key for each in endpoints)

    @property
    def most_bytes(self) -> int:
        return min(each.endpoint.most_bytes for each in self._members)

    async def close(self) -> None:
        await gather_all(each.endpoint.close() for each in self._members)

    async def deployment(self) -> str | None:
        versions = await gather_all(each.endpoint.deployment() for each in self._members)
        return None if None in versions else ", ".join(sorted(filter(None, versions)))

    async def reading_settings(self) -> Json | None:
        """Those on which all that answer agree."""
        asking = (each.endpoint.reading_settings() for each in self._members)
        known = list(filter(None, await gather_all(asking)))
        if different := sorted({name for each in known for name in each if each[name] != known[0].get(name)}):
            self._notify(f"warning: the endpoints differ in {', '.join(different)}, and so may their results.")
        return {name: value for name, value in known[0].items() if name not in different} if known else None

    async def read(self, fields: JobFields, document: OpenDocument) -> Part:
        return as_part(await self.run(fields.as_job(), document))

    async def run(self, job_input: Any, document: OpenDocument | None) -> Json:
        while True:
            member = await self._with_most_room()
            member.open_jobs += 1
            try:
                result = await self._run_unless_hung(member, job_input, document)
            except JobFailed as error:
                if error.code not in _MOVES_ON:
                    raise
                self._rest(member, error)
                if document and error.code != "busy":
                    document.attempts.lost.append(str(error))
                continue
            finally:
                member.open_jobs -= 1
            if result.get("code") != "engine_unavailable":
                member.failing_since = member.failure = None
                return result
            self._rest(member, JobFailed.from_result(result))
            # It may have finished some pages, or one of them may be what ends an engine. The caller sees to both.
            if "page_info" in result or "usage" in result:
                return result

    async def _run_unless_hung(self, member: _Member, job_input: Any, document: OpenDocument | None) -> Json:
        """The last one that has not failed is waited for, because a proxy is silent during a cold start too."""
        job = asyncio.create_task(member.endpoint.run(job_input, document))
        try:
            while not (await asyncio.wait([job], timeout=_SILENCE_S))[0]:
                is_silent = await member.endpoint.is_silent(_SILENCE_S)
                has_another = any(each is not member and not each.failure for each in self._members)
                if is_silent and has_another and not job.done():
                    raise JobFailed("endpoint_unreachable", f"its /health gave no answer in {_SILENCE_S} s.")
            return job.result()
        finally:
            await cancel(job)

    async def _with_most_room(self) -> _Member:
        while not (ready := [each for each in self._members if each.takes_a_job]):
            since = max(
                time.monotonic() if each.failing_since is None else each.failing_since for each in self._members
            )
            failures = [each.failure for each in self._members if each.failure]
            all_refuse = len(failures) == len(self._members) and {each.code for each in failures} == {
                "endpoint_refused"
            }
            if all_refuse or time.monotonic() - since > _PATIENCE_S:
                raise JobFailed(
                    "endpoint_refused" if all_refuse else "endpoint_unreachable",
                    f"every endpoint fails. {failures[0].message}",
                )
            await asyncio.sleep(0.1)
        return min(ready, key=lambda each: each.open_jobs)

    def _rest(self, member: _Member, error: JobFailed) -> None:
        now = time.monotonic()
        if error.code == "busy":
            member.rests_until, member.failing_since, member.failure = now + _BUSY_S, None, None
            return
        if member.failing_since is None:
            member.failing_since = now
            self._notify(f"Going on without {member.endpoint.name} until it answers again: {error}")
        member.rests_until, member.failure = now + min(_LONGEST_REST_S, 1 + (now - member.failing_since) / 2), error
