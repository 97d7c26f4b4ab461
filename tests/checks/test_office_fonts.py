"""Strikes and footnotes in the usual office fonts, as LibreOffice prints them. It embeds only a part of each font."""

import pytest

from ocr_worker.model.boxes import FULL_BOX
from stand_ins.engine import Reply
from stand_ins.libreoffice import saved_as
from stand_ins.pages import data_url
from tests.printed_page import read
from tests.rig import codes

FONTS = ("Cambria", "Calibri", "Arial", "Times New Roman", "Courier New")
NOTE = (
    "Working days are Monday to Friday, unless the parties have agreed on other days in writing before the order was"
    " given, and holidays at the place of delivery never count as such."
)
TERMS = (
    r"\fs22 We shall {\strike not} pay within ten days{\super\chftn{\footnote\pard\plain\f%d\fs20{\super\chftn} %s}}"
    r" of the order. The fee is {\striked1 nine} or {\fs44\strike eight} or {\ul\strike seven} or {\ul six} pounds."
)


@pytest.fixture(scope="module")
def terms(libreoffice):
    """A page for each font."""
    fonts = "".join(rf"{{\f{index} {name};}}" for index, name in enumerate(FONTS))
    pages = "".join(rf"\pard\pagebb\f{index}{TERMS % (index, NOTE)}\par" for index in range(len(FONTS)))
    return data_url(saved_as(libreoffice("writer"), "pdf", rf"{{\rtf1\ansi{{\fonttbl{fonts}}}{pages}}}".encode()))


@pytest.mark.parametrize("font", FONTS)
def test_every_strike_is_found_and_a_note_has_all_its_lines(rig, terms, font):
    page = FONTS.index(font) + 1
    text = f"We shall not pay within ten days{page} of the order. The fee is nine or eight or seven or six pounds."
    result = read(rig, terms, f"{text}\n\n{page} {NOTE}", Reply(status=400), boxes=[FULL_BOX], pages=str(page))
    assert result["markdown"].split("\n\n") == [
        f"We shall ~~not~~ pay within ten days[^{page}] of the order."
        " The fee is ~~nine~~ or ~~eight~~ or ~~seven~~ or six pounds.",
        f"[^{page}]: {NOTE}",
    ]
    assert codes(result) == []
