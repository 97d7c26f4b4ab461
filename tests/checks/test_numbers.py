"""Numbers that are confirmed, doubted, mended or missing, with the real second reader and a scripted vision model."""

import json
from collections import Counter

import pytest
from PIL import Image, ImageDraw, ImageFilter

from bench.cases import case_of
from bench.checks import count_planted, count_rightly_read
from stand_ins import true_pages
from stand_ins.boxes import region
from stand_ins.fonts import image_font
from stand_ins.pages import data_url
from stand_ins.printed import is_on
from stand_ins.statements import statement
from tests.checks.invoice_lines import LINES, TEXT, doubts, printed, read
from tests.rig import codes


def test_true_numbers_are_confirmed_and_cost_no_request(rig):
    result = read(rig, TEXT)
    assert result["warnings"] == []
    assert result["layout_json"][0][0]["numbers"] == "confirmed"
    assert Counter(word.get("number") for word in result["layout_json"][0][0]["words"]) == {"confirmed": 7, None: 10}
    assert len(rig.engine.questions) == 1


def test_a_number_without_its_faint_decimal_mark_is_never_confirmed(rig):
    page, amounts = Image.new("L", (700, 560), 230), [f"{2 + each % 8}.{2 + each * 3 % 7}" for each in range(16)]
    for row, amount in enumerate(amounts):
        place = (60 + 160 * (row % 4), 60 + 120 * (row // 4))
        ImageDraw.Draw(page).text(place, amount, 40, image_font("LiberationSans-Regular.ttf", 15))
    result = read(rig, " ".join(amounts).replace(".", ""), page.filter(ImageFilter.GaussianBlur(1)))
    verdicts = Counter(word["number"] for word in result["layout_json"][0][0]["words"])
    assert (verdicts["confirmed"], verdicts["doubted"] > 10) == (0, True)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["statement 9", "statement 17"], ids=["dark ground", "what is left of a rule"])
def test_ink_that_is_no_print_hides_no_invented_row(name):
    page = next(each for each in true_pages.statements(1) if each.name == name)
    case, rows = case_of(page), page.regions[2].rows
    cells = ("Late fee", "590.97", "103.02", "317.79", "23.28", "649.25")[: len(rows[0])]
    for row in range(1, len(rows)):
        *_, compared = case.with_rows(2, [*rows[:row], [(each, 1, 1) for each in cells], *rows[row:]]).regions
        assert [each.text for each in compared.findings] == [" ".join(cells)]


def test_it_follows_check_ink_unless_the_job_says(rig):
    def verdict(**fields):
        return read(rig, TEXT.replace("1,188", "1,138"), **fields)["layout_json"][0][0].get("numbers")

    assert (verdict(), verdict(check_numbers=False), verdict(check_ink=False)) == ("doubted", None, None)
    assert verdict(check_ink=False, check_numbers=True) == "doubted"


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
    result = read(rig, TEXT.replace("1,188", "1,138"), check_ink=False, check_numbers=True, words=False)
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
    result = read(rig, TEXT.replace("1,188", "1,138"), page(), check_ink=False, check_numbers=True, **fields)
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
        ("The area is r2 + 14 metres", "The area is $a = r_2 + 19$ metres"),
        ("Nothing but words here", "Nothing but words here 250.00"),
    ],
    ids=["another script", "a formula", "no print"],
)
def test_what_cannot_be_checked_is_never_confirmed(rig, print_, text):
    result = read(rig, text, printed([print_]), check_ink=False, check_numbers=True)
    assert result["layout_json"][0][0]["numbers"] == "unchecked"
    assert result["warnings"] == []


@pytest.mark.parametrize("kind", ["statement", "receipt"])
def test_whole_scans_have_their_planted_errors_flagged_and_no_true_number(rig, request, kind):
    pages = (
        true_pages.statements(0) if kind == "statement" else true_pages.receipts(request.getfixturevalue("shared"), 0)
    )
    case = case_of(next(each for each in pages if each.name in ("statement 6", "393")))
    counts = count_rightly_read(
        case.page, rig.worker, rig.engine, rig.folder / "boxes", mistakes := []
    ) + count_planted(case, mistakes)
    assert (counts["in review"], counts["wrong confirmed"]) == (0, 0), mistakes
    assert counts["confirmed"] >= 0.97 * counts["numbers"] > 0
    assert counts["wrong doubted"] >= 0.95 * counts["wrong"] > 15
    assert [counts[f"{each} flagged"] for each in ("dropped", "invented")] == [6, 6]


def test_the_real_run_that_lost_a_total_has_it_flagged(granite, shared):
    recorded = json.loads((shared / "receipts/real-run/038.result.json").read_text())["layout_json"][0]
    places = ("".join(f"<loc_{edge // 2}>" for edge in each["bbox_2d"]) for each in recorded)
    answer = "".join(f"<text>{place}{each['content']}</text>" for place, each in zip(places, recorded, strict=True))
    granite.answers(answer, "")
    result = granite.parse(str(shared / "receipts/real-run/038.jpg"))
    missing = Counter(text for _, text in doubts(result, "number_missing"))
    assert missing["13.10"] == 3
    assert missing["8.80"] == missing["2.80"] == 2


CODES = [
    "IBAN GB29NWBK60161331926819 order AX-2291",
    "Pay €50.00 or 100.00 for 25mg at 12:30",
    "Take 10² and 1/2 and 3½ of it",
    "Balance 64.20 CR and then - 17.25 more",
    "Sum 373,250 for Anna Müller",
]


def test_codes_signs_and_units_that_are_read_rightly_are_confirmed(rig):
    text = "\n".join(CODES)
    for each in (text, text.replace("10²", "10<sup>2</sup>").replace("- 17", "-17"), text.replace("10²", "$10^{2}$")):
        assert read(rig, each, printed(CODES))["verdict"] == "verified"


@pytest.mark.parametrize(
    ("true", "wrong"),
    [
        *(("NWBK", "NWBX"), ("NWBK60", "NWBK6O"), ("AX-", "AK-"), ("100.00", "1OO.OO"), ("€", "£"), ("25mg", "25g")),
        *(("10²", "102"), ("1/2", "12"), ("12:30", "1230"), ("3½", "3¼"), (" CR", ""), ("- 17.25", "17.25")),
        *(("373,250", "373.250"), ("373,250", "373 250"), ("373,250", "373, 250"), ("Müller", "Miller")),
    ],
)
def test_a_number_is_confirmed_only_if_that_very_string_is_printed(rig, true, wrong):
    result = read(rig, "\n".join(CODES).replace(true, wrong), printed(CODES))
    assert result["verdict"] == "review"
    coverage = result["coverage"]
    assert coverage["numbers_confirmed"] + coverage["words_confirmed"] < coverage["numbers"] + coverage["words"]


def test_a_twin_that_nothing_settles_is_unchecked(rig):
    result = read(rig, "Our number is NLO456", printed(["Our number is NL0456"]))
    assert (result["verdict"], result["layout_json"][0][0]["words"][-1]["verdict"]) == ("unchecked", "unchecked")


def test_a_short_number_is_not_confirmed_by_its_like_in_another_line(rig):
    lines = ["Rope 12 coils 463 metres", "Tar 8 tins 43 litres", "Oars 5 pairs 19 kilos"]
    result = read(rig, "Rope 12 coils 43 metres\nOars 5 pairs 19 kilos", printed(lines))
    assert result["layout_json"][0][0]["words"][3]["verdict"] != "confirmed"


@pytest.mark.parametrize("wrong", ["(1,188.50", "#1,188.50", "1,188.50)"])
def test_a_number_with_a_stray_sign_is_doubted(rig, wrong):
    assert doubts(read(rig, TEXT.replace("1,188.50", wrong))) == [(wrong, "1,188.50")]
