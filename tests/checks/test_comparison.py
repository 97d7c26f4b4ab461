"""The comparison alone, on a witness that was read once."""

import tempfile
from functools import cache
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ocr_worker.checks.comparing.adding import with_print_added
from ocr_worker.checks.comparing.disputes import compare_with_disputes, settled
from ocr_worker.checks.comparing.matching import Subject
from ocr_worker.checks.comparing.mending import mended
from ocr_worker.checks.witness.pdf_text import pdf_witness
from ocr_worker.documents.inspection import inspect
from ocr_worker.documents.source import RenderOptions
from ocr_worker.markup.words import printed_words
from ocr_worker.model.region import Region
from ocr_worker.rendering.pages import render_page
from stand_ins.printed import article

PIECES = [
    "$x$",
    "$",
    r"$\frac{1}{2}$",
    "....",
    "字，",
    "שלום",
    "слово",
    "<table><tr><td>",
    "</td><td colspan=2>",
    "</td></tr></table>",
]
PIECES += ["|", "\n", "|---|", "-", "€", "<sup>2</sup>", "½", "```"]


@cache
def witness():
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "a.pdf")).write_bytes(article(1, size=16))
        source, options = inspect(path, None, 250, Path(folder, "copy")), RenderOptions(200, 1900, 250)
        return pdf_witness(source, 0, options, render_page(source, 0, options, Path(folder, "page")).strips[0])


@st.composite
def regions(draw):
    printed = [word.text for line in witness().lines for word in line.words]
    runs = st.builds(
        lambda start, count: " ".join(printed[start : start + count]), st.integers(0, len(printed)), st.integers(1, 12)
    )
    pieces = draw(st.lists(runs | st.sampled_from(PIECES) | st.text(max_size=4), max_size=12))
    (left, right), (top, bottom) = (sorted(draw(st.tuples(*[st.integers(0, 1000)] * 2))) for _ in range(2))
    kind = draw(st.sampled_from(["text", "table", "image"]))
    text = draw(st.sampled_from([" ", ""])).join(pieces)
    return Region(kind, "paragraph", kind, (left, top, right, bottom), status="ok", text=text, source="model")


@given(st.lists(regions(), min_size=1, max_size=3), st.booleans())
def test_any_text_on_any_part_of_a_page_keeps_its_words_and_gets_proper_boxes(own, has_rough_boxes):
    subject = Subject(own, witness(), has_rough_boxes)
    comparison, disputes = compare_with_disputes(subject)
    subject, comparison = settled(subject, disputes, {}) or (subject, comparison)
    for region, compared in zip(own, comparison.regions, strict=True):
        assert [word.text for word in compared.words] == printed_words(region.text)
        for box in filter(None, (each.box for each in (*compared.words, *compared.findings, *comparison.lost))):
            assert 0 <= box[0] <= box[2] <= 1000 >= box[3] >= box[1] >= 0
        parted = mended(region, compared, subject.witness.lines, {})
        assert "".join(printed_words(parted.text)) == "".join(printed_words(region.text))
    answers = [
        (each, Region("text", "paragraph", "text", each.box, text=each.text, source="model"))
        for each in comparison.lost[:2]
    ]
    for old, new in zip(own, with_print_added(subject, answers)[0], strict=True):
        left = iter(printed_words(new.text))
        assert all(word in left for word in printed_words(old.text))
