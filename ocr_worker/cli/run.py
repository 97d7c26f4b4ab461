"""One `parse` or `extract` command as its flags set it up, and each document's place and plan in it."""

import os
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote_to_bytes

from ocr_worker.cli.folder import Folder
from ocr_worker.cli.inputs import Found, Input
from ocr_worker.cli.names import is_url, stored_address
from ocr_worker.cli.plan import Plan
from ocr_worker.cli.recipes import Recipe
from ocr_worker.cli.report import Report
from ocr_worker.cli.result_files import pages_with_lost_figures
from ocr_worker.cli.store import Entry, read_stored, result_name
from ocr_worker.export.wire import Json


@dataclass
class Run:
    task: str
    # As they are sent.
    options: Json
    # As they are stored.
    recipe: Recipe
    found: Found
    folder: Folder | None
    report: Report | None
    # The endpoint, or the local model.
    engine: str
    again: bool
    dollars_per_hour: float | None
    _names: Counter[str] = field(init=False)

    def __post_init__(self) -> None:
        self._names = Counter(each.name.casefold() for each in self.found.inputs)

    def placed(self, document: Input) -> Input:
        """Under the name that an earlier run gave it, which may have started from a folder higher up."""
        if not self.folder or not self.report:
            return document
        source, steps = stored_address(document.address), PurePosixPath(document.address).parts[1:]
        depth = document.name.count("/") + 1
        if link := self.report.files_by_source.get(source):
            name = os.fsdecode(unquote_to_bytes(link))
            is_inside = not name.startswith("/") and ".." not in name.split("/")
            if is_inside and name.count("/") + 1 >= depth and not self._names[name.casefold()]:
                return replace(document, name=name)
        # A folder of the first release has no report, and may have a name that we would now shorten.
        for name in (
            () if link or is_url(document.address) else ("/".join(steps[-n:]) for n in range(depth, len(steps) + 1))
        ):
            path = self.folder.path / result_name(name, self.task)
            if not self._names[name.casefold()] and os.path.isfile(path) and read_stored(path).get("source") == source:
                return replace(document, name=name)
        return replace(document, name=_beside_its_container(self.folder.path, document.name))

    def plan(self, document: Input, digest: str) -> tuple[Entry | None, Plan]:
        source = stored_address(document.address)
        entry = Entry(self.folder, document.name, self.task, source, digest) if self.folder else None
        return entry, Plan(self.recipe, entry.stored() if entry else None, is_named=document.is_named, again=self.again)

    def pages_to_read(self, entry: Entry | None, plan: Plan, total: int) -> list[int]:
        lacks_files = entry and plan.stored and not entry.has_all_files and plan.options.get("figures")
        return plan.pages_to_read(
            total, pages_with_lost_figures(plan.stored, entry.path.parent) if entry and lacks_files else ()
        )

    def is_done(self, entry: Entry | None, plan: Plan) -> bool:
        """Whether there is nothing to read or to write."""
        if not entry or not plan.stored.get("complete") or not entry.has_all_files:
            return False
        if self.task == "extract":
            return plan.is_served and (
                plan.keeps_document or plan.stored["options"].get("pages") == self.options.get("pages")
            )
        return plan.has_same_outputs and not plan.pages_to_read(plan.stored["total_pages"])


def _beside_its_container(folder: Path, name: str) -> str:
    """Where results are written among their sources, a zip file is in the way of a folder of its name."""
    steps = name.split("/")
    for index in range(len(steps) - 1):
        steps[index] += ".contents" if os.path.isfile(folder.joinpath(*steps[: index + 1])) else ""
    return "/".join(steps)
