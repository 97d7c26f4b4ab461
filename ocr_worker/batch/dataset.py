"""A folder's results as one file of rows. It holds one batch of them in memory, however many there are."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ocr_worker.batch.bucket_folder import BucketFolder
from ocr_worker.batch.folder import Folder, check_can_write, folder_above
from ocr_worker.batch.names import check_scheme, printable
from ocr_worker.batch.older_formats import parse_stored
from ocr_worker.batch.result_files import chunk_id
from ocr_worker.batch.run import Listener
from ocr_worker.batch.stored import each_result, is_result, task_of
from ocr_worker.errors import InvalidInput
from ocr_worker.export.rebuild import rebuild, rebuild_extraction
from ocr_worker.export.result import Outputs, warnings_json
from ocr_worker.options import ParseFields
from ocr_worker.runtime.scratch import scratch_folder
from ocr_worker.settings import load_settings
from ocr_worker.sources.bucket import Bucket
from ocr_worker.sources.s3 import S3, is_s3
from ocr_worker.wire import Json, json_lines, made_valid

# A group of rows in a Parquet file ends at either.
_GROUP_ROWS, _GROUP_CHARACTERS = 10_000, 16_000_000


@dataclass
class Dataset:
    results: str
    output: str
    # "documents", "pages" or "chunks".
    rows: str
    chunk_chars: int | None
    listener: Listener
    row_count: int = 0
    # Those that are damaged, and so left out.
    damaged: int = 0

    def write(self) -> None:
        for address in (self.results, self.output):
            check_scheme(address, "s3")
        if not self.output.lower().endswith((".parquet", ".jsonl")):
            raise InvalidInput("-o needs a name that ends in .parquet or .jsonl.")
        if not is_s3(self.results) and not os.path.isdir(self.results):
            raise InvalidInput(f"there is no folder {self.results!r}.")
        s3 = S3(Bucket.from_settings(load_settings(deployed=False)))
        with scratch_folder("ocr-client-") as scratch:
            if is_s3(self.output):
                with (path := scratch / "dataset").open("wb") as file:
                    self._write_rows(file, s3)
                prefix, _, name = self.output.rpartition("/")
                BucketFolder(prefix, s3, self.listener.notice).keep_edits({name: None})
                s3.upload(self.output, path)
            else:
                check_can_write((path := Path(self.output)).parent, "-o")
                with Folder(folder_above(path) or path.parent, self.listener.notice).sealed(path) as sealed:
                    sealed.write(lambda file: self._write_rows(file, s3))

    def _write_rows(self, file: IO[bytes], s3: S3) -> None:
        (_write_parquet if self.output.lower().endswith(".parquet") else _write_lines)(file, self._all_rows(s3))
        if not self.row_count:
            raise InvalidInput(f"{printable(self.results)} holds no results that have {self.rows}.")

    def _all_rows(self, s3: S3) -> Iterator[Json]:
        for count, (name, data) in enumerate(self._files(s3), 1):
            result = parse_stored(data, name)
            try:
                if not is_result(result):
                    # A file of the user's own may lie beside the results.
                    if result or not data.startswith(b'{"format_version"'):
                        continue
                    raise ValueError
                rows = list(self._rows_of(printable(name), result))
            except (LookupError, TypeError, ValueError, AttributeError) as error:
                if isinstance(error, InvalidInput):
                    raise
                self.damaged += 1
                self.listener.notice(f"failed: {printable(name)} is damaged, and is left out.")
                continue
            self.row_count += len(rows)
            self.listener.progress(count, count)
            yield from made_valid({"rows": rows})[0]["rows"]

    def _files(self, s3: S3) -> Iterator[tuple[str, bytes]]:
        if not is_s3(self.results):
            yield from (
                (path.relative_to(self.results).as_posix(), path.read_bytes())
                for path in each_result(Path(self.results))
            )
            return
        yield from BucketFolder(self.results, s3, self.listener.notice).results(".json")

    def _rows_of(self, name: str, result: Json) -> Iterator[Json]:
        task = task_of(result)
        document = name.removesuffix(".json" if task == "parse" else ".extract.json")
        shared = {
            "document": document,
            "source": result.get("source"),
            "sha256": result.get("sha256"),
            "model": result.get("model"),
        }
        for key, own in (
            self._parsed(result) if task == "parse" else _extracted(result) if self.rows == "documents" else ()
        ):
            # A chunk has the id that it has in the folder.
            identity = chunk_id(document, str(key) if self.rows == "chunks" else json.dumps([task, self.rows, key]))
            warnings = [
                {field: each.get(field) for field in ("code", "message", "page")} for each in own.pop("warnings")
            ]
            yield {"id": identity, **shared, "text": None, "headings": [], "data": None, **own, "warnings": warnings}

    def _parsed(self, result: Json) -> Iterator[tuple[object, Json]]:
        """Each row, with what tells it from the document's other rows."""
        infos, by_page = result["page_info"], dict[int | None, list[Json]]()
        for warning in result["warnings"]:
            by_page.setdefault(warning.get("page"), []).append(warning)
        is_whole = {info["page"]: info["status"] in ("ok", "blank") for info in infos}

        def row(pages: list[int], text: str) -> Json:
            warnings = [each for page in (None, *pages) for each in by_page.get(page, ())]
            return {
                "pages": pages,
                "text": text,
                "complete": all(is_whole.get(each) for each in pages),
                "warnings": warnings,
            }

        if self.rows == "documents":
            yield None, row(list(is_whole), result["markdown"]) | {"complete": bool(result["complete"])}
        elif self.rows == "pages":
            yield from ((info["page"], row([info["page"]], result["markdown"][slice(*info["span"])])) for info in infos)
        else:
            for chunk in self._chunks(result):
                pages = sorted({each["page"] for each in chunk["origins"]})
                yield chunk["id"], row(pages, chunk["text"]) | {"headings": chunk["headings"]}

    def _chunks(self, result: Json) -> list[Json]:
        stored = result.get("options", {})
        wanted = {"max_chars": self.chunk_chars} if self.chunk_chars is not None else stored.get("chunks") or True
        options = {name: value for name, value in stored.items() if name in ("table_format", "headers_footers")}
        return Outputs(rebuild(result), ParseFields.read(options | {"chunks": wanted})).keys()["chunks"]


def _extracted(result: Json) -> Iterator[tuple[object, Json]]:
    extraction = rebuild_extraction(result)
    for record in extraction.records:
        warnings = warnings_json([*extraction.summary.warnings, *record.warnings])
        data = json.dumps(record.data, ensure_ascii=False)
        yield (
            record.pages[:1],
            {"pages": list(record.pages), "data": data, "complete": record.complete, "warnings": warnings},
        )


def _write_lines(file: IO[bytes], rows: Iterable[Json]) -> None:
    file.writelines(json_lines([each]) for each in rows)


def _write_parquet(file: IO[bytes], rows: Iterable[Json]) -> None:
    try:
        import pyarrow as arrow
        from pyarrow import parquet
    except ImportError:
        raise InvalidInput("Parquet needs pyarrow. Run `pip install pyarrow`, or write a .jsonl file.") from None

    text = arrow.string()
    warning = arrow.struct([("code", text), ("message", text), ("page", arrow.int32())])
    columns = [(name, text) for name in ("id", "document", "source", "sha256", "model", "text", "data")]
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
