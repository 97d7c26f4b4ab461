"""The results that lie in a folder, and the way from each back to its document."""

import os
from pathlib import Path

from image_input import path_of_file_url
from ocr_worker.batch.folder import Folder, folder_above
from ocr_worker.batch.inputs import Found, Input
from ocr_worker.batch.kinds import kind_by_name, kind_of
from ocr_worker.batch.names import is_url, printable
from ocr_worker.batch.office import Office
from ocr_worker.batch.older_formats import check_version
from ocr_worker.batch.store import Entry
from ocr_worker.batch.walk import Walk, Work
from ocr_worker.dispatch.session import Session
from ocr_worker.errors import InvalidInput, JobFailed
from ocr_worker.runtime.files import read_json
from ocr_worker.wire import Json

_PARSE_KEYS, _EXTRACT_KEYS = {"layout_json", "page_info", "markdown"}, {"data", "evidence"}
_START_OF_A_RESULT = b'{"format_version"'


def find_results(folder: Path) -> list[Path]:
    found = []
    for root, folders, names in os.walk(folder):
        folders[:] = [each for each in folders if not each.startswith(".")]
        paths, present = (Path(root, name) for name in names if name.endswith(".json")), set(names)
        found += [
            path
            for path in paths
            if path.name.endswith(".extract.json") or f"{path.stem}.md" in present or _starts_as_a_result(path)
        ]
    return sorted(found)


def _starts_as_a_result(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return file.read(len(_START_OF_A_RESULT)) == _START_OF_A_RESULT
    except OSError:
        return False


def read_result(path: Path) -> Json:
    stored = read_json(path)
    # As RunPod's /status gives it.
    result = stored.get("output", stored) if isinstance(stored, dict) else None
    if not isinstance(result, dict) or not any(keys <= result.keys() for keys in (_PARSE_KEYS, _EXTRACT_KEYS)):
        raise InvalidInput(f"{printable(path)} is not the result of a parse or an extract job.")
    return check_version(result, path)


def task_of(result: Json) -> str:
    return "parse" if result.keys() >= _PARSE_KEYS else "extract"


def output_folder_of(path: Path) -> Path:
    if not (top := folder_above(path)):
        raise InvalidInput(f"{printable(path)} is in no output folder. Read its document with -o first.")
    return top


def entry_of(folder: Folder, path: Path, result: Json) -> Entry:
    task, name = task_of(result), Path(os.path.abspath(path)).relative_to(folder.path).as_posix()
    ending = ".json" if task == "parse" else ".extract.json"
    if (
        not name.endswith(ending)
        or not {"source", "sha256", "options"} <= result.keys()
        or not str(result["sha256"]).isalnum()
    ):
        raise InvalidInput(f"{printable(path)} was not written by a run with -o, or has been renamed.")
    return Entry(folder, name.removesuffix(ending), task, result["source"], result["sha256"])


class SourceOpener:
    """Opens the documents of stored results, also inside archives, emails and office files."""

    def __init__(self, session: Session, office: Office, password: str | None) -> None:
        self.session, self._office, self.password = session, office, password

    async def visit(self, result: Json, work: Work, source: str | None = None) -> str | None:
        """Does the work on its document, or returns why it cannot. A `source` that is given is taken on trust."""
        if not (address := source or result.get("source")):
            return "the result does not name its document. Give it with --source."
        item = _input(address, None if source else result.get("container"))
        if not is_url(item.address) and not os.path.exists(item.address):  # noqa: ASYNC240
            return f"{printable(item.address)} is not there. If it has moved, give it with --source."
        visitor = _OneDocument(work, None if source else result.get("sha256"))
        await Walk(self.session, self._office, Found((), [item]), self.password, visitor).run()
        return visitor.error


class _OneDocument:
    """The visitor of a walk that leads to one result's document."""

    def __init__(self, work: Work, digest: str | None) -> None:
        self._work, self._digest, self.stopped = work, digest, False
        self.error: str | None = "there is no document in its source."

    async def work_for(self, document: Input, digest: str) -> Work | None:
        # What the document itself holds has results of its own.
        self.stopped, self.error = True, None
        if self._digest and self._digest != digest:
            raise InvalidInput("the document has changed since it was read. Parse it again, or insist with --source.")
        return self._work

    def failed(self, document: Input, error: JobFailed | OSError) -> None:
        self.error = error.message if isinstance(error, JobFailed) and error.code == "invalid_input" else str(error)

    def unpacked(self, container: Input) -> None:
        """Only its document matters."""


def _input(address: str, container: str | None) -> Input:
    def plain(source: str) -> str:
        path = path_of_file_url(source) if source.startswith("file:") else source
        return source if is_url(source) else Path(os.path.abspath(path)).as_posix()

    outermost = plain(container or address)
    kind = kind_by_name(outermost) if is_url(outermost) else kind_of(outermost, Path(outermost))
    return Input(outermost, outermost, kind or "document", True, only=plain(address) if container else None)
