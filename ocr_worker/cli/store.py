"""An output folder: each document's files, and the state that lets a second run skip finished work."""

import base64
import hashlib
import json
import os
import re
import shutil
import uuid
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from ocr_worker.cli.spreadsheets import table_csv, tables_workbook
from ocr_worker.errors import InvalidInput
from ocr_worker.export.result import result_json
from ocr_worker.export.wire import Json, encode, json_lines
from ocr_worker.model.reading import OutputOptions, Reading
from ocr_worker.runtime.files import write_atomically

# Of result files and of the state. Every later release must open what an earlier one wrote.
FORMAT_VERSION = 1
# What follows a document's name in the files that a later run may no longer need.
_OWN_FILES = r"\.(?:(?:figures|tables)/[\w.]+|tables\.xlsx|chunks\.jsonl|searchable\.pdf)"


def check_version(stored: Json, path: Path) -> Json:
    if stored.get("format_version", FORMAT_VERSION) != FORMAT_VERSION:
        raise InvalidInput(f"{path} was written by a newer ocr-worker. Upgrade, or choose another folder.")
    return stored


class Entry:
    """One document's place in the folder, for one task."""

    def __init__(self, folder: Path, name: str, task: str, digest: str, options: Json) -> None:
        self._folder, self._name = folder, name
        self._result_name = f"{name}.json" if task == "parse" else f"{name}.{task}.json"
        self._state = folder / ".ocr-worker" / hashlib.sha256(os.fsencode(self._result_name)).hexdigest()[:24]
        # A password changes whether a document opens, not what it says.
        self._options = {key: value for key, value in options.items() if key != "password"}
        self._digest = digest
        self._key = hashlib.sha256(json.dumps([digest, self._options], sort_keys=True).encode()).hexdigest()

    def finished(self) -> Json | None:
        """The stored result, if it is complete, for this content and these options, and all its files are there."""
        record = self._read(self._state / "record.json")
        if record.get("key") == self._key and all((self._folder / name).is_file() for name in record["files"]):
            result = self._read(self._folder / self._result_name)
            return result if result.get("complete") else None
        return None

    def parts(self) -> list[Json]:
        """What jobs have returned for this content and these options, since it was last complete."""
        return list(filter(None, map(self._read, sorted((self._state / self._key).glob("*.json")))))

    def add_part(self, part: Json) -> None:
        write_atomically(
            self._state / self._key / f"{uuid.uuid4().hex}.json", encode(part | {"format_version": FORMAT_VERSION})
        )

    def save_reading(self, reading: Reading, options: OutputOptions, source: str) -> Json:
        """Returns the result as it was stored."""
        name = PurePosixPath(self._name)
        options = replace(options, figures=True, figure_folder=f"{name.name}.figures", raw=False, page_data=True)
        result = result_json(replace(reading, pdf=None), options)
        files = {
            str(name.parent / path): base64.b64decode(image.partition(",")[2])
            for path, image in result.pop("images").items()
        }
        if isinstance(reading.pdf, bytes):
            files[f"{name}.searchable.pdf"] = reading.pdf
        if "chunks" in result:
            files[f"{name}.chunks.jsonl"] = json_lines(result["chunks"])
        if tables := result.get("tables"):
            files |= {f"{name}.tables/table{number}.csv": table_csv(each) for number, each in enumerate(tables, 1)}
            files[f"{name}.tables.xlsx"] = tables_workbook(tables)
        self.save(result, source, files | {f"{name}.md": (result["markdown"] + "\n").encode(errors="replace")})
        return result

    def save(self, result: Json, source: str, other_files: Mapping[str, bytes] | None = None) -> None:
        files = dict(other_files or {})
        about = {"format_version": FORMAT_VERSION, "source": source, "sha256": self._digest, "options": self._options}
        files[self._result_name] = encode(about | result)
        record = self._state / "record.json"
        stale = set(self._read(record).get("files", ())) - files.keys()
        # Without its record, a document that is half rewritten counts as not done.
        record.unlink(missing_ok=True)
        for name, data in files.items():
            write_atomically(self._folder / name, data)
        for name in stale:
            if re.fullmatch(rf"{re.escape(self._name)}{_OWN_FILES}", name):
                (self._folder / name).unlink(missing_ok=True)
        write_atomically(
            record, json.dumps({"format_version": FORMAT_VERSION, "key": self._key, "files": list(files)}).encode()
        )
        for parts in self._state.iterdir():
            if parts.is_dir() and (result["complete"] or parts.name != self._key):
                shutil.rmtree(parts)

    @staticmethod
    def _read(path: Path) -> Json:
        try:
            stored = dict(json.loads(path.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}
        return check_version(stored, path)
