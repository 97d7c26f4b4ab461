"""The second reader, with the real recogniser and a scripted vision model."""

import io
import json
import os
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import openpyxl
import pytest
import requests
from aiohttp import web
from PIL import Image, ImageDraw

from bench.numbers import Scorer
from stand_ins.boxes import region
from stand_ins.fonts import image_font
from stand_ins.pages import data_url, file_bytes
from stand_ins.printed import is_on, table_html
from stand_ins.second_reader import second_reader_folder
from stand_ins.servers import Server
from stand_ins.statements import statement
from tests.commands import report, run, run_in_a_process, started, write
from tests.rig import Rig, codes

LINES = [
    "Invoice INV-20A7 of 11/03/2026",
    "Goods 1,234.50 less -17.25",
    "Refund (86.40) in 3 parts",
    "Total due 1,188.50 EUR",
]
TEXT = "\n".join(LINES)
SCHEMA = {"type": "object", "properties": {"total": {"type": "number"}, "goods": {"type": "number"}}}


@pytest.fixture(scope="module")
def module_rig(fonts):
    with Rig(number_model=second_reader_folder()) as rig:
        yield rig


def printed(lines=LINES, font="LiberationSans-Regular.ttf", ink="black", paper="white"):
    page = Image.new("RGB", (1000, 600), paper)
    typeface = image_font(font, 30)
    for row, line in enumerate(lines):
        ImageDraw.Draw(page).text((60, 60 + 56 * row), line, ink, typeface)
    return page


def read(rig, text, page=None, closer="", **fields):
    """`closer` is what the model answers for an enlarged line."""
    rig.engine.answer = lambda question: closer if question.image.height < 200 else text
    return rig.parse(data_url(page or printed()), **{"check_numbers": True, "words": True} | fields)


def doubts(result, code="number_doubted"):
    return [(each.get("text"), each["second_reading"]) for each in result["warnings"] if each["code"] == code]


def test_true_numbers_are_confirmed_and_cost_no_request(rig):
    result = read(rig, TEXT)
    assert result["warnings"] == []
    assert result["layout_json"][0][0]["numbers"] == "confirmed"
    assert Counter(word.get("number") for word in result["layout_json"][0][0]["words"]) == {"confirmed": 7, None: 10}
    assert len(rig.engine.questions) == 1


def test_it_is_off_unless_asked_for(rig):
    assert "numbers" not in read(rig, TEXT.replace("1,188", "1,138"), check_numbers=None)["layout_json"][0][0]


@pytest.mark.parametrize(
    ("true", "wrong"),
    [
        ("1,188.50", "1,138.50"),
        ("1,188.50", "1,18.50"),
        ("1,188.50", "11,188.50"),
        ("1,188.50", "1,18850"),
        ("1,234.50", "1,2345.0"),
        ("-17.25", "17.25"),
        ("1,234.50", "-1,234.50"),
        ("(86.40)", "86.40"),
        ("3", "8"),
        ("INV-20A7", "INV-26A7"),
        ("11/03/2026", "11/08/2026"),
    ],
)
def test_a_wrong_number_is_doubted_with_both_readings_and_stays_in_the_text(rig, true, wrong):
    text = f"{TEXT} ".replace("\n", " \n").replace(f" {true} ", f" {wrong} ")
    result = read(rig, text, closer=text)
    assert doubts(result) == [(wrong, true)]
    assert codes(result) == ["number_doubted"]
    assert wrong in result["markdown"].split()
    assert result["layout_json"][0][0]["numbers"] == "doubted"


def test_a_doubt_has_the_box_of_its_word_also_without_the_ink_check(rig):
    result = read(rig, TEXT.replace("1,188", "1,138"), check_ink=False, words=False)
    (warning,) = result["warnings"]
    assert (warning["page"], warning["region"]) == (1, 0)
    assert is_on(warning["bbox_2d"], (192, 385, 312, 435))
    assert "words" not in result["layout_json"][0][0]


def test_the_text_changes_only_when_the_model_agrees_on_a_closer_look(rig):
    wrong = TEXT.replace("1,188", "1,138")
    result = read(rig, wrong, closer=LINES[3])
    assert result["markdown"].split() == TEXT.split()
    assert doubts(result, "number_corrected") == [("1,138.50", "1,188.50")]
    assert result["layout_json"][0][0]["numbers"] == "confirmed"
    assert rig.engine.questions[-1].image.height > 100
    for closer in ("", "Total due 1,168.50 EUR", "1,188.50 or 1,138.50"):
        assert codes(read(rig, wrong, closer=closer)) == ["number_doubted"]


@pytest.mark.parametrize("wrong", ["1,188.505", "11,188.50", "188.50", "1,18850"])
def test_a_mend_never_makes_a_word_shorter_or_longer(rig, wrong):
    result = read(rig, TEXT.replace("1,188.50", wrong), closer=LINES[3])
    assert wrong in result["markdown"].split()
    assert codes(result) == ["number_doubted"]


def cell_of_two_lines(first, second):
    page = printed([])
    draw, font = ImageDraw.Draw(page), image_font("LiberationSans-Regular.ttf", 30)
    for left, top, text in [
        *((60, 60, "Harbour fees"), (600, 60, "Amount"), (60, 140, "Berth and power")),
        *((600, 140, first), (600, 178, second), (60, 260, "Fresh water"), (600, 260, "28.40")),
    ]:
        draw.text((left, top), text, "black", font)
    return page


HTML_TABLE = (
    "<table><tr><td>Harbour fees</td><td>Amount</td></tr><tr><td>Berth and power</td><td>{}</td></tr>"
    "<tr><td>Fresh water</td><td>28.40</td></tr></table>"
)
PIPE_TABLE = "| Harbour fees | Amount |\n|---|---|\n| Berth and power | {} |\n| Fresh water | 28.40 |"


@pytest.mark.parametrize("table", [HTML_TABLE, PIPE_TABLE], ids=["html", "pipes"])
@pytest.mark.parametrize(
    ("first", "second"),
    [("310.00", "58.90"), ("ModelX3", "9B"), ("Box of 100", "x5"), ("310", "4"), ("Berth", "Power")],
)
def test_the_lines_of_a_cell_that_the_model_ran_together_are_parted(rig, table, first, second):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    result = read(rig, table.format(first + second), cell_of_two_lines(first, second), closer=first, check_ink=False)
    assert result["markdown"] == table.format(f"{first}<br>{second}")
    assert codes(result) == ["number_corrected"]
    assert result["layout_json"][0][0]["numbers"] == "confirmed"


@pytest.mark.parametrize(("first", "second"), [("AB-2026-", "0042"), ("water", "proof")])
def test_a_word_that_goes_on_in_the_next_line_of_its_cell_stays_whole(rig, first, second):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    text = HTML_TABLE.format(first + second)
    assert read(rig, text, cell_of_two_lines(first, second), closer=first, check_ink=False)["markdown"] == text


def test_each_amount_of_a_parted_cell_is_evidence(rig):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    data = json.dumps({"goods": 310.0, "total": 58.9})
    rig.engine.answer = lambda question: (
        data if "response_format" in question.body else HTML_TABLE.format("310.0058.90")
    )
    result = rig.run({"url": data_url(cell_of_two_lines("310.00", "58.90")), "schema": SCHEMA})
    goods, total = (result["evidence"][each]["bbox_2d"] for each in ("/goods", "/total"))
    assert goods[3] <= total[1] + 5
    assert "no_evidence" not in codes(result)


def test_a_mended_cell_keeps_its_tables_markup(rig):
    rig.boxes([region((0, 0, 1000, 1000), "table")])
    table = (
        '<table><tr><td colspan="8">Boxes of paper</td><td>{}</td></tr><tr><td>Total</td><td>18.00</td></tr></table>'
    )
    result = read(rig, table.format(8), printed(["Boxes of paper          3", "Total          18.00"]), closer="3")
    assert result["markdown"] == table.format(3)


@pytest.mark.parametrize("left_out", [" 1,188.50", " -17.25", " 3", "\nTotal due 1,188.50 EUR"])
def test_a_number_that_the_model_left_out_is_named(rig, left_out):
    result = read(rig, TEXT.replace(left_out, "", 1))
    assert doubts(result, "number_missing") == [(None, next(each for each in left_out.split() if each[-1].isdigit()))]
    assert doubts(result) == []


def test_a_number_outside_every_region_is_missing_but_not_one_in_a_picture_or_a_formula(rig):
    rig.boxes(
        [
            region((0, 0, 1000, 180)),
            region((0, 181, 1000, 272), "image"),
            region((0, 273, 1000, 366), "display_formula"),
        ]
    )
    rig.engine.answer = lambda question: (
        {"Text": LINES[0], "Form": "x_1"}[question.prompt[:4]] * (question.image.width > 900)
    )
    result = rig.parse(data_url(printed()), check_numbers=True, check_ink=False)
    assert doubts(result, "number_missing") == [(None, "1,188.50")]
    assert [each.get("numbers") for each in result["layout_json"][0]] == ["confirmed", None, "unchecked"]


def test_print_that_the_model_calls_a_picture_has_its_numbers_named(rig):
    content, regions = statement(2, rows=4)
    rig.boxes([region(regions[0].box), region(regions[-1].box, "image")])
    rig.answers(regions[0].text, "")
    missing = doubts(rig.parse(data_url(content), check_numbers=True), "number_missing")
    assert {row[-1] for row in regions[-1].rows[1:]} <= {text for _, text in missing}


@pytest.mark.parametrize(
    ("page", "fields"),
    [
        (lambda: printed(ink="white", paper="navy"), {}),
        (lambda: printed().rotate(90, expand=True), {"rotate": 90}),
        (lambda: printed().rotate(90, expand=True), {}),
        (lambda: printed().rotate(180), {}),
        (lambda: printed().rotate(4, Image.BICUBIC, fillcolor="white"), {}),
    ],
    ids=["light on dark", "turned by the job", "sideways", "upside down", "skewed"],
)
def test_awkward_pages_are_checked_too(rig, page, fields):
    result = read(rig, TEXT.replace("1,188", "1,138"), page(), check_ink=False, **fields)
    assert doubts(result) == [("1,138.50", "1,188.50")]
    assert doubts(result, "number_missing") == []


def test_full_width_digits_are_checked_and_stay_full_width(rig):
    page = printed(["請求金額は１２，８００円です", "消費税は1,280円です"], "NotoSansCJK-Regular.ttc")
    assert (
        read(rig, "請求金額は１２，８００円です\n消費税は1,280円です", page)["layout_json"][0][0]["numbers"]
        == "confirmed"
    )
    assert doubts(read(rig, "請求金額は１２，３００円です\n消費税は1,280円です", page)) == [("３", "８")]


@pytest.mark.parametrize(
    ("print_", "text"),
    [
        ("Итого задолженность 1500 рублей", "Итого задолженность 1600 рублей"),
        ("The area is r2 + 14 metres", "The area is $r^2 + 19$ metres"),
        ("Nothing but words here", "Nothing but words here 250.00"),
    ],
    ids=["another script", "a formula", "no print"],
)
def test_what_cannot_be_checked_is_never_confirmed(rig, print_, text):
    result = read(rig, text, printed([print_]), check_ink=False)
    assert result["layout_json"][0][0]["numbers"] == "unchecked"
    assert result["warnings"] == []


def test_a_scanned_statement_has_its_planted_errors_flagged_and_no_true_number(rig):
    counts = Scorer(rig.worker, rig.engine, rig.folder / "boxes").statement(6, ["wrong digit", "lost sign", "left out"])
    assert counts["false"] == 0
    assert counts["unchecked"] <= 2
    for fault in ("wrong digit", "lost sign", "left out"):
        assert counts[f"{fault} flagged"] >= 0.95 * counts[fault] > 0


def test_a_table_that_is_read_in_another_order_is_confirmed(rig):
    content, regions = statement(0, rows=5)
    rig.boxes([region(regions[-1].box, "table")])
    rig.answers(table_html(list(zip(*regions[-1].rows, strict=True))))
    result = rig.parse(data_url(content), check_numbers=True, check_ink=False)
    assert result["layout_json"][0][0]["numbers"] == "confirmed"


def test_real_receipts_have_their_planted_errors_flagged(rig, shared):
    scorer = Scorer(rig.worker, rig.engine, rig.folder / "boxes")
    counts = sum(
        (scorer.receipt(shared / f"receipts/{name}.jpg", ["wrong digit"]) for name in ("075", "126")), Counter()
    )
    assert counts["false"] == 0
    assert counts["wrong digit flagged"] == counts["wrong digit"] > 15


def test_the_real_run_that_lost_a_total_has_it_flagged(shared):
    recorded = json.loads((shared / "receipts/real-run/038.result.json").read_text())["layout_json"][0]
    places = ("".join(f"<loc_{edge // 2}>" for edge in each["bbox_2d"]) for each in recorded)
    answer = "".join(f"<text>{place}{each['content']}</text>" for place, each in zip(places, recorded, strict=True))
    with Rig(model_name="ibm-granite/granite-docling-258M", number_model=second_reader_folder()) as rig:
        rig.answers(answer, "")
        result = rig.parse(str(shared / "receipts/real-run/038.jpg"), check_numbers=True)
    missing = Counter(text for _, text in doubts(result, "number_missing"))
    assert missing["13.10"] == 3
    assert missing["8.80"] == missing["2.80"] == 2


def extract(rig, text, values, closer="", **fields):
    def answer(question):
        return (
            json.dumps(values)
            if "response_format" in question.body
            else closer
            if question.image.height < 200
            else text
        )

    rig.engine.answer = answer
    return rig.run({"url": data_url(printed()), "schema": SCHEMA, **fields})


@pytest.mark.parametrize(
    ("text", "closer"),
    [(TEXT.replace("1,188", "1,138"), ""), (TEXT.replace("1,188", "1,138"), LINES[3]), (TEXT, "")],
    ids=["the text is wrong too", "the text was mended", "the text is right"],
)
def test_an_extracted_value_with_a_wrong_digit_is_doubted_by_default(rig, text, closer):
    (warning,) = extract(rig, text, {"total": 1138.5, "goods": 1234.5}, closer)["warnings"]
    assert (warning["code"], warning["pointer"], warning["second_reading"]) == ("number_doubted", "/total", "1,188.50")
    assert is_on(warning["bbox_2d"], (192, 385, 312, 435))


@pytest.mark.parametrize(
    "text", [TEXT.replace("1,188", "1,138"), TEXT.replace(" 1,188.50", "")], ids=["wrong", "left out"]
)
def test_a_right_value_gets_its_evidence_from_the_second_reader(rig, text):
    result = extract(rig, text, {"total": 1188.5, "goods": 1234.5})
    assert result["warnings"] == []
    assert is_on(result["evidence"]["/total"]["bbox_2d"], (192, 385, 312, 435))


def test_extraction_can_switch_it_off_and_cannot_have_it_without_evidence(rig):
    assert extract(rig, TEXT.replace("1,188", "1,138"), {"total": 1138.5}, check_numbers=False)["warnings"] == []
    assert 'needs "evidence"' in extract(rig, TEXT, {}, check_numbers=True, evidence=False)["error"]


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (shutil.rmtree, "there is no folder"),
        (lambda folder: (folder / "inference.onnx").write_bytes(b"cut off"), "does not run"),
        (lambda folder: (folder / "inference.yml").write_text("PostProcess: {character_dict: [a, b]}"), "classes"),
        (
            lambda folder: (file := folder / "inference.yml").write_text(file.read_text().replace("'7'", "'1'")),
            "read 'Total",
        ),
    ],
    ids=["missing", "damaged", "another list", "reads wrongly"],
)
def test_a_reader_that_does_not_work_is_an_error_before_any_reading(tmp_path, fonts, spoil, cause):
    spoil(folder := Path(shutil.copytree(second_reader_folder(), tmp_path / "reader")))
    with Rig(number_model=str(folder)) as rig:
        for fields in ({}, {"schema": SCHEMA}):
            result = rig.run({"url": data_url(printed()), "check_numbers": True, **fields})
            assert result["code"] == "second_reader_unavailable"
            assert cause in result["error"]
        assert rig.engine.questions == []
        assert cause in rig.run({"task": "status"})["second_reader"]
        assert codes(extract(rig, TEXT, {"total": 1188.5})) == ["numbers_unchecked"] * folder.exists()


def test_the_default_reader_is_taken_from_a_cache_only_with_its_makers_hash(tmp_path, fonts):
    revision = "b8f84f0b80c529de40b4fbb3544b84fa7233a513"
    shutil.copytree(
        second_reader_folder(), tmp_path / "models--PaddlePaddle--PP-OCRv6_small_rec_onnx/snapshots" / revision
    )
    with Rig(model_dirs=(str(tmp_path),)) as rig:
        assert "is not its makers' file" in rig.run({"url": data_url(printed()), "check_numbers": True})["error"]


def test_a_reader_that_is_named_by_its_repository_is_downloaded_on_first_use(engine, fonts, monkeypatch):
    files = {each.name: each.read_bytes() for each in Path(second_reader_folder()).glob("inference.*")}

    async def serve(request):
        content = files[name := request.match_info["name"]]
        return web.Response(body=content, headers={"ETag": f'"{name[-3:]}"', "X-Repo-Commit": "a" * 40})

    (hub := web.Application()).router.add_get("/some/reader/resolve/main/{name}", serve)
    write("a.png", file_bytes(printed()))
    engine.answer = lambda _: TEXT.replace("1,188", "1,138")
    with Server(hub) as server:
        for name, value in {
            "HF_ENDPOINT": server.url,
            "HF_HOME": os.path.abspath("hub"),
            "NUMBER_MODEL": "some/reader",
        }.items():
            monkeypatch.setenv(name, value)
        done = run_in_a_process("parse", "a.png", "--check-numbers")
    assert "the second reader finds 1,188.50" in done.stderr


def test_a_folder_marks_the_doubted_cell_and_reads_again_only_to_add_the_check(engine, fonts, monkeypatch):
    monkeypatch.setenv("NUMBER_MODEL", second_reader_folder())
    write(
        "in/a.png",
        file_bytes(
            printed(["Item          Amount", "Paper          18.00", "Toner          13.00", "Tape          18.00"])
        ),
    )
    rows = [["Item", "Amount"], ["Paper", "18.00"], ["Toner", "18.00"], ["Tape", "18.00"]]
    engine.answer = lambda question: table_html(rows) * (question.image.height > 200)
    run("parse", "in", "-o", "out", "--tables")
    done = run("parse", "in", "-o", "out", "--tables", "--check-numbers")
    assert "1 doubted number" in done.stderr
    assert report()["documents"][0]["doubted_numbers"] == 1
    sheet = openpyxl.load_workbook(io.BytesIO(Path("out/a.png.tables.xlsx").read_bytes())).active
    assert [(cell.coordinate, "13.00" in cell.comment.text) for row in sheet for cell in row if cell.comment] == [
        ("B3", True)
    ]
    asked = engine.requests
    run("parse", "in", "-o", "out")
    assert engine.requests == asked
    assert report()["documents"][0]["doubted_numbers"] == 1


def test_a_page_that_is_read_again_is_checked_as_it_was_before(engine, fonts, monkeypatch):
    def doubted_pages(*flags):
        engine.questions.clear()
        assert run("parse", "in", "-o", "out", "--no-check-ink", *flags).returncode == 0
        return [each["page"] for each in report()["documents"][0]["warnings"] if each["code"] == "number_doubted"]

    monkeypatch.setenv("NUMBER_MODEL", second_reader_folder())
    engine.answer = lambda _: TEXT.replace("1,188", "1,138")
    write("in/a.tiff", file_bytes(printed(), "TIFF", save_all=True, append_images=[printed()]))
    assert doubted_pages("--check-numbers", "--pages", "2") == [2]
    assert doubted_pages("--check-numbers") == [1, 2]
    for flags in (["--pages", "2", "--max-tokens", "99"], ["--pages", "1", "--again"], ["--again"], ["--prompt", ""]):
        assert doubted_pages(*flags) == [1, 2]
    assert doubted_pages("--pages", "2", "--max-tokens", "77", "--no-check-numbers") == [1]
    assert doubted_pages() == [1]
    assert doubted_pages("--check-numbers") == [1, 2]
    assert {each.body["max_tokens"] for each in engine.questions} == {77}


def test_the_review_lists_what_was_mended_and_can_put_the_first_reading_back(engine, fonts, monkeypatch):
    monkeypatch.setenv("NUMBER_MODEL", second_reader_folder())
    engine.answer = lambda question: LINES[3] if question.image.height < 200 else TEXT.replace("1,188", "1,138")
    write("a.png", file_bytes(printed()))
    run("parse", "a.png", "-o", "out", "--check-numbers")
    with started("review", "out", stdout=subprocess.PIPE) as process:
        url = process.stdout.readline().strip()
        doubt = requests.post(f"{url}start", json={}).json()["doubt"]
        requests.post(f"{url}decide", json={"id": doubt["id"], "typed": doubt["second_reading"]})
        process.terminate()
    assert doubt["code"] == "number_corrected"
    assert doubt["values"][0]["text"] == "1,188.50"
    assert "due 1,138.50 EUR" in Path("out/a.png.md").read_text()
