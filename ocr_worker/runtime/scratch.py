"""Temporary folders for users' files. One whose process was killed is removed when the next process starts."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

_PREFIXES = ("ocr-job-", "ocr-client-", "ocr-upload-")
# The kernel releases the lock on this file when its process ends, however that happens.
_LOCK = "lock"
# It is made once the lock is held. A folder without it is brand new, unless it is older than this.
_TAKEN, _UNLOCKED_KEPT_S = "taken", 24 * 3600


@contextlib.contextmanager
def scratch_folder(prefix: str) -> Iterator[Path]:
    assert prefix in _PREFIXES
    folder = Path(tempfile.mkdtemp(prefix=prefix))
    try:
        with FileLock(folder / _LOCK, thread_local=False):
            (folder / _TAKEN).touch()
            yield folder
    finally:
        # Renamed first, or a decoder that is still running could add a file as the folder is emptied.
        with contextlib.suppress(OSError):
            shutil.rmtree(folder.rename(f"{folder}-ended"), ignore_errors=True)


def remove_abandoned_folders() -> None:
    for folder in (each for prefix in _PREFIXES for each in Path(tempfile.gettempdir()).glob(f"{prefix}*")):
        # It is in use, is another user's, or has just been removed.
        with contextlib.suppress(OSError):
            is_old = folder.name.endswith("-ended") or time.time() - folder.stat().st_mtime > _UNLOCKED_KEPT_S
            if is_old or (folder / _TAKEN).exists():
                with FileLock(folder / _LOCK, timeout=0):
                    pass
                shutil.rmtree(folder)
