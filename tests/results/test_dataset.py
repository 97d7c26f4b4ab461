"""`ocr-worker dataset`."""

import json
from pathlib import Path

import pandas

from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from tests.commands import run, write


def test_a_dataset_has_stable_ids_sources_pages_and_warnings(bucket, engine):
    engine.answer = lambda question: Reply("cut", "length") if read_bars(question) == "code 2" else read_bars(question)
    bucket.put("in/a.pdf", coded_pdf([1, 2]))
    bucket.put("in/sub/b.png", 1)
    bucket.read("--chunks")
    frames = {}
    for rows in ("documents", "pages", "chunks"):
        assert run("dataset", f"{bucket.url}/out", "-o", f"{rows}.parquet", "--rows", rows).returncode == 0
        frames[rows] = frame = pandas.read_parquet(f"{rows}.parquet")
        assert frame["id"].is_unique
    assert list(frames["documents"]["source"]) == [f"{bucket.url}/in/a.pdf", f"{bucket.url}/in/sub/b.png"]
    pages = frames["pages"]
    assert [(list(each.pages), each.text, each.complete) for each in pages.itertuples()] == [
        ([1], "code 1", True),
        ([2], "cut", False),
        ([1], "code 1", True),
    ]
    assert [[warning["code"] for warning in each] for each in pages["warnings"]] == [[], ["region_truncated"], []]
    assert json.loads(bucket.get("out/sub/b.png.chunks.jsonl"))["id"] == frames["chunks"]["id"].iloc[-1]
    run("parse", f"{bucket.url}/in/", "-o", "out")
    run("dataset", "out", "-o", f"{bucket.url}/all.jsonl", "--rows", "pages")
    assert [json.loads(line)["id"] for line in bucket.get("all.jsonl").splitlines()] == list(pages["id"])


def test_a_dataset_names_a_damaged_result_and_is_not_written_for_none(engine):
    write("in/a.png", 1)
    write("in/b.png", 2)
    run("parse", "in", "-o", "out")
    (path := Path("out/a.png.json")).write_bytes(path.read_bytes()[:100])
    done = run("dataset", "out", "-o", "all.jsonl")
    assert (
        done.returncode,
        "a.png.json is damaged" in done.stderr,
        len(Path("all.jsonl").read_text().splitlines()),
    ) == (1, True, 1)
    assert (run("dataset", "in", "-o", "none.parquet").returncode, Path("none.parquet").exists()) == (2, False)
    assert ".parquet or .jsonl" in run("dataset", "out", "-o", "all.csv").stderr
