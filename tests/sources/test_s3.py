"""A store that refuses, slows down, cuts a download, or changes under a run."""

import json

import pytest
from aiohttp import web

from ocr_worker.errors import SourceUnreachable
from ocr_worker.sources import s3
from ocr_worker.sources.bucket import Bucket
from stand_ins.s3 import MemoryStore, environment
from stand_ins.servers import Server
from tests.commands import png, run

COMMAND = ("parse", "s3://b/in/", "-o", "s3://b/out")


@pytest.fixture
def store(engine, monkeypatch):
    (store := MemoryStore()).put("in/a.png", png(1))
    with Server(store.application()) as server:
        for name, value in environment(server.url).items():
            monkeypatch.setenv(name, value)
        yield store


def refusal(status, code):
    return web.Response(status=status, text=f"<Error><Code>{code}</Code></Error>")


def test_a_bucket_that_refuses_writes_stops_the_run_before_more_pages_are_paid_for(store, engine):
    async def refuse(request):
        if request.method == "PUT" and sum(key.endswith(".md") for key in store.objects) >= 5:
            return refusal(403, "AccessDenied")
        return None

    for number in range(60):
        store.put(f"in/{number}.png", png(number))
    store.interfere = refuse
    done = run(*COMMAND, "--jobs", "2")
    assert done.returncode == 1
    assert "Stopped, because the bucket refuses to store the results." in done.stderr
    assert len(engine.questions) <= 8


def test_a_slowdown_and_a_cut_download_are_waited_out(store):
    async def trouble(request):
        if request.path.endswith("a.png") and len(cuts) < 6:
            await (response := web.StreamResponse(headers={"Content-Length": "9999"})).prepare(request)
            cuts.append(await response.write(b"cut"))
            request.transport.close()
            return response
        if request.path.endswith(".md") and len(refused) < 5:
            refused.append(request)
            return refusal(503, "SlowDown")
        return None

    cuts, refused, store.interfere = [], [], trouble
    assert run(*COMMAND).returncode == 0
    assert store.objects["out/a.png.md"][0] == b"code 1\n"


def test_a_store_that_stays_slow_is_not_blamed_on_the_credentials(store, monkeypatch):
    async def slow(_):
        return refusal(503, "SlowDown")

    monkeypatch.setattr(s3, "_PATIENCE_S", 0)
    store.interfere = slow
    with pytest.raises(SourceUnreachable, match=r"SlowDown\. It kept doing so"):
        s3.S3(None).get("s3://b/in/a.png")


def test_an_object_that_changes_after_the_listing_is_stored_under_its_new_etag(store):
    async def change(request):
        if request.path.endswith("in/a.png"):
            store.put("in/a.png", png(2))

    store.interfere = change
    run(*COMMAND)
    assert json.loads(store.objects["out/a.png.json"][0])["etag"] == store.objects["in/a.png"][1]
    store.interfere = None
    store.put("in/a.png", png(1))
    run(*COMMAND)
    assert store.objects["out/a.png.md"][0] == b"code 1\n"


def test_requests_are_signed_for_the_region_in_aws_region(store, monkeypatch):
    async def note(request):
        signed.append(request.headers["Authorization"])

    signed, store.interfere = [], note
    monkeypatch.setenv("AWS_REGION", "EU-RO-1")
    s3.S3(None).get("s3://b/in/a.png")
    assert "/EU-RO-1/s3/" in signed[0]


def test_runpods_own_store_gets_a_client_for_its_region():
    bucket = Bucket("https://s3api-eu-ro-1.runpod.io/", None, "id", "secret")
    assert bucket.client().meta.region_name == "EU-RO-1"
    assert not bucket.can_sign
