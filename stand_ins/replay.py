"""The six pages in ../shared/replay, and the SDK set up to read them."""

import json
from pathlib import Path
from unittest import mock
from urllib.parse import urlsplit

from PIL import Image

from stand_ins import boxes

SHARED = Path(__file__).parents[2] / "shared"
NAMES = ("code", "handwritten", "page", "paper", "seal", "table")


def recorded(folder, name):
    """The page's size, and each region's box with the text that the model wrote, less the SDK's markup."""
    regions = []
    for each in json.loads((folder / f"{name}.json").read_text())[0]:
        label, text = {"formula": "display_formula"}.get(each["label"], each["label"]), each["content"] or ""
        if text.startswith("## "):
            label, text = "paragraph_title", text[3:]
        regions.append((boxes.region(each["bbox_2d"], label), text.replace("\n\n", "\n")))
    with Image.open(folder / f"{name}.png") as image:
        return image.size, regions


def sdk_parser(engine_url, detector, model="zai-org/GLM-OCR"):
    import glmocr.layout
    from glmocr import GlmOcr

    address = urlsplit(engine_url)
    api = {"pipeline.ocr_api.api_url": f"{engine_url.rstrip('/').removesuffix('/v1')}/v1/chat/completions"}
    with mock.patch.object(glmocr.layout, "PPDocLayoutDetector", lambda _: detector):
        return GlmOcr(
            mode="selfhosted",
            model=model,
            ocr_api_host=address.hostname,
            ocr_api_port=address.port,
            log_level="ERROR",
            _dotted=api,
        )
