"""Hugging Face Inference Endpoints: a synchronous handler class."""

import codecs
import io
import json
import threading
import uuid
from pathlib import Path
from typing import Any

from PIL import Image, ImageOps

from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.platforms.json_worker import JsonWorker
from ocr_worker.runtime.logs import log_to_stderr
from ocr_worker.settings import load_settings
from ocr_worker.wire import Json, data_url


class EndpointHandler:
    def __init__(self, path: str = "") -> None:
        """`path` is the endpoint's repository. If it holds a model and none is named, that model is served."""
        settings = load_settings(deployed=True)
        if path and not (settings.model_name or settings.model_path) and (Path(path) / "config.json").is_file():
            settings = settings.model_copy(update={"model_path": path, "model_name": Path(path).resolve().name})
        self._settings = settings
        self._worker: JsonWorker | None = None
        self._starting = threading.Lock()

    def __call__(self, data: Any) -> Json:
        try:
            job: Json = {"id": uuid.uuid4().hex[:12], "input": job_input_of(data)}
            with self._starting:
                if self._worker is None:
                    log_to_stderr(engine_log=self._settings.logs_engine)
                    self._worker = JsonWorker(self._settings, limited=True)
        except WorkerError as error:
            return error.as_result()
        if isinstance(data, dict):
            job["s3Config"] = data.get("s3Config")
        return self._worker.submit(job).result()

    def close(self) -> None:
        """Stop the engine now, rather than at exit."""
        with self._starting:
            if self._worker:
                self._worker.stop()
                self._worker = None


def job_input_of(data: Any) -> Json:
    outer = _as_fields(data)
    parameters = outer.get("parameters") or {}
    if not isinstance(parameters, dict):
        raise InvalidInput('"parameters" must be an object.')
    inner = _as_fields(outer["inputs"]) if "inputs" in outer else {}
    others = {name: value for name, value in outer.items() if name not in ("inputs", "parameters", "s3Config")}
    return others | parameters | inner


def _as_fields(value: Any) -> Json:
    if isinstance(value, Image.Image):
        # The platform decodes a body of type image/* before it calls us.
        file = io.BytesIO()
        if value.format == "TIFF":
            value.save(file, "TIFF", save_all=True, compression="tiff_lzw")
        else:
            ImageOps.exif_transpose(value).save(file, "TIFF", compression="tiff_lzw")
        value = file.getvalue()
    if isinstance(value, bytes | bytearray):
        is_text = value[:64].removeprefix(codecs.BOM_UTF8).lstrip().startswith((b"{", b"http", b"data:", b"s3:"))
        value = value.decode("utf-8-sig", "replace") if is_text else data_url(bytes(value))
    if isinstance(value, str):
        try:
            value = json.loads(value) if value.lstrip().startswith("{") else {"url": value}
        except (ValueError, RecursionError):
            raise InvalidInput('"inputs" starts like JSON, but is not valid JSON.') from None
    if not isinstance(value, dict):
        raise InvalidInput('the body must be an object, a JSON string or a file\'s bytes, bare or under "inputs".')
    return value
