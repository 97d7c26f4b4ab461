"""The results that lie in a folder, and the way from each back to its document."""

import functools
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ocr_worker.batch.folder import Folder, folder_above
from ocr_worker.batch.inputs import Found, Input
from ocr_worker.batch.kinds import kind_by_name, kind_of
from ocr_worker.batch.names import is_url, path_of, printable, unlinked
from ocr_worker.batch.office.conversion import Office
from ocr_worker.batch.older_formats import check_version, result_name
from ocr_worker.batch.report import read_report
from ocr_worker.batch.store import Entry
from ocr_worker.batch.walk import Visitor, Walk, Work
from ocr_worker.dispatch.documents import OpenDocument
from ocr_worker.dispatch.session import Session
from ocr_worker.documents.source import file_stamp
from ocr_worker.errors import InvalidInput, JobFailed, WorkerError
from ocr_worker.runtime.files import read_json
from ocr_worker.wire import Json

_PARSE_KEYS, _EXTRACT_KEYS = {"layout_json", "page_info", "markdown"}, {"data", "evidence"}
_START_OF_A_RESULT = b'{"format_version"'


def find_results(folder: Path) -> list[Path]:
    return sorted(each_result(folder))


def each_result(folder: Path) -> Iterator[Path]:
    for root, folders, names in os.walk(folder):
        folders[:] = sorted(each for each in folders if not each.startswith("."))
        present = set(names)
        for path in (Path(root, name) for name in sorted(names) if name.endswith(".json")):
            if path.name.endswith(".extract.json") or f"{path.stem}.md" in present or _starts_as_a_result(path):
                yield path


def is_result(stored: Json) -> bool:
    return any(keys <= stored.keys() for keys in (_PARSE_KEYS, _EXTRACT_KEYS))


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
    if not isinstance(result, dict) or not is_result(result):
        raise InvalidInput(f"{printable(path)} is not the result of a parse or an extract job.")
    return check_version(result, path) | _present_source(path, result)


def _present_source(path: Path, result: Json) -> Json:
    """A run over sources that have moved leaves their results as they are, and notes the new place in its report."""
    outermost = result.get("container") or result.get("source")
    if not isinstance(outermost, str) or is_url(outermost) or os.path.exists(path_of(outermost)):
        return {}
    if not (top := folder_above(path)):
        return {}
    row = _rows_by_result(top, file_stamp(top / "report.json")).get(
        Path(os.path.abspath(path)).relative_to(top).as_posix(), {}
    )
    is_same = "sha256" in row and row["sha256"] == result.get("sha256")
    return {key: row[key] for key in ("source", "container") if key in row and is_same}


@functools.lru_cache(1)
def _rows_by_result(folder: Path, _stamp: tuple[int, ...]) -> dict[str, Json]:
    return {result_name(unlinked(row["file"]), row["task"]): row for row in read_report(folder).get("documents", ())}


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


class Wanted(NamedTuple):
    """The document of one stored result, and what to do with it."""

    address: str
    # The outermost file that it lies in, or the document itself.
    outermost: str
    # None to take it on trust.
    digest: str | None
    work: Work

    @staticmethod
    def of(result: Json, work: Work, source: str | None = None) -> "Wanted":
        address = source or result.get("source") or ""
        container = None if source else result.get("container")
        return Wanted(
            address and path_of(address),
            address and path_of(container or address),
            None if source else result.get("sha256"),
            work,
        )


class SourceOpener:
    """Opens the documents of stored results, also inside archives, emails and office files."""

    def __init__(self, session: Session, office: Office, password: str | None) -> None:
        self.session, self._office, self.password = session, office, password

    async def visit(self, result: Json, work: Work, source: str | None = None) -> str | None:
        """Does the work on its document, or returns why it cannot. A `source` that is given is taken on trust."""
        return (await self.visit_all([Wanted.of(result, work, source)]))[0]

    async def visit_all(self, wanted: Sequence[Wanted]) -> list[str | None]:
        """For documents of one outermost file, which is opened once."""
        if not (outermost := wanted[0].outermost):
            return ["the result does not name its document. Give it with --source."] * len(wanted)
        if not is_url(outermost) and not os.path.exists(outermost):  # noqa: ASYNC240
            return [f"{printable(outermost)} is not there. If it has moved, give it with --source."] * len(wanted)
        kind = kind_by_name(outermost) if is_url(outermost) else kind_of(outermost, Path(outermost))
        found, visitor = (
            Found((), [Input(outermost, outermost.rpartition("/")[2], kind or "document", True)]),
            _Documents(wanted),
        )
        walk = Walk(self.session, self._office, found, self.password, visitor)
        walk.opens_attachments = any(each.address != outermost for each in wanted)
        await walk.run()
        return visitor.errors


class _Documents(Visitor):
    """The visitor of a walk that leads to some results' documents."""

    def __init__(self, wanted: Sequence[Wanted]) -> None:
        self._wanted = wanted
        self.errors: list[str | None] = ["its source no longer holds it."] * len(wanted)
        # By address: those that are there, and those that are there or below it.
        self._at, self._within = defaultdict(list), defaultdict(list)
        for index, each in enumerate(wanted):
            steps = each.address.split("/")
            self._at[each.address].append(index)
            for count in range(1, len(steps) + 1):
                self._within["/".join(steps[:count])].append(index)

    def wants(self, address: str) -> bool:
        return address in self._within

    def has_a_result_for(self, address: str) -> bool:
        return address in self._within

    async def work_for(self, document: Input, digest: str) -> Work | None:
        async def work(opened: OpenDocument) -> None:
            for index in same:
                await self._wanted[index].work(opened)
                self.errors[index] = None

        for index in (here := self._at.get(document.address, ())):
            self.errors[index] = "the document has changed since it was read. Parse it again, or insist with --source."
        same = [index for index in here if self._wanted[index].digest in (None, digest)]
        return work if same else None

    def failed(self, document: Input, error: JobFailed | WorkerError | OSError) -> None:
        error = JobFailed.of(error) if isinstance(error, WorkerError) else error
        why = error.message if isinstance(error, JobFailed) and error.code == "invalid_input" else str(error)
        for index in self._within.get(document.address, ()):
            self.errors[index] = self.errors[index] and why
