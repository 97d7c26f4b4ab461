"""An output folder that is a prefix in a bucket. It keeps no state but its reports and its unfinished documents' pages.

A document's JSON is written last, and names its other files. So a result is whole or absent.
"""

import contextlib
import functools
import hashlib
import itertools
import os
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import PurePosixPath

from ocr_worker.batch.corrections.log import Correction
from ocr_worker.batch.corrections.upgrade import upgraded
from ocr_worker.batch.folder import STATE, copies_notice, new_copies_folder
from ocr_worker.batch.names import printable
from ocr_worker.batch.older_formats import FORMAT_VERSION, is_unedited_markdown, parse_stored, result_name
from ocr_worker.batch.parts import part_file, usable_parts
from ocr_worker.batch.recipes import Recipe
from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.model.results import Reading
from ocr_worker.options import ParseFields
from ocr_worker.sources.s3 import S3, split_address
from ocr_worker.wire import Json, encode

_PARTS = f"{STATE}/parts/"
_DOWNLOADS = 16


class BucketFolder:
    def __init__(self, address: str, s3: S3, say: Callable[[str], None]) -> None:
        (bucket, key), self._say = split_address(address), say
        self.address, self._s3 = f"s3://{bucket}/{key.rstrip('/')}".rstrip("/") + "/", s3
        # Hashes, because a corpus has millions of names.
        self._present: set[int] = set()
        self.parts: dict[str, list[str]] = defaultdict(list)

    def __str__(self) -> str:
        return self.address

    @contextlib.contextmanager
    def in_use(self, share: str = "") -> Iterator[None]:
        """There is no lock. A trial write shows at once if the results could not be kept."""
        try:
            self.write(trial := f"{STATE}/trial-{share}", b"")
            self.delete(trial)
        except WorkerError as error:
            raise InvalidInput(f"-o: {error}") from None
        yield

    def take_stock(self) -> None:
        for name in self.names():
            self._present.add(hash(name))
            if name.startswith(_PARTS):
                self.parts[name.rpartition("/")[0]].append(name)

    def names(self) -> Iterator[str]:
        start = len(split_address(self.address)[1])
        return (each.key[start:] for each in self._s3.listing(self.address))

    def results(self, ending: str) -> Iterator[tuple[str, bytes]]:
        """The name and the content of each object that may be a result with this ending."""
        names = (
            each for each in self.names() if each.endswith(ending) and each != "report.json" and "/." not in f"/{each}"
        )
        with ThreadPoolExecutor(_DOWNLOADS) as threads:
            while some := list(itertools.islice(names, 4 * _DOWNLOADS)):
                yield from ((name, data) for name, data in zip(some, threads.map(self.read, some), strict=True) if data)

    def has(self, name: str) -> bool:
        """As of `take_stock`."""
        return hash(_key(name)) in self._present

    def read(self, name: str) -> bytes | None:
        return self._s3.get(self.address + _key(name))

    def write(self, name: str, data: bytes) -> None:
        self._s3.put(self.address + _key(name), data)

    def delete(self, name: str) -> None:
        self._s3.delete(self.address + _key(name))

    def versions(self, folder: str) -> dict[str, object]:
        return {
            f"{folder}/{each.key.rpartition('/')[2]}": each.etag
            for each in self._s3.listing(f"{self.address}{folder}/")
        }

    def replace(self, name: str, data: bytes, is_unedited: Callable[[bytes], bool]) -> None:
        """For an object that belongs to no single document."""
        self.keep_edits({name: is_unedited})
        self.write(name, data)

    def keep_edits(self, names: Mapping[str, Callable[[bytes], bool] | None]) -> None:
        """Copies those that are not as we wrote them. A name's function may clear an object by its content."""
        edited = [
            name
            for name, is_unedited in names.items()
            if self._s3.may_be_edited(self.address + _key(name))
            and not (is_unedited and is_unedited(self.read(name) or b""))
        ]
        self.keep_copies(edited, "it may have been edited")

    def keep_copies(self, names: Sequence[str], reason: str) -> None:
        place = self.address + new_copies_folder()
        for name in names:
            self._s3.copy(self.address + _key(name), f"{place}/{_key(name)}")
        if names:
            self._say(copies_notice(min(names, key=len), reason, len(names), place))


def _key(name: str) -> str:
    return name if name.isascii() else printable(os.fsencode(name).decode(errors="surrogateescape"))


class BucketEntry:
    """One document's objects. It has the methods of an `Entry`."""

    shows_its_corrections = True

    def __init__(self, folder: BucketFolder, name: str, task: str, source: str, digest: str | None) -> None:
        """Without a `digest`, it is that of the stored result."""
        self._folder, self.name, self.source, self._result_name = folder, name, source, result_name(name, task)
        self._result = (
            parse_stored(folder.read(self._result_name), self._result_name) if folder.has(self._result_name) else {}
        )
        self.digest: str = digest or self._result.get("sha256", "")
        self._parts = _PARTS + hashlib.sha256(os.fsencode(self._result_name)).hexdigest()[:24]
        listed = map(Correction.from_json, (self.stored() or {}).get("corrections", ()))
        self.corrections = upgraded(list(listed), self._result, self.as_read)

    def stored(self) -> Json | None:
        is_ours = {"complete", "warnings", "usage", "options"} <= self._result.keys()
        return self._result if is_ours and self._result.get("sha256") == self.digest else None

    def as_read(self) -> Json:
        return self._result

    @property
    def has_all_files(self) -> bool:
        return all(map(self._folder.has, self._other_files()))

    @property
    def may_have_parts(self) -> bool:
        return self._parts in self._folder.parts

    def has_figure(self, link: str) -> bool:
        return self._folder.has(str(PurePosixPath(self.name).parent / link))

    def figure(self, link: str) -> bytes | None:
        return self._folder.read(str(PurePosixPath(self.name).parent / link))

    def parts(self, recipe: Recipe) -> list[Reading]:
        stored = (parse_stored(self._folder.read(name), name) for name in self._folder.parts.get(self._parts, ()))
        return usable_parts(stored, self.digest, recipe)

    def add_part(self, recipe: Recipe, options: ParseFields, part: Reading) -> None:
        self._folder.write(
            name := f"{self._parts}/{uuid.uuid4().hex}.json", part_file(part, options, self.digest, recipe)
        )
        self._folder.parts[self._parts].append(name)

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
        if self._result.get("source", self.source) != self.source and not self.stored():
            keep_copy_because = "it came from another file of the same name"
        held = list(filter(self._folder.has, dict.fromkeys([self._result_name, *self._other_files(), *other_files])))
        if keep_copy_because:
            self._folder.keep_copies(held, keep_copy_because)
        else:

            def is_unedited(name: str, data: bytes) -> bool:
                return data == other_files.get(name) or is_unedited_markdown(data, self._result)

            self._folder.keep_edits({name: functools.partial(is_unedited, name) for name in held})
        if self._result and not self.stored():
            # Otherwise the old JSON could be left with the new Markdown.
            self._folder.delete(self._result_name)
        for name, data in other_files.items():
            self._folder.write(name, data)
        head = {"format_version": FORMAT_VERSION, "source": self.source, "sha256": self.digest}
        head |= {"endings": [name.removeprefix(self.name) for name in other_files if name.startswith(self.name)]}
        corrections = {"corrections": [each.as_json() for each in self.corrections]} if self.corrections else {}
        self._folder.write(self._result_name, encode(head | about | result | corrections))
        for name in (
            *(each for each in self._other_files() if each not in other_files),
            *self._folder.parts.pop(self._parts, ()),
        ):
            self._folder.delete(name)

    def _other_files(self) -> list[str]:
        return [self.name + each for each in self._result.get("endings", ()) if each.startswith(".")]
