"""When a number is confirmed. Each witness is written out here, with what the recogniser finds likely."""

import itertools
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.checks.comparing.comparison import compare
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.witness.values import KEPT, Frame, Line, PrintedWord, Steps, Witness
from ocr_worker.model.boxes import FULL_BOX
from ocr_worker.model.region import Region


def steps_of(word, rivals):
    """Each character lasts one step, and a step without any follows it."""
    characters, probabilities = np.zeros((2 * len(word), KEPT), np.int32), np.zeros((2 * len(word), KEPT), np.float32)
    probabilities[:, 0] = 1
    for index, letter in enumerate(word):
        rival, share = rivals.get(letter, ("\0", 0))
        characters[2 * index, :2], probabilities[2 * index, :2] = (ord(letter), ord(rival)), (1 - share, share)
    return Steps(characters, probabilities).packed()


def line(text, left=50, top=50, height=20, rivals=None):
    """`rivals` gives for a character the recogniser's second choice, with its probability."""
    width = height / 2
    words = [
        PrintedWord(each[0], each.start() * width, each.end() * width, 0.97, steps_of(each[0], rivals or {}))
        for each in re.finditer(r"\S+", text)
    ]
    blots = np.array([(each.start, each.end) for each in words], np.float32)
    return Line(Frame(left, top, 0, len(text) * width, height), tuple(words), blots)


def verdicts(text, *lines):
    region = Region("text", "paragraph", "text", FULL_BOX, status="ok", text=text, source="model")
    (compared,) = compare(Subject([region], Witness(1000, 1000, lines))).regions
    return {each.text: each.verdict for each in compared.words}


@pytest.mark.parametrize(
    ("printed", "written", "number"),
    [
        ("Issued by FeRD 2022 in Bonn", "Issued by FRO 022 in Bonn", "022"),
        ("Cases seen 131 Feeling nervous", "Cases seen 13 IFeeling nervous", "13"),
        ("The balance is of -1250 euros", "The balance is ox 1250 euros", "1250"),
        ("Sent to 80333 Munich today", "Sent to 8a 0333 Munich today", "0333"),
        ("The share was 64.2 last year", "The share was 64,.2 last year", "64,.2"),
        ("The share was 17.1 last year", "The share was 17 . 1 last year", "17"),
        ("Look at notes 20] 28 below", "Look at notes 2028 below", "2028"),
        ("The total is 12.50. Pay it now", "The total is 12.500 Pay it now", "12.500"),
        ("Each bottle holds 0.75 l of wine", "Each bottle holds 0.751 of wine", "0.751"),
        ("Each tank holds 25l of fuel", "Each tank holds 251 of fuel", "251"),
        ("Shirts in size (M) are sold out", "Shirts in size (9) are sold out", "(9)"),
    ],
)
def test_a_part_of_a_number_or_one_with_other_marks_is_not_confirmed(printed, written, number):
    assert set(verdicts(printed, line(printed)).values()) == {"confirmed"}
    assert verdicts(written, line(printed))[number] != "confirmed"


@pytest.mark.parametrize(
    ("printed", "rivals", "number"),
    [
        ("25g", {"g": ("9", 0.45)}, "259"),
        ("1650", {"6": ("8", 0.49)}, "150"),
        ("02:56", {":": (".", 0.49)}, "0256"),
        ("30.689", {".": (",", 0.16)}, "30.689"),
        ("30,689", {",": (".", 0.4)}, "30.689"),
        ("735", {"7": ("≥", 0.25)}, "735"),
    ],
)
def test_a_number_is_not_confirmed_where_the_recogniser_wavers(printed, rivals, number):
    sentence = "Each sample has {} or so".format
    assert verdicts(sentence(printed), line(sentence(printed)))[printed] == "confirmed"
    assert verdicts(sentence(number), line(sentence(printed), rivals=rivals))[number] != "confirmed"


def test_print_too_small_to_show_a_decimal_mark_confirms_no_row_of_digits():
    text = "Rates of 24 and 3.50 for 7 days"
    found = verdicts(text, replace(line(text), is_coarse=True))
    assert [found[each] for each in ("24", "3.50", "7")] == ["unchecked", "confirmed", "confirmed"]


def test_the_dash_of_an_empty_cell_does_not_confirm_a_minus():
    assert verdicts("Harbour fees -223", line("Harbour fees - 223"))["-223"] == "confirmed"
    cells = line("Harbour fees"), line("-", left=400), line("223", left=600)
    assert verdicts("Harbour fees -223", *cells)["-223"] == "unchecked"


def test_a_short_number_is_confirmed_from_the_line_above_but_not_from_far_up_the_page():
    def verdict(top):
        return verdicts("71 cases were seen", line("71", left=700, top=top), line("cases were seen", top=800))["71"]

    assert (verdict(770), verdict(100)) == ("confirmed", "unchecked")


PRINTED = "Paid on 14 March 2026 to Acme the sum of 1,234.50 less 17.25 for order 80333 and 642 parts"


@given(
    st.sampled_from([each.start() - before for each in re.finditer(r"\d", PRINTED) for before in (0, 3)]),
    st.lists(st.sampled_from([None, None, None, "", "", *"aI019., ", "a ", ",."]), min_size=4, max_size=4),
)
def test_whatever_is_misread_close_together_a_confirmed_number_is_printed(start, changes):
    middle = (old if new is None else new for old, new in zip(PRINTED[start:], changes, strict=False))
    text = "".join(itertools.chain(PRINTED[:start], middle, PRINTED[start + 4 :]))
    numbers = re.compile(r"\d+(?:[.,]+\d+)*").findall
    confirmed = [word for word, verdict in verdicts(text, line(PRINTED)).items() if verdict == "confirmed"]
    assert set(numbers(" ".join(confirmed))) <= set(numbers(PRINTED))
