"""What counts as a blank page, and what does not."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from stand_ins.pages import data_url, sentence, text_image


def noisy(image, sigma):
    return Image.fromarray(
        (np.asarray(image) + np.random.default_rng(0).normal(0, sigma, image.size[::-1])).clip(0, 255).astype(np.uint8)
    )


def sheet(lines=(), ink=0, paper=255, px=28):
    return text_image(lines, (1400, 1900), ink, paper, "L", px)


def dusty():
    page = sheet()
    for x in range(100, 1300, 150):
        ImageDraw.Draw(page).ellipse((x, x, x + 2, x + 2), fill=0)
    return page


BLANK = {
    "white": sheet,
    "black": lambda: sheet(paper=0),
    "grainy": lambda: noisy(sheet(paper=215), 4),
    "dusty": dusty,
    "show-through": lambda: noisy(
        ImageOps.mirror(sheet([sentence(1)] * 25, 205, 220)).filter(ImageFilter.GaussianBlur(2)), 1.5
    ),
}
WRITTEN = {
    "one faint line": lambda: sheet(["Received with thanks"], ink=228),
    "one faint line on a grainy scan": lambda: noisy(sheet(["Received with thanks"], 170, 215), 3),
    "one digit": lambda: sheet(["7"]),
    "tiny print": lambda: sheet(["Terms and conditions apply"], px=11),
    "light on dark": lambda: sheet(["Night mode"], 200, 20),
    "one giant letter": lambda: sheet(["A"], px=900),
}


@pytest.mark.parametrize("name", [*BLANK, *WRITTEN])
def test_only_a_blank_page_is_kept_from_the_model(rig, name):
    result = rig.parse(data_url((BLANK | WRITTEN)[name]()))
    assert (result["page_info"][0]["status"], len(rig.engine.questions)) == (
        ("blank", 0) if name in BLANK else ("ok", 1)
    )
