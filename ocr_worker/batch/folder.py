"""An output folder as a whole: that it can be written, that one run uses it, and the copies of what is replaced."""

import contextlib
import hashlib
import os
import shutil
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

from ocr_worker.batch.names import printable, shorten_path
from ocr_worker.batch.sealed_file import SealedFile
from ocr_worker.documents.source import file_stamp
from ocr_worker.errors import InvalidInput
from ocr_worker.runtime.files import atomic_file, locked, remove_drafts, try_to_lock, write_atomically

STATE, COPIES = ".ocr-worker", ".replaced"
_TRIAL_BYTES = 1 << 16


class Folder:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self._say = path, say
        self._copies, self._copying = path / new_copies_folder(), threading.Lock()

    def __str__(self) -> str:
        return printable(self.path)

    @contextlib.contextmanager
    def in_use(self, share: str = "") -> Iterator[None]:
        """Shards name their `share`, and may work side by side. The kernel lifts a lock when its process ends."""
        for folder in (self.path, self.path / STATE):
            check_can_write(folder, "-o")
            folder.mkdir(parents=True, exist_ok=True)
        own = self.path / STATE / f"lock-{share}".rstrip("-")
        with own.open("a+") as lock:
            if killed := self._take(lock):
                remove_drafts(self.path, killed)
            for other in own.parent.glob("lock*"):
                if other.name.partition("-of-")[2] != share.partition("-of-")[2] and other.stat().st_size:
                    with other.open("a+") as others:
                        self._take(others)
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
            try:
                yield
            finally:
                lock.truncate(0)

    def _take(self, lock: IO[str]) -> str:
        """Returns the id of a process that held it and was killed, if any."""
        is_free = try_to_lock(lock)
        lock.seek(0)
        if not is_free:
            raise InvalidInput(
                f"{self} is in use by another run, process {lock.read()}. Wait for it, or choose another folder."
            )
        return lock.read()

    def read(self, name: str) -> bytes | None:
        try:
            return (self.path / name).read_bytes()
        except OSError:
            return None

    def write(self, name: str, data: bytes) -> None:
        write_atomically(self.path / name, data)

    def versions(self, folder: str) -> dict[str, object]:
        """Each file in one of its folders, with something that changes when the file does."""
        return {f"{folder}/{each.name}": file_stamp(each) for each in (self.path / folder).glob("*.json")}

    def replace(self, name: str, data: bytes, is_unedited: Callable[[bytes], bool]) -> None:
        """For a file that belongs to no single document. `is_unedited` judges one that has no seal."""
        with self.sealed(self.path / name) as file:
            file.write(lambda opened: opened.write(data), is_unedited=is_unedited)

    @contextlib.contextmanager
    def sealed(self, path: Path) -> Iterator[SealedFile]:
        """For a file that may lie anywhere. This folder gets the copy, if one is needed."""
        path = Path(os.path.realpath(path))
        with locked(seal_of(path)) as opened:
            yield SealedFile(path, opened, lambda reason: self._keep({path.name: path}, reason, path))

    def keep_copies(self, reasons: Mapping[str, str]) -> None:
        """By each file's name in the folder."""
        for reason in dict.fromkeys(reasons.values()):
            names = sorted((name for name in reasons if reasons[name] == reason), key=len)
            self._keep({name: self.path / name for name in names}, reason, names[0])

    def _keep(self, files: Mapping[str, Path], reason: str, shown: Path | str) -> None:
        """`files` are by the names that their copies get. A copy never takes the place of an earlier one."""
        with self._copying:
            if any(os.path.lexists(self._copies / name) for name in files):
                self._copies = self.path / new_copies_folder()
            for name, path in files.items():
                with path.open("rb") as original, atomic_file(self._copies / name) as copy:
                    shutil.copyfileobj(original, copy)
            self._say(copies_notice(shown, reason, len(files), self._copies))


def seal_of(path: Path) -> Path:
    """In the state of the output folder that the file lies in, or else hidden beside it."""
    if top := folder_above(path.parent):
        return top / STATE / "seals" / hashlib.sha256(os.fsencode(path.relative_to(top))).hexdigest()[:24]
    return path.with_name(f".{shorten_path(path.name)}.seal")


def new_copies_folder() -> str:
    return f"{COPIES}/{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:8]}"


def copies_notice(first: Path | str, reason: str, count: int, place: Path | str) -> str:
    more = f" with {count - 1} more" * (count > 1)
    return f"replaced: {printable(first)}: {reason}, so a copy{more} is kept in {printable(place)}."


def folder_above(path: Path) -> Path | None:
    """The output folder that a result or a folder lies in, or is."""
    path = Path(os.path.abspath(path))
    return next((each for each in (path, *path.parents) if os.path.isdir(each / STATE)), None)


def check_can_write(folder: Path, flag: str) -> None:
    """Leaves nothing behind. The folder need not be there yet."""
    try:
        nearest = next(each for each in (folder.absolute(), *folder.absolute().parents) if each.exists())
        with tempfile.TemporaryFile(dir=nearest) as trial:
            trial.write(bytes(_TRIAL_BYTES))
            trial.flush()
    except OSError as error:
        raise InvalidInput(f"{flag}: cannot write in {printable(folder)}: {error.strerror}.") from None


def check_table_path(path: Path, flag: str) -> None:
    ending = path.suffix.lower()
    if flag == "--csv" and ending in (".xlsx", ".xls", ".xlsm", ".ods"):
        raise InvalidInput(f"--csv writes text, which Excel cannot open as {ending}. Use --xlsx for a workbook.")
    if flag == "--xlsx" and ending != ".xlsx":
        raise InvalidInput("--xlsx needs a name that ends in .xlsx. Use --csv for text.")
    if os.path.isdir(path) or len(os.fsencode(path.name)) > 255:
        raise InvalidInput(f"{flag}: {printable(path)} is a folder, or its name is too long. Name a file.")
    check_can_write(path.parent, flag)
