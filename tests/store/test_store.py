"""The store, on each of its backends: it replaces only what it wrote, and knows what is half written."""

from pathlib import Path

import pytest

from ocr_worker.sources.s3 import S3
from ocr_worker.store.manifest import Manifest
from ocr_worker.store.store import Store


@pytest.fixture(params=["disk", "bucket"])
def store(request, bucket):
    return Store.at(f"{bucket.url}/out" if request.param == "bucket" else Path("out"), S3(None), print)


def save(store, made_from="", **files):
    store.write_files("owner", store.manifest("owner") or Manifest(), files, made_from)


def contents(store, folder=""):
    names = store.backend.names(folder)
    return sorted(store.backend.read(name) for name in names if folder or not name.startswith("."))


def test_our_own_files_are_replaced_and_deleted_with_no_copy(store):
    save(store, a=b"1", b=b"2")
    save(store, a=b"3")
    assert contents(store) == [b"3"]
    assert contents(store, ".replaced") == []


def test_an_edit_stays_while_nothing_is_new_and_each_one_is_then_kept(store):
    save(store, a=b"1")
    store.backend.write("a", b"first edit")
    save(store, a=b"1")
    assert contents(store) == [b"first edit"]
    save(store, a=b"2")
    store.backend.write("a", b"second edit")
    save(store, b=b"3")
    assert contents(store) == [b"3"]
    assert contents(store, ".replaced") == [b"first edit", b"second edit"]


def test_a_file_that_we_never_wrote_is_kept(store):
    store.backend.write("a", b"mine")
    save(store, a=b"1")
    assert contents(store, ".replaced") == [b"mine"]


@pytest.mark.parametrize("writes", range(4))
def test_after_a_failure_at_any_write_the_next_save_is_whole_and_needs_no_copy(store, monkeypatch, writes):
    def write(name, content, original=store.backend.write):
        if not left:
            raise OSError(28, "No space left on device")
        left.pop()
        original(name, content)

    save(store, a=b"1", b=b"2")
    left = [None] * writes
    with monkeypatch.context() as patched, pytest.raises(OSError, match="No space"):
        patched.setattr(store.backend, "write", write)
        save(store, a=b"3", b=b"4")
    assert store.is_half_written("owner") == bool(writes)
    save(store, a=b"1", b=b"5")
    assert contents(store) == [b"1", b"5"]
    assert contents(store, ".replaced") == []
    assert not store.is_half_written("owner")
