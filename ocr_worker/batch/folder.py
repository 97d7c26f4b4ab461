"""An output folder as a whole: that it can be written, that one run uses it, and the copies of what is replaced."""

import contextlib
import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from ocr_worker.batch.names import printable
from ocr_worker.errors import InvalidInput
from ocr_worker.runtime.files import try_to_lock

STATE, COPIES = ".ocr-worker", ".replaced"
_TRIAL_BYTES = 1 << 16


class Folder:
    def __init__(self, path: Path, say: Callable[[str], None]) -> None:
        self.path, self._say = path, say
        self._copies = path / COPIES / f"{time.strftime('%Y-%m-%d-%H%M%S')}-{uuid.uuid4().hex[:4]}"

    @contextlib.contextmanager
    def in_use(self) -> Iterator[None]:
        """The kernel lifts the lock when this process ends, however that happens."""
        for folder in (self.path, self.path / STATE):
            check_can_write(folder, "-o")
            folder.mkdir(parents=True, exist_ok=True)
        with (self.path / STATE / "lock").open("a+") as lock:
            if not try_to_lock(lock):
                lock.seek(0)
                in_use = f"{printable(self.path)} is in use by another run, process {lock.read()}"
                raise InvalidInput(f"{in_use}. Wait for it, or choose another folder.")
            lock.truncate(0)
            print(os.getpid(), end="", file=lock, flush=True)
            yield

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
