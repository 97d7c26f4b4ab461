import pytest

from stand_ins.pages import coded_image, data_url
from tests.rig import Rig, coded_text, codes
from tests.tasks.messages import image, user

IMAGE = data_url(coded_image(1))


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
        "severity": "note",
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
