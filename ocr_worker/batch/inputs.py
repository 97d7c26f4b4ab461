"""The files that a command line names, and where each one's results go."""

import fnmatch
import os
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ocr_worker.batch.kinds import Kind, kind_by_name, kind_of, why_not, why_not_by_name
from ocr_worker.batch.names import RESERVED, is_url, shorten_path, url_name, with_hash_suffix
from ocr_worker.errors import InvalidInput

# A document's name, and then what we write for it.
_OUR_FILE = re.compile(r"(.+)\.(?:figures|tables|tables\.xlsx|searchable\.pdf)", re.DOTALL)


@dataclass(frozen=True)
class Input:
    # A URL, or an absolute path with / between its steps. A member's goes on from its container's.
    address: str
    # Its place in the output folder, with its own ending kept: a.pdf and a.png do not clash.
    name: str
    kind: Kind = "document"
    # The command line names this very file, and not a folder above it.
    is_named: bool = False
    # The address of the outermost file that it lies in.
    container: str | None = None
    # For a container: the address of the one member that is wanted.
    only: str | None = None


@dataclass(frozen=True)
class PassedOver:
    address: str
    reason: str


@dataclass
class Found:
    exclude: Sequence[str]
    inputs: list[Input] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    # Folders that cannot be listed, each with the error.
    unreadable: list[tuple[Input, str]] = field(default_factory=list)

    def require_inputs(self) -> None:
        if not self.inputs:
            raise InvalidInput(self.unreadable[0][1] if self.unreadable else "there is no document there.")

    def why_excluded(self, name: str) -> str | None:
        """A pattern may match any run of a path's steps: a file's name, a folder's, or both."""
        for pattern in self.exclude:
            if fnmatch.fnmatchcase(f"/{name}/".casefold(), f"*/{pattern.removeprefix('./').strip('/')}/*".casefold()):
                return f"it matches --exclude {pattern}"
        return None


def find_inputs(arguments: Sequence[str], output: Path | None, exclude: Sequence[str]) -> Found:
    found = Found(exclude)
    for argument in arguments:
        path = Path(os.path.abspath(argument))
        if is_url(argument):
            found.inputs.append(Input(argument, name := url_name(argument), kind_by_name(name) or "document", True))
        elif os.path.isdir(path):
            _Tree(found, path, path if len(arguments) == 1 else path.parent, output).add_files()
        elif reason := found.why_excluded(argument):
            found.passed_over.append(PassedOver(path.as_posix(), reason))
        else:
            found.inputs.append(_named_file(argument, path))
    inputs = {(each.address, each.only): each for each in reversed(found.inputs)}
    inputs = {key: inputs[key] for key in dict.fromkeys((each.address, each.only) for each in found.inputs)}
    # Without regard to case, as on Windows and macOS disks.
    uses = Counter([*RESERVED, *{each.address: each.name.casefold() for each in inputs.values()}.values()])
    found.inputs = [
        replace(
            each,
            name=shorten_path(
                each.name if uses[each.name.casefold()] == 1 else with_hash_suffix(each.name, each.address)
            ),
        )
        for each in inputs.values()
    ]
    return found


def _named_file(argument: str, path: Path) -> Input:
    if os.path.exists(path):
        return Input(
            path.as_posix(), path.name, (os.path.isfile(path) and kind_of(path.name, path)) or "document", True
        )
    if container := next(filter(os.path.isfile, path.parents), None):
        kind = kind_of(container.name, container) or "document"
        return Input(container.as_posix(), container.name, kind, only=path.as_posix())
    raise InvalidInput(f"there is no file or folder {argument!r}.")


class _Tree:
    def __init__(self, found: Found, top: Path, names_from: Path, output: Path | None) -> None:
        self._found, self._top, self._names_from = found, top, names_from
        self._output = output and Path(os.path.realpath(output))
        # The top, and the targets of the links that were followed.
        self._trees = [top.resolve()]

    def add_files(self) -> None:
        for root, folders, names in os.walk(self._top, onerror=self._add_unreadable, followlinks=True):
            folders[:] = [each for each in sorted(folders) if self._takes(Path(root, each), is_folder=True)]
            for path in (Path(root, name) for name in sorted(names)):
                if not self._takes(path, is_folder=False):
                    continue
                if kind := kind_of(path.name, path):
                    self._found.inputs.append(Input(path.as_posix(), self._name(path), kind))
                else:
                    self._found.passed_over.append(PassedOver(path.as_posix(), why_not(path.name)))

    def _name(self, path: Path) -> str:
        return path.relative_to(self._names_from).as_posix()

    def _add_unreadable(self, error: OSError) -> None:
        folder = Input(Path(error.filename).as_posix(), self._name(Path(error.filename)))
        self._found.unreadable.append((folder, f"source_unreachable: cannot read this folder: {error.strerror}."))

    def _takes(self, path: Path, *, is_folder: bool) -> bool:
        reason = why_not_by_name(path.name) or self._found.why_excluded(self._name(path)) or _why_ours(path)
        if reason := reason or (self._why_not_folder(path) if is_folder else _why_not_file(path)):
            self._found.passed_over.append(PassedOver(path.as_posix(), reason))
        return not reason

    def _why_not_folder(self, path: Path) -> str | None:
        if (target := path.resolve()) == self._output:
            return "it is the output folder"
        if path.is_symlink():
            if any(target.is_relative_to(tree) or tree.is_relative_to(target) for tree in self._trees):
                return "it links to a folder that is read already, or to one above that"
            self._trees.append(target)
        return None


def _why_not_file(path: Path) -> str | None:
    if os.path.isfile(path):
        return None
    if os.path.exists(path):
        return "it is not a regular file"
    return None if kind_by_name(path.name) else "it is a broken link"


def _why_ours(path: Path) -> str | None:
    match = _OUR_FILE.fullmatch(path.as_posix())
    has_result = match and all(os.path.isfile(match[1] + ending) for ending in (".md", ".json"))
    return "an earlier run wrote it" if has_result else None
