import pytest

from stand_ins.engine import Reply
from stand_ins.pages import coded_image, coded_pdf, data_url, file_bytes, from_data_url, read_code, text_image
from tests.rig import Rig, coded_text, codes

IMAGE = data_url(coded_image(1))


def user(*parts):
    return [{"role": "user", "content": list(parts)}]


def image(url):
    return {"type": "image_url", "image_url": {"url": url}}


def test_messages_with_images_are_parsed_with_each_image_a_page(rig):
    standard = {"type": "text", "text": "Text Recognition:"}
    result = rig.run({"model": "x", "messages": user(image(IMAGE), image(data_url(coded_image(2))), standard)})
    assert (result["markdown"], result["pages"], codes(result)) == (coded_text([1, 2]), 2, [])


def test_without_the_sdk_messages_are_chat_and_sources_are_read_whole():
    with Rig(use_glmocr_sdk=False) as rig:
        assert rig.run({"messages": user(image(IMAGE))})["choices"][0]["message"]["content"] == "code 1"
        assert rig.parse(IMAGE)["layout_json"][0][0]["native_label"] == "page"
        assert rig.parse(IMAGE, layout=True)["layout_json"][0][0]["native_label"] == "text"


def test_a_prompt_is_used_for_whole_pages_and_reported_otherwise(rig):
    assert codes(rig.parse(IMAGE, prompt="Describe it")) == ["prompt_unused"]
    assert codes(rig.parse(IMAGE, prompt="Describe it", layout="false")) == []
    assert [question.prompt for question in rig.engine.questions] == ["Text Recognition:", "Describe it"]


def test_sampling_fields_reach_the_engine(rig):
    result = rig.parse(
        IMAGE, max_tokens=" 99", temperature="0.5", repetition_penalty=1.3, include_raw="False", pages=None
    )
    body = rig.engine.questions[0].body
    assert (body["max_tokens"], body["temperature"], body["repetition_penalty"]) == (99, 0.5, 1.3)
    assert "top_k" not in body
    assert "raw" not in result


def test_an_unknown_field_gets_the_nearest_name(rig):
    (warning,) = rig.parse(IMAGE, pasword="x")["warnings"]
    assert warning == {
        "code": "unknown_field",
        "message": '"pasword" was ignored. The nearest known field is "password".',
    }


@pytest.mark.parametrize(
    ("job_input", "named"),
    [
        (None, '"input"'),
        ([IMAGE], '"input"'),
        ({}, "nothing to read"),
        ({"file": "a"}, '"file"'),
        ({"task": "fly"}, '"task"'),
        ({"url": 5}, '"url"'),
        ({"url": IMAGE, "image": "other"}, "only one"),
        ({"url": IMAGE, "rotate": 45}, '"rotate"'),
        ({"url": IMAGE, "max_tokens": 0}, '"max_tokens"'),
        ({"url": IMAGE, "layout": "perhaps"}, '"layout"'),
        ({"messages": "hello"}, '"messages"'),
        ({"image": IMAGE, "user": "the button"}, "MODEL_ID"),
        ({"openai_route": "/v1/embeddings"}, "/v1/chat/completions"),
    ],
)
def test_bad_input_names_what_is_wrong(rig, job_input, named):
    result = rig.run(job_input)
    assert result["code"] == "invalid_input"
    assert named in result["error"]


def test_chat_forwards_the_body_and_returns_the_answer_unchanged(rig):
    rig.answers("hello")
    body = {"messages": [{"role": "user", "content": "hi"}], "user": "caller-7", "stop": ["x"], "seed": 3}
    result = rig.run(body)
    assert rig.engine.questions[0].body == body | {"model": "zai-org/GLM-OCR"}
    assert result.keys() == {"id", "created", "model", "object", "choices", "usage"}
    assert result["choices"] == [
        {"index": 0, "message": {"role": "assistant", "content": "hello"}, "finish_reason": "stop"}
    ]


def test_chat_images_are_fetched_shrunk_and_inlined_and_a_pdf_is_its_pages(rig, files):
    large = files.add("large", file_bytes(text_image(size=(3800, 1900)), "JPEG"))
    rig.run(
        {
            "task": "chat",
            "messages": user({"type": "image_url", "image_url": large}, "between", image(data_url(coded_pdf([4, 5])))),
        }
    )
    (question,) = rig.engine.questions
    assert [part["type"] for part in question.body["messages"][0]["content"]] == [
        "image_url",
        "text",
        "image_url",
        "image_url",
    ]
    assert question.image.size == (1900, 950)
    assert [read_code(from_data_url(url)) for url in question.urls[1:]] == [4, 5]


def test_chat_never_hands_vllm_something_to_fetch(rig, files):
    url = files.add("media", b"x")
    for part in (
        {"type": "video_url", "video_url": {"url": url}},
        {"type": "input_image", "image_url": url},
        {"audio_url": url},
    ):
        assert rig.run({"task": "chat", "messages": user(part)})["code"] == "invalid_input"
    assert (
        rig.run({"messages": user("hi"), "response_format": {"json_schema": {"schema": {"$ref": url}}}})["code"]
        == "invalid_input"
    )
    assert (rig.engine.questions, files.hits) == ([], [])
    rig.run({"messages": user({"type": "text", "text": "hi", "uuid": "a", "image_url": url})})
    assert rig.engine.questions[0].body["messages"] == user({"type": "text", "text": "hi"})


def test_chat_errors(rig):
    rig.answers(Reply("The model `x` does not exist.", status=404))
    assert rig.run({"messages": user("hi"), "model": "x"})["error"].startswith(
        "engine_rejected: the engine answered HTTP 404: The model"
    )
    assert (
        rig.run({"task": "chat", "messages": user(image(data_url(coded_pdf(range(65)))))})["code"] == "limit_exceeded"
    )


def test_status_tells_all_but_secrets():
    secrets = {
        "hf_token": "secret1",
        "bucket_secret_access_key": "secret2",
        "vllm_extra_args": ("--api-key=secret3", "--hf-token", "secret4"),
    }
    with Rig(**secrets, bucket_endpoint_url="http://me:secret5@127.0.0.1:1/?secret6") as rig:
        status = rig.run({"task": " Status"})
    assert (status["model"], status["device"], status["engine"]["health"]) == ("zai-org/GLM-OCR", "cpu", "healthy")
    assert (status["versions"]["runpod"], status["settings"]["CONCURRENCY"]) == ("1.12.0", 16)
    assert "secret" not in str(status)
