"""We ask the model what GlmOcr.parse() asks it, and write the same Markdown except where the SDK is wrong."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from ocr_worker.reading.answer_text import with_digits_joined
from stand_ins.boxes import RecordedDetector, region
from stand_ins.pages import sentence
from stand_ins.replay import NAMES, recorded, sdk_parser
from tests.rig import Rig

pytestmark = pytest.mark.model


@pytest.fixture(scope="module")
def module_rig():
    # The ink check bounds max_tokens, and reads a region again, as the SDK does not.
    with Rig(max_image_side=0, check_ink=False) as rig:
        yield rig


def thumbnail(image):
    return np.asarray(image.convert("L").resize((64, 16), Image.Resampling.BOX), float)


def mended(markdown):
    """The SDK's Markdown without the two faults that these pages show: blank lines in code, and 7.4.1 split."""
    markdown = re.sub(r"```.*?```", lambda code: code[0].replace("\n\n", "\n"), markdown, flags=re.DOTALL)
    return re.sub(r"(?m)^(\d)\. (?=\d\.\d)", r"\1.", markdown)


def generated(path, size, scale):
    """A page of six regions with different shapes, and what the model answers for each."""
    answers = {
        "doc_title": "Harbour traffic",
        "paragraph_title": "Scope",
        "text": "Goods came under a deal, where $ Q = x_1 $ holds.",
        "table": "<table><tr><td>Port</td><td>12</td></tr></table>",
        "display_formula": "$$a^2 + b^2$$",
        "reference_content": "A second paragraph.",
    }
    page, regions = Image.new("RGB", size, "white"), []
    for index, (label, text) in enumerate(answers.items()):
        box = (30, 20 + 160 * index, 400 + 110 * index, 60 + 180 * index)
        left, top = box[0] * size[0] // 1000, box[1] * size[1] // 1000
        lines = "\n".join(sentence(index + line, 2 + index) for line in range(1 + index))
        ImageDraw.Draw(page).text((left + 5, top + 5), lines, fill="black", font=ImageFont.load_default(scale))
        regions.append((region(box, label), text))
    page.save(path)
    return regions


@pytest.mark.parametrize(("size", "scale"), [((1240, 1754), 26), ((413, 590), 9)])
def test_generated_pages_get_the_sdks_boxes_order_prompts_crops_and_markdown(rig, tmp_path, size, scale):
    compare(rig, tmp_path / "page.png", generated(tmp_path / "page.png", size, scale))


@pytest.mark.parametrize("name", NAMES)
def test_recorded_pages_get_the_sdks_boxes_order_prompts_crops_and_markdown(rig, shared, name):
    compare(rig, shared / "replay" / f"{name}.png", recorded(shared / "replay", name)[1])


def compare(rig, path, regions):
    from glmocr.utils.image_utils import crop_image_region

    crops = [crop_image_region(Image.open(path).convert("RGB"), each["bbox_2d"]) for each, _ in regions]
    looks = list(map(thumbnail, crops))
    asked = {}

    def answer(question):
        if not question.urls:
            return "the SDK says hello"
        index = int(np.argmin([np.abs(look - thumbnail(question.image)).mean() for look in looks]))
        asked[index] = question
        return mended(regions[index][1])

    rig.engine.answer = answer
    rig.boxes([each for each, _ in regions])
    with sdk_parser(rig.url, RecordedDetector(SimpleNamespace(model_dir=rig.folder / "boxes"))) as sdk:
        asked.clear()
        theirs = sdk.parse(str(path))
    their_questions, asked = asked, {}
    ours = rig.parse(str(path))

    assert len(asked) == len(their_questions) == sum(each["task_type"] != "skip" for each, _ in regions)
    for index, question in asked.items():
        their = their_questions[index]
        assert (question.prompt, question.image.size) == (their.prompt, their.image.size)
        # The SDK's crop before its JPEG step.
        exact = np.asarray(crops[index].resize(their.image.size, Image.Resampling.BICUBIC), float)
        our_error, their_error = (
            np.abs(exact - np.asarray(each.image.convert("RGB"))).mean() for each in (question, their)
        )
        assert our_error <= their_error + 1.5
        assert all(question.body[key] == value for key, value in their.body.items() if key != "messages")
    keys = ("index", "label", "native_label", "bbox_2d", "polygon")
    assert [[each[key] for key in keys] for each in ours["layout_json"][0]] == [
        [each[key] for key in keys] for each in theirs.json_result[0]
    ]
    # The SDK also leaves a printed <name> for a renderer to hide.
    our_text, their_text = ours["markdown"].replace("\\<", "<"), mended(theirs.markdown_result)
    # And it leaves the digits of a number in LaTeX spaced out.
    assert our_text == with_digits_joined(their_text, "text")
