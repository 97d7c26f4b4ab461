"""A file of ours that belongs to no single document: a workbook, the report, a page of the viewer or a dataset.

Its seal is a small file that says what we last wrote there. A file that does not match its seal is someone's work.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import IO

from ocr_worker.batch.older_formats import FORMAT_VERSION, parse_stored
from ocr_worker.documents.source import file_digest
from ocr_worker.runtime.files import atomic_file


class SealedFile:
    def __init__(self, path: Path, seal: IO[bytes], keep_copy: Callable[[str], None]) -> None:
        """`seal` is open and locked. `keep_copy` is given the reason."""
        self._path, self._seal, self._keep_copy = path, seal, keep_copy
        self._stored = parse_stored(seal.read(), seal.name)

    def is_made_from(self, content: str) -> bool:
        """Whether writing it again would only undo a person's edits."""
        return self._path.is_file() and self._stored.get("made_from") == content

    def write(
        self,
        write: Callable[[IO[bytes]], object],
        *,
        made_from: str = "",
        owner: str = "",
        is_unedited: Callable[[bytes], bool] | None = None,
    ) -> None:
        """`owner` is the folder that it shows. `is_unedited` judges a file with no seal, as earlier releases wrote."""
        with atomic_file(self._path) as file:
            write(file)
            file.flush()
            digest = file_digest(Path(file.name))
            held = file_digest(self._path) if self._path.is_file() else digest
            if held != digest and (reason := self._why_kept(held, owner, is_unedited)):
                self._keep_copy(reason)
        self._stored = {"format_version": FORMAT_VERSION, "sha256": digest, "made_from": made_from, "owner": owner}
        self._seal.truncate(0)
        self._seal.write(json.dumps(self._stored).encode())

    def _why_kept(self, digest: str, owner: str, is_unedited: Callable[[bytes], bool] | None) -> str | None:
        if not self._stored:
            return None if is_unedited and is_unedited(self._path.read_bytes()) else "it may have been edited"
        if digest != self._stored.get("sha256"):
            return "it was edited"
        return None if owner == self._stored.get("owner") else "its rows are from another folder, or from none"
