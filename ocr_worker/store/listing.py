"""Every document of a store, with its result or with why it has none."""

from collections.abc import Iterator
from dataclasses import dataclass

from ocr_worker.inputs.names import printable
from ocr_worker.model.verdicts import Verdict
from ocr_worker.output.stored import StoredResult, read_versioned
from ocr_worker.output.upgrade import load_result
from ocr_worker.store.names import REPORT, result_name
from ocr_worker.store.report import read_report
from ocr_worker.store.store import Store

_START_OF_A_RESULT, _EXTRACT = b'{"format_version"', ".extract.json"


@dataclass(frozen=True)
class Listed:
    # That of its result's file, which need not be there.
    result_name: str
    stored: StoredResult | None = None
    # Why its last reading failed, or why its result cannot be used.
    error: str = ""
    is_damaged: bool = False
    # Its source was replaced by a file that failed. The result is that of the earlier file.
    is_outdated: bool = False

    @property
    def name(self) -> str:
        is_parse = self.stored and self.stored.task == "parse"
        return self.result_name.removesuffix(
            _EXTRACT if not is_parse and self.result_name.endswith(_EXTRACT) else ".json"
        )

    @property
    def verdict(self) -> Verdict:
        return self.stored.result.verdict if self.stored and not self.is_outdated else "failed"


def result_names(store: Store, folder: str = "") -> list[str]:
    """A file of the user's own may lie beside the results."""
    names = [name for name in store.backend.names(folder) if name.endswith((".json", ".md")) and "/." not in f"/{name}"]
    with_markdown = {name.removesuffix("md") + "json" for name in names if name.endswith(".md")}
    return [
        name
        for name in names
        if name.endswith(".json") and name != REPORT
        if name.endswith(_EXTRACT)
        or name in with_markdown
        or store.backend.read(name, len(_START_OF_A_RESULT)) == _START_OF_A_RESULT
    ]


def list_documents(store: Store, folder: str = "", task: str = "") -> Iterator[Listed]:
    """In the report's order. Only a few results are in memory at a time."""
    start = folder and f"{folder}/"
    present = dict.fromkeys(
        name for name in result_names(store, folder) if task != "extract" or name.endswith(_EXTRACT)
    )
    rows = {
        result_name(name, row.task): row if row.state not in ("complete", "incomplete") else None
        for row in read_report(store).documents
        if (name := row.name_in_store) and name.startswith(start) and task in ("", row.task)
    }
    names = list(dict.fromkeys([*(name for name in rows if name in present or rows[name]), *present]))
    contents = store.read_each(name for name in names if name in present)
    for name in names:
        row = rows.get(name)
        if name not in present:
            yield Listed(name, error=(row and row.error) or "not tried")
            continue
        content = read_versioned(data := next(contents)[1], store.backend.address + printable(name))
        if stored := load_result(content):
            is_outdated = bool(row and row.outdates(stored.provenance.sha256))
            yield Listed(name, stored, (row and row.error) or "", is_outdated=is_outdated)
        elif not content or "format_version" in content or name.endswith(_EXTRACT) or b'"layout_json"' in (data or b""):
            yield Listed(name, error="its result is damaged", is_damaged=True)
