"""A request's body: received onto disk, and read only when its job has a place."""

import asyncio
import codecs
import contextlib
import functools
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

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
_LONGEST_STATUS_JOB = 100
_STATUS_JOB = re.compile(rb'\s*(\{\s*"input"\s*:\s*)?\{\s*"task"\s*:\s*"status"[\s}]*')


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
        declared = request.headers.get("content-length", "")
        self.size, self._declared_size = 0, int(declared) if declared.isdecimal() else 0

    @functools.cached_property
    def folder(self) -> Path:
        return self._clean_up.enter_context(scratch_folder("ocr-upload-"))

    @property
    def is_small(self) -> bool:
        return 0 < self._declared_size < _LONGEST_STATUS_JOB

    @property
    def asks_for_status(self) -> bool:
        """That job uses no GPU, and a client needs its answer most when the server is full."""
        return self.size < _LONGEST_STATUS_JOB and bool(_STATUS_JOB.fullmatch(self.as_bytes()))

    async def receive(self, longest_silence_s: float) -> None:
        self._check_size(self._declared_size)
        loop = asyncio.get_running_loop()
        end = loop.time() + self._policy.timeout_s
        try:
            async with asyncio.timeout_at(min(end, loop.time() + longest_silence_s)) as limit:
                async for chunk in self._request.stream():
                    limit.reschedule(min(end, loop.time() + longest_silence_s))
                    self.size += len(chunk)
                    self._check_size(self.size)
                    self._file.write(chunk)
        except TimeoutError:
            if limit.when() == end:
                raise InvalidInput(
                    f"the request took over DOWNLOAD_TIMEOUT_S, {self._policy.timeout_s:g} s, to arrive."
                ) from None
            raise InvalidInput(f"no more of the request came for CALLER_TIMEOUT_S, {longest_silence_s:g} s.") from None

    def start(self) -> bytes:
        self._file.seek(0)
        return bytes(self._file.read(256)).removeprefix(codecs.BOM_UTF8).lstrip()

    @property
    def is_text(self) -> bool:
        """JSON or an address, and not a document's own bytes."""
        return "json" in self._content_type or self.start().startswith((b"{", b"http", b"data:", b"s3:"))

    def as_bytes(self) -> bytes:
        self._file.seek(0)
        return bytes(self._file.read())

    async def as_file(self, *, is_document: bool = True) -> Upload:
        self._policy.check_size(self.size * is_document)
        self._file.seek(0)
        with (path := self.folder / "body").open("wb") as copy:
            await asyncio.to_thread(shutil.copyfileobj, self._file, copy)
        self._file.close()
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
