import asyncio
import base64
import gzip
import hashlib
import re
import textwrap
from urllib.parse import quote_from_bytes

import pytest
from aiohttp import web

from image_input import decode_data_url
from ocr_worker.errors import redact
from ocr_worker.sources.transfer import is_public_address
from stand_ins.engine import read_bars
from stand_ins.pages import coded_image, coded_pdf, file_bytes
from stand_ins.servers import FileServer, free_port
from tests.rig import Rig

PNG, JPEG = file_bytes(coded_image(77)), file_bytes(coded_image(77), "JPEG")
BASE64 = base64.b64encode(JPEG).decode()
PASTED = {
    "data URL": f"data:image/jpeg;base64,{BASE64}",
    "wrong declared type": f"DATA:application/pdf;name=a;BASE64,{BASE64}",
    "percent-encoded": f"data:image/png,{quote_from_bytes(PNG)}",
    "bare": base64.b64encode(PNG).decode(),
    "bare, starting like a path": BASE64,
    "line breaks": " " + "\r\n".join(textwrap.wrap(BASE64, 76)) + "\n",
    "URL-safe with no padding": base64.urlsafe_b64encode(JPEG + b"\0").decode().rstrip("="),
}


@pytest.fixture(scope="module")
def deployed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("allowed")
    with FileServer() as trusted:
        settings = {"local_input_dirs": (str(folder),), "trusted_hosts": (f"127.0.0.1:{trusted.port}",)}
        with Rig(deployed=True, max_download_mb=1, download_timeout_s=5, **settings) as rig:
            yield rig, folder, trusted


def redirect(to):
    async def answer(_):
        raise web.HTTPFound(to)

    return answer


@pytest.mark.parametrize("form", PASTED)
def test_base64_as_people_paste_it(rig, form):
    assert rig.run(PASTED[form])["markdown"] == "code 77"


def test_paths_and_file_urls(rig, tmp_path, monkeypatch):
    (path := tmp_path / "a scan.pdf").write_bytes(PNG)
    monkeypatch.chdir(tmp_path)
    for source in (str(path), path.as_uri(), f"file://localhost{path}", "a scan.pdf", " ./a scan.pdf "):
        assert rig.run({"image": source})["markdown"] == "code 77"


@pytest.mark.parametrize("url", ["https://example", "data:image/png;base64", "data:;base64,a", "data:;base64,ab!d"])
def test_decode_data_url_raises_value_error(url):
    with pytest.raises(ValueError, match=r"data URL|base64"):
        decode_data_url(url)


def test_download_follows_redirects_unzips_and_retries(rig, files):
    statuses = [429, 503]

    async def flaky(_):
        if statuses:
            return web.Response(status=statuses.pop(0))
        return web.Response(body=gzip.compress(PNG), headers={"Content-Encoding": "gzip", "Content-Type": "text/html"})

    files.add("file", flaky)
    assert rig.run(files.add("start", redirect("/file")))["markdown"] == "code 77"
    assert files.hits.count("file") == 3


def test_a_download_that_breaks_off_is_fetched_again(rig, files):
    async def breaks_once(request):
        response = web.StreamResponse(headers={"Content-Length": str(len(PNG))})
        await response.prepare(request)
        await response.write(PNG[:100] if len(files.hits) == 1 else PNG)
        request.transport.close()
        return response

    assert rig.run(files.add("file", breaks_once))["markdown"] == "code 77"


def test_failures_name_the_cause_and_hide_the_signature(rig, files):
    result = rig.run(f"http://me:pass@127.0.0.1:{files.port}/gone.pdf?Signature=secret")
    assert result == {
        "error": f"source_unreachable: {files.url}/gone.pdf answered HTTP 404. Check the address.",
        "code": "source_unreachable",
    }
    assert files.hits == ["gone.pdf"]
    assert "redirects without end" in rig.run(files.add("loop", redirect("/loop")))["error"]
    assert rig.run(f"http://127.0.0.1:{free_port()}/")["code"] == "source_unreachable"
    assert rig.run("/no/such/file.pdf")["code"] == "source_unreachable"
    assert [rig.run(bad)["code"] for bad in ("ftp://host/a", "http://", "s3://a/b", " ", "a\0b")] == [
        "invalid_input"
    ] * 5


@pytest.mark.parametrize("drip_in_headers", [False, True])
def test_one_deadline_covers_a_server_that_drips(deployed, drip_in_headers):
    rig, _, trusted = deployed

    async def drip(request):
        request.transport.write(b"HTTP/1.1 200 OK\r\n" + (b"X: " if drip_in_headers else b"\r\n"))
        for _ in range(600):
            request.transport.write(b"x")
            await asyncio.sleep(0.1)

    assert "DOWNLOAD_TIMEOUT_S" in rig.run(trusted.add("drip", drip))["error"]


def test_size_is_capped_while_streaming_and_after_unzipping(deployed):
    rig, folder, trusted = deployed
    packed = gzip.compress(bytes(50_000_000))

    async def bomb(_):
        return web.Response(body=packed, headers={"Content-Encoding": "gzip"})

    (folder / "large").write_bytes(large := bytes(1_100_000))
    sources = (
        trusted.add("bomb", bomb),
        trusted.add("large", large),
        str(folder / "large"),
        base64.b64encode(large).decode(),
    )
    assert [rig.run(source)["code"] for source in sources] == ["limit_exceeded"] * 4


def test_a_deployed_worker_refuses_private_addresses_at_every_redirect(deployed, files):
    rig, _, trusted = deployed
    private = files.add("page", PNG)
    assert rig.run(trusted.add("page", PNG))["markdown"] == "code 77"
    by_name, as_number = (private.replace("127.0.0.1", host) for host in ("localhost", "2130706433"))
    for source in (private, by_name, as_number, trusted.add("hop", redirect(private))):
        assert rig.run(source)["code"] == "source_forbidden"
    chat = {"task": "chat", "messages": [{"role": "user", "content": [{"type": "image_url", "image_url": private}]}]}
    assert rig.run(chat)["code"] == "source_forbidden"
    bucket = {"endpointUrl": files.url, "bucketName": "bucket", "accessId": "a", "accessSecret": "b"}
    assert rig.run("s3://bucket/page", s3Config=bucket)["code"] == "source_forbidden"
    assert files.hits == []


def test_a_deployed_worker_reads_only_inside_its_folders(deployed, tmp_path):
    rig, folder, trusted = deployed
    (outside := tmp_path / "outside.png").write_bytes(PNG)
    (folder / "inside.png").write_bytes(PNG)
    (folder / "link.png").symlink_to(outside)
    assert rig.run(str(folder / "inside.png"))["markdown"] == "code 77"
    for source in (
        outside,
        folder / "link.png",
        f"{folder}/../{tmp_path.name}/outside.png",
        f"{folder}-twin/a",
        trusted.add("file", redirect(outside.as_uri())),
    ):
        assert rig.run(str(source))["code"] == "source_forbidden"


def test_addresses_are_classified_without_dialling():
    private = (
        "10.0.0.1 172.16.0.1 192.168.1.1 127.0.0.1 0.0.0.0 169.254.0.1 100.64.0.1 224.0.0.1 ::1 :: fe80::1 fc00::1"
    )
    tunnelled = "::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: fec0::1 ::10.0.0.1"
    assert [address for address in f"{private} {tunnelled}".split() if is_public_address(address)] == []
    assert all(map(is_public_address, ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34"]))


def test_a_redirect_in_raw_utf8_is_followed_under_our_own_name(rig, files):
    async def picky(request):
        return web.Response(status=403) if "python" in request.headers["User-Agent"] else web.Response(body=image)

    async def redirect(_):
        return web.Response(status=302, headers={"Location": "/März 1%25.png"})

    image = file_bytes(coded_image(3))
    files.add("März 1%.png", picky)
    assert rig.parse(files.add("old", redirect))["markdown"] == "code 3"


@pytest.mark.parametrize(
    "url",
    [
        "https://example.com/a?name=o'neil&key=s3cret",
        'https://example.com/a?"s3cret"',
        "https://ada@example.com:s3cret@example.com/a",
        "https://ada:s3cret/x@example.com/a",
        "https://ada:s3cret#x@example.com/a#s3cret",
    ],
)
def test_a_urls_secrets_are_redacted(url):
    assert redact(f"fetching {url} failed") == "fetching https://example.com/a failed"


def test_a_file_that_is_replaced_is_never_read_as_a_mix(rig, tmp_path):
    (path := tmp_path / "a.pdf").write_bytes(coded_pdf(range(300)))
    other = coded_pdf(range(1000, 1300))

    def replace_the_file(question):
        if len(rig.engine.questions) == 1:
            path.write_bytes(other)
        return read_bars(question)

    rig.engine.answer = replace_the_file
    result = rig.parse(str(path))
    assert max(map(int, re.findall(r"\d+", result["markdown"]))) < 300
    assert result["complete"] is False
    assert "changed while" in result["warnings"][-1]["message"]
    assert "has changed" in rig.run({"url": str(path), "sha256": "0" * 64})["error"]
    assert rig.parse(str(path), sha256=hashlib.sha256(other).hexdigest(), pages=1)["markdown"] == "code 1000"
