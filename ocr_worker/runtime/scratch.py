"""Temporary folders for users' files. One whose process was killed is removed when the next process starts."""

import contextlib
import fcntl
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

_PREFIXES = ("ocr-job-", "ocr-client-", "ocr-upload-")
# The kernel releases the lock on this file when its process ends, however that happens.
_LOCK = "lock"
# A folder with no lock is brand new, or from a release that took none.
_UNLOCKED_KEPT_S = 24 * 3600


@contextlib.contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    assert prefix in _PREFIXES
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    try:
        with (folder / "new-lock").open("wb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            (folder / "new-lock").rename(folder / _LOCK)
            yield folder
    finally:
        # Renamed first, or a decoder that is still running could add a file as the folder is emptied.
        with contextlib.suppress(OSError):
            shutil.rmtree(folder.rename(f"{folder}-ended"), ignore_errors=True)


def remove_abandoned_folders() -> None:
    for folder in (each for prefix in _PREFIXES for each in Path(tempfile.gettempdir()).glob(f"{prefix}*")):
        # It is in use, is another user's, or has just been removed.
        with contextlib.suppress(OSError):
            if (folder / _LOCK).exists():
                with (folder / _LOCK).open("rb") as lock:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    shutil.rmtree(folder)
            elif folder.name.endswith("-ended") or time.time() - folder.stat().st_mtime > _UNLOCKED_KEPT_S:
                shutil.rmtree(folder)
