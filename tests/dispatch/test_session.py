"""The Python client, against the development endpoint with real workers behind it."""

import asyncio
import json

import pytest
from aiohttp import web

from ocr_worker.client import AsyncClient, Client, JobFailed
from stand_ins import boxes
from stand_ins.engine import Reply, ScriptedEngine, read_bars
from stand_ins.pages import coded_image, coded_pdf, damage_page, data_url, file_bytes, pdf
from stand_ins.platform import WITH_BOXES, Platform
from stand_ins.servers import Server
from tests.rig import coded_text, codes


@pytest.fixture(scope="module")
def endpoint(tmp_path_factory):
    engine, script = ScriptedEngine(), tmp_path_factory.mktemp("layout") / "boxes"
    boxes.record(script, [boxes.region((0, 0, 1000, 1000)), boxes.region((0, 300, 100, 400), "image")])
    with Server(engine.application()) as server, Platform() as platform:
        platform.start_worker(
            command=WITH_BOXES, ENGINE_URL=server.url, LAYOUT_MODEL=script, MAX_RESULT_MB=0.1, ALLOW_PRIVATE_URLS="on"
        )
        yield platform, engine


@pytest.fixture
def live(endpoint):
    platform, engine = endpoint
    platform.interfere, engine.answer = None, read_bars
    return platform, engine


def sent_jobs(platform):
    bodies = []

    async def watch(request):
        if request.path.endswith("/run"):
            bodies.append(json.loads(await request.read()))

    platform.interfere = watch
    return bodies


@pytest.mark.parametrize("ballast", [0, 30_000])
def test_a_split_document_gives_the_same_result_as_one_job(live, tmp_path, ballast):
    platform, _ = live
    content = damage_page(damage_page(coded_pdf(range(1, 13), ballast), 4), 5)
    (path := tmp_path / "book.pdf").write_bytes(content)
    options = {"pages": "2-9,11-20", "figures": True, "confidence": True, "include_raw": True}
    one_job = platform.run({"url": data_url(content), **options})["output"]
    jobs = sent_jobs(platform)
    with Client(platform.url) as client:
        joined = client.parse(path, **options)
    assert len(jobs) == 5
    assert joined | {"timings": {}} == one_job | {"timings": {}}
    assert (joined["markdown"].count("![]"), codes(joined)) == (8, ["pages_past_end", "page_failed", "page_failed"])


def test_a_file_over_the_payload_limit_goes_a_few_pages_at_a_time(live, files):
    platform, _ = live
    jobs = sent_jobs(platform)

    async def parse():
        async with AsyncClient(platform.url, jobs=1) as client:
            return await client.parse(files.add("large.pdf", coded_pdf(range(1, 7), ballast=2_000_000)))

    assert asyncio.run(parse())["markdown"] == coded_text(range(1, 7))
    assert sum(len(job["input"]["url"]) for job in jobs) < 1.1 * 4 / 3 * len(files.routes["large.pdf"])


def test_a_cut_out_page_keeps_its_form_values(live, tmp_path):
    platform, _ = live

    def field(canvas):
        canvas.acroForm.textfield(value="Filled in", x=100, y=600, borderWidth=0, fillColor=None)

    (path := tmp_path / "form.pdf").write_bytes(pdf(lambda _: None, field, lambda _: None) + b"\n%" + b" " * 300_000)
    jobs = sent_jobs(platform)
    with Client(platform.url) as client:
        assert client.parse(path, pages=[2])["page_info"][0]["status"] == "ok"
    assert jobs[0]["input"]["first_page"] == 2


@pytest.fixture
def bucket(s3, monkeypatch):
    """Lists the objects that the client and the worker have left in it."""
    names = {"ENDPOINT_URL": "endpointUrl", "NAME": "bucketName", "ACCESS_KEY_ID": "accessId"}
    for name, key in (names | {"SECRET_ACCESS_KEY": "accessSecret"}).items():
        monkeypatch.setenv(f"BUCKET_{name}", s3[0][key])
    return lambda: [
        each["Key"]
        for prefix in ("sources/", "results/")
        for each in s3[1].list_objects_v2(Bucket="results", Prefix=prefix).get("Contents", ())
    ]


@pytest.fixture
def photo(tmp_path):
    (path := tmp_path / "photo.bmp").write_bytes(file_bytes(coded_image(4, (1900, 1900)).convert("RGB"), "BMP"))
    return path


def test_what_cannot_be_cut_needs_a_bucket(live, photo):
    with Client(live[0].url) as client, pytest.raises(JobFailed, match="BUCKET_"):
        client.parse(photo)


@pytest.mark.slow
def test_a_large_source_and_its_result_go_by_signed_urls_and_are_deleted(live, photo, bucket):
    platform, engine = live
    held, jobs = [], sent_jobs(platform)
    engine.answer = lambda question: held.extend(bucket()) or read_bars(question) + " long" * 50_000
    with Client(platform.url) as client:
        assert client.parse(photo)["markdown"] == "code 4" + " long" * 50_000
    assert held[0].startswith("sources/")
    assert "test-secret" not in json.dumps(jobs)
    assert bucket() == []


def test_a_source_is_deleted_from_the_bucket_when_its_job_fails(live, photo, bucket):
    live[1].answer = lambda _: Reply(status=400)
    with Client(live[0].url) as client, pytest.raises(JobFailed, match="engine_rejected"):
        client.parse(photo)
    assert bucket() == []


def test_a_job_that_names_an_object_gets_a_signed_url_for_it(live, s3, bucket):
    s3[1].put_object(Bucket="results", Key="own/a.png", Body=file_bytes(coded_image(3)))
    with Client(live[0].url) as client:
        assert client.run({"urls": ["s3://results/own/a.png"]})["markdown"].startswith("code 3")
    assert s3[1].head_object(Bucket="results", Key="own/a.png")


def test_next_page_is_followed(live):
    platform, engine = live
    engine.answer = lambda question: read_bars(question) + " long" * 4000
    jobs = sent_jobs(platform)
    with Client(platform.url, jobs=1) as client:
        result = client.parse(data_url(coded_pdf(range(1, 7))), check_ink=False)
    assert result["markdown"].replace(" long", "") == coded_text(range(1, 7))
    assert [job["input"]["pages"] for job in jobs] == ["1-6", "3-6", "5-6"]
    assert result["complete"] is True
    assert result["warnings"] == []


def test_it_backs_off_and_sends_lost_jobs_again(live):
    platform, _ = live
    answers = {
        "/run": [web.Response(status=429), web.Response(status=429), web.Response(status=502)],
        "/status/": [web.Response(status=404), web.json_response({"id": "x", "status": "COMPLETED"})],
    }

    async def unreliable(request):
        return next((left.pop(0) for path, left in answers.items() if path in request.path and left), None)

    platform.interfere = unreliable
    with Client(platform.url) as client:
        assert client.parse(data_url(coded_image(5)))["markdown"] == "code 5"
    assert not any(answers.values())


def test_a_failed_job_raises_with_its_code(live, monkeypatch):
    platform, engine = live
    engine.answer = lambda _: Reply("too long", status=400)
    monkeypatch.setenv("RUNPOD_ENDPOINT_BASE_URL", platform.base)
    with Client("test", api_key="key") as client:
        for call, code in (
            (lambda: client.parse(data_url(coded_image(1))), "engine_rejected"),
            (lambda: client.parse(data_url(b"<html>")), "unsupported_format"),
            (lambda: client.extract(data_url(coded_image(1)), {"a": 1}), "invalid_input"),
            (lambda: client.run({"task": "fly"}), "invalid_input"),
        ):
            with pytest.raises(JobFailed) as failure:
                call()
            assert failure.value.code == code

        async def unauthorised(request):
            return web.Response(status=401) if request.headers.get("Authorization") == "Bearer key" else None

        platform.interfere = unauthorised
        with pytest.raises(JobFailed, match="RUNPOD_API_KEY"):
            client.run({"task": "status"})


def test_a_state_that_the_client_does_not_know_is_not_a_lost_job(live):
    platform, _ = live
    polls, runs = [], []

    async def running_at_first(request):
        runs.extend([request] * request.path.endswith("/run"))
        if "/status/" in request.path and len(polls) < 4:
            polls.append(request)
            return web.json_response({"id": request.match_info["job"], "status": "RUNNING"})
        return None

    platform.interfere = running_at_first
    with Client(platform.url) as client:
        assert client.parse(data_url(coded_image(5)))["markdown"] == "code 5"
    assert (len(polls), len(runs)) == (4, 1)


def test_the_client_goes_on_after_the_workers_deadline(platform):
    slow = {"code 3"}

    def slow_once(question):
        text = read_bars(question)
        delay = 3600 * (text in slow)
        slow.discard(text)
        return Reply(text, delay=delay)

    with Server(ScriptedEngine(slow_once).application()) as engine:
        platform.start_worker(ENGINE_URL=engine.url, USE_GLMOCR_SDK="off", JOB_DEADLINE_S=6)
        jobs = sent_jobs(platform)
        with Client(platform.url, jobs=1) as client:
            result = client.parse(data_url(coded_pdf(range(1, 5))))
    assert result["markdown"] == coded_text(range(1, 5))
    assert result["complete"] is True
    assert result["warnings"] == []
    assert [job["input"]["pages"] for job in jobs] == ["1-4", "3-4"]


def test_an_endpoint_that_sends_no_page_data_gives_the_same_result(live):
    platform, engine = live
    engine.answer = lambda question: f"• {read_bars(question)}"

    async def as_the_first_release(request):
        if request.path.endswith("/run"):
            job = json.loads((await request.read()).replace(b'"include_page_data": true', b'"include_page_data": null'))
            return web.json_response(platform.queue.submit(job).view())
        if "/status/" in request.path and (job := platform.queue.jobs[request.match_info["job"]]).ended:
            assert "role" not in job.output["layout_json"][0][0]
        return None

    with Client(platform.url) as client:
        new = client.parse(data_url(coded_pdf(range(4))), figures=True)
        platform.interfere = as_the_first_release
        old = client.parse(data_url(coded_pdf(range(4))), figures=True)
    assert (old | {"timings": {}}, old["markdown"][:8]) == (new | {"timings": {}}, "- code 0")


def test_a_range_whose_job_keeps_getting_lost_is_narrowed_down_to_its_page(live):
    platform, _ = live

    async def lose_jobs_with_page_6(request):
        if request.path.endswith("/run"):
            first, _, last = json.loads(await request.read())["input"]["pages"].partition("-")
            if lost_from <= int(last or first) and int(first) <= lost_to:
                return web.json_response({"id": "x", "status": "FAILED", "error": "job timed out after 1 retries"})
        return None

    platform.interfere, book = lose_jobs_with_page_6, data_url(coded_pdf(range(1, 9)))
    with Client(platform.url, jobs=1) as client:
        lost_from, lost_to = 6, 6
        result = client.parse(book)
        assert result["markdown"] == coded_text([1, 2, 3, 4, 5, 7, 8])
        assert result["complete"] is False
        assert [(each["code"], each["page"]) for each in result["warnings"]] == [("page_failed", 6)]
        lost_from, lost_to = 1, 8
        with pytest.raises(JobFailed, match="job_lost"):
            client.parse(book)


def test_figures_that_one_page_alone_lost_are_reported(live):
    platform, engine = live
    engine.answer = lambda _: "x" * 49_000
    with Client(platform.url) as client:
        result = client.parse(data_url(coded_image(1, (1800, 1800))), figures=True)
    assert [(each["code"], each["page"]) for each in result["warnings"]] == [("figures_dropped", 1)]


def test_a_link_whose_file_changes_between_the_client_and_the_worker_fails(live, files):
    versions = [file_bytes(coded_image(code, (1900, 1900)).convert("RGB"), "BMP") for code in (1, 1, 1, 2)]

    async def serve(_):
        return web.Response(body=versions.pop(0))

    with Client(live[0].url) as client:
        assert client.parse(files.add("large.bmp", serve))["markdown"] == "code 1"
        with pytest.raises(JobFailed, match="has changed"):
            client.parse(files.add("large.bmp", serve))
