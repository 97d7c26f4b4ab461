"""The enlarged print of a doubt, cut from its document."""

import asyncio
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.errors import InvalidInput
from ocr_worker.model.boxes import Box
from ocr_worker.rendering.details import render_details
from ocr_worker.results.opening import read_result
from ocr_worker.results.review.doubts import Doubt, Value
from ocr_worker.results.sources import SourceOpener
from ocr_worker.runtime.concurrency import cancel
from ocr_worker.store.store import Store

_MOST_KEPT = 400
_Key = tuple[str, int, Box | None]


class Pictures:
    def __init__(self, store: Store, opener: SourceOpener) -> None:
        self._store, self._opener = store, opener
        # Each task gives the pictures of one page, or why there are none.
        self._tasks: OrderedDict[_Key, asyncio.Task[dict[Box | None, str] | str]] = OrderedDict()

    def prepare(self, doubts: Sequence[Doubt]) -> None:
        """Starts on their pictures. Those of one page are cut together."""
        by_page: dict[tuple[str, int], list[Box | None]] = {}
        for doubt in doubts:
            for value in doubt.values:
                if (key := (doubt.result_name, value.page, value.box)) in self._tasks:
                    self._tasks.move_to_end(key)
                elif value.box not in by_page.get(key[:2], ()):
                    by_page.setdefault(key[:2], []).append(value.box)
        for (name, page), boxes in by_page.items():
            task = asyncio.create_task(self._cut(name, page, boxes))
            self._tasks |= {(name, page, box): task for box in boxes}
        while len(self._tasks) > _MOST_KEPT:
            self._tasks.popitem(last=False)

    async def of(self, doubt: Doubt, value: Value) -> dict[str, str]:
        """With a data URL under "picture", or with an "error"."""
        self.prepare([replace(doubt, values=(value,))])
        found = await asyncio.shield(self._tasks[doubt.result_name, value.page, value.box])
        return (
            {"error": f"The print cannot be shown: {found}"}
            if isinstance(found, str)
            else {"picture": found[value.box]}
        )

    async def close(self) -> None:
        await cancel(*set(self._tasks.values()))

    async def _cut(self, name: str, page: int, boxes: Sequence[Box | None]) -> dict[Box | None, str] | str:
        pictures: dict[Box | None, str] = {}

        async def cut(document: OpenDocument) -> None:
            if not 0 < page <= len(document.source.frames):
                raise InvalidInput(f"the document has no page {page}.")
            options, frame = (
                document.decoders.options(stored.page_rotations().get(page, 0)),
                document.source.frames[page - 1],
            )
            pictures.update(
                zip(
                    boxes,
                    await document.decoders.decode(
                        document.job, render_details, document.source, frame, options, boxes
                    ),
                    strict=True,
                )
            )

        try:
            stored = await asyncio.to_thread(read_result, Path(self._store.path or "", name))
        except InvalidInput as error:
            return str(error)
        return (await self._opener.visit([self._opener.request(self._store, name, stored.provenance, cut)]))[
            0
        ] or pictures
