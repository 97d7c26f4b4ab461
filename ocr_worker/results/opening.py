"""Opening a stored document by its name in a store, or by the path of its result."""

from pathlib import Path

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import printable
from ocr_worker.output.stored import StoredResult, read_versioned
from ocr_worker.output.upgrade import load_result
from ocr_worker.results.corrections.upgrade import with_anchors
from ocr_worker.runtime.files import read_json
from ocr_worker.store.disk import folder_above
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.names import result_name
from ocr_worker.store.store import Say, Store


def open_document(store: Store, name: str, task: str, digest: str | None = None) -> StoredDocument:
    document = StoredDocument(store, name, task, digest)
    if document.stored and not all(each.anchor for each in document.corrections):
        written_at = (
            (store.path / document.log_name).stat().st_mtime if store.path and store.has(document.log_name) else 0
        )
        document.corrections = with_anchors(
            document.corrections, document.stored.result, document.as_read(), written_at
        )
    return document


def read_result(path: Path) -> StoredResult:
    """Any result: of a folder, of the API, or as RunPod's /status gives it."""
    if not (content := read_versioned(path.read_bytes() if path.is_file() else None, printable(path))):
        # It says why the file cannot be read.
        read_json(path)
    if not (stored := load_result(content)):
        what = "is damaged" if "format_version" in content else "is not the result of a parse or an extract job"
        raise InvalidInput(f"{printable(path)} {what}.")
    return stored


def output_folder_of(path: Path, say: Say) -> tuple[Store, str]:
    """And the name of that file or folder in it."""
    if not folder_above(path):
        raise InvalidInput(f"{printable(path)} is in no output folder. Read its document with -o first.")
    return Store.around(path, say)


def document_of(store: Store, result: str, task: str) -> StoredDocument:
    """`result` is the name of its result's file."""
    name = result.removesuffix(result_name("", task))
    if name == result or not (document := open_document(store, name, task)).stored:
        raise InvalidInput(
            f"{store.backend.address}{printable(result)} was not written by a run with -o, or has been renamed."
        )
    return document
