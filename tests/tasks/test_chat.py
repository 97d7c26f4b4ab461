"""The chat task."""

from stand_ins.engine import Reply
from stand_ins.pages import coded_pdf, data_url, file_bytes, from_data_url, read_code, text_image
from tests.tasks.messages import image, user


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
