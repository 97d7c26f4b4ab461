"""One run over some files and folders: what it was asked, and each document's place and plan in it."""

import asyncio
import functools
import hashlib
import json
import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeVar

from ocr_worker.batch.account import Account
from ocr_worker.batch.plan import Plan
from ocr_worker.batch.recipes import Recipe, as_stored
from ocr_worker.batch.shards import Shard
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput
from ocr_worker.export.exports import wanted_exports
from ocr_worker.inputs.listing import Input, find_inputs, read_list
from ocr_worker.inputs.names import check_scheme, is_gone, stored_address
from ocr_worker.model.results import Reading
from ocr_worker.options import ExtractFields, JobFields, ParseFields
from ocr_worker.output.reader import reading_of
from ocr_worker.output.schema import ParseResult
from ocr_worker.results.files import pages_with_lost_figures
from ocr_worker.results.opening import open_document
from ocr_worker.results.tables import check_table_path
from ocr_worker.runtime.listener import Listener
from ocr_worker.settings import DEFAULT_MODEL, load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.s3 import S3, is_s3
from ocr_worker.store.disk import check_can_write
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.names import result_name
from ocr_worker.store.store import Store
from ocr_worker.store.upgrade import is_part_for, name_without_report
from ocr_worker.tasks.extract.spec import ExtractSpec, read_spec
from ocr_worker.wire import Json

_Fields = TypeVar("_Fields", ParseFields, ExtractFields)


@dataclass
class Run:
    """Making one checks what it is given, and finds the files. It raises InvalidInput before anything is read."""

    task: str
    inputs: Sequence[str]
    # A folder, or an s3:// prefix.
    output: Path | str | None
    # The job's fields, in the form in which a result stores them.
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
        self._specs: dict[str, ExtractSpec] = {}
        self._typed: dict[str, JobFields] = {}
        self.options = self._checked_options()
        for flag, path in (("--csv", self.csv), ("--xlsx", self.xlsx)):
            if path:
                check_table_path(path, flag)
        self.share = Shard.read(self.shard) if self.shard is not None else None
        self.s3 = S3(Bucket.from_settings(load_settings(deployed=False)))
        self.store = self._open_store()
        self._listed = read_list(self.from_list) if self.from_list else []
        place = (self.store.path or self.store.backend.address) if self.store else None
        self.found = find_inputs(self.inputs, place, self.exclude, self.s3, self.share and self.share.has, self._listed)
        self._names = Counter(each.name.casefold() for each in self.found.inputs)

    @property
    def uses_s3(self) -> bool:
        return any(map(is_s3, (self.output, *self.inputs)))

    def _open_store(self) -> Store | None:
        if not self.output:
            return None
        check_scheme(address := os.fspath(self.output), "s3")
        if not is_s3(address):
            check_can_write(Path(address), "-o")
        return Store.at(address, self.s3, self.listener.notice)

    def _checked_options(self) -> Json:
        kind: type[JobFields] = ParseFields if self.task == "parse" else ExtractFields
        flags = (name for name, each in kind.options().items() if each.help is not None)
        if unknown := self.options.keys() - {*flags, *(["schema"] if self.task == "extract" else [])}:
            raise InvalidInput(f"{self.task} has no option {min(unknown)!r} for a folder.")
        self.fields = fields = kind.read(self.options)
        options = as_stored(self.options, fields)
        if not isinstance(fields, ParseFields):
            self.spec_of(options)
            return _with_its_rules_apart(options)
        if fields.chunks and fields.chunks.count_tokens:
            raise InvalidInput('a folder cannot store the function in "count_tokens". Give "max_chars".')
        wanted_exports(fields)
        # A result names "headers_footers", because its default has not always been the same.
        figures = bool(self.output) and options.get("figures", True)
        return options | {"figures": figures, "headers_footers": fields.headers_footers}

    def fields_of(self, kind: type[_Fields], options: Json) -> _Fields:
        """A recipe's options, typed and with this run's password. Nearly all documents have the same."""
        if (key := repr(options)) not in self._typed:
            own = {name: value for name, value in options.items() if name != "model"}
            self._typed[key] = kind.read(own | {"password": self.fields.password})
        fields = self._typed[key]
        assert isinstance(fields, kind)
        return fields

    def spec_of(self, options: Json) -> ExtractSpec:
        if (key := repr(options)) not in self._specs:
            self._specs[key] = read_spec(self.fields_of(ExtractFields, options))
        return self._specs[key]

    async def set_up(self, session: Session, *, asks_a_server: bool) -> None:
        """Adds what depends on the engine, and on what the store holds by now."""
        # The endpoint, or the local model.
        self.engine, self.account, self.deployment, settings = session.target.name, None, None, None
        if self.store:
            await asyncio.to_thread(self.store.backend.take_stock)
            self.account = Account(self.store, self.task, [*self.inputs, *self._listed], self.share)
            last = self.account.earlier.run
            settings = last.settings if last and last.engine == self.engine else None
            if session.is_local or asks_a_server:
                self.deployment = await session.target.deployment()
                if not (settings and self.deployment and last and self.deployment == last.deployment):
                    settings = await session.target.reading_settings()
        # What the CPU try-out read must not pass for GLM-OCR's work in a later run.
        model = {"model": self.engine} if session.is_local and self.engine != DEFAULT_MODEL else {}
        self.recipe = Recipe(self.options | model, settings)
        options = {name: each for name, each in self.recipe.options.items() if name != "password"}
        self._asked = json.dumps([self.task, options, settings, list(self.exclude)], sort_keys=True)

    def stamp_of(self, outermost: Input) -> str:
        """The same only for the same file, asked for in the same way. Empty where the file's own is not known."""
        text = f"{outermost.address} {outermost.stamp} {outermost.is_named} {self._asked}".encode(errors="replace")
        return hashlib.sha256(text).hexdigest()[:20] if outermost.stamp and not outermost.only else ""

    def placed(self, document: Input) -> Input:
        """Under the name that an earlier run gave it, which may have started from a folder higher up."""
        if not self.store or not self.account:
            return document
        depth = document.name.count("/") + 1
        if row := self.account.rows_by_source.get(stored_address(document.address)):
            name = row.name_in_store
            name = name if name and name.count("/") + 1 >= depth and self._is_free(name) else None
        else:
            name = name_without_report(self.store, self.task, document.address, depth, self._is_free)
        name = name or _beside_its_container(self.store, document.name)
        return document if name == document.name else replace(document, name=name)

    def _is_free(self, name: str) -> bool:
        return not self._names[name.casefold()]

    def has_a_result(self, document: Input) -> bool:
        return bool(self.store and self.store.has(result_name(document.name, self.task)))

    def plan(self, document: Input, digest: str | None) -> tuple[StoredDocument | None, Plan]:
        """Without a `digest`, the stored result is taken to be for this document."""
        stored = open_document(self.store, document.name, self.task, digest) if self.store else None
        if stored and not self.has_a_result(document) and (former := self._orphaned_results.get(stored.digest)):
            stored.take_over(open_document(stored.store, former, self.task, digest))
        return stored, Plan(
            self.recipe, stored.stored if stored else None, is_named=document.is_named, again=self.again
        )

    @functools.cached_property
    def _orphaned_results(self) -> dict[str, str]:
        """By digest: the names of the results whose source is no longer there, perhaps because it was renamed."""
        assert self.store and self.account
        return {
            row.sha256 or self.store.read_json(result_name(name, self.task)).get("sha256", ""): name
            for row in self.account.rows.values()
            if row.pages and (name := row.name_in_store) and is_gone(row.container or row.source)
        }

    def parts(self, stored: StoredDocument, recipe: Recipe) -> list[Reading]:
        """What jobs have read of this content, and in this way, since its result was last saved."""
        return [
            reading_of(part.result)
            for name, part in stored.parts()
            if isinstance(part.result, ParseResult)
            if (
                part.provenance.sha256 == stored.digest
                and Recipe(part.provenance.options, part.provenance.settings).can_be_reused_for(recipe)
            )
            or is_part_for(name, stored.digest, recipe.options, recipe.reading_options(), recipe.settings)
        ]

    def pages_to_read(self, stored: StoredDocument | None, plan: Plan, total: int) -> list[int]:
        damaged = pages_with_lost_figures(stored) if stored and plan.stored and plan.options.get("figures") else ()
        return plan.pages_to_read(self.fields.pages, total, damaged)

    def is_done(self, stored: StoredDocument | None, plan: Plan) -> bool:
        """Whether there is nothing to read or to write."""
        if not stored or not plan.stored or not plan.stored.result.complete or not stored.is_whole:
            return False
        if self.task == "extract":
            earlier = plan.stored.provenance.options
            has_same_rules = earlier.get("checks", []) == self.options.get("checks", [])
            has_the_order = self.options.get("date_order") in (None, earlier.get("date_order"))
            return has_same_rules and has_the_order and self.has_its_values(plan)
        try:
            return plan.has_same_outputs and not plan.pages_to_read(self.fields.pages, plan.stored.result.total_pages)
        except InvalidInput:
            # It has no such pages, which its reading will say.
            return False

    def has_its_values(self, plan: Plan) -> bool:
        """Whether a stored extraction need not be read again."""
        if not plan.stored or not plan.stored.result.complete or not plan.is_reusable:
            return False
        # Its values no longer show which dates the earlier order has settled.
        if plan.stored.provenance.options.get("date_order") not in (None, plan.wanted_options.get("date_order")):
            return False
        return plan.keeps_document or plan.stored.provenance.options.get("pages") == self.options.get("pages")


def _with_its_rules_apart(options: Json) -> Json:
    """Another schema means another reading, and other rules need none."""
    if not isinstance(schema := options["schema"], dict) or "x-checks" not in schema:
        return options
    rest = {key: value for key, value in schema.items() if key != "x-checks"}
    return options | {"schema": rest, "checks": [*schema["x-checks"], *options.get("checks", ())]}


def _beside_its_container(store: Store, name: str) -> str:
    """Where results are written among their sources, a zip file is in the way of a folder of its name."""
    steps = name.split("/")
    for index in range(len(steps) - 1):
        steps[index] += ".contents" * bool(store.path and store.has("/".join(steps[: index + 1])))
    return "/".join(steps)
