"""An output folder on a disk."""

import contextlib
import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock, Timeout

from ocr_worker.documents.source import file_digest
from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.runtime.files import atomic_file, remove_drafts
from ocr_worker.store.backend import STATE

_TRIAL_BYTES = 1 << 16


class Disk:
    parallel_reads = 1

    def __init__(self, path: Path, state: str = STATE) -> None:
        self.path, self.address, self._state = path, os.path.join(printable(path), ""), path / state

    @contextlib.contextmanager
    def in_use(self, share: str = "") -> Iterator[None]:
        """The shards of one count may work side by side. The kernel lifts a lock when its process ends."""
        for folder in (self.path, self._state):
            check_can_write(folder, "-o")
            folder.mkdir(parents=True, exist_ok=True)
        owner = self._state / f"{f'lock-{share}'.rstrip('-')}.pid"
        with self._taken(owner):
            for other in self._state.glob("lock*.pid"):
                if other.stem.partition("-of-")[2] != share.partition("-of-")[2]:
                    with self._taken(other):
                        pass
            if owner.exists():
                remove_drafts(self.path, owner.read_text())
            owner.write_text(str(os.getpid()))
            try:
                yield
            finally:
                owner.unlink(missing_ok=True)

    def _taken(self, owner: Path) -> contextlib.AbstractContextManager[object]:
        """`owner` is the file that names the lock's process."""
        try:
            return FileLock(owner.with_suffix(""), thread_local=False).acquire(timeout=0)
        except Timeout:
            process = (self.read(str(owner.relative_to(self.path))) or b"").decode(errors="replace")
            message = f"{printable(self.path)} is in use by another run, process {process}."
            raise InvalidInput(f"{message} Wait for it, or choose another folder.") from None

    def locked(self) -> FileLock:
        return FileLock(self._state / "shared-files.lock")

    def take_stock(self) -> None:
        pass

    def names(self, folder: str = "") -> Iterator[str]:
        for root, folders, names in os.walk(self.path / folder):
            folders[:] = sorted(each for each in folders if not each.startswith("."))
            start = "".join(f"{step}/" for step in Path(root).relative_to(self.path).parts)
            yield from (start + name for name in sorted(names))

    def version(self, name: str) -> str | None:
        try:
            status = os.stat(os.path.join(self.path, name))
        except OSError:
            return None
        return f"{status.st_size} {status.st_mtime_ns} {status.st_ino}" if stat.S_ISREG(status.st_mode) else None

    def read(self, name: str, first_bytes: int = 0) -> bytes | None:
        try:
            with (self.path / name).open("rb") as file:
                return file.read(first_bytes or -1)
        except OSError:
            return None

    def digest(self, name: str) -> str | None:
        return file_digest(self.path / name) if self.version(name) else None

    def write(self, name: str, content: bytes | Path) -> None:
        with atomic_file(self.path / name) as file:
            if isinstance(content, bytes):
                file.write(content)
            else:
                with content.open("rb") as original:
                    shutil.copyfileobj(original, file)

    def copy(self, name: str, target: str) -> None:
        self.write(target, self.path / name)

    def delete(self, name: str) -> None:
        (path := self.path / name).unlink(missing_ok=True)
        # Only the folder of one document's parts, which nothing else writes in.
        if name.startswith(f"{STATE}/") and name.count("/") > 2:
            with contextlib.suppress(OSError):
                path.parent.rmdir()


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
