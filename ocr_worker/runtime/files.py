"""Reading a user's JSON file, writing a file so that it is never seen half written, and locking one."""

import contextlib
import json
import os
import re
import sys
import time
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from ocr_worker.errors import InvalidInput


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise InvalidInput(f"{path} is not valid JSON, at line {error.lineno}: {error.msg}.") from None


def write_atomically(path: Path, data: bytes) -> None:
    with atomic_file(path) as file:
        file.write(data)


@contextlib.contextmanager
def atomic_file(path: Path) -> Iterator[IO[bytes]]:
    """It takes that path only if the block ends well."""
    if not os.path.isdir(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{os.getpid()}-{uuid.uuid4().hex}.part")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException as error:
        draft.unlink(missing_ok=True)
        if isinstance(error, OSError) and error.filename in (None, os.fspath(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise


def remove_drafts(folder: Path, process: str) -> None:
    """Those that a killed process left. Earlier releases did not put its id in their names."""
    pattern = re.compile(rf"\.(?:{re.escape(process)}-)?[0-9a-f]{{32}}\.part")
    for root, _, names in os.walk(folder):
        for name in filter(pattern.fullmatch, names):
            Path(root, name).unlink(missing_ok=True)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[IO[bytes]]:
    """Waits until no other process has it. The file is made if it is not there, and is open for reading and adding."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a+b") as file:
        while not try_to_lock(file):
            time.sleep(0.02)
        file.seek(0)
        yield file


def try_to_lock(file: IO[Any]) -> bool:
    """False if it is locked already. The lock lasts until the file is closed or its process ends."""
    try:
        if sys.platform == "win32":
            import msvcrt

            # A locked byte cannot be read, so it is one far past the file's end.
            os.lseek(file.fileno(), 1 << 20, os.SEEK_SET)
            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            os.lseek(file.fileno(), 0, os.SEEK_SET)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True
