"""The second reader's files: where they are, their download, and the proof that they read."""

import hashlib
import sys
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from ocr_worker.checks.numbers.recogniser import CHARACTERS, WEIGHTS, Line, read_lines
from ocr_worker.errors import SecondReaderUnavailable
from ocr_worker.settings import DEFAULT_NUMBER_MODEL, load_settings

_REVISION = "b8f84f0b80c529de40b4fbb3544b84fa7233a513"
_SHA256 = "5435fd747c9e0efe15a96d0b378d5bd157e9492ed8fd80edf08f30d02fa24634"
_KNOWN_LINE = "Total -1,234.56 (7890)"
_REMEDY = f"Set NUMBER_MODEL to a folder with the {WEIGHTS} and {CHARACTERS} of {DEFAULT_NUMBER_MODEL}."


def find_on_disk(model: str, caches: Sequence[str]) -> Path | None:
    """`caches` are searched before Hugging Face's own."""
    if Path(model).expanduser().is_dir():
        return Path(model).expanduser().absolute()
    from huggingface_hub import try_to_load_from_cache

    for cache in (*caches, None) if _is_repository(model) else ():
        found = [try_to_load_from_cache(model, name, cache, _revision_of(model)) for name in (WEIGHTS, CHARACTERS)]
        if all(isinstance(each, str) for each in found):
            return Path(found[0]).parent
    return None


def download(model: str, token: str | None = None, cache: str | None = None) -> Path:
    from huggingface_hub import hf_hub_download

    if not _is_repository(model):
        raise SecondReaderUnavailable(f"there is no folder {model}. {_REMEDY}")
    try:
        paths = [
            hf_hub_download(model, name, revision=_revision_of(model), cache_dir=cache, token=token)
            for name in (CHARACTERS, WEIGHTS)
        ]
    except Exception as error:
        # The hub's client raises many types, and their text may hold a signed address.
        raise SecondReaderUnavailable(f"{model} could not be downloaded ({type(error).__name__}). {_REMEDY}") from None
    return Path(paths[0]).parent


def self_test(model: str, folder: Path) -> None:
    """Runs in the pool's processes."""
    line = np.full((48, 430), 255, np.uint8)
    cv2.putText(line, _KNOWN_LINE, (10, 35), cv2.FONT_HERSHEY_SIMPLEX, 1, (0,), 2, cv2.LINE_AA)
    try:
        if model == DEFAULT_NUMBER_MODEL and hashlib.sha256((folder / WEIGHTS).read_bytes()).hexdigest() != _SHA256:
            raise SecondReaderUnavailable(
                f"{folder / WEIGHTS} is not its makers' file. Delete it, to download it again."
            )
        read = "".join(word.text for word in read_lines(folder, [Line(line, (), 3 * len(_KNOWN_LINE))])[0])
    except SecondReaderUnavailable:
        raise
    except Exception as error:
        raise SecondReaderUnavailable(
            f"the second reader in {folder} does not run: {error!r:.300}. {_REMEDY}"
        ) from None
    if read != _KNOWN_LINE.replace(" ", ""):
        raise SecondReaderUnavailable(f"the second reader in {folder} read {_KNOWN_LINE!r} as {read!r}. {_REMEDY}")


def _is_repository(model: str) -> bool:
    from huggingface_hub.utils import validate_repo_id

    try:
        validate_repo_id(model)
    except ValueError:
        return False
    return "/" in model


def _revision_of(model: str) -> str:
    return _REVISION if model == DEFAULT_NUMBER_MODEL else "main"


if __name__ == "__main__":
    # The Dockerfile runs this with the folder to download into. A reader that cannot read fails the build.
    name = load_settings().number_model
    self_test(name, find_on_disk(name, sys.argv[1:]) or download(name, cache=sys.argv[1]))
