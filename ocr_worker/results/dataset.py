"""A folder's results as one file of rows. It holds one batch of them in memory, however many there are."""

import itertools
import json
import os
import tempfile
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ocr_worker.errors import InvalidInput
from ocr_worker.inputs.names import check_scheme, printable
from ocr_worker.model.findings import Finding
from ocr_worker.model.verdicts import worst
from ocr_worker.options import ParseFields
from ocr_worker.output.reader import extraction_of, reading_of
from ocr_worker.output.schema import ExtractResult, ParseResult
from ocr_worker.output.stored import StoredResult
from ocr_worker.output.writer import Outputs
from ocr_worker.results.files import chunk_id
from ocr_worker.runtime.listener import Listener
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.s3 import S3, is_s3
from ocr_worker.store.disk import check_can_write
from ocr_worker.store.listing import list_documents
from ocr_worker.store.store import Store
from ocr_worker.wire import Json, json_lines, made_valid

# A group of rows in a Parquet file ends at either.
_GROUP_ROWS, _GROUP_CHARACTERS = 10_000, 16_000_000
# What tells a row from its document's other rows, its findings, and its own columns.
_Row = tuple[object, list[Finding], Json]


@dataclass
class Dataset:
    results: str
    output: str
    # "documents", "pages" or "chunks".
    rows: str
    chunk_chars: int | None
    listener: Listener
    row_count: int = 0
    # Results that are damaged, or whose source has been replaced by one that failed.
    left_out: int = 0

    def write(self) -> None:
        for address in (self.results, self.output):
            check_scheme(address, "s3")
        if not self.output.lower().endswith((".parquet", ".jsonl")):
            raise InvalidInput("-o needs a name that ends in .parquet or .jsonl.")
        if not is_s3(self.results) and not os.path.isdir(self.results):
            raise InvalidInput(f"there is no folder {self.results!r}.")
        s3 = S3(Bucket.from_settings(load_settings(deployed=False)))
        if is_s3(self.output):
            prefix, _, name = self.output.rpartition("/")
            store = Store.at(prefix, s3, self.listener.notice)
        else:
            check_can_write(Path(self.output).parent, "-o")
            store, name = Store.around(Path(self.output), self.listener.notice)
        # The temporary folder may have no room for it.
        with tempfile.TemporaryDirectory(
            prefix=".", dir=store.path if store.path and store.path.is_dir() else None
        ) as folder:
            with (path := Path(folder, "dataset")).open("wb") as file:
                self._write_rows(file, s3)
            store.write_file(name, path)

    def _write_rows(self, file: IO[bytes], s3: S3) -> None:
        (_write_parquet if self.output.lower().endswith(".parquet") else _write_lines)(file, self._all_rows(s3))
        if not self.row_count:
            raise InvalidInput(f"{printable(self.results)} holds no results that have {self.rows}.")

    def _all_rows(self, s3: S3) -> Iterator[Json]:
        say, source = self.listener.notice, self.results
        store, folder = (Store.at(source, s3, say), "") if is_s3(source) else Store.around(Path(source), say)
        for count, each in enumerate(list_documents(store, folder), 1):
            name = printable(each.name.removeprefix(folder and f"{folder}/"))
            if each.is_damaged or each.is_outdated:
                self.left_out += 1
                why = "is damaged" if each.is_damaged else "is the result of a file that has been replaced since"
                say(f"failed: {printable(each.result_name)} {why}, and is left out.")
            elif each.stored:
                self.row_count += len(rows := list(self._rows_of(name, each.stored)))
                self.listener.progress(count, count)
                yield from made_valid({"rows": rows})[0]["rows"]

    def _rows_of(self, document: str, stored: StoredResult) -> Iterator[Json]:
        provenance, result = stored.provenance, stored.result
        shared = {"document": document, "source": provenance.source or None, "sha256": provenance.sha256 or None}
        shared |= {"model": result.model, "text": None, "data": None}
        if isinstance(result, ParseResult):
            rows = self._parsed(result, provenance.options)
        else:
            rows = _extracted(result) if self.rows == "documents" else iter(())
        for key, findings, own in rows:
            # A chunk has the id that it has in the folder.
            identity = chunk_id(
                document, str(key) if self.rows == "chunks" else json.dumps([stored.task, self.rows, key])
            )
            warnings = [
                {name: getattr(each, name) for name in ("code", "severity", "message", "page")} for each in findings
            ]
            yield {"id": identity, **shared, "headings": [], **own, "warnings": warnings}

    def _parsed(self, result: ParseResult, options: Json) -> Iterator[_Row]:
        infos, by_page = {info.page: info for info in result.page_info}, defaultdict(list)
        for finding in result.findings():
            by_page[finding.page].append(finding)

        def row(key: object, pages: list[int], text: str, **more: object) -> _Row:
            """A part of a document has the worst verdict of its pages."""
            own = {
                "pages": pages,
                "text": text,
                "complete": all(infos[each].status in ("ok", "blank") for each in pages),
                "verdict": worst(infos[each].verdict for each in pages),
            }
            return key, [each for page in (None, *pages) for each in by_page[page]], own | more

        if self.rows == "documents":
            yield row(None, list(infos), result.markdown, complete=result.complete, verdict=result.verdict)
        elif self.rows == "pages":
            yield from (row(page, [page], result.markdown[slice(*info.span)]) for page, info in infos.items())
        else:
            wanted = {"max_chars": self.chunk_chars} if self.chunk_chars is not None else options.get("chunks") or True
            options = {name: value for name, value in options.items() if name in ("table_format", "headers_footers")}
            for chunk in Outputs(reading_of(result), ParseFields.read(options | {"chunks": wanted})).keys()["chunks"]:
                pages = sorted({each["page"] for each in chunk["origins"]})
                yield row(chunk["id"], pages, chunk["text"], headings=chunk["headings"])


def _extracted(result: ExtractResult) -> Iterator[_Row]:
    extraction = extraction_of(result)
    for record in extraction.records:
        own = {"pages": list(record.pages), "data": json.dumps(record.data, ensure_ascii=False)}
        is_complete = record.complete and extraction.summary.complete
        verdict = extraction.verdict_of(record)
        yield record.pages[:1], extraction.findings_of(record), own | {"complete": is_complete, "verdict": verdict}


def _write_lines(file: IO[bytes], rows: Iterable[Json]) -> None:
    file.writelines(json_lines([each]) for each in rows)


def _write_parquet(file: IO[bytes], rows: Iterable[Json]) -> None:
    try:
        import pyarrow as arrow
        from pyarrow import parquet
    except ImportError:
        raise InvalidInput("Parquet needs pyarrow. Run `pip install pyarrow`, or write a .jsonl file.") from None

    text = arrow.string()
    warning = arrow.struct([("code", text), ("severity", text), ("message", text), ("page", arrow.int32())])
    columns = [(name, text) for name in ("id", "document", "source", "sha256", "model", "text", "data", "verdict")]
    columns += [
        ("pages", arrow.list_(arrow.int32())),
        ("headings", arrow.list_(text)),
        ("complete", arrow.bool_()),
        ("warnings", arrow.list_(warning)),
    ]
    group: list[Json] = []
    with parquet.ParquetWriter(file, schema := arrow.schema(columns), compression="zstd") as writer:
        characters = 0
        for row in itertools.chain(rows, [None]):
            if row:
                group.append(row)
                characters += len(row["text"] or row["data"] or "")
            if group and (not row or len(group) >= _GROUP_ROWS or characters >= _GROUP_CHARACTERS):
                writer.write_table(arrow.Table.from_pylist(group, schema))
                group, characters = [], 0
