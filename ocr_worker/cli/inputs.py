"""The documents that a command line names, and where each one's results go."""

import hashlib
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from ocr_worker.errors import InvalidInput, WorkerError
from ocr_worker.rendering.formats import identify

# A file with one of these endings is meant as a document, so it gets an error if it cannot be read.
_DOCUMENT = re.compile(
    r"\.(pdf|jpe?g|png|webp|tiff?|hei[cf]|avif|jp2|j2k|gif|bmp|docx?|xlsx?|pptx?|odt|rtf)$", re.IGNORECASE
)


@dataclass(frozen=True)
class Input:
    address: str
    # Its place in the output folder, with its own ending kept: a.pdf and a.png do not clash.
    name: str


def find_inputs(arguments: Sequence[str], output: Path | None) -> tuple[list[Input], list[Path]]:
    """The documents, and the files in the folders that are none."""
    inputs, passed_over = {}, []
    for argument in arguments:
        path = Path(os.path.abspath(argument))
        if re.match(r"(?i)(https?|s3)://", argument):
            inputs[argument] = Input(argument, _url_name(argument))
        elif path.is_dir():
            for file in _files(path, output):
                if _is_document(file):
                    name = file.relative_to(path if len(arguments) == 1 else path.parent).as_posix()
                    inputs.setdefault(str(file), Input(str(file), name))
                else:
                    passed_over.append(file)
        elif path.exists():
            inputs.setdefault(str(path), Input(str(path), path.name))
        else:
            raise InvalidInput(f"there is no file or folder {argument!r}.")
    if not inputs:
        raise InvalidInput("there is no PDF or image there.")
    # Without regard to case, as on Windows and macOS disks.
    uses = Counter(each.name.casefold() for each in inputs.values())
    return [each if uses[each.name.casefold()] == 1 else _distinct(each) for each in inputs.values()], passed_over


def _files(folder: Path, output: Path | None) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"cannot read the folder {error.filename}: {error.strerror}.")

    ours = output and Path(os.path.abspath(output))
    for root, folders, names in os.walk(folder, onerror=refuse):
        # Hidden folders, and what an earlier run wrote.
        folders[:] = sorted(
            each for each in folders if each[0] != "." and not each.endswith(".figures") and Path(root, each) != ours
        )
        yield from (Path(root, name) for name in sorted(names) if name[0] != ".")


def _is_document(file: Path) -> bool:
    if (
        file.name.endswith(".searchable.pdf")
        and file.with_name(file.name.removesuffix("searchable.pdf") + "md").exists()
    ):
        return False
    if _DOCUMENT.search(file.name) and not file.name.endswith(".tables.xlsx"):
        return True
    if not file.is_file():
        return False
    try:
        with file.open("rb") as opened:
            return bool(identify(opened.read(4096)))
    except (WorkerError, OSError):
        return False


def _url_name(url: str) -> str:
    parts = urlsplit(url)
    steps = [re.sub(r"[^\w.@+=, -]", "_", unquote(step)).lstrip(".")[:100] for step in parts.path.split("/")]
    return "/".join([(parts.hostname or "").lstrip(".") or "url", *(list(filter(None, steps)) or ["index"])])


def _distinct(document: Input) -> Input:
    name = PurePosixPath(document.name)
    mark = hashlib.sha256(os.fsencode(document.address)).hexdigest()[:8]
    return replace(document, name=str(name.with_name(f"{name.stem}-{mark}{name.suffix}")))
