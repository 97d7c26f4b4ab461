"""Sources and results in a bucket. S3 is moto's server."""

import io
import json
import os
import signal
import threading
import zipfile

import pandas
import pytest

from ocr_worker.client import Client
from ocr_worker.store.manifest import id_of
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from stand_ins.servers import eventually
from tests.commands import markdown_files, png, run, started, write
from tests.rig import coded_text


def zipped(**members):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, content in members.items():
            archive.writestr(name.replace("_", "."), content)
    return file.getvalue()


def test_any_key_gets_its_own_result_inside_the_output(bucket):
    keys = [
        "a b.png",
        "発票/Müller #1?.png",
        "../up.png",
        "x/../../y.png",
        "y.png",
        "//z.png",
        "100%25.png",
        "no ending",
    ]
    for number, key in enumerate(keys):
        bucket.put(f"in/{key}", number)
    for key, content in (("in/notes.txt", b"text"), ("in/folder/", b""), ("inner/other.png", png(99))):
        bucket.put(key, content)
    assert bucket.read().returncode == 0
    results = bucket.markdown()
    assert sorted(results.values()) == [f"code {number}" for number in range(len(keys))]
    assert (results["発票/Müller #1?.png.md"], results["y.png.md"]) == ("code 1", "code 4")
    assert not any(".." in key.split("/") or "//" in key for key in results)
    assert {key.partition("/")[0] for key in bucket.names()} == {"in", "inner", "out"}
    listed = json.loads(bucket.get("out/report.json"))
    assert sorted(row["source"] for row in listed["documents"]) == sorted(f"{bucket.url}/in/{key}" for key in keys)
    assert [each["source"] for each in listed["passed_over"]] == [f"{bucket.url}/in/notes.txt"]
    assert os.listdir() == []


def test_a_rerun_downloads_only_what_has_changed_or_lost_a_file(bucket, engine):
    for key, content in {
        "a.png": 1,
        "b.png": 2,
        "c.png": 3,
        "box.zip": zipped(d_png=png(4), e_txt=b"x"),
        "f.bin": b"x",
    }.items():
        bucket.put(f"in/{key}", content)
    bucket.read()
    before = json.loads(bucket.get("out/report.json"))
    assert "4 complete (4 from an earlier run)" in bucket.read().stderr
    assert set(bucket.downloads("")) == {"report.json", f"{id_of('report.json')}.json"}
    after = json.loads(bucket.get("out/report.json"))
    assert (after["documents"], len(after["passed_over"])) == (before["documents"], 2)
    bucket.put("in/a.png", 7)
    bucket.delete("out/b.png.md")
    engine.questions.clear()
    bucket.read()
    assert (bucket.downloads("in/"), list(map(read_bars, engine.questions))) == (["a.png", "b.png"], ["code 7"])
    bucket.delete("out/report.json")
    bucket.read()
    assert bucket.downloads("in/") == ["box.zip", "f.bin"]
    bucket.read("--chunks")
    assert json.loads(bucket.get("out/c.png.chunks.jsonl"))["source"] == f"{bucket.url}/in/c.png"
    assert (len(engine.questions), bucket.markdown()["box.zip/d.png.md"]) == (1, "code 4")


def test_a_listing_of_several_pages_is_read_whole(bucket):
    from moto.s3.models import s3_backends

    for number in range(1005):
        s3_backends["123456789012"]["aws"].put_object(bucket.name, f"in/.{number}", b"")
    bucket.put("in/last.png", 1)
    bucket.read()
    assert bucket.markdown() == {"last.png.md": "code 1"}


def test_a_bucket_and_a_folder_go_together_either_way_also_from_python(bucket):
    bucket.put("in/a.png", 1)
    write("local/b.png", 2)
    with Client() as client:
        assert client.parse(f"{bucket.url}/in/a.png")["markdown"] == "code 1"
        client.parse_folder(f"{bucket.url}/in", "out")
        client.parse_folder("local", f"{bucket.url}/out/")
    assert (markdown_files(), bucket.markdown()) == ({"a.png.md": "code 1"}, {"b.png.md": "code 2"})
    assert run("view", "out").returncode == 0
    bucket.requests.clear()
    run("parse", f"{bucket.url}/in/", "-o", "out")
    assert bucket.downloads("in/") == []


@pytest.mark.parametrize(
    ("source", "output", "cause"),
    [
        ("a.png", "gs://res/out", "gs:// is not supported"),
        ("a.png", "https://example.com/out", "https:// is not supported"),
        ("a.png", "s3:/res/out", "both slashes"),
        ("az://res/in", "out", "az:// is not supported"),
        ("a.png", "s3://no-such-bucket/out", "NoSuchBucket"),
        ("s3://no-such-bucket/in/", "out", "NoSuchBucket"),
        ("{url}/nothing", "out", "there is no object or prefix"),
        ("{url}/in/", "{url}/in", "a prefix of their own"),
    ],
)
def test_a_wrong_address_is_refused_before_any_reading(bucket, engine, source, output, cause):
    write("a.png", 1)
    done = run("parse", source.format(url=bucket.url), "-o", output.format(url=bucket.url))
    assert (done.returncode, engine.questions, os.listdir()) == (2, [], ["a.png"])
    assert cause in done.stderr


@pytest.mark.long
def test_a_killed_run_leaves_no_half_result_and_goes_on_from_its_pages(bucket, engine):
    held = Reply("code 9", release=threading.Event())
    engine.answer = lambda question: held if read_bars(question) == held.text else read_bars(question)
    bucket.put("in/book.pdf", coded_pdf(range(10)))
    with started("parse", f"{bucket.url}/in/", "-o", f"{bucket.url}/out") as process:
        eventually(lambda: len(bucket.names("out/.ocr-worker/parts/")) == 4, 60)
        process.send_signal(signal.SIGKILL)
    held.release.set()
    assert bucket.names("out/book") == []
    engine.questions.clear()
    bucket.read()
    assert (len(engine.questions), bucket.markdown()) == (2, {"book.pdf.md": coded_text(range(10))})
    assert bucket.names("out/.ocr-worker/parts/") == []


def test_an_object_that_was_edited_is_kept_as_a_copy_and_no_other_is(bucket):
    def read(number):
        bucket.put("in/a.png", number)
        said = (
            bucket.read("--chunks").stderr + run("dataset", f"{bucket.url}/out", "-o", f"{bucket.url}/all.jsonl").stderr
        )
        return said, {key.rpartition("/")[2]: bucket.get(key) for key in bucket.names() if ".replaced/" in key}

    read(1)
    assert read(2)[1] == {}
    edits = {
        name: bucket.get(name).replace(b"\n", b" \n", 1) for name in ("out/a.png.md", "out/report.json", "all.jsonl")
    }
    edits["out/a.png.json"] = bucket.get("out/a.png.json").replace(b"code 2", b"my words")
    for name, content in edits.items():
        bucket.put(name, content)
    said, copies = read(3)
    assert copies == {name.removeprefix("out/"): content for name, content in edits.items()}
    assert f"a copy with 1 more is kept in {bucket.url}/out/.replaced/" in said


def test_a_table_has_a_row_for_every_result_in_a_bucket(bucket, engine):
    engine.answer = lambda question: json.dumps({"name": read_bars(question)})
    write("schema.json", b'{"name": ""}')
    for number in (1, 2):
        bucket.put(f"in/{number}.png", number)
        source, flags = f"{bucket.url}/in/{number}.png", ["--schema", "schema.json", "--no-evidence", "--csv", "a.csv"]
        run("extract", source, "-o", f"{bucket.url}/out", *flags)
    assert list(pandas.read_csv("a.csv")["name"]) == ["code 1", "code 2"]
