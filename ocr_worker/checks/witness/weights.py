"""The second reader's files: where they are, their download, and the proof that they read."""

import hashlib
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from ocr_worker.checks.witness.networks import CHARACTERS, ONNX_WEIGHTS, TORCH_WEIGHTS, Files
from ocr_worker.checks.witness.second_reading import Request, read_strips
from ocr_worker.errors import SecondReaderUnavailable
from ocr_worker.rendering import pixels
from ocr_worker.settings import DEFAULT_LINE_MODEL, DEFAULT_NUMBER_MODEL, Settings, load_settings


class _Pinned(NamedTuple):
    revision: str
    sha256: str


PINNED = {
    DEFAULT_LINE_MODEL: _Pinned(
        "28fe5895c24fd108c19eb3e8479f4ab385fbfc62", "d73e0058b7a8086bbd57f3d10b8bcd4ff95363f67e06e2762b5e814fe9c9410e"
    ),
    DEFAULT_NUMBER_MODEL: _Pinned(
        "b8f84f0b80c529de40b4fbb3544b84fa7233a513", "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634"
    ),
    "PaddlePaddle/PP-OCRv6_small_det_safetensors": _Pinned(
        "eae2ee920a39fb3087637d3dbb58df1896ec1f24", "89a96a8adc4e9cd0c994098edc76022e496d35844392562b4694c8fbc583f2da"
    ),
    "PaddlePaddle/PP-OCRv6_small_rec_safetensors": _Pinned(
        "fe049fb103f57443fe8840c54ed06b702f3c1de5", "f65a332afe5aa663f0b9d5706f4ae8457b5b4058a842d5c1eb22df505c27d642"
    ),
}
_KNOWN_LINE = "Total -1,234.56 (7890)"
_REMEDY = (
    f"Let the worker reach huggingface.co, or set LINE_MODEL and NUMBER_MODEL to folders with the files of "
    f"{DEFAULT_LINE_MODEL} and {DEFAULT_NUMBER_MODEL}."
)
# Given a repository and the names of its files, their folder or None.
_Fetch = Callable[[str, Sequence[str]], Path | None]


def find_on_disk(settings: Settings, *, on_gpu: bool) -> Files | None:
    """The settings' folders of models are searched before Hugging Face's own."""

    def in_a_cache(repository: str, names: Sequence[str]) -> Path | None:
        from huggingface_hub import try_to_load_from_cache

        for cache in (*settings.model_dirs, None):
            found = [try_to_load_from_cache(repository, name, cache, _revision_of(repository)) for name in names]
            if all(isinstance(each, str) for each in found):
                return Path(found[0]).parent
        return None

    return _files(settings, _kinds(on_gpu), in_a_cache)


def download(settings: Settings, kinds: Sequence[str], cache: str | None = None) -> Files:
    """The first of these kinds of weights that both networks have."""
    token, failures = settings.hf_token and settings.hf_token.get_secret_value(), []

    def from_the_hub(repository: str, names: Sequence[str]) -> Path | None:
        from huggingface_hub import hf_hub_download

        try:
            revision = _revision_of(repository)
            paths = [
                hf_hub_download(repository, each, revision=revision, cache_dir=cache, token=token) for each in names
            ]
        except Exception as error:
            # The hub's client raises many types, and their text may hold a signed address.
            failures.append(f"{repository} could not be downloaded ({type(error).__name__})")
            return None
        return Path(paths[0]).parent

    for model in (settings.line_model, settings.number_model):
        if not Path(model).expanduser().is_dir() and not _is_repository(model):
            raise SecondReaderUnavailable(f"there is no folder {model}. {_REMEDY}")
    if files := _files(settings, kinds, from_the_hub):
        return files
    lacking = f"both networks need {ONNX_WEIGHTS} or both {TORCH_WEIGHTS}, and the recogniser needs {CHARACTERS}"
    raise SecondReaderUnavailable(f"{failures[0] if failures else lacking}. {_REMEDY}")


def obtain(settings: Settings, *, on_gpu: bool) -> Files:
    return find_on_disk(settings, on_gpu=on_gpu) or download(settings, _kinds(on_gpu))


def self_test(files: Files, device: str) -> None:
    """Runs in the process that will read. The detector must find a line, and the recogniser must read it."""
    page = np.full((128, 480), 255, np.uint8)
    cv2.putText(page, _KNOWN_LINE, (30, 75), cv2.FONT_HERSHEY_SIMPLEX, 1, (0,), 2, cv2.LINE_AA)
    place = f"the second reader in {files.detector} and {files.recogniser}"
    for path in (files.detector / files.weights, files.recogniser / files.weights):
        pinned = next((each for each in PINNED.values() if each.revision == path.parent.name), None)
        if pinned and hashlib.sha256(path.read_bytes()).hexdigest() != pinned.sha256:
            raise SecondReaderUnavailable(f"{path} is not its makers' file. Delete it, to download it again.")
    try:
        with tempfile.TemporaryDirectory() as folder:
            (outcome,) = read_strips(files, device, [Request(pixels.store(page, Path(folder, "line"), 0, 1))])
    except Exception as error:
        raise SecondReaderUnavailable(f"{place} does not run: {error!r:.300}. {_REMEDY}") from None
    lines = sorted(outcome.witness.lines, key=lambda each: each.frame.x)
    if (read := "".join(word.text for line in lines for word in line.words)) != _KNOWN_LINE.replace(" ", ""):
        raise SecondReaderUnavailable(f"{place} read {_KNOWN_LINE!r} as {read!r}. {_REMEDY}")


def _kinds(on_gpu: bool) -> tuple[str, str]:
    return (TORCH_WEIGHTS, ONNX_WEIGHTS) if on_gpu else (ONNX_WEIGHTS, TORCH_WEIGHTS)


def _files(settings: Settings, kinds: Sequence[str], fetch: _Fetch) -> Files | None:
    def folder_of(model: str, *names: str) -> Path | None:
        if (folder := Path(model).expanduser()).is_dir():
            return folder.absolute() if all((folder / each).is_file() for each in names) else None
        # The makers keep each kind of weights in a repository of its own.
        sibling = f"{model.rpartition('_')[0]}_{'onnx' if names[0] == ONNX_WEIGHTS else 'safetensors'}"
        return fetch(sibling if model in PINNED else model, names) if _is_repository(model) else None

    for kind in kinds:
        if (detector := folder_of(settings.line_model, kind)) and (
            recogniser := folder_of(settings.number_model, kind, CHARACTERS)
        ):
            return Files(detector, recogniser, kind)
    return None


def _is_repository(model: str) -> bool:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(model)
    except ValueError:
        return False
    return "/" in model


def _revision_of(repository: str) -> str:
    return PINNED[repository].revision if repository in PINNED else "main"


if __name__ == "__main__":
    # The Dockerfile runs this with the folder to download into. A reader that cannot read fails the build.
    for kinds in (_kinds(on_gpu=False), _kinds(on_gpu=True)):
        self_test(download(load_settings(), kinds, sys.argv[1]), "cpu")
