import json
import socket
from urllib.parse import urlsplit

import pytest
import requests

from ocr_worker.errors import InvalidInput
from ocr_worker.sources.bucket import Bucket
from stand_ins.boxes import region
from stand_ins.engine import read_bars
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes
from tests.rig import Rig, codes

LIMIT = 40_000


@pytest.fixture(scope="module")
def small():
    # The scripted answers are not what their pages say.
    with Rig(max_result_mb=LIMIT / 1e6, check_ink=False) as rig:
        rig.engine.answer = lambda question: read_bars(question) + " é" * 500
        rig.boxes([region((0, 0, 1000, 1000)), region((0, 300, 300, 500), "image")])
        yield rig


def parse(rig, pages, *, beside=None, **fields):
    result = rig.run({"url": data_url(coded_pdf(range(1, pages + 1))), **fields}, **beside or {})
    assert len(json.dumps({"output": result}, ensure_ascii=False).encode()) <= LIMIT
    return result


def test_raw_goes_first_then_figures_then_pages(small):
    assert codes(parse(small, 2, figures=True)) == []
    assert codes(parse(small, 8)) == ["raw_dropped"]
    result = parse(small, 9, figures=True)
    assert codes(result) == ["raw_dropped", "figures_dropped"]
    assert result["complete"] is True
    assert result["images"] == {}
    assert "imgs/" not in json.dumps(result)
    small.engine.questions.clear()
    result = parse(small, 400, include_raw=False)
    assert codes(result) == ["pages_dropped"]
    assert result["complete"] is False
    assert result["next_page"] == result["pages"] + 1
    assert 9 <= result["pages"] == result["markdown"].count("code")
    assert len(small.engine.questions) < 100


def test_a_large_result_goes_whole_to_the_jobs_bucket(small, s3):
    result = parse(small, 30, beside={"s3Config": s3[0]}, figures=True)
    assert result["complete"] is True
    assert result["pages"] == 30
    assert "markdown" not in result
    whole = requests.get(result["result_url"]).json()
    assert whole["markdown"].count("code") == 30
    assert len(whole["images"]) == 30
    assert "raw" in whole


def test_a_failed_upload_falls_back_to_cutting_and_says_so(small, s3):
    result = parse(small, 30, beside={"s3Config": s3[0] | {"accessSecret": "wrong"}})
    assert codes(result) == ["upload_failed", "raw_dropped", "pages_dropped"]
    assert "403" in result["warnings"][0]["message"]
    assert "Signature" not in json.dumps(result)


def test_a_deployed_worker_reaches_its_own_bucket_for_sources_and_results(s3):
    config, client = s3
    client.put_object(Bucket="results", Key="in/a scan+1.png", Body=file_bytes(coded_image(8)))
    bucket = {"bucket_endpoint_url": config["endpointUrl"], "bucket_name": "results"}
    bucket |= {"bucket_access_key_id": config["accessId"], "bucket_secret_access_key": config["accessSecret"]}
    with Rig(deployed=True, max_result_mb=0.0005, **bucket) as rig:
        assert requests.get(rig.run("s3://results/in/a scan+1.png")["result_url"]).json()["markdown"] == "code 8"
        assert rig.run("s3://results/missing")["code"] == "source_unreachable"


@pytest.mark.parametrize(
    ("endpoint", "name", "stored_at", "region"),
    [
        ("https://scans.s3.eu-west-1.amazonaws.com", None, "scans.s3.eu-west-1.amazonaws.com/k", "eu-west-1"),
        ("https://scans.s3.amazonaws.com/", "scans", "scans.s3.amazonaws.com/k", "us-east-1"),
        (
            "https://bkt.s3.us-west-004.backblazeb2.com",
            "ocr",
            "bkt.s3.us-west-004.backblazeb2.com/ocr/k",
            "us-west-004",
        ),
        ("https://scans.fra1.digitaloceanspaces.com", None, "scans.fra1.digitaloceanspaces.com/k", "fra1"),
        ("https://s3.eu-west-1.amazonaws.com", "scans", "s3.eu-west-1.amazonaws.com/scans/k", "eu-west-1"),
        ("https://minio.example.com", "minio", "minio.example.com/minio/k", "us-east-1"),
        ("https://store.example.com/scans", "scans", "store.example.com/scans/k", "us-east-1"),
    ],
)
def test_the_bucket_is_named_once_wherever_the_endpoint_has_it(endpoint, name, stored_at, region):
    for url in Bucket(endpoint, name, "id", "secret").object_urls("k"):
        assert url.split("?")[0] == f"https://{stored_at}"
        assert f"%2F{region}%2F" in url


def test_a_bucket_in_the_host_and_a_region_in_s3config_work_on_a_real_server(small, s3, monkeypatch):
    config, client = s3
    lookup = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *rest, **named: lookup("127.0.0.1", *rest, **named))
    client.put_object(Bucket="results", Key="in.pdf", Body=coded_pdf(range(30)))
    config = config | {"endpointUrl": config["endpointUrl"].replace("127.0.0.1", "results.s3.test"), "region": "mars"}
    url = small.run("s3://results/in.pdf", s3Config=config)["result_url"]
    assert "%2Fmars%2F" in url
    assert json.load(client.get_object(Bucket="results", Key=urlsplit(url).path[1:])["Body"])["pages"] == 30


def test_runpods_own_s3_is_refused_with_the_reason():
    with pytest.raises(InvalidInput, match="no signed URLs"):
        Bucket("https://s3api-eu-ro-1.runpod.io/", None, "id", "secret").source_url("s3://volume/a.pdf")
