"""What counts as a blank page, and what does not."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from stand_ins.pages import data_url, file_bytes, sentence, text_image


def noisy(image, sigma, seed=0):
    return Image.fromarray(
        (np.asarray(image) + np.random.default_rng(seed).normal(0, sigma, image.size[::-1]))
        .clip(0, 255)
        .astype(np.uint8)
    )


def sheet(lines=(), ink=0, paper=255, px=28):
    return text_image(lines, (1400, 1900), ink, paper, "L", px)


def as_floats(image, black, white):
    return file_bytes(Image.fromarray(np.asarray(image, np.float32) / 255 * (white - black) + black), "TIFF")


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
    "very grainy": lambda: noisy(sheet(paper=200), 10),
    "coarse grain": lambda: noisy(sheet(paper=200).resize((700, 950)), 6).resize(
        (1400, 1900), Image.Resampling.BICUBIC
    ),
    "tinted, with colour noise": lambda: Image.merge(
        "RGB", [noisy(sheet(paper=each), 6, each) for each in (235, 215, 160)]
    ),
    "shaded towards the spine": lambda: noisy(
        Image.linear_gradient("L").resize((1400, 1900)).point(lambda level: 190 + level // 5), 5
    ),
    "show-through under grain": lambda: noisy(
        ImageOps.mirror(sheet([sentence(1)] * 25, 195, 220)).filter(ImageFilter.GaussianBlur(2)), 5
    ),
    "float grain": lambda: as_floats(noisy(sheet(paper=230), 3), 0, 1),
    "show-through": lambda: noisy(
        ImageOps.mirror(sheet([sentence(1)] * 25, 205, 220)).filter(ImageFilter.GaussianBlur(2)), 1.5
    ),
}
WRITTEN = {
    "one faint line": lambda: sheet(["Received with thanks"], ink=228),
    "one faint line on a grainy scan": lambda: noisy(sheet(["Received with thanks"], 170, 215), 3),
    "a faded receipt": lambda: noisy(sheet(["Parcel 7731 left"], 195, 220).filter(ImageFilter.GaussianBlur(0.7)), 7),
    "pencil under grain": lambda: noisy(sheet(["Call back on Monday"], 165, 210, px=18), 9),
    "red on blue": lambda: text_image(["Parcel 7731"], ink=(200, 0, 0), paper=(0, 60, 200)),
    "green on red": lambda: text_image(["Parcel 7731"], ink=(0, 130, 0), paper=(255, 0, 0)),
    "floats that overshoot 1": lambda: as_floats(sheet(["Parcel 7731"]), -0.02, 1.03),
    "tiny floats": lambda: as_floats(sheet(["Parcel 7731"]), 0, 0.01),
    "negative floats": lambda: as_floats(sheet(["Parcel 7731"]), -1000, -200),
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
