"""The files that a command line names, and where each one's results go."""

import fnmatch
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.kinds import Kind, kind_by_name, kind_of, why_not, why_not_by_name
from ocr_worker.inputs.names import (
    RESERVED,
    check_scheme,
    is_url,
    member_name,
    on_disk,
    shorten_path,
    url_name,
    with_hash_suffix,
)
from ocr_worker.sources.s3 import S3, is_s3, split_address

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
    # It changes with the content: an object's ETag, or a file's size and times. Empty where none is known.
    stamp: str = ""


@dataclass(frozen=True)
class PassedOver:
    address: str
    reason: str
    # For a file that is not looked at again while it stays as it is.
    stamp: str = ""


@dataclass
class Found:
    exclude: Sequence[str]
    inputs: list[Input] = field(default_factory=list)
    passed_over: list[PassedOver] = field(default_factory=list)
    # Folders that cannot be listed, each with the error.
    unreadable: list[tuple[Input, str]] = field(default_factory=list)

    # Other shards have documents.
    has_other_shares: bool = False

    def require_inputs(self) -> None:
        if not self.inputs and not self.has_other_shares:
            raise InvalidInput(self.unreadable[0][1] if self.unreadable else "there is no document there.")

    def why_excluded(self, name: str) -> str | None:
        """A pattern may match any run of a path's steps: a file's name, a folder's, or both."""
        for pattern in self.exclude:
            if fnmatch.fnmatchcase(f"/{name}/".casefold(), f"*/{pattern.removeprefix('./').strip('/')}/*".casefold()):
                return f"it matches --exclude {pattern}"
        return None


def find_inputs(
    arguments: Sequence[str],
    output: Path | str | None,
    exclude: Sequence[str],
    s3: S3,
    is_ours: Callable[[str], bool] | None = None,
    listed: Sequence[str] = (),
) -> Found:
    """`listed` are further arguments, from a list. One of them that is missing costs only itself.

    `is_ours` tells by a name whether a file is in this shard.
    """
    found, is_alone = Found(exclude), len(arguments) + len(listed) == 1
    # By address: what decides its shard, if that is not its name.
    as_given: dict[str, str] = {}
    for index, argument in enumerate((*arguments, *listed)):
        check_scheme(argument, "s3 https http")
        path, is_listed = Path(os.path.abspath(argument)), index >= len(arguments)
        # Asking about each address of a long list would take hours, so a prefix there needs its last slash.
        etag = s3.etag(argument) if is_s3(argument) and not is_listed and not _is_prefix(argument) else ""
        if is_s3(argument) and (etag is None or _is_prefix(argument)):
            _add_objects(found, s3, argument, output, with_its_name=not is_alone)
        elif is_url(argument):
            name = url_name(argument)
            found.inputs.append(
                Input(argument, name, kind_by_name(name) or "document", not is_listed, stamp=etag or "")
            )
        elif os.path.isdir(path):
            _Tree(
                found, path, path if is_alone else path.parent, output if isinstance(output, Path) else None
            ).add_files()
        elif reason := found.why_excluded(argument):
            found.passed_over.append(PassedOver(path.as_posix(), reason))
        else:
            item = (
                Input(path.as_posix(), path.name)
                if is_listed and not os.path.exists(path)
                else _named_file(argument, path)
            )
            found.inputs.append(replace(item, is_named=False) if is_listed else item)
            as_given[item.address] = argument
    inputs = {(each.address, each.only): each for each in reversed(found.inputs)}
    inputs = {key: inputs[key] for key in dict.fromkeys((each.address, each.only) for each in found.inputs)}
    # Without regard to case, as on Windows and macOS disks.
    uses = Counter([*RESERVED, *{each.address: each.name.casefold() for each in inputs.values()}.values()])
    found.inputs = [
        replace(each, name=name) if name != each.name else each
        for each in inputs.values()
        if not is_ours or is_ours(as_given.get(each.address, each.name))
        for name in [
            shorten_path(each.name if uses[each.name.casefold()] == 1 else with_hash_suffix(each.name, each.address))
        ]
    ]
    if is_ours:
        found.has_other_shares = bool(inputs)
        found.passed_over = [each for each in found.passed_over if is_ours(each.address.rpartition("/")[2])]
    return found


def read_list(path: Path) -> list[str]:
    """A path or a URL on each line."""
    try:
        text = (sys.stdin.buffer.read() if str(path) == "-" else path.read_bytes()).decode("utf-8-sig")
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InvalidInput(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    if "\0" in text:
        raise InvalidInput(f"{path} is not UTF-8 text with one source on each line. Save it so.")
    # Explorer and spreadsheets put quotation marks around a path.
    lines = (re.sub(r'^"(.*)"$', r"\1", each.strip()) for each in re.split(r"[\r\n]", text))
    return [each if is_url(each) else on_disk(each) for each in lines if each and not each.startswith("#")]


def _is_prefix(address: str) -> bool:
    return address.endswith("/") or not split_address(address)[1]


def _add_objects(found: Found, s3: S3, address: str, output: Path | str | None, *, with_its_name: bool) -> None:
    bucket, key = split_address(address)
    prefix, count = key if key.endswith("/") or not key else f"{key}/", 0
    top = f"{(prefix.rstrip('/') or bucket).rpartition('/')[2]}/" * with_its_name
    if output == f"s3://{bucket}/{prefix}":
        raise InvalidInput("in a bucket, the results need a prefix of their own. Give -o another.")
    for count, each in enumerate(s3.listing(f"s3://{bucket}/{prefix}"), 1):  # noqa: B007
        own, wanted = f"s3://{bucket}/{each.key}", top + each.key.removeprefix(prefix)
        if each.key.endswith("/") or (
            isinstance(output, str) and len(output) > len(own) - len(each.key) + len(prefix) and own.startswith(output)
        ):
            continue
        # A key may have "..", or be no name that a disk takes. The hash keeps it apart from the name that it becomes.
        name = name if (name := member_name(wanted)) == on_disk(wanted) else with_hash_suffix(name, wanted)
        if reason := why_not_by_name(name) or found.why_excluded(name):
            found.passed_over.append(PassedOver(own, reason))
        else:
            found.inputs.append(Input(own, name, kind_by_name(name) or "document", stamp=each.etag))
    if not count and not _is_prefix(address):
        raise InvalidInput(f"there is no object or prefix {address}.")


def _named_file(argument: str, path: Path) -> Input:
    if os.path.exists(path):
        kind = (os.path.isfile(path) and kind_of(path.name, path)) or "document"
        return Input(path.as_posix(), path.name, kind, True, stamp=_stamp(path))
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
                    self._found.inputs.append(Input(path.as_posix(), self._name(path), kind, stamp=_stamp(path)))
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


def _stamp(path: Path) -> str:
    try:
        status = path.stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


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
