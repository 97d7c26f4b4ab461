"""A folder for NUMBER_MODEL, laid out as its makers' is, from another party's conversion of the same weights."""

import functools
import os
import shutil
import tempfile
from importlib import metadata
from pathlib import Path

import yaml


@functools.cache
def second_reader_folder():
    import onnxruntime

    folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "ocr-worker", "second-reader-for-tests")
    if not (folder / "inference.yml").exists():
        weights = metadata.distribution("rapidocr").locate_file("rapidocr/models/PP-OCRv6_rec_small.onnx")
        characters = onnxruntime.InferenceSession(weights).get_modelmeta().custom_metadata_map["character"].split("\n")
        folder.mkdir(parents=True, exist_ok=True)
        # Several test processes may do this at once.
        with tempfile.TemporaryDirectory(dir=folder) as draft:
            shutil.copyfile(weights, Path(draft, "inference.onnx"))
            listed = {"PostProcess": {"name": "CTCLabelDecode", "character_dict": characters}}
            Path(draft, "inference.yml").write_text(yaml.safe_dump(listed, allow_unicode=True), "utf-8")
            for name in ("inference.onnx", "inference.yml"):
                Path(draft, name).replace(folder / name)
    return str(folder)
