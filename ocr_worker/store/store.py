"""An output folder, on a disk or in a bucket. It replaces only what it wrote, and copies anything else first."""

import functools
import itertools
import json
import os
import threading
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ocr_worker.inputs.names import printable
from ocr_worker.output.stored import read_versioned
from ocr_worker.sources.s3 import S3, is_s3
from ocr_worker.store.backend import MANIFESTS, STATE, Backend
from ocr_worker.store.bucket import BucketPrefix
from ocr_worker.store.disk import Disk, folder_above
from ocr_worker.store.manifest import Manifest, Output, digest_of, id_of

COPIES = ".replaced"
# Beside files of ours that lie in no output folder. Under the usual name, it would make their folder pass for one.
_STATE_OF_LOOSE_FILES = ".ocr-worker-files"
# A manifest stands there while its files are being replaced.
_HALF_WRITTEN = "half-written"
Say = Callable[[str], None]


class Store:
    def __init__(self, backend: Backend, say: Say, state: str = STATE) -> None:
        """`say` is told of each copy that is kept."""
        self.backend, self.say, self._state = backend, say, state
        self._copies, self._copied, self._copying = _new_copies_folder(), set[str](), threading.Lock()

    @staticmethod
    def at(address: str | Path, s3: S3, say: Say) -> "Store":
        return Store(BucketPrefix(str(address), s3) if is_s3(address) else Disk(Path(address)), say)

    @staticmethod
    def around(path: Path, say: Say) -> tuple["Store", str]:
        """The store of any local file or folder, and its name there."""
        path = Path(os.path.abspath(path))
        if top := folder_above(path):
            return Store(Disk(top), say), "/".join(path.relative_to(top).parts)
        top, name = (path, "") if path.is_dir() else (path.parent, path.name)
        return Store(Disk(top, _STATE_OF_LOOSE_FILES), say, _STATE_OF_LOOSE_FILES), name

    @property
    def path(self) -> Path | None:
        """None for a bucket."""
        return self.backend.path if isinstance(self.backend, Disk) else None

    def has(self, name: str) -> bool:
        return self.backend.version(name) is not None

    def read_json(self, name: str) -> dict[str, Any]:
        """Empty if the file is missing or damaged."""
        return read_versioned(self.backend.read(name), self.backend.address + printable(name))

    def read_each(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        """Only a few files are in memory at a time."""
        left, at_once = iter(names), self.backend.parallel_reads
        with ThreadPoolExecutor(at_once) as threads:
            while some := list(itertools.islice(left, 4 * at_once)):
                yield from zip(some, threads.map(self.backend.read, some), strict=True)

    @functools.cached_property
    def parts(self) -> dict[str, list[str]]:
        """By a document's id: the files with the pages that its jobs have read, until its result is saved."""
        found = defaultdict(list)
        for name in self.backend.names(STATE):
            if len(steps := name.split("/")) == 4:
                # On a disk, format 1 had the id first.
                found[steps[2] if steps[1] == "parts" else steps[1]].append(name)
        return found

    def is_half_written(self, owner: str) -> bool:
        return self.has(self.state_of(_HALF_WRITTEN, owner))

    def manifest(self, owner: str) -> Manifest | None:
        """`owner` is the name of a document's result, or of a file that belongs to no document."""
        name = self.state_of(_HALF_WRITTEN, owner) if self.is_half_written(owner) else self.state_of(MANIFESTS, owner)
        try:
            return Manifest.model_validate(content) if (content := self.read_json(name)) else None
        except ValidationError:
            return None

    def write_files(
        self,
        owner: str,
        manifest: Manifest,
        files: Mapping[str, bytes | Path],
        made_from: str,
        *,
        staying: Collection[str] = (),
        copy_because: str = "",
        copies_in: "Store | None" = None,
    ) -> Manifest:
        """Writes them in their order, and deletes the manifest's other files, except those that are `staying`.

        A file that would be written as it was last time is left alone, with any edit that it has had since.
        """
        new = {name: Output(sha256=digest_of(content), made_from=made_from) for name, content in files.items()}
        held = {name: manifest.files.get(name, Output()) for name in (*files, *manifest.files) if self.has(name)}
        is_as_before = not (copy_because or manifest.being_written)
        changed = [name for name in files if not (is_as_before and held.get(name, Output()).sha256 == new[name].sha256)]
        gone = [name for name in held if name not in files and name not in staying]
        replaced = [name for name in (*changed, *gone) if name in held]
        reasons = {name: copy_because or self.backup_reason(name, manifest, new.get(name)) for name in replaced}
        for reason in filter(None, dict.fromkeys(reasons.values())):
            (copies_in or self)._keep_copies(self, [name for name in replaced if reasons[name] == reason], reason)
        if replaced:
            being_written = [*manifest.being_written, *(new[name].sha256 for name in changed)]
            listed = dict.fromkeys(files, Output()) | manifest.files
            self._save(
                self.state_of(_HALF_WRITTEN, owner), manifest.with_values(files=listed, being_written=being_written)
            )
        for name in changed:
            self.backend.write(name, files[name])
        for name in gone:
            self.backend.delete(name)
        kept = {name: each for name, each in manifest.files.items() if name in staying}
        self._save(self.state_of(MANIFESTS, owner), manifest := Manifest(files=kept | new, shows=manifest.shows))
        if self.is_half_written(owner):
            self.backend.delete(self.state_of(_HALF_WRITTEN, owner))
        return manifest

    def write_file(self, name: str, content: bytes | Path, made_from: str = "") -> None:
        """For a file that belongs to no document."""
        with self.backend.locked():
            self.write_files(name, self.manifest(name) or Manifest(), {name: content}, made_from)

    def is_made_from(self, name: str, made_from: str) -> bool:
        """Whether writing that file again would only undo a person's edits."""
        output = self.has(name) and (self.manifest(name) or Manifest()).files.get(name)
        return bool(output and output.made_from == made_from)

    def backup_reason(self, name: str, manifest: Manifest, new: Output | None = None) -> str:
        """Empty if the file is as we wrote it, or as we are about to."""
        ours = manifest.files.get(name, Output()).sha256
        if self.backend.digest(name) in (None, ours, new and new.sha256, *manifest.being_written):
            return ""
        return "it was edited" if ours else "it may have been edited"

    def _keep_copies(self, origin: "Store", names: list[str], reason: str) -> None:
        """A copy never takes the place of an earlier one."""
        with self._copying:
            if not self._copied.isdisjoint(names):
                self._copies, self._copied = _new_copies_folder(), set()
            self._copied.update(names)
            place = self._copies
        for name in names:
            if origin is self:
                self.backend.copy(name, f"{place}/{name}")
            else:
                self.backend.write(f"{place}/{name}", origin.backend.read(name) or b"")
        first, more = min(names, key=len), f" with {len(names) - 1} more" * (len(names) > 1)
        self.say(f"replaced: {printable(first)}: {reason}, so a copy{more} is kept in {self.backend.address}{place}.")

    def _save(self, name: str, manifest: Manifest) -> None:
        # With escapes, because a file's name need not be UTF-8.
        self.backend.write(name, json.dumps(manifest.model_dump()).encode())

    def state_of(self, kind: str, owner: str) -> str:
        return f"{self._state}/{kind}/{id_of(owner)}.json"


def _new_copies_folder() -> str:
    return f"{COPIES}/{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:8]}"
