"""Words are tied to their print: their boxes, and invented and dropped text."""

import json

import numpy as np
import pytest
from PIL import Image, ImageDraw
from reportlab.pdfbase import pdfmetrics
from reportlab.pdfbase.cidfonts import UnicodeCIDFont

from ocr_worker.output.pieces import join_pieces, split_page
from stand_ins.boxes import region
from stand_ins.engine import Reply
from stand_ins.pages import data_url, paragraph, pdf
from stand_ins.printed import article, is_on, printed_pages, prose, scanned, spoiled, table_html
from tests.printed_page import BOX, LINES, TEXT, page_of, read
from tests.rig import codes

INVENTED = "and so the whole company went home before the winter"


def read_pixels(rig, pixels, printed, text):
    label = "table" if printed.rows else "text"
    # A second reading is refused, so that the first is judged as it is.
    answers = (text, Reply(status=400))
    result = read(
        rig,
        data_url(Image.fromarray(pixels)),
        *answers,
        boxes=[printed.box],
        label=label,
        words=True,
        check_numbers=True,
    )
    return result["layout_json"][0][0], [each["code"] for each in result["warnings"] if each.get("region") == 0]


def alone(pixels, box):
    """The page with all else wiped out."""
    left, top, right, bottom = (edge * side // 1000 for edge, side in zip(box, pixels.shape[::-1] * 2, strict=True))
    wiped = np.full_like(pixels, np.median(pixels))
    wiped[top:bottom, left:right] = pixels[top:bottom, left:right]
    return wiped


@pytest.mark.parametrize(
    ("font", "wear"),
    [
        ("Courier", "scanned"),
        ("Times-Italic", "white on black"),
        ("Helvetica", "lines that touch"),
        ("Times-Italic", "in a shadow"),
    ],
)
def test_words_get_their_boxes_and_faults_are_flagged(rig, font, wear):
    pixels, regions = next(printed_pages(article(3, font, leading=0.88 if wear == "lines that touch" else 1.2)))
    printed = max((each for each in regions if not each.rows), key=lambda each: len(each.words))
    pixels = alone(pixels, printed.box)
    if wear == "scanned":
        pixels, (printed,) = scanned(pixels, [printed], 2.5)
    if wear == "in a shadow":
        pixels = (pixels * np.interp(np.arange(1700) % 850, (350, 500), (1, 0.35))).astype(np.uint8)
    pixels = 255 - pixels if wear == "white on black" else pixels
    found, warnings = read_pixels(rig, pixels, printed, printed.text)
    assert (found["ink"], warnings) == ("matched", [])
    placed = [is_on(word["bbox_2d"], box) for word, (_, box) in zip(found["words"], printed.words, strict=True)]
    assert sum(placed) >= (0.9 if wear == "lines that touch" else 0.97) * len(placed)
    for fault, code in (("invented", "words_without_ink"), ("dropped", "ink_without_words")):
        assert set(read_pixels(rig, pixels, printed, spoiled(printed, fault, prose(9, 50), 1))[1]) == {code}


@pytest.mark.parametrize("degrees", [1.5])
def test_a_tables_cells_get_boxes_and_each_dropped_row_is_flagged(rig, degrees):
    pixels, (table, *_) = next(printed_pages(article(2)))
    pixels, (table,) = scanned(alone(pixels, table.box), [table], degrees)
    found, warnings = read_pixels(rig, pixels, table, table.text)
    assert warnings == []
    assert [
        word for word, (_, box) in zip(found["words"], table.words, strict=True) if not is_on(word["bbox_2d"], box)
    ] == []
    for row in (0, 3, 6):
        without = table_html(table.rows[:row] + table.rows[row + 1 :])
        assert read_pixels(rig, pixels, table, without)[1] == ["ink_without_words"]


def test_invented_words_are_quoted_have_no_box_and_stay_in_the_text(rig):
    answer = f"{' '.join(LINES[:2])} {INVENTED} {' '.join(LINES[2:])}"
    result = read(rig, page_of(), answer, words=True)
    (warning,) = result["warnings"]
    assert (warning["code"], warning["page"], warning["region"]) == ("words_without_ink", 1, 0)
    assert warning["message"].endswith(INVENTED)
    assert 140 < warning["bbox_2d"][1] < 160
    words = result["layout_json"][0][0]["words"]
    assert " ".join(word["text"] for word in words if not word["bbox_2d"]) == INVENTED
    assert result["markdown"] == answer
    assert result["complete"] is True


def test_a_dropped_line_is_marked_where_it_is_printed(rig):
    (warning,) = read(rig, page_of(), " ".join(LINES[:2] + LINES[3:]), Reply(status=400))["warnings"]
    assert warning["code"] == "ink_without_words"
    assert warning["bbox_2d"][1::2] == pytest.approx([166, 179], abs=3)


def test_a_second_reading_in_halves_is_kept_only_if_it_fits_better(rig):
    def answer(question):
        if question.body["repetition_penalty"] > 1:
            return f"{TEXT} {INVENTED}"
        return halves[question.image.height]

    rig.boxes([region(BOX)])
    rig.answers(f"{TEXT} {INVENTED}")
    assert codes(result := rig.parse(page_of())) == ["words_without_ink"]
    assert result["markdown"] == f"{TEXT} {INVENTED}"
    heights = sorted(question.image.height for question in rig.engine.questions[1:])
    dark_rows = {
        each.image.height: (np.asarray(each.image.convert("L")) < 128).any(axis=1) for each in rig.engine.questions
    }
    counts = [np.count_nonzero(np.diff(dark_rows[height].astype(int)) == 1) for height in heights]
    assert sorted(counts) == [2, 3]
    first = rig.engine.questions[1].image.height
    upper = counts[heights.index(first)]
    halves = {height: " ".join(LINES[:upper] if height == first else LINES[upper:]) for height in heights}
    rig.engine.answer = answer
    result = rig.parse(page_of())
    assert (codes(result), result["markdown"].split()) == (["read_again"], TEXT.split())
    assert INVENTED in result["warnings"][0]["message"]


def test_without_the_check_there_is_one_request_and_no_warning(rig):
    result = read(rig, page_of(), f"{TEXT} {INVENTED}", check_ink=False)
    assert codes(result) == []
    assert len(rig.engine.questions) == 1
    assert "ink" not in result["layout_json"][0][0]


def test_a_word_that_a_lines_end_broke_has_a_box_on_each_line(rig):
    lines = [f"{LINES[0]} under-", f"standing {LINES[1]}"]
    words = read(rig, page_of(lines), f"{LINES[0]} understanding {LINES[1]}", words=True)["layout_json"][0][0]["words"]
    (broken,) = [word for word in words if "more_boxes" in word]
    assert (broken["text"], broken["more_boxes"][0][0]) == ("understanding", pytest.approx(118, abs=2))


@pytest.mark.parametrize(
    ("lines", "answer"),
    [
        ([f"{line[:30]} {'.' * 70} {7 * index}" for index, line in enumerate(LINES)], None),
        (
            ["Name: ______________________ Date: ____________ and the signature of the buyer"],
            "Name: Date: and the signature of the buyer",
        ),
        ([f"{LINES[0]} a + b = f (x, y) / 2", LINES[1]], f"{LINES[0]} $a + b = \\frac{{f(x, y)}}{{2}}$ {LINES[1]}"),
        ([f"• {line}" for line in LINES], "\n".join(f"- {line}" for line in LINES)),
        (LINES, f"## **{LINES[0]}** `{LINES[1]}` " + "<br>".join(LINES[2:])),
    ],
    ids=["dot leaders", "blanks of a form", "a formula", "bullets", "markup"],
)
def test_what_a_model_writes_differently_raises_no_alarm(rig, lines, answer):
    answer = answer or "\n".join(f"{line[:30]} .... {7 * index}" for index, line in enumerate(LINES))
    result = read(rig, page_of(lines), answer, boxes=[(100, 110, 990, 240)])
    assert (codes(result), result["layout_json"][0][0]["ink"]) == ([], "matched")


CHINESE = "港口今年的货物吞吐量比去年增加了两成，其中集装箱最多。"
CHINESE += "管理局认为，新的码头建成以后，船只等待的时间将会明显缩短，费用也会随之下降。"


def test_chinese_is_placed_by_character_and_a_dropped_phrase_is_flagged(rig, fonts):
    pdfmetrics.registerFont(UnicodeCIDFont("STSong-Light"))
    lines = [CHINESE[start : start + 24] for start in range(0, len(CHINESE), 24)]
    source = data_url(pdf(lambda canvas: paragraph(canvas, lines, 100, "STSong-Light", 14)))
    words = read(rig, source, CHINESE, words=True)["layout_json"][0][0]["words"]
    assert [word["text"] for word in words] == list(CHINESE)
    for index, word in enumerate(words):
        left, top = (72 + index % 24 * 14) / 0.612, (102 + index // 24 * 18.2) / 0.792
        assert word["text"] in "，。" or is_on(word["bbox_2d"], (left, top, left + 23, top + 18))
    assert codes(read(rig, source, CHINESE.replace("新的码头建成以后，", ""), Reply(status=400))) == [
        "ink_without_words"
    ]
    assert codes(read(rig, source, CHINESE.replace("新的", "新的那座很大很漂亮的"), Reply(status=400))) == [
        "words_without_ink"
    ]


def test_scribbles_are_unchecked_and_raise_no_alarm(rig):
    page, chance = Image.new("L", (900, 500), 255), np.random.default_rng(1)
    for line in range(5):
        points = [(40 + 7 * step, 70 + 85 * line + 7 * chance.normal()) for step in range(110)]
        for start in range(0, 110, 10):
            ImageDraw.Draw(page).line(points[start : start + 8], width=2)
    result = read(rig, data_url(page), TEXT, boxes=[(0, 0, 1000, 1000)], words=True)
    assert (result["verdict"], codes(result), result["coverage"]["words_confirmed"]) == ("unchecked", [], 0)


def test_a_page_that_is_read_whole_is_checked_in_any_order_of_its_columns(rig):
    content = article(4, table=False)
    title, *paragraphs = (each.text for each in next(printed_pages(content))[1])
    for order in (paragraphs, paragraphs[5:] + paragraphs[:5]):
        result = read(rig, data_url(content), "\n\n".join([f"# {title}", *order]), layout=False, words=True)
        boxes = [word["bbox_2d"] for word in result["layout_json"][0][0]["words"]]
        assert codes(result) == []
        assert sum(map(bool, boxes)) > 0.98 * len(boxes)
    without = "\n\n".join([title, *paragraphs[:3], *paragraphs[4:]])
    assert set(codes(read(rig, data_url(content), without, layout=False))) == {"ink_without_words"}
    assert codes(read(rig, data_url(content), without, layout=False, prompt="Sum it up.")) == []


def test_the_recorded_invention_is_flagged_and_what_else_differs_from_the_print(granite, shared):
    regions = json.loads((shared / "cases/c02-22.result.json").read_text())["layout_json"][0]
    doctags = "".join(
        f"<{each['native_label']}>{''.join(f'<loc_{edge // 2}>' for edge in each['bbox_2d'])}{each['content'] or ''}"
        for each in regions
    )
    granite.answers(doctags, "")
    result = granite.parse(str(shared / "documents/c02-22.pdf"))
    assert [(each["code"], each.get("text"), each.get("second_reading")) for each in result["warnings"]] == [
        ("unread_ink", None, "Chapter"),
        ("ink_without_words", None, "WE"),
        ("words_without_ink", "didn't seem like I'd die if I couldn't scratch. Well, I've", None),
        ("ink_without_words", None, "min-"),
        ("ink_without_words", None, "utes and"),
        ("word_doubted", "anywhere", "anywheres"),
    ]


def test_evidence_is_the_values_own_words_in_its_own_row(rig):
    rows = [["Paper", "2", "4.50"], ["Toner cartridge", "2", "61.25"], ["Staples", "7", "4.50"]]

    def paint(canvas):
        for index, row in enumerate(rows):
            for left, cell in zip((72, 250, 350), row, strict=True):
                paragraph(canvas, [cell], 100 + 20 * index, left=left)

    data = {"items": [{"count": int(count), "price": float(price), "name": name} for name, count, price in rows[::-1]]}
    rig.boxes([region(BOX, "table")])
    rig.engine.answer = lambda question: json.dumps(data) if "response_format" in question.body else table_html(rows)
    evidence = rig.run({"url": data_url(pdf(paint)), "schema": {"type": "object"}})["evidence"]
    for pointer, place in evidence.items():
        _, _, item, key = pointer.split("/")
        left = {"name": 118, "count": 408, "price": 572}[key]
        assert place["bbox_2d"][:2] == pytest.approx([left, 181 - 25.3 * int(item)], abs=3)
    assert evidence["/items/1/name"]["bbox_2d"][2] == pytest.approx(229, abs=3)


def test_a_streamed_page_keeps_its_words_through_its_pieces(rig):
    rig.boxes([region(BOX)])
    rig.answers(TEXT)
    (page,) = rig.stream({"url": page_of(), "words": True, "stream": True})[0]["pages"]
    pieces = split_page(page, 1500)
    assert len(pieces) > 2
    assert join_pieces(pieces) == page
    assert max(len(json.dumps(piece)) for piece in pieces) <= 1500


def test_a_second_reading_deletes_no_words_that_a_models_own_box_may_have_left_out(granite):
    granite.reset()
    place = "".join(f"<loc_{edge // 2}>" for edge in BOX)
    granite.answers(f"<text>{place}{TEXT} {INVENTED}</text>", f"<text>{place}{TEXT}</text>")
    result = granite.parse(page_of())
    assert (codes(result), result["markdown"]) == (["words_without_ink"], f"{TEXT} {INVENTED}")
