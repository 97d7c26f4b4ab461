"""A review of 10,000 doubts: 1,000 stored extractions with ten each."""

import contextlib
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import requests

from bench.inputs import Inputs
from bench.measuring import Row
from ocr_worker.documents.source import file_digest
from ocr_worker.inputs.names import stored_address
from ocr_worker.output.schema import ExtractResult
from ocr_worker.output.stored import Provenance
from ocr_worker.store.disk import Disk
from ocr_worker.store.document import StoredDocument
from ocr_worker.store.store import Store
from stand_ins.statements import statement

_DOCUMENTS, _DOUBTS, _DECISIONS = 1000, 10, 200


def _fill(folder: Path) -> None:
    (source := folder / "scan.jpg").write_bytes(statement(0)[0])
    places = {
        f"/v{index}": {"page": 1, "bbox_2d": [500, 200 + 20 * index, 570, 214 + 20 * index]} for index in range(_DOUBTS)
    }
    doubt = {"code": "number_doubted", "message": "", "text": "1.00", "second_reading": "7.00"}
    data = {pointer[1:]: "1.00" for pointer in places}
    result = {"data": data, "evidence": places, "complete": True}
    result["warnings"] = [doubt | place | {"pointer": pointer} for pointer, place in places.items()]
    store = Store(Disk(folder / "out"), print)
    for number in range(_DOCUMENTS):
        # Corrections go by a document's content, so each is another file.
        (own := folder / f"{number}.jpg").write_bytes(source.read_bytes() + json.dumps(number).encode())
        provenance = Provenance(source=stored_address(str(own)), options={"schema": dict.fromkeys(data, "")})
        document = StoredDocument(store, own.name, "extract", file_digest(own))
        document.save(provenance, ExtractResult.model_validate(result | {"verdict": "review"}), {}, None)


def many_doubts(_: Inputs) -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        _fill(Path(folder))
        began, command = (
            time.monotonic(),
            [str(Path(sys.executable).with_name("ocr-worker")), "review", f"{folder}/out"],
        )
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process, contextlib.ExitStack() as stack:
            stack.callback(process.terminate)
            assert process.stdout
            url, session = process.stdout.readline().strip(), stack.enter_context(requests.Session())
            answer = session.post(f"{url}start", json={}).json()
            yield Row(f"review of {answer['total']:,} doubts: until it is served", [time.monotonic() - began], " s")
            waits = []
            for _count in range(_DECISIONS):
                began = time.monotonic()
                answer = session.post(f"{url}decide", json={"id": answer["doubt"]["id"], "typed": "7.00"}).json()
                picture = session.post(f"{url}picture", json={"id": answer["doubt"]["id"]}).json()
                assert "error" not in answer | picture, answer | picture
                waits.append(1000 * (time.monotonic() - began))
        yield Row("review: from a key to the next doubt and its picture", waits, " ms")
