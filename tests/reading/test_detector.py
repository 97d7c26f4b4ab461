"""Our way into and out of the layout model gives the very regions that the SDK's process() gives."""

import numpy as np
import pytest
from PIL import Image

from ocr_worker.profiles.glm_ocr import PROFILE
from ocr_worker.reading.sdk_config import load_sdk_config
from stand_ins.pages import sentence, text_image
from tests.rig import load_settings

pytestmark = [pytest.mark.model, pytest.mark.slow]
LINES = [sentence(line) for line in range(20)]
PAGES = [
    text_image(LINES, (1468, 1900), mode="L"),
    text_image(LINES, (843, 596), "navy", "wheat"),
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (1001, 777, 3), np.uint8)),
]


def detectors(environment, **changes):
    from glmocr.layout import PPDocLayoutDetector

    from ocr_worker.reading.detector import Detector, sdk_layout_config

    config = load_sdk_config(load_settings(environment), PROFILE).layout.model_copy(update=changes)
    (theirs := PPDocLayoutDetector(sdk_layout_config(config))).start()
    return Detector(config), theirs


def test_random_weights(tiny_detector):
    ours, theirs = detectors(tiny_detector)
    inputs = []
    for each in (ours, theirs):
        each._model.register_forward_pre_hook(
            lambda _, __, named: inputs.append(named["pixel_values"]), with_kwargs=True
        )
    found = ours.detect([np.array(page) for page in PAGES])
    assert found == theirs.process(PAGES)[0]
    assert inputs[0].equal(inputs[1])
    assert all(found)


@pytest.mark.parametrize(
    "changes",
    [{}, {"threshold_by_class": {"text": 0.2, "table": 0.8}}, {"layout_unclip_ratio": 1.003, "layout_nms": False}],
)
def test_injected_outputs(tiny_detector, changes):
    from stand_ins.injected import model_outputs

    ours, theirs = detectors(tiny_detector, threshold=0.3, **changes)
    polygons = 0
    for seed, count in enumerate([0, 1, 6, 30, 30, 90]):
        outputs = model_outputs(seed, count, len(PAGES))
        ours._model = theirs._model = lambda outputs=outputs, **_: outputs
        found = ours.detect([np.array(page) for page in PAGES])
        assert found == theirs.process(PAGES)[0]
        polygons += sum(len(region["polygon"]) > 4 for page in found for region in page)
    assert polygons > 50
