"""The check on what businesses print: short lines, amounts that stand apart, coloured headers and dots."""

import itertools

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.fonts import image_font
from stand_ins.pages import data_url
from stand_ins.printed import prose, table_html
from tests.printed_page import LINES, TEXT, page_of, read
from tests.rig import codes

RECEIPT = [
    ("VALLEY FARM SHOP", ""),
    ("Apple juice 1L", "3.40"),
    ("Cheddar wedge", "15.25"),
    ("Rye loaf", "2.95"),
    ("Free range eggs", "4.60"),
    ("TOTAL", "26.20"),
    ("Cash", "30.00"),
    ("THANK YOU", ""),
]
WHOLE = [(0, 0, 1000, 1000)]
NO_SECOND_READING = Reply(status=400)

pytestmark = pytest.mark.usefixtures("fonts")


def receipt(font="LiberationMono-Regular.ttf", size=28):
    """Its total is printed twice as wide, as tills do."""
    page = Image.new("L", (800, 500), 255)
    for index, (label, amount) in enumerate(RECEIPT):
        line = Image.new("L", (400 if label == "TOTAL" else 800, 50), 255)
        draw, typeface = ImageDraw.Draw(line), image_font(font, size)
        draw.text((20, 10), label, font=typeface)
        draw.text((line.width - 20, 10), amount, font=typeface, anchor="ra")
        page.paste(line.resize((800, 50)), (0, 50 + 50 * index))
    return page


def text_of(lines):
    return "\n".join(" ".join(line).strip() for line in lines)


def verdict(rig, page, text, **fields):
    result = read(rig, data_url(page), text, NO_SECOND_READING, boxes=WHOLE, words=True, check_numbers=False, **fields)
    return result["layout_json"][0][0], result["warnings"]


@pytest.mark.parametrize("font", ["LiberationMono-Regular.ttf", "LiberationSans-Regular.ttf"])
def test_every_dropped_line_and_amount_is_marked_where_it_is_printed(rig, font):
    page = receipt(font)
    found, warnings = verdict(rig, page, text_of(RECEIPT))
    assert (found["ink"], warnings) == ("matched", [])
    for index, (label, amount) in enumerate(RECEIPT):
        assert {each["code"] for each in verdict(rig, page, text_of(RECEIPT[:index] + RECEIPT[index + 1 :]))[1]} == {
            "ink_without_words"
        }
        if label == "TOTAL":
            assert verdict(rig, page, text_of(RECEIPT).replace(amount, ""))[0]["ink"] != "matched"
        elif amount:
            (warning,) = verdict(rig, page, text_of([*RECEIPT[:index], (label, ""), *RECEIPT[index + 1 :]]))[1]
            assert warning["bbox_2d"][0] > 700
            assert 100 + 100 * index < warning["bbox_2d"][1] < 200 + 100 * index


@pytest.mark.parametrize("line", [2, 3, 5, 6])
def test_a_line_alone_is_not_matched_without_its_amount(rig, line):
    page = receipt().crop((0, 50 + 50 * line, 800, 100 + 50 * line))
    assert verdict(rig, page, " ".join(RECEIPT[line]))[0]["ink"] == "matched"
    assert verdict(rig, page, RECEIPT[line][0])[0]["ink"] == "mismatched"


def dot_matrix(page):
    coarse, dotted = np.asarray(page.resize((400, 250), Image.Resampling.BOX)) < 170, Image.new("L", (1600, 1000), 255)
    for row, column in zip(*coarse.nonzero(), strict=True):
        ImageDraw.Draw(dotted).ellipse((4 * column, 4 * row, 4 * column + 2, 4 * row + 2), fill=30)
    return dotted


def on_a_dithered_ground(level):
    return lambda page: Image.fromarray(np.minimum(page, Image.new("L", page.size, level).convert("1").convert("L")))


@pytest.mark.parametrize(
    "wear",
    [dot_matrix, on_a_dithered_ground(225), on_a_dithered_ground(170)],
    ids=["dot matrix", "light dither", "dark dither"],
)
def test_dots_raise_no_alarm_and_hide_no_dropped_line(rig, wear):
    page = wear(receipt("LiberationMono-Bold.ttf", 32))
    found, warnings = verdict(rig, page, text_of(RECEIPT))
    assert (found["ink"], warnings, len(rig.engine.questions)) == ("matched", [], 1)
    assert [word["bbox_2d"][1] // 100 for word in found["words"] if word["text"] in ("Rye", "30.00")] == [4, 7]
    assert verdict(rig, page, text_of(RECEIPT[:2] + RECEIPT[3:]))[0]["ink"] == "mismatched"


@pytest.mark.parametrize("fill", ["#5B9BD5", "#193264", "#ED7D31", "#70AD47", "#A5A5A5", "#FFC000"])
def test_white_print_on_a_coloured_header_gets_its_boxes(rig, fill):
    rows = [
        ["Item description", "Quantity ordered", "Net amount"],
        *([label, "2", amount] for label, amount in RECEIPT[1:5]),
    ]
    page = Image.new("RGB", (1200, 340), "white")
    draw, font = ImageDraw.Draw(page), image_font("LiberationSans-Bold.ttf", 26)
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            left, top = 30 + 380 * across, 20 + 60 * down
            draw.rectangle((left, top, left + 380, top + 60), None if down else fill, "black", 2)
            draw.text((left + 12, top + 15), cell, "black" if down else "white", font)
    found, warnings = verdict(rig, page, table_html(rows), label="table")
    assert warnings == []
    assert [word["bbox_2d"][1] < 200 for word in found["words"]] == [True] * 6 + [False] * (len(found["words"]) - 6)


@pytest.mark.parametrize("count", [1, 3])
def test_japanese_that_runs_down_the_page_is_placed_in_its_columns(rig, count):
    columns = ["港の倉庫は毎朝八時に開きます", "荷物は番号の順に並べてください", "雨の日は作業を休みます"][:count]
    page, font = Image.new("L", (400, 700), 255), image_font("NotoSansCJK-Regular.ttc", 36)
    for across, column in enumerate(columns):
        for down, character in enumerate(column):
            ImageDraw.Draw(page).text((300 - 64 * across, 40 + 38 * down), character, font=font)
    found, warnings = verdict(rig, page, "".join(columns))
    assert warnings == []
    middles = [(word["bbox_2d"][0] + word["bbox_2d"][2]) / 2 for word in found["words"]]
    assert middles == pytest.approx([795 - 160 * index for index, each in enumerate(columns) for _ in each], abs=20)


def test_no_amount_is_matched_to_the_grain_of_the_paper(granite):
    page = np.full((1000, 800), 190.0)
    page[:500] *= np.asarray(receipt()) / 255
    grain = Image.fromarray(np.random.default_rng(2).normal(128, 6, (1000, 800)).astype(np.uint8))
    page += np.asarray(grain.filter(ImageFilter.GaussianBlur(1)), float) - 128
    granite.reset()
    granite.answers(
        f"<text><loc_0><loc_0><loc_500><loc_250>{text_of(RECEIPT)}</text>"
        + "".join(f"<text><loc_200><loc_{top}><loc_260><loc_{top + 14}>1.10</text>" for top in range(300, 480, 15))
    )
    result = granite.parse(data_url(Image.fromarray(page.clip(0, 255).astype(np.uint8))))
    assert codes(result) == ["words_without_ink"] * 12


@pytest.mark.parametrize("paper", ["white", "grainy", "showing its back"])
def test_text_over_blank_paper_is_flagged_and_not_read_again(granite, paper):
    page = Image.new("L", (800, 1000), 255)
    page.paste(receipt(), (0, 0))
    if paper == "showing its back":
        back = receipt().transpose(Image.Transpose.FLIP_LEFT_RIGHT).filter(ImageFilter.GaussianBlur(1))
        page.paste(back.point(lambda level: 222 + level * 33 // 255), (0, 500))
    if paper == "grainy":
        page = Image.fromarray(
            (0.85 * np.asarray(page) + np.random.default_rng(1).normal(20, 5, (1000, 800))).astype(np.uint8)
        )
    granite.reset()
    granite.answers(
        f"<text><loc_0><loc_0><loc_500><loc_250>{text_of(RECEIPT)}</text>"
        "<text><loc_20><loc_300><loc_480><loc_450>Goods sold are not returnable after thirty days</text>"
    )
    result = granite.parse(data_url(page))
    assert [(each["code"], each["region"]) for each in result["warnings"]] == [("words_without_ink", 1)]
    assert len(granite.engine.questions) == 1


@pytest.mark.parametrize(("across", "down"), [(0, 12), (0, -12), (0, 24), (0, -24), (20, 5)])
def test_a_models_boxes_that_lie_a_little_off_raise_no_alarm(granite, across, down):
    page = Image.new("L", (800, 2000), 255)
    page.paste(receipt(), (0, 500))
    boxes = [
        (across // 2, (278 + 25 * index + down // 2) // 2, 500, (298 + 25 * index + down // 2) // 2)
        for index in range(8)
    ]
    granite.reset()
    granite.answers(
        "".join(
            f"<text>{''.join(f'<loc_{edge}>' for edge in box)}{text_of([line])}</text>"
            for box, line in zip(boxes, RECEIPT, strict=True)
        )
    )
    result = granite.parse(data_url(page))
    assert (codes(result), result["markdown"].split()) == ([], text_of(RECEIPT).split())


def test_a_second_reading_of_other_words_does_not_replace_the_first(granite):
    first, box = " ".join(LINES[:3]), "<loc_50><loc_55><loc_450><loc_120>"
    # The same widths, so it fits the ink better.
    second = TEXT.translate(str.maketrans("aenu", "eaun")).replace("o", "b")
    granite.answers(f"<text>{box}{first}</text>", f"<text>{box}{second}</text>")
    result = granite.parse(page_of())
    assert (codes(result), result["markdown"]) == (["ink_without_words"], first)


@pytest.mark.slow
def test_a_page_with_more_print_than_is_read_is_unchecked_and_says_so(rig):
    chance, page = np.random.default_rng(0), Image.new("L", (1900, 1900), 255)
    rows = [[f"{chance.integers(10, 9999)}" for _ in range(24)] for _ in range(60)]
    draw, font = ImageDraw.Draw(page), image_font("LiberationSans-Regular.ttf", 18)
    for down, row in enumerate(rows):
        for across, cell in enumerate(row):
            draw.text((10 + 78 * across, 10 + 31 * down), cell, font=font)
    result = read(rig, data_url(page), table_html(rows), boxes=WHOLE, label="table")
    assert (result["verdict"], codes(result)) == ("unchecked", ["numbers_unchecked"])


def test_an_answer_far_too_long_for_its_print_is_flagged(rig):
    assert "words_without_ink" in codes(read(rig, page_of(), " ".join(prose(7, 20_000)), NO_SECOND_READING))


def test_max_tokens_follows_the_ink_unless_the_job_sets_it(rig):
    def limit(lines, **fields):
        rig.engine.questions.clear()
        read(rig, page_of(lines), " ".join(lines), **fields)
        return rig.engine.questions[0].body["max_tokens"]

    # No token is shorter than a character.
    assert len(LINES[0]) < limit(LINES[:1]) < len(TEXT) * 1.5 < limit(LINES) < 2000
    assert limit(LINES, max_tokens=5000) == 5000
    assert limit(LINES, layout=False, prompt="Translate it.") == 8192


@pytest.mark.parametrize("fields", [{}, {"layout": False}], ids=["a table", "a whole page"])
@pytest.mark.parametrize("skew", [0, 2])
def test_an_empty_ruled_form_has_room_for_the_tags_of_its_cells(rig, fields, skew):
    draw = ImageDraw.Draw(page := Image.new("L", (1600, 1100), 255))
    for row, column in itertools.product(range(20), range(32)):
        draw.rectangle((80 + 45 * column, 100 + 42 * row, 125 + 45 * column, 142 + 42 * row), outline=0)
    for column in range(32):
        draw.text((88 + 45 * column, 110), str(column + 1), 0, image_font("LiberationSans-Regular.ttf", 20))
    read(
        rig,
        data_url(page.rotate(skew, Image.BICUBIC, fillcolor=255)),
        "1",
        boxes=[(0, 0, 1000, 1000)],
        label="table",
        **fields,
    )
    assert rig.engine.questions[0].body["max_tokens"] > 20 * 32 * 6


def test_an_answer_that_really_is_longer_gets_more_room(rig):
    rig.boxes([region((100, 120, 900, 150))])
    rig.engine.answer = lambda question: LINES[0] if question.body["max_tokens"] > 600 else Reply("The", "length")
    result = rig.parse(page_of(LINES[:1]))
    assert (result["markdown"], codes(result)) == (LINES[0], ["region_retried"])
