"""A corpus: buckets, lists, shards and the dataset. S3 is moto's server."""

import io
import json
import os
import signal
import threading
import uuid
import zipfile
from pathlib import Path

import pandas
import pytest

from ocr_worker.client import Client
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_pdf
from stand_ins.s3 import environment, moto_server
from stand_ins.servers import eventually
from tests.commands import markdown_files, png, report, run, started, write
from tests.rig import coded_text


@pytest.fixture(scope="module")
def store():
    with moto_server() as server:
        yield server


class Bucket:
    def __init__(self, client, requests):
        self._client, self.requests, self.name = client, requests, f"b{uuid.uuid4().hex[:12]}"
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content):
        self._client.put_object(Bucket=self.name, Key=key, Body=content if isinstance(content, bytes) else png(content))

    def get(self, key):
        return self._client.get_object(Bucket=self.name, Key=key)["Body"].read()

    def delete(self, key):
        self._client.delete_object(Bucket=self.name, Key=key)

    def names(self, prefix=""):
        return [
            each["Key"] for each in self._client.list_objects_v2(Bucket=self.name, Prefix=prefix).get("Contents", ())
        ]

    def markdown(self):
        return {key[4:]: self.get(key).decode().strip() for key in self.names("out/") if key.endswith(".md")}

    def downloads(self, prefix):
        found = [
            path for method, path in self.requests if method == "GET" and path.startswith(f"/{self.name}/{prefix}")
        ]
        self.requests.clear()
        return sorted(each.rpartition("/")[2] for each in found)

    def read(self, *flags):
        self.requests.clear()
        return run("parse", f"{self.url}/in/", "-o", f"{self.url}/out", *flags)


@pytest.fixture
def bucket(store, engine, monkeypatch):
    for name, value in environment(store[0]).items():
        monkeypatch.setenv(name, value)
    return Bucket(*store[1:])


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
    assert bucket.downloads("") == ["report.json"]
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


def test_a_listing_of_several_pages_is_read_whole(bucket, store):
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


@pytest.mark.parametrize("is_local", [True, False], ids=["folder", "bucket"])
def test_shards_share_the_files_keep_them_and_add_up_to_one_report(bucket, engine, is_local):
    def add(numbers):
        for number in numbers:
            (write if is_local else bucket.put)(f"in/{number}.png", number)

    def read(*flags):
        engine.questions.clear()
        assert (run("parse", "in", "-o", "out", *flags) if is_local else bucket.read(*flags)).returncode == 0
        return set(map(read_bars, engine.questions))

    def whole():
        return report() if is_local else json.loads(bucket.get("out/report.json"))

    add(range(9))
    shares = [read("--shard", f"{number}/3") for number in (1, 2)]
    assert not whole()["run"]["finished"]
    shares.append(read("--shard", "3/3"))
    assert sorted(each for share in shares for each in share) == [f"code {number}" for number in range(9)]
    assert (whole()["run"]["finished"], whole()["run"]["pages"], len(whole()["documents"])) == (True, 9, 9)
    add(range(9, 15))
    assert read("--shard", "2/3", "--again") - {f"code {number}" for number in range(9, 15)} == shares[1]
    read()
    assert read("--shard", "1/2") == set()
    assert [row["state"] for row in whole()["documents"]] == ["complete"] * 15


@pytest.mark.parametrize("share", ["0/3", "4/3", "3", "a/b"])
def test_a_wrong_shard_is_refused(engine, share):
    write("a.png", 1)
    assert "counted from 1" in run("parse", "a.png", "-o", "out", "--shard", share).stderr


def test_a_list_has_paths_and_urls_and_a_missing_one_costs_only_itself(bucket, files):
    write("some/ä b.png", 1)
    bucket.put("in/b.png", 2)
    lines = ['"some/ä b.png"', "", "# a remark", f" {bucket.url}/in/b.png ", files.add("c.png", png(3)), "gone.png"]
    Path("list.txt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    done = run("parse", "--from-list", "list.txt", "-o", "out")
    assert sorted(markdown_files().values()) == ["code 1", "code 2", "code 3"]
    assert (done.returncode, "failed: gone.png" in done.stderr) == (1, True)
    Path("list.txt").write_bytes("\n".join(lines).encode("utf-16"))
    assert "Save it as UTF-8" in run("parse", "--from-list", "list.txt", "-o", "out").stderr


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
