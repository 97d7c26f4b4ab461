"""A page with one printed paragraph, and its reading with scripted answers."""

from stand_ins.boxes import region
from stand_ins.fonts import embedded_font
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.printed import prose

LINES = [" ".join(prose(seed, 11)) for seed in range(5)]
TEXT = " ".join(LINES)
BOX = (100, 110, 900, 240)


def page_of(lines=LINES, *more):
    font = embedded_font("LiberationSerif-Regular.ttf")
    return data_url(pdf(lambda canvas: [paragraph(canvas, lines, 100, font), *(paint(canvas) for paint in more)]))


def read(rig, source, *answers, boxes=(BOX,), label="text", **fields):
    rig.boxes([region(box, label) for box in boxes])
    rig.answers(*answers)
    return rig.parse(source, **fields)
