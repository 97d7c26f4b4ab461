"""One document's files in an output folder, and the state that tells whether they are as we wrote them."""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from ocr_worker.batch.corrections.log import Correction, CorrectionLog
from ocr_worker.batch.corrections.upgrade import upgraded
from ocr_worker.batch.folder import STATE, Folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.older_formats import (
    FORMAT_VERSION,
    first_identity,
    is_unedited_markdown,
    read_stored,
    result_name,
)
from ocr_worker.batch.parts import part_file, usable_parts
from ocr_worker.batch.recipes import Recipe
from ocr_worker.errors import InvalidInput
from ocr_worker.export.rebuild import rebuild
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.runtime.files import write_atomically
from ocr_worker.wire import Json, encode

_AS_READ = "as-read.json"


class Entry:
    def __init__(self, folder: Folder, name: str, task: str, source: str, digest: str) -> None:
        self._folder, self.name, self._task, self.source, self.digest = folder, name, task, source, digest
        self._result_name = result_name(name, task)
        self.path = folder.path / self._result_name
        self._state = folder.path / STATE / _sha256(os.fsencode(self._result_name))[:24]
        self._record, self._result = read_stored(self._state / "record.json"), read_stored(self.path)
        self._taken_over: Entry | None = None
        self._figures = self.path.parent
        self._log = CorrectionLog(folder.path, task, digest)
        own = self._result if self._result.get("sha256") == digest else {}
        self._logged = self._log.read(own)
        self.corrections = upgraded(self._logged, own, self.as_read, self._log.written_at) if own else self._logged

    def set_corrections(self, corrections: Sequence[Correction]) -> None:
        """They are on disk when this returns. The result follows when it is next saved."""
        if not self._log.replace(self._logged, corrections):
            raise InvalidInput("another command has just corrected this document. Try again.")
        self.corrections = self._logged = list(corrections)

    @property
    def log_path(self) -> Path:
        return self._log.path

    @property
    def is_up_to_date(self) -> bool:
        """All its files were written, and with the corrections as they are now."""
        return self.shows_its_corrections and bool(self._record.get("key"))

    @property
    def shows_its_corrections(self) -> bool:
        return bool(self._result.get("corrections", []) == [each.as_json() for each in self.corrections])

    def as_read(self) -> Json:
        """The stored result before its corrections. One that was edited by hand is taken as it is."""
        if self._taken_over:
            return self._taken_over.as_read()
        has_original = "corrections" in self._result and not self._why_kept(self._result_name, self.path.read_bytes())
        return (read_stored(self._state / _AS_READ) if has_original else {}) or self._result

    def stored(self) -> Json | None:
        """The result, if it is for this content, and no edit has spoilt it."""
        if self._taken_over:
            return self._taken_over.stored()
        if not self._record or self._result.get("sha256") != self.digest:
            return None
        if self._task == "parse" and self._why_kept(self._result_name, self.path.read_bytes()):
            try:
                rebuild(self._result)
            except (LookupError, TypeError, ValueError, AttributeError):
                return None
        needed = {"complete", "warnings", "usage", "options", "total_pages" if self._task == "parse" else "data"}
        return self._result if needed <= self._result.keys() else None

    @property
    def has_all_files(self) -> bool:
        is_whole = bool(self._record.get("key")) and not self._taken_over
        return is_whole and all((self._folder.path / name).is_file() for name in self._record["files"])

    @property
    def may_have_parts(self) -> bool:
        return self._state.is_dir()

    def has_figure(self, link: str) -> bool:
        return (self._figures / link).is_file()

    def figure(self, link: str) -> bytes | None:
        return (self._figures / link).read_bytes() if self.has_figure(link) else None

    def take_over(self, earlier: "Entry") -> None:
        """The result of the same content, from before its source was renamed. It is not written until it is saved."""
        self._taken_over, self._figures, self.corrections = earlier, earlier.path.parent, earlier.corrections

    @property
    def is_taken_over(self) -> bool:
        return self._taken_over is not None

    def parts(self, recipe: Recipe) -> list[Reading]:
        """What jobs have read for this content and recipe, since the result was last saved."""
        stored = {path: read_stored(path) for path in sorted(self._state.glob("*/*.json"))}
        # Earlier releases told a part's recipe only by the name of its folder.
        own = {self._key(each) for each in (first_identity(recipe.options), _identity(recipe))}
        older = [each for path, each in stored.items() if each and "sha256" not in each and path.parent.name in own]
        return [*map(rebuild, older), *usable_parts(stored.values(), self.digest, recipe)]

    def add_part(self, recipe: Recipe, options: ParseFields, part: Reading) -> None:
        path = self._state / self._key(_identity(recipe)) / f"{uuid.uuid4().hex}.json"
        write_atomically(path, part_file(part, options, self.digest, recipe))

    def save(
        self,
        about: Json,
        result: Json,
        other_files: Mapping[str, bytes],
        as_read: Json | None,
        *,
        keep_copy_because: str = "",
        outdated: Sequence[str] = (),
    ) -> None:
        """`about` says how the result was read, and `as_read` is the result before its corrections, if it has any.

        `outdated` are files that could not be made this time. They stay, and the document counts as not done.
        """
        head = {"format_version": FORMAT_VERSION, "source": self.source, "sha256": self.digest}
        if former_names := self._former_names():
            head["former_names"] = former_names
        if self.corrections != self._logged:
            # Their anchors are from the reading that is about to be replaced.
            self._log.replace(self._logged, self.corrections)
        corrections = {"corrections": [each.as_json() for each in self.corrections]} if self.corrections else {}
        files = {**other_files, self._result_name: encode(head | about | result | corrections)}
        digests = {name: _sha256(data) for name, data in files.items()}
        if self._result.get("source", self.source) != self.source and self._result.get("sha256") != self.digest:
            keep_copy_because = "it came from another file of the same name"
        # A file that would be written as it was last time is left alone, with any edit that it has had since.
        changed = [name for name in files if not self._is_as_before(name, digests[name]) or keep_copy_because]
        stale = [
            name for name in self._record.get("files", ()) if name not in (*files, *outdated) and self._is_own(name)
        ]
        self._keep_copies([*changed, *stale], files, keep_copy_because)

        # With no key, a document that is half rewritten counts as not done. Its old and new files are both ours.
        self._write_record("", [*files, *stale], self._record.get("digests"), [digests[name] for name in changed])
        if as_read:
            write_atomically(self._state / _AS_READ, encode(as_read | {"format_version": FORMAT_VERSION}))
        for name in changed:
            write_atomically(self._folder.path / name, files[name])
        for name in stale:
            (self._folder.path / name).unlink(missing_ok=True)
        digests |= {name: digest for name, digest in self._record.get("digests", {}).items() if name in outdated}
        self._write_record("" if outdated else self._key(about["options"]), [*files, *outdated], digests, ())
        for parts in filter(Path.is_dir, self._state.iterdir()):
            shutil.rmtree(parts)

    def _former_names(self) -> list[str]:
        if earlier := self._taken_over:
            return [*earlier._former_names(), printable(earlier.name)]
        return list(self._result.get("former_names", ())) if self._result.get("sha256") == self.digest else []

    def _is_as_before(self, name: str, digest: str) -> bool:
        was_written = self._record.get("key") and self._record.get("digests", {}).get(name) == digest
        return bool(was_written) and (self._folder.path / name).is_file()

    def _is_own(self, name: str) -> bool:
        """An edited record must not make us delete other files."""
        parent = Path(self.name).parent
        return Path(name).is_relative_to(parent) and ".." not in Path(name).parts and not Path(name).is_absolute()

    def _keep_copies(self, names: Iterable[str], new: Mapping[str, bytes], reason_for_all: str) -> None:
        kept = {}
        for name in names:
            if (path := self._folder.path / name).is_file():
                data = path.read_bytes()
                if reason := reason_for_all or (data != new.get(name) and self._why_kept(name, data)):
                    kept[name] = reason
        self._folder.keep_copies(kept)

    def _why_kept(self, name: str, data: bytes) -> str | None:
        """None if the file is as we wrote it."""
        digests = self._record.get("digests") or {}
        if _sha256(data) in (digests.get(name), *self._record.get("being_written", ())):
            return None
        if name in digests:
            return "it was edited"
        return None if is_unedited_markdown(data, self._result) else "it may have been edited"

    def _write_record(self, key: str, files: Iterable[str], digests: Json | None, being_written: Iterable[str]) -> None:
        record = {"key": key, "files": list(files), "digests": digests or {}, "being_written": list(being_written)}
        write_atomically(self._state / "record.json", json.dumps({"format_version": FORMAT_VERSION} | record).encode())

    def _key(self, options: object) -> str:
        return _sha256(json.dumps([self.digest, options], sort_keys=True).encode())


def _identity(recipe: Recipe) -> object:
    return [recipe.reading_options(), recipe.settings]


def _sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
