"""Mistral's and Z.ai's own clients, and LiteLLM, with only their address and key changed."""

import json
import os
import subprocess
import sys
import time

import pytest
import requests
from mistralai.client import Mistral, errors
from PIL import Image
from zai import ZaiClient

from stand_ins.boxes import region
from stand_ins.engine import Reply, read_bars
from stand_ins.pages import coded_image, coded_pdf, damage_page, data_url, file_bytes, from_data_url, pdf
from stand_ins.platform import WITH_BOXES
from tests.rig import column_of_codes, serving

BOOK = coded_pdf([1, 2, 3])
TABLE = "<table><tr><td>Port</td><td>Tonnes</td></tr><tr><td>Riga</td><td>12</td></tr></table>"
PARTS = [("header", "Annual report"), ("doc_title", "Harbour"), ("table", TABLE), ("image", None), ("number", "7")]
MODEL = "mistral-ocr-latest"


def document(content=BOOK):
    return {"type": "document_url", "document_url": data_url(content)}


@pytest.fixture
def mistral(rig, server):
    return Mistral(api_key="first", server_url=server.url)


@pytest.fixture
def report(rig):
    """A page of 400 by 1000 pixels, with a region of each kind."""
    page = Image.new("L", (400, 1000), 255)
    for index in range(len(PARTS)):
        page.paste(coded_image(index).crop((0, 0, 400, 200)), (0, 200 * index))
    rig.boxes([region((0, 200 * index, 1000, 200 * index + 200), label) for index, (label, _) in enumerate(PARTS)])
    rig.engine.answer = lambda question: PARTS[int(read_bars(question).split()[1])][1]
    return file_bytes(page)


def test_pages_count_from_zero(mistral):
    for pages in ([0, 2], "0,2-2"):
        response = mistral.ocr.process(model=MODEL, document=document(), pages=pages)
        assert [(page.index, page.markdown) for page in response.pages] == [(0, "code 1"), (2, "code 3")]
    assert (response.usage_info.pages_processed, response.pages[0].dimensions.width) == (2, 1600)


def test_by_default_all_is_in_the_markdown_and_blocks_have_pixel_boxes(mistral, report):
    (page,) = mistral.ocr.process(
        model=MODEL, document={"type": "image_url", "image_url": {"url": data_url(report)}}
    ).pages
    assert page.markdown.split("\n\n") == [
        "Annual report",
        "# Harbour",
        "| Port | Tonnes |\n| --- | --- |\n| Riga | 12 |",
        "![img-0.jpeg](img-0.jpeg)",
        "7",
    ]
    assert [block.type for block in page.blocks] == ["header", "title", "table", "image", "footer"]
    (image,) = page.images
    assert image.top_left_y == 600
    assert image.bottom_right_x == 400
    assert image.image_base64 is None
    assert page.blocks[3].image_id == image.id


def test_images_tables_headers_footers_and_confidence_on_request(mistral, report):
    (page,) = mistral.ocr.process(
        model=MODEL,
        document=document(report),
        include_image_base64=True,
        table_format="html",
        extract_header=True,
        extract_footer=True,
        confidence_scores_granularity="block",
    ).pages
    assert page.markdown == "# Harbour\n\n[tbl-0.html](tbl-0.html)\n\n![img-0.jpeg](img-0.jpeg)"
    assert (page.header, page.footer, page.tables[0].content) == ("Annual report", "7", TABLE)
    assert from_data_url(page.images[0].image_base64).size == (400, 200)
    assert page.confidence_scores.minimum_page_confidence_score == pytest.approx(0.99)
    assert page.blocks[1].confidence_scores.block_type_confidence_score == 0.9
    for fewer in ({"image_limit": 0}, {"image_min_size": 201}):
        (page,) = mistral.ocr.process(model=MODEL, document=document(report), table_format="markdown", **fewer).pages
        assert page.images == []
        assert "img" not in page.markdown
        assert page.tables[0].id == "tbl-0.md"


SCHEMA = {"type": "json_schema", "json_schema": {"name": "x", "schema_definition": {"type": "object"}, "strict": True}}


def test_a_document_annotation_is_extracted(rig, mistral):
    rig.engine.answer = lambda question: '{"total": 5}' if "response_format" in question.body else "five"
    response = mistral.ocr.process(model=MODEL, document=document(), pages=[0], document_annotation_format=SCHEMA)
    assert (json.loads(response.document_annotation), response.pages[0].markdown) == ({"total": 5}, "five")


@pytest.mark.parametrize(
    "field",
    [
        {"bbox_annotation_format": SCHEMA},
        {"confidence_scores_granularity": "word"},
        {"document_annotation_prompt": "x"},
    ],
)
def test_a_field_that_we_cannot_honour_is_refused_by_name(rig, mistral, field):
    with pytest.raises(errors.SDKError, match=next(iter(field))):
        mistral.ocr.process(model=MODEL, document=document(), **field)
    assert rig.engine.questions == []


def test_a_lost_page_fails_the_call_unless_that_is_allowed(rig, server, mistral):
    damaged = damage_page(BOOK, 2)
    with pytest.raises(errors.HTTPValidationError, match=r"page 2 \(from 1\) could not be read"):
        mistral.ocr.process(model=MODEL, document=document(damaged))
    allowed = mistral.ocr.process(
        model=MODEL, document=document(damaged), http_headers={"X-Allow-Missing-Pages": "true"}
    )
    assert [page.markdown for page in allowed.pages] == ["code 1", "", "code 3"]
    for path, body in (
        ("/v1/ocr", {"document": document(damaged)}),
        ("/api/paas/v4/layout_parsing", {"file": data_url(damaged)}),
        ("/glmocr/parse", {"images": data_url(damaged)}),
    ):
        assert server.post(path, body).status_code == 422
        assert "pages_missing" in server.post(path, body).text
        result = server.post(path, body | {"allow_missing_pages": True}).json()
        assert result["complete"] is False
        assert [(each["code"], each["page"]) for each in result["warnings"]] == [("page_failed", 2)]


def upload(client, name="Übung.pdf", **options):
    return client.files.upload(file={"file_name": name, "content": BOOK}, purpose="ocr", **options)


def test_upload_sign_read_and_delete(server, mistral):
    file = upload(mistral)
    url = mistral.files.get_signed_url(file_id=file.id).url
    for source in ({"type": "document_url", "document_url": url}, {"type": "file", "file_id": file.id}):
        response = mistral.ocr.process(model=MODEL, document=source)
        assert (response.pages[2].markdown, response.usage_info.doc_size_bytes) == ("code 3", len(BOOK))
    assert (mistral.files.retrieve(file_id=file.id).filename, mistral.files.list().data[0].id) == ("Übung.pdf", file.id)
    assert requests.get(url, timeout=30).content == mistral.files.download(file_id=file.id).read() == BOOK
    assert requests.get(url[:-1], timeout=30).status_code == 404

    stranger = Mistral(api_key="second", server_url=server.url)
    assert stranger.files.list().data == []
    with pytest.raises(errors.SDKError, match="not_found"):
        stranger.ocr.process(model=MODEL, document={"type": "file", "file_id": file.id})
    assert mistral.files.delete(file_id=file.id).deleted
    with pytest.raises(errors.SDKError, match="not_found"):
        mistral.ocr.process(model=MODEL, document={"type": "document_url", "document_url": url})


def test_uploads_have_a_quota_and_expire(rig):
    with serving(rig, UPLOAD_QUOTA_MB=0.25, UPLOAD_KEEP_S=6) as server:
        client = Mistral(api_key="none", server_url=server.url)
        first, second = upload(client, expiry=5), upload(client)
        with pytest.raises(errors.SDKError, match="UPLOAD_QUOTA_MB"):
            upload(client)
        time.sleep(max(0, second.expires_at - time.time()))
        assert server.get(f"/v1/files/{first.id}").status_code == 404
        third = upload(client)
        assert [path.name for path in (server.folder / "tmp").glob("*/file-*")] == [third.id]


def test_with_a_bucket_any_replica_serves_an_upload(rig, s3):
    config, client = s3
    names = ("BUCKET_ENDPOINT_URL", "BUCKET_NAME", "BUCKET_ACCESS_KEY_ID", "BUCKET_SECRET_ACCESS_KEY")
    settings = dict(zip(names, config.values(), strict=True))
    with serving(rig, **settings) as first, serving(rig, **settings) as second:
        one, other = (Mistral(api_key="none", server_url=each.url) for each in (first, second))
        file = upload(one)
        source = {"type": "document_url", "document_url": other.files.get_signed_url(file_id=file.id).url}
        assert one.ocr.process(model=MODEL, document=source).pages[0].markdown == "code 1"
        assert [each.filename for each in other.files.list().data] == ["Übung.pdf"]
        other.files.delete(file_id=file.id)
        assert first.get(f"/v1/files/{file.id}").status_code == 404
        assert client.list_objects_v2(Bucket="results", Prefix="uploads/")["KeyCount"] == 0


@pytest.mark.slow
def test_litellm(rig, server):
    call = f"model='mistral/{MODEL}', document={document()}, api_base='{server.url}', api_key='first'"
    program = f"import litellm; litellm.telemetry = False; print(litellm.ocr({call}).pages[1].markdown)"
    # Otherwise it downloads a price list as it is imported.
    environment = os.environ | {"LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1:] == ["code 2"], done.stderr[-2000:]


def test_the_ocr_call_works_through_runpods_openai_route(rig, platform):
    platform.start_worker(command=WITH_BOXES, ENGINE_URL=rig.url, LAYOUT_MODEL=rig.folder / "boxes")
    client = Mistral(api_key="none", server_url=f"{platform.url}/openai")
    assert client.ocr.process(model=MODEL, document=document(), pages=[1]).pages[0].markdown == "code 2"
    with pytest.raises(errors.MistralError, match="pages_missing"):
        client.ocr.process(model=MODEL, document=document(damage_page(BOOK, 2)))
    rig.answers(Reply("word" * 190_000))
    with pytest.raises(errors.MistralError, match="1 MB"):
        client.ocr.process(model=MODEL, document=document(), pages=[1])


def test_zai_sdk(rig, server, report):
    client = ZaiClient(api_key="first", base_url=f"{server.url}/api/paas/v4")
    response = client.layout_parsing.create(
        model="glm-ocr", file=data_url(report), request_id="mine", return_crop_images=True
    )
    assert response.md_results == f"Annual report\n\n# Harbour\n\n{TABLE}\n\n![](page=0,bbox=[0, 600, 400, 800])"
    (layout,) = response.layout_details
    assert [each.label for each in layout] == ["text", "text", "table", "image", "text"]
    assert layout[2].bbox_2d == [0, 400, 400, 600]
    assert response.request_id == "mine"
    assert response.data_info.pages[0].height == 1000
    assert layout[3].content[:15] == "data:image/jpeg"
    rig.reset()
    response = client.layout_parsing.create(model="glm-ocr", file=data_url(BOOK), start_page_id=2, end_page_id=2)
    assert (response.md_results, len(response.layout_details)) == ("code 2", 1)


@pytest.mark.parametrize("path", ["/api/paas/v4/layout_parsing", "/glmocr/parse"])
def test_glmocr_in_its_cloud_mode_cuts_its_pictures_from_the_right_page(rig, server, tmp_path, path):
    from glmocr import GlmOcr

    def coloured(colour):
        return lambda canvas: (
            canvas.setFillColor(colour),
            canvas.rect(0, 0, 612, 396, fill=1),
            canvas.drawString(50, 700, "Text"),
        )

    (tmp_path / "two.pdf").write_bytes(pdf(coloured("red"), coloured("blue")))
    rig.boxes([region((0, 0, 1000, 400)), region((100, 600, 900, 900), "image")])
    rig.answers("Text")
    with GlmOcr(mode="maas", api_key="first", api_url=server.url + path, log_level="ERROR") as parser:
        result = parser.parse(str(tmp_path / "two.pdf"), **({"start_page_id": 2} if "paas" in path else {}))
    assert result.json_result[1][1]["bbox_2d"] == [100, 600, 900, 900]
    name, picture = list(result.image_files.items())[-1]
    assert picture.getpixel((9, 9)) == (0, 0, 255)
    assert result.markdown_result.endswith(f"{name})")


def test_the_sdk_servers_route_nests_several_documents(rig, server):
    result = server.post("/glmocr/parse", {"images": [data_url(coded_image(code)) for code in (4, 5)]}).json()
    assert result["markdown_result"] == "code 4\n\n---\n\ncode 5"
    assert result["json_result"][1][0][0]["bbox_2d"] == [0, 0, 1000, 1000]


@pytest.mark.parametrize("lost", [Reply(status=400), Reply("cut of", "length")], ids=["failed", "cut off"])
@pytest.mark.parametrize("route", ["/v1/ocr", "/api/paas/v4/layout_parsing", "/glmocr/parse"])
def test_a_region_that_is_lost_fails_the_call_as_a_lost_page_does(rig, server, route, lost):
    page, regions = column_of_codes([1, 2])
    rig.boxes(regions)
    rig.engine.answer = lambda question: "code 1" if read_bars(question) == "code 1" else lost
    body = {"/v1/ocr": {"document": {"image_url": page}}, "/glmocr/parse": {"images": [page]}}.get(
        route, {"file": page}
    )
    refused = server.post(route, body)
    assert refused.status_code == 422
    assert "page 1 (from 1) could not be read" in refused.text
    assert server.post(route, body | {"allow_missing_pages": True}).json()["complete"] is False
