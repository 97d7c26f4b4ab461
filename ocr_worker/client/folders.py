"""A run as one call, for Python."""

import asyncio
from collections.abc import Sequence
from pathlib import Path

from pydantic import PositiveFloat

from ocr_worker.batch.batch import Batch
from ocr_worker.batch.estimate import Estimate
from ocr_worker.batch.run import Run
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput, JobFailed, WorkerError
from ocr_worker.options import Fields, Flag
from ocr_worker.wire import Json


class _RunFields(Fields):
    """The flags that are no job's fields."""

    exclude: tuple[str, ...] | str = ()
    again: Flag = False
    dry_run: Flag = False
    dollars_per_hour: PositiveFloat | None = None
    pages_per_second: PositiveFloat | None = None
    csv: Path | None = None
    xlsx: Path | None = None
    shard: str | None = None
    from_list: Path | None = None


async def read_folder(session: Session, task: str, inputs: Sequence[str], output: str, options: Json) -> Json:
    """The report, or with "dry_run" the estimate. Raises JobFailed where the command would exit with 2."""
    try:
        own = _RunFields.read(options)
        if task == "parse" and (own.csv or own.xlsx):
            raise InvalidInput('"csv" and "xlsx" are for extract. For the tables in documents, send "tables".')
        exclude = [own.exclude] if isinstance(own.exclude, str) else own.exclude
        arguments = (
            own.model_extra or {},
            exclude,
            own.again,
            own.dollars_per_hour,
            own.csv,
            own.xlsx,
            own.shard,
            own.from_list,
        )
        run = await asyncio.to_thread(Run, task, inputs, output, *arguments)
        run.found.require_inputs()
        if own.dry_run:
            return await Estimate(run).count_all(session, own.pages_per_second)
        await (batch := Batch(session, run)).read_all()
    except WorkerError as error:
        raise JobFailed.of(error) from None
    assert run.account
    if batch.write_errors:
        raise JobFailed("internal", batch.write_errors[0], run.account.content.as_json())
    return run.account.content.as_json()
