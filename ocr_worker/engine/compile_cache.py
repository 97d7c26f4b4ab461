"""Keeps vLLM's compile cache on a network volume, as one archive that is only ever replaced whole.

Workers that compile into one shared folder can corrupt it, so each compiles into a local folder.
"""

import hashlib
import logging
import shutil
import uuid
import zipfile
from collections.abc import Sequence
from pathlib import Path

log = logging.getLogger(__name__)


class CompileCache:
    """A failure here only costs compile time, so it is logged and never raised."""

    def __init__(self, folder: Path, volume: Path, identity: Sequence[str]) -> None:
        """Workers with the same `identity` compile the same code, and share an archive."""
        self._folder = folder
        self._archive = volume / "vllm-cache" / f"{hashlib.sha256(repr(identity).encode()).hexdigest()[:16]}.zip"
        self._archived: set[str] = set()

    def restore(self) -> None:
        try:
            with zipfile.ZipFile(self._archive) as archive:
                archive.extractall(self._folder)
                self._archived = set(archive.namelist())
        except FileNotFoundError:
            pass
        except (OSError, EOFError, zipfile.BadZipFile) as error:
            log.warning("The compile cache %s cannot be used, so vLLM compiles again: %s", self._archive, error)
            shutil.rmtree(self._folder, ignore_errors=True)

    def publish(self) -> None:
        """Does nothing if vLLM has added no file since `restore`."""
        draft = self._archive.with_suffix(f".{uuid.uuid4().hex}.part")
        try:
            names = {path.relative_to(self._folder).as_posix() for path in self._folder.rglob("*") if path.is_file()}
            if names <= self._archived:
                return
            draft.parent.mkdir(exist_ok=True)
            try:
                with zipfile.ZipFile(draft, "w", strict_timestamps=False) as archive:
                    for name in sorted(names):
                        archive.write(self._folder / name, name)
                draft.replace(self._archive)
            finally:
                draft.unlink(missing_ok=True)
            self._archived = names
        except OSError as error:
            log.warning("The compile cache was not saved to %s: %s", self._archive, error)
