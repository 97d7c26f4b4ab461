"""One document in a store: its result, its other files, its corrections, and the pages of its unfinished jobs."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from pydantic import ValidationError

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.output.corrections import Correction, Corrections
from ocr_worker.output.schema import Model, Result, present
from ocr_worker.output.stored import FORMAT_VERSION, Provenance, StoredResult
from ocr_worker.output.upgrade import load_result
from ocr_worker.store.backend import STATE
from ocr_worker.store.manifest import Manifest, changes_digest, digest_of, id_of
from ocr_worker.store.names import is_inside, result_name
from ocr_worker.store.store import Store
from ocr_worker.store.upgrade import document_manifest, record_name
from ocr_worker.wire import encode


class _Log(Model):
    format_version: int
    corrections: Corrections


class StoredDocument:
    def __init__(self, store: Store, name: str, task: str, digest: str | None = None) -> None:
        """`digest` is that of the source as it is now. Without it, the stored result is taken to be for that source."""
        self.store, self.name, self.task, self.result_name = store, name, task, result_name(name, task)
        self._id = id_of(self.result_name)
        # What lies under its name, which may be of other content.
        self.held = load_result(store.read_json(self.result_name)) if store.has(self.result_name) else None
        self.digest = digest or (self.held.provenance.sha256 if self.held else "")
        is_ours = self.held and self.held.task == task and self.digest and self.held.provenance.sha256 == self.digest
        self.stored = self.held if is_ours and self.digest.isalnum() else None
        # The document whose result it has, under a former name.
        self._origin = self
        self._manifest: Manifest | None = None
        self.log_name = log_name(self.digest, task)
        self.corrections = self._logged = self._read_log()

    def take_over(self, earlier: "StoredDocument") -> None:
        """The result of the same content, from before its source was renamed. It is not written until it is saved."""
        self._origin, self.stored, self.corrections = earlier, earlier.stored, earlier.corrections

    @property
    def manifest(self) -> Manifest:
        if self._manifest is None:
            store, owner = self.store, self.result_name
            may_have_one = store.has(owner) or store.has(f"{self.name}.md")
            found = (may_have_one and store.manifest(owner)) or document_manifest(store, self.name, owner, self.held)
            parent = PurePosixPath(self.name).parent
            own = {
                name: each
                for name, each in found.files.items()
                if is_inside(name) and parent in PurePosixPath(name).parents
            }
            self._manifest = found.with_values(files=own)
        return self._manifest

    @property
    def is_stale(self) -> bool:
        """Whether one of its files is half replaced, or does not show the corrections as they are now."""
        if not self.stored or self._origin is not self or self.manifest.being_written:
            return True
        is_current = {each.made_from for each in self.manifest.files.values()} == {changes_digest(self.corrections)}
        return not is_current or self.stored.provenance.corrections != self._logged

    @property
    def is_whole(self) -> bool:
        """All its files are there, and none is stale."""
        return not self.is_stale and all(map(self.store.has, self.manifest.files))

    def as_read(self) -> Result:
        """The stored result before its corrections. One that was edited by hand is taken as it is."""
        origin = self._origin
        assert origin.stored
        if origin.stored.provenance.corrections and not self.store.backup_reason(origin.result_name, origin.manifest):
            return (load_result(self.store.read_json(origin._as_read_name)) or origin.stored).result
        return origin.stored.result

    def figure_name(self, link: str) -> str:
        return str(PurePosixPath(self._origin.name).parent / link)

    def set_corrections(self, corrections: Sequence[Correction]) -> None:
        """They are stored when this returns. The result follows when it is next saved."""
        with self.store.backend.locked():
            if self.store.has(self.log_name) and self._read_log() != self._logged:
                raise InvalidInput("another command has just corrected this document. Try again.")
            log = _Log(format_version=FORMAT_VERSION, corrections=list(corrections))
            self.store.backend.write(self.log_name, encode(log.as_json()))
        self.corrections = self._logged = list(corrections)

    @property
    def has_parts(self) -> bool:
        return bool(self.store.parts.get(self._id))

    def parts(self) -> Iterator[tuple[str, StoredResult]]:
        """What jobs have read since the result was last saved, each with the name of its file."""
        loaded = ((name, load_result(self.store.read_json(name))) for name in self.store.parts.get(self._id, ()))
        return ((name, part) for name, part in loaded if part)

    def add_part(self, part: StoredResult) -> None:
        self.store.parts[self._id].append(name := f"{STATE}/parts/{self._id}/{uuid.uuid4().hex}.json")
        self.store.backend.write(name, part.as_bytes())

    def save(
        self,
        provenance: Provenance,
        result: Result,
        other_files: Mapping[str, bytes],
        as_read: Result | None,
        *,
        keeps_other_files: bool = False,
        copy_because: str = "",
    ) -> None:
        """`as_read` is the result before its corrections, if it has any. The result's own file is written last.

        With `keeps_other_files`, those that could not be made this time stay as they are.
        """
        if self.held and not self.stored and self.held.provenance.source not in ("", provenance.source):
            copy_because = "it came from another file of the same name"
        if self.corrections != self._logged:
            # Their anchors are from the reading that is about to be replaced.
            self.set_corrections(self.corrections)
        if as_read:
            self.store.backend.write(self._as_read_name, StoredResult(Provenance(), as_read).as_bytes())
        staying = [name for name in self.manifest.files if keeps_other_files and name != self.result_name]
        names = (name for name in dict.fromkeys([*other_files, *staying]) if name.startswith(self.name))
        provenance = provenance.with_values(
            format_version=FORMAT_VERSION,
            sha256=self.digest,
            endings=[name.removeprefix(self.name) for name in names],
            **present(former_names=self._former_names() or None, corrections=self.corrections or None),
        )
        stored = StoredResult(provenance, result)
        self._manifest = self.store.write_files(
            self.result_name,
            self.manifest,
            {**other_files, self.result_name: stored.as_bytes()},
            changes_digest(self.corrections),
            staying=staying,
            copy_because=copy_because,
        )
        self.held, self.stored, self._origin = stored, stored, self
        for name in (*self.store.parts.pop(self._id, ()), *filter(self.store.has, [record_name(self.result_name)])):
            self.store.backend.delete(name)

    @property
    def _as_read_name(self) -> str:
        return f"{STATE}/{self._id}/as-read.json"

    def _former_names(self) -> list[str]:
        names = self.stored.provenance.former_names if self.stored else []
        return names if self._origin is self else [*names, printable(self._origin.name)]

    def _read_log(self) -> list[Correction]:
        """A result lists its corrections too, which serves where the state was lost."""
        if not self.digest.isalnum() or not self.store.has(self.log_name):
            return self.stored.provenance.corrections if self.stored else []
        try:
            return _Log.model_validate(self.store.read_json(self.log_name)).corrections
        except ValidationError:
            place = self.store.backend.address + self.log_name
            raise InvalidInput(f"{place} is damaged. Mend it, or delete it with its corrections.") from None


def log_name(digest: str, task: str) -> str:
    """Corrections go by the document's content, so they go on to apply when the source is renamed."""
    return f"{STATE}/corrections/{digest}.{task}.json"


def files_version(store: Store, name: str, task: str, digest: str, endings: Sequence[str]) -> str:
    """It changes with a document's result and its corrections, and when a file is lost. No file is read for it."""
    result = result_name(name, task)
    versions = [store.backend.version(each) for each in (result, log_name(digest, task))]
    is_whole = all(store.has(name + each) for each in endings) and not store.is_half_written(result)
    return digest_of(encode([versions, is_whole]))[:16]
