"""In scripts that the second reader lacks, words are placed by their widths."""

import pytest
from PIL import Image, ImageDraw, ImageFont

from stand_ins.engine import Reply
from stand_ins.fonts import image_font
from stand_ins.pages import data_url
from stand_ins.printed import is_on
from tests.printed_page import read
from tests.rig import codes

SCRIPTS = {
    "Russian": (
        "LiberationSans-Regular.ttf",
        "Новый причал открылся в начале года и принимает\nбольшие суда со всего мира даже в дни шторма\n"
        "или очень густого тумана. Управление порта считает,\nчто время ожидания заметно сократится к осени",
    ),
    "Korean": (
        "NotoSansCJK-Regular.ttc",
        "새 부두는 올해 초에 문을 열었으며 전 세계에서\n들어오는 큰 배들을 폭풍이 부는 날에도 받습니다\n"
        "항만 관리국은 기다리는 시간이 가을까지 크게\n줄어들고 비용도 함께 내려갈 것으로 보고 있습니다",
    ),
    "Hebrew": (
        "LiberationSans-Regular.ttf",
        "הנמל החדש נפתח בתחילת השנה והוא קולט אוניות גדולות\nמכל העולם גם בימים של סערה או ערפל כבד מאוד\n"
        "הנהלת הנמל סבורה כי זמן ההמתנה יתקצר עד הסתיו\nוגם המחירים ירדו בהדרגה במהלך השנים הקרובות",
    ),
    "Arabic": (
        "DejaVuSans.ttf",
        "افتتح الرصيف الجديد في بداية العام وهو يستقبل\nالسفن الكبيرة من جميع أنحاء العالم حتى في العواصف\n"
        "وترى إدارة الميناء أن وقت الانتظار سوف يقل\nكثيرا قبل الخريف وأن التكاليف ستنخفض معه أيضا",
    ),
}


def printed(script):
    """The page, its lines, and each word's box."""
    name, text = SCRIPTS[script]
    font, page, boxes = image_font(name, 30), Image.new("L", (1000, 300), 255), []
    runs_left = script in ("Hebrew", "Arabic")
    if runs_left and font.layout_engine != ImageFont.Layout.RAQM:
        pytest.skip("Pillow cannot lay this script out")
    for row, line in enumerate(text.split("\n")):
        ImageDraw.Draw(page).text(
            (950 if runs_left else 50, 40 + 55 * row), line, font=font, anchor="ra" if runs_left else "la"
        )
        for count, word in enumerate(line.split(), 1):
            end = font.getlength(" ".join(line.split()[:count]))
            left = 950 - end if runs_left else 50 + end - font.getlength(word)
            boxes.append((left, (40 + 55 * row) / 0.3, left + font.getlength(word), (82 + 55 * row) / 0.3))
    return data_url(page), text.split("\n"), boxes


@pytest.mark.parametrize("script", SCRIPTS)
def test_words_get_their_boxes_and_each_dropped_line_is_flagged(rig, script):
    def parse(lines):
        """Only the whole page is answered, so a second look mends nothing."""
        rig.engine.answer = lambda question: " ".join(lines) if question.image.height > 280 else Reply(status=400)
        return rig.parse(page, words=True)

    page, lines, boxes = printed(script)
    result = parse(lines)
    assert (codes(result), result["verdict"], result["page_info"][0]["rotation"]) == ([], "unchecked", 0)
    words = result["layout_json"][0][0]["words"]
    assert sum(is_on(word["bbox_2d"], box) for word, box in zip(words, boxes, strict=True)) >= 0.9 * len(boxes)
    for index in range(len(lines)):
        (warning,) = parse(lines[:index] + lines[index + 1 :])["warnings"]
        assert warning["code"] == "ink_without_words"
        assert warning["bbox_2d"][1] == pytest.approx((42 + 55 * index) / 0.3, abs=45)


def test_a_page_that_is_upside_down_is_turned_with_tesseracts_help(rig, program):
    program("tesseract")
    font, page = image_font("LiberationSans-Regular.ttf", 30), Image.new("L", (1000, 800), 255)
    ImageDraw.Draw(page).multiline_text((50, 50), "\n".join([SCRIPTS["Russian"][1]] * 3), font=font, spacing=20)
    assert read(rig, data_url(page.rotate(180)), "", rotate="auto")["page_info"][0]["rotation"] == 180
