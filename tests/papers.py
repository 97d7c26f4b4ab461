"""Extracting from generated invoices and statements, with the check on and their own text as its witness."""

import pytest

from stand_ins.pages import data_url
from stand_ins.papers import Reader


@pytest.fixture
def model(engine, monkeypatch):
    """For a command."""
    monkeypatch.setenv("CHECK_INK", "true")
    engine.answer = reader = Reader()
    return reader


def extracted(rig, sheets, schema="invoice", form="html", content=None, **fields):
    rig.engine.answer = reader = Reader(form)
    own = reader.knows(sheets)
    result = rig.run({"url": data_url(content or own), "schema": schema, **fields})
    assert "error" not in result, result["error"]
    return result


def warning(result, code):
    (own,) = (each for each in result["warnings"] if each["code"] == code)
    return own
