"""An output folder as a whole: that it can be written, that one run uses it, and the copies of what is replaced."""

import contextlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO

from ocr_worker.batch.names import printable
from ocr_worker.documents.source import file_stamp
from ocr_worker.errors import InvalidInput
from ocr_worker.runtime.files import remove_drafts, try_to_lock, write_atomically

STATE, COPIES = ".ocr-worker", ".replaced"
_TRIAL_BYTES = 1 << 16


class Folder:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self._say = path, say
        self._copies = path / COPIES / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"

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

    def keep_copies(self, reasons: Mapping[str, str]) -> None:
        """By each file's name in the folder."""
        for name in reasons:
            (self._copies / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self.path / name, self._copies / name)
        for reason in dict.fromkeys(reasons.values()):
            first, *others = sorted((name for name in reasons if reasons[name] == reason), key=len)
            more = f" with {len(others)} more" if others else ""
            self._say(f"replaced: {printable(first)}: {reason}, so a copy{more} is kept in {printable(self._copies)}.")

    def keep_copy_of(self, path: Path, reason: str) -> None:
        """For a file that may lie outside the folder."""
        self._copies.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, self._copies / path.name)
        self._say(f"replaced: {printable(path)}: {reason}, so a copy is kept in {printable(self._copies)}.")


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
