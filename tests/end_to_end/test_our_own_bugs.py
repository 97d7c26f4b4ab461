"""An exception of ours is `internal`, with its traceback in the log. It is never blamed on the user's file."""

import pytest

from ocr_worker.checks import best_witness
from ocr_worker.reading import pages, witnesses
from stand_ins.pages import data_url, paragraph, pdf
from tests.rig import codes

PAGE = data_url(pdf(lambda canvas: paragraph(canvas, ["Total 12345"], 70)))


def buggy(*_):
    """Runs in a decoder process."""
    raise IndexError("a " + "secret of the document")


def is_logged(caplog):
    return "IndexError" in caplog.text and "in buggy" in caplog.text and "a secret" not in caplog.text


@pytest.mark.parametrize(("module", "step"), [(witnesses, "render_page"), (pages, "crop_regions")])
def test_a_bug_before_the_reading_fails_the_job(rig, monkeypatch, caplog, module, step):
    monkeypatch.setattr(module, step, buggy)
    result = rig.run({"url": PAGE})
    assert result["error"] == "internal: the worker failed with IndexError. Its log says where; please report it."
    assert is_logged(caplog)


@pytest.mark.parametrize(("module", "step"), [(best_witness, "compare_with_disputes"), (witnesses, "pdf_witness")])
def test_a_bug_in_a_check_keeps_the_text_and_says_so(rig, monkeypatch, caplog, module, step):
    monkeypatch.setattr(module, step, buggy)
    rig.answers("Total 12345")
    result = rig.parse(PAGE, text_layer="check")
    assert result["markdown"] == "Total 12345"
    assert "internal" in codes(result)
    assert is_logged(caplog)
