"""One run over some files and folders: what it was asked, and each document's place and plan in it."""

import asyncio
import functools
import hashlib
import json
import logging
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ocr_worker.batch.bucket_folder import BucketEntry, BucketFolder
from ocr_worker.batch.folder import Folder, check_can_write, check_table_path
from ocr_worker.batch.inputs import Input, find_inputs, read_list
from ocr_worker.batch.names import check_scheme, is_url, path_of, stored_address, unlinked
from ocr_worker.batch.older_formats import name_without_report, read_stored, result_name
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.recipes import Recipe, as_stored
from ocr_worker.batch.report import Report
from ocr_worker.batch.result_files import pages_with_lost_figures
from ocr_worker.batch.saving import AnyEntry
from ocr_worker.batch.shards import Shard
from ocr_worker.batch.store import Entry
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.export.exports import wanted_exports
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.settings import DEFAULT_MODEL, load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.s3 import S3, is_s3
from ocr_worker.tasks.extract.records import read_wanted
from ocr_worker.wire import Json

log = logging.getLogger(__name__)


class Listener:
    """Is told what happens during a run. The command line has a subclass that prints it."""

    def notice(self, message: str) -> None:
        log.info("%s", message)

    def replaced(self, message: str) -> None:
        """A copy was kept of a file."""
        self.notice(message)

    def progress(self, done: int, total: int) -> None:
        """The total is an estimate until every document has been opened."""

    def reword(self, message: str) -> str:
        """An error as it is to be stored and shown."""
        return message


@dataclass
class Run:
    """Making one checks what it is given, and finds the files. It raises InvalidInput before anything is read."""

    task: str
    inputs: Sequence[str]
    # A folder, or an s3:// prefix.
    output: Path | str | None
    # The job's fields, as they are sent.
    options: Json
    exclude: Sequence[str] = ()
    again: bool = False
    dollars_per_hour: float | None = None
    csv: Path | None = None
    xlsx: Path | None = None
    shard: str | None = None
    from_list: Path | None = None
    listener: Listener = field(default_factory=Listener)

    def __post_init__(self) -> None:
        self.options = self._checked_options()
        for flag, path in (("--csv", self.csv), ("--xlsx", self.xlsx)):
            if path:
                check_scheme(os.fspath(path), "")
                check_table_path(path, flag)
        self.share, self.s3 = (
            Shard.read(self.shard) if self.shard is not None else None,
            S3(Bucket.from_settings(load_settings(deployed=False))),
        )
        self.folder = self._output_folder()
        self._listed = read_list(self.from_list) if self.from_list else []
        place = (
            self.folder.address if isinstance(self.folder, BucketFolder) else self.folder.path if self.folder else None
        )
        self.found = find_inputs(self.inputs, place, self.exclude, self.s3, self.share, self._listed)
        self._names = Counter(each.name.casefold() for each in self.found.inputs)

    @property
    def uses_s3(self) -> bool:
        return any(map(is_s3, (self.output, *self.inputs)))

    def _output_folder(self) -> Folder | BucketFolder | None:
        if not self.output:
            return None
        check_scheme(address := os.fspath(self.output), "s3")
        if is_s3(address):
            return BucketFolder(address, self.s3, self.listener.notice)
        check_can_write(Path(address), "-o")
        return Folder(Path(address), self.listener.notice)

    def _checked_options(self) -> Json:
        options = self.options
        kind: type[ParseFields | ExtractFields] = ParseFields if self.task == "parse" else ExtractFields
        flags = (name for name, each in kind.options().items() if each.help is not None)
        if unknown := options.keys() - {*flags, *(["schema"] if self.task == "extract" else [])}:
            raise InvalidInput(f"{self.task} has no option {min(unknown)!r} for a folder.")
        options = as_stored(options, fields := kind.read(options))
        self.fields = fields
        if not isinstance(fields, ParseFields):
            read_wanted(fields)
            return options
        if fields.chunks and fields.chunks.count_tokens:
            raise InvalidInput('a folder cannot store the function in "count_tokens". Give "max_chars".')
        wanted_exports(fields)
        return options | {
            "figures": bool(self.output) and options.get("figures", True),
            # A result names it, because its default has not always been the same.
            "headers_footers": fields.headers_footers,
        }

    async def set_up(self, session: Session, *, asks_a_server: bool) -> None:
        """Adds what depends on the engine, and on what the folder holds by now."""
        # The endpoint, or the local model.
        self.engine = session.target.name
        # What the CPU try-out read must not pass for GLM-OCR's work in a later run.
        model = {"model": self.engine} if session.is_local and self.engine != DEFAULT_MODEL else {}
        asks = self.folder and (session.is_local or asks_a_server)
        self.recipe = Recipe(self.options | model, await session.target.reading_settings() if asks else None)
        if isinstance(self.folder, BucketFolder):
            await asyncio.to_thread(self.folder.take_stock)
        self.report = Report(self.folder, self.task, [*self.inputs, *self._listed], self.share) if self.folder else None
        asked = [
            self.task,
            {name: each for name, each in self.recipe.options.items() if name != "password"},
            self.recipe.settings,
        ]
        self._asked = json.dumps([*asked, list(self.exclude)], sort_keys=True)

    def stamp_of(self, outermost: Input) -> str:
        """The same only for the same file, asked for in the same way. Empty where the file's own is not known."""
        text = f"{outermost.address} {outermost.stamp} {self._asked}"
        return (
            hashlib.sha256(text.encode(errors="replace")).hexdigest()[:20]
            if outermost.stamp and not outermost.only
            else ""
        )

    def placed(self, document: Input) -> Input:
        """Under the name that an earlier run gave it, which may have started from a folder higher up."""
        if not self.folder or not self.report:
            return document
        depth, name = document.name.count("/") + 1, None
        if link := self.report.files_by_source.get(stored_address(document.address)):
            stored = unlinked(link)
            is_inside = not stored.startswith("/") and ".." not in stored.split("/")
            name = stored if is_inside and stored.count("/") + 1 >= depth and self._is_free(stored) else None
        elif isinstance(self.folder, Folder):
            name = name_without_report(self.folder.path, self.task, document.address, depth, self._is_free)
        if not name and isinstance(self.folder, Folder):
            name = _beside_its_container(self.folder.path, document.name)
        return replace(document, name=name) if name and name != document.name else document

    def _is_free(self, name: str) -> bool:
        return not self._names[name.casefold()]

    def plan(self, document: Input, digest: str) -> tuple[AnyEntry | None, Plan]:
        source = stored_address(document.address)
        entry: AnyEntry | None = None
        if isinstance(self.folder, BucketFolder):
            entry = BucketEntry(self.folder, document.name, self.task, source, digest)
        elif self.folder:
            entry = self._local_entry(self.folder, document.name, source, digest)
        return entry, Plan(self.recipe, entry.stored() if entry else None, is_named=document.is_named, again=self.again)

    def _local_entry(self, folder: Folder, name: str, source: str, digest: str) -> Entry:
        entry = Entry(folder, name, self.task, source, digest)
        if not entry.path.exists() and (earlier := self._left_behind.get(digest)):
            entry.take_over(Entry(folder, earlier, self.task, source, digest))
        return entry

    @functools.cached_property
    def _left_behind(self) -> dict[str, str]:
        """By digest: the names of the results whose source is no longer there, perhaps because it was renamed."""
        assert isinstance(self.folder, Folder) and self.report
        found = {}
        for row in self.report.rows:
            outermost, name = row.get("container", row["source"]), unlinked(row["file"])
            if (
                row["pages"]
                and ".." not in name.split("/")
                and not is_url(outermost)
                and not os.path.exists(path_of(outermost))
            ):
                found[
                    row.get("sha256") or read_stored(self.folder.path / result_name(name, self.task)).get("sha256", "")
                ] = name
        return found

    def pages_to_read(self, entry: AnyEntry | None, plan: Plan, total: int) -> list[int]:
        lacks_files = entry and plan.stored and not entry.has_all_files and plan.options.get("figures")
        return plan.pages_to_read(
            total, pages_with_lost_figures(plan.stored, entry.has_figure) if entry and lacks_files else ()
        )

    def is_done(self, entry: AnyEntry | None, plan: Plan) -> bool:
        """Whether there is nothing to read or to write."""
        if not entry or not plan.stored.get("complete") or not entry.has_all_files or not entry.shows_its_corrections:
            return False
        if isinstance(entry, Entry) and entry.is_taken_over:
            return False
        if self.task == "extract":
            has_same_rules = plan.stored["options"].get("checks", []) == self.options.get("checks", [])
            return has_same_rules and self.has_its_values(plan)
        try:
            return plan.has_same_outputs and not plan.pages_to_read(plan.stored["total_pages"])
        except InvalidInput:
            # It has no such pages, which its reading will say.
            return False

    def has_its_values(self, plan: Plan) -> bool:
        """Whether a stored extraction need not be read again."""
        is_whole = bool(plan.stored.get("complete")) and plan.is_reusable
        return is_whole and (plan.keeps_document or plan.stored["options"].get("pages") == self.options.get("pages"))


def _beside_its_container(folder: Path, name: str) -> str:
    """Where results are written among their sources, a zip file is in the way of a folder of its name."""
    steps = name.split("/")
    for index in range(len(steps) - 1):
        steps[index] += ".contents" if os.path.isfile(folder.joinpath(*steps[: index + 1])) else ""
    return "/".join(steps)
