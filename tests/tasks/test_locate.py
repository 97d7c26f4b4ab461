import random

import numpy as np
import pytest
from PIL import Image, ImageDraw

from ocr_worker.profiles.gta1 import PROFILE
from ocr_worker.rendering.pixels import patch_size
from stand_ins.pages import data_url
from tests.rig import Rig

RULES = PROFILE.locator.crop_rules

SCREEN = data_url(Image.new("RGB", (560, 280), "white"))


@pytest.fixture(scope="module")
def module_rig():
    with Rig(model_name="HelloKKMe/GTA1-7B") as rig:
        yield rig


def point_at_the_dot(question):
    rows, columns = np.nonzero(np.asarray(question.image.convert("L")) < 128)
    return f"({round(columns.mean())},{round(rows.mean())})"


@pytest.mark.parametrize(("size", "sent"), [((5120, 2880), (3948, 2212)), ((1280, 720), (1288, 728))])
def test_the_point_is_as_exact_on_a_large_screenshot_as_on_a_small_one(rig, size, sent):
    screenshot = Image.new("RGB", size, "white")
    ImageDraw.Draw(screenshot).rectangle((1196, 596, 1204, 604), "black")
    rig.engine.answer = point_at_the_dot
    (point,) = rig.run({"image": data_url(screenshot), "user": "the dot"})["points"]
    assert (point["x"] * size[0], point["y"] * size[1]) == pytest.approx((1200, 600), abs=1.5)
    (question,) = rig.engine.questions
    assert (question.image.size, question.prompt) == (sent, "the dot")
    assert f"height {sent[1]} and width {sent[0]}" in question.body["messages"][0]["content"]


def test_messages_and_the_callers_system_prompt_are_used(rig):
    rig.answers("(280, 70)")
    content = [{"type": "image_url", "image_url": {"url": SCREEN}}, {"type": "text", "text": "OK"}]
    result = rig.run(
        {"messages": [{"role": "system", "content": "Mine, {width} wide"}, {"role": "user", "content": content}]}
    )
    assert (result["points"], result["raw"]) == ([{"x": 0.5, "y": 0.25}], "(280, 70)")
    assert rig.engine.questions[0].body["messages"][0]["content"] == "Mine, 560 wide"


@pytest.mark.parametrize(
    ("answer", "x", "y"), [("(900,-4)", 1, 0), ("Click [56.0, 28]", 0.1, 0.1), ("[0,0,112,56]", 0.1, 0.1)]
)
def test_answers_are_clamped_to_the_image(rig, answer, x, y):
    rig.answers(answer)
    assert rig.run({"image": SCREEN, "user": "it"})["points"] == [{"x": x, "y": y}]


def test_errors(rig):
    rig.answers("I cannot see it")
    assert rig.run({"image": SCREEN, "user": "it"})["code"] == "unusable_answer"
    assert rig.run({"image": SCREEN})["code"] == "invalid_input"


@pytest.mark.model
def test_our_size_rule_is_the_processors():
    from transformers import Qwen2VLImageProcessor
    from transformers.models.qwen2_vl.image_processing_qwen2_vl import smart_resize

    chance = random.Random(0)
    for width, height in [
        (20, 30),
        (5120, 2880),
        *((chance.randint(45, 8000), chance.randint(45, 8000)) for _ in range(3000)),
    ]:
        ours = patch_size(width, height, RULES)
        assert ours[::-1] == smart_resize(height, width, 28, RULES.min_pixels, RULES.max_pixels)
        assert ours[::-1] == smart_resize(*ours[::-1], 28, RULES.min_pixels, RULES.max_pixels)
    processor = Qwen2VLImageProcessor(min_pixels=RULES.min_pixels, max_pixels=RULES.max_pixels)
    _, rows, columns = processor(images=Image.new("RGB", (5120, 2880)))["image_grid_thw"][0]
    assert (14 * columns, 14 * rows) == patch_size(5120, 2880, RULES)
