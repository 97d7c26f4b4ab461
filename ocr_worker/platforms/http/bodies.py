"""A request's body: received onto disk, and read only when its job has a place."""

import asyncio
import codecs
import contextlib
import functools
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from python_multipart import create_form_parser
from python_multipart.multipart import Field, File
from starlette.requests import Request

from ocr_worker.errors import InvalidInput
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.sources.policy import Policy

_MOST_IN_MEMORY = 128_000
# For the fields beside a file.
_ROOM_FOR_FIELDS = 1_000_000
_MOST_PARTS = 1000


@dataclass(frozen=True)
class Upload:
    name: str
    path: Path


class Body:
    def __init__(self, request: Request, policy: Policy, clean_up: contextlib.ExitStack) -> None:
        self._request, self._policy, self._clean_up = request, policy, clean_up
        self._file = clean_up.enter_context(tempfile.SpooledTemporaryFile(_MOST_IN_MEMORY))  # noqa: SIM115
        self._content_type = request.headers.get("content-type", "")
        self.is_form = self._content_type.lower().startswith("multipart/form-data")
        self.size = 0

    @functools.cached_property
    def folder(self) -> Path:
        return self._clean_up.enter_context(scratch_folder("ocr-upload-"))

    async def receive(self) -> None:
        declared = self._request.headers.get("content-length", "")
        self._check_size(int(declared) if declared.isdecimal() else 0)
        try:
            async with asyncio.timeout(self._policy.timeout_s):
                async for chunk in self._request.stream():
                    self.size += len(chunk)
                    self._check_size(self.size)
                    self._file.write(chunk)
        except TimeoutError:
            raise InvalidInput(
                f"the request took over DOWNLOAD_TIMEOUT_S, {self._policy.timeout_s:g} s, to arrive."
            ) from None

    @property
    def is_text(self) -> bool:
        """JSON or an address, and not a document's own bytes."""
        self._file.seek(0)
        start = self._file.read(256).removeprefix(codecs.BOM_UTF8).lstrip()
        return "json" in self._content_type or start.startswith((b"{", b"http", b"data:", b"s3:"))

    def as_bytes(self) -> bytes:
        self._file.seek(0)
        return bytes(self._file.read())

    def as_json(self) -> Any:
        try:
            return json.loads(self.as_bytes())
        except (ValueError, RecursionError) as error:
            raise InvalidInput(f"the body is not valid JSON: {error}.") from None

    async def as_file(self) -> Upload:
        self._policy.check_size(self.size)
        self._file.seek(0)
        with (path := self.folder / "body").open("wb") as copy:
            await asyncio.to_thread(shutil.copyfileobj, self._file, copy)
        return Upload("", path)

    async def as_form(self) -> tuple[dict[str, str], list[Upload]]:
        if not self.is_form:
            raise InvalidInput('send the file as multipart/form-data, in a field named "file".')
        try:
            return await asyncio.to_thread(self._parse_form, self.folder)
        except UnicodeDecodeError:
            raise InvalidInput("a field of the form is not UTF-8 text. Send a file with its file name.") from None
        except ValueError as error:
            raise InvalidInput(f"the form cannot be read: {str(error)[:200].rstrip('.')}.") from None

    def _parse_form(self, folder: Path) -> tuple[dict[str, str], list[Upload]]:
        fields, uploads, ended = {}, [], []

        def on_field(field: Field) -> None:
            fields[(field.field_name or b"").decode()] = (field.value or b"").decode("utf-8-sig")

        def on_file(file: File) -> None:
            if file.in_memory:
                file.flush_to_disk()
            file.close()
            path, name = Path(os.fsdecode(file.actual_file_name or b"")), (file.field_name or b"").decode()
            self._policy.check_size(file.size)
            if name in ("file", "files", "file[]"):
                uploads.append(Upload((file.file_name or b"").decode(errors="replace"), folder / path))
            else:
                # As from `curl -F schema=@schema.json`.
                fields[name] = (folder / path).read_text("utf-8-sig")

        config = {"UPLOAD_DIR": str(folder), "UPLOAD_DELETE_TMP": False, "MAX_FIELDS": _MOST_PARTS}
        parser = create_form_parser({"Content-Type": self._content_type.encode("latin-1")}, on_field, on_file, config)
        parser.on_end = lambda: ended.append(True)
        for chunk in self._chunks():
            parser.write(chunk)
        if not ended:
            raise ValueError("it is cut off before its end")
        return fields, uploads

    def _chunks(self) -> Iterator[bytes]:
        self._file.seek(0)
        return iter(lambda: self._file.read(1 << 18), b"")

    def _check_size(self, size: int) -> None:
        # Base64 takes four bytes for three.
        self._policy.check_size((size - _ROOM_FOR_FIELDS) * (4 if self.is_form else 3) // 4)
