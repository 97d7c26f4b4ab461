"""The pages that the tests of hOCR, ALTO and Word share."""

import base64

from PIL import Image

from stand_ins.boxes import region
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.printed import printed_pages, prose

LINES = [" ".join(prose(seed, 9)) for seed in range(3)]


PIXELS, (PRINTED,) = next(printed_pages(pdf(lambda canvas: paragraph(canvas, LINES, 100))))


BLOCKS = [
    ("title", "Steel & Stone"),
    ("section_header_level_1", "1 Costs"),
    ("text", "Paid **in full**: $5, as $x^2$ shows.\x07"),
    ("list_item", "3. Timber"),
    ("list_item", "Oak", 90),
    ("list_item", "4. Nails"),
    ("otsl", "<ched>Item<ched>Price<lcel><nl><ucel><ched>Net<ched>Gross<nl><fcel>Tea<fcel>2.00<fcel>2.14<nl>"),
    ("formula", r"\frac{a}{b} = \sqrt{c}"),
    ("formula", r"\unknown{a}"),
    ("picture", ""),
]


ANSWER = "".join(
    f"<{tag}><loc_{indent[0] if indent else 50}><loc_{40 * row}><loc_450><loc_{40 * row + 30}>{text}</{tag}>"
    for row, (tag, text, *indent) in enumerate(BLOCKS, 1)
)


def file_of(result, ending):
    return base64.b64decode(result["files"][f"document{ending}"].partition(",")[2])


def on_page(box):
    return [1000 * int(edge) / side for edge, side in zip(box, PIXELS.shape[1::-1] * 2, strict=True)]


def with_placed_words(rig):
    rig.boxes([region(PRINTED.box), region((0, 900, 500, 950), "image")])
    rig.answers(" ".join(LINES))
    return rig.parse(data_url(Image.fromarray(PIXELS)), formats=["hocr", "alto"])
