"""The small files in ../shared/cases. The other test files have generated inputs of each kind."""

import json
import subprocess

import pytest

from stand_ins.boxes import region
from stand_ins.pages import file_bytes
from tests.rig import Rig, codes
from tests.texts import stands


@pytest.fixture
def cases(shared):
    return json.loads((shared / "cases/expected.json").read_text())


@pytest.mark.parametrize("name", ["form-merged.pdf", "padded.pdf", "no-end-marker.jpg", "large-metadata.png"])
def test_tesseract_reads_the_right_text_from_what_the_model_is_shown(rig, shared, cases, program, name):
    (page,) = rig.seen(str(shared / "cases" / name))
    read = subprocess.run([program("tesseract"), "-", "-", "--psm", "6"], input=file_bytes(page), capture_output=True)
    assert cases["files"][name]["right"] in " ".join(read.stdout.decode().split())


@pytest.mark.parametrize(
    ("name", "warnings"),
    [
        *((name, []) for name in ("font-zh.pdf", "font-ja.pdf", "font-arial-cyrillic.pdf")),
        *((name, []) for name in ("blank-thermal.jpg", "blank-red-on-blue.png")),
        ("wide.png", ["downscaled"]),
        ("portfolio.pdf", ["attachments_unread"]),
    ],
)
def test_the_page_reaches_the_model_with_the_right_warnings(rig, shared, fonts, name, warnings):
    result = rig.parse(str(shared / "cases" / name), check_ink=False)
    assert (len(rig.engine.questions), codes(result)) == (1, warnings)


def test_the_sticky_note_is_read(rig, shared):
    assert rig.parse(str(shared / "cases/sticky-note.pdf"))["markdown"].endswith("Two boxes arrived damaged")


@pytest.fixture(scope="module")
def rig_with_a_reader(reader, fonts):
    with Rig(**reader | {"check_ink": False}) as rig:
        yield rig


@pytest.mark.parametrize("name", ["redacted", "corrected", "struck", "code-hyphen", "cjk"])
def test_the_text_layer_gives_the_right_text_or_leaves_it_to_the_model(rig_with_a_reader, shared, cases, name):
    rig, case = rig_with_a_reader, cases["files"][f"layer-{name}.pdf"]
    rig.boxes(list(map(region, case["boxes"])))
    rig.engine.answer = lambda question: case["first_box" if question.image.height < 100 else "right"]
    second = rig.parse(str(shared / "cases" / f"layer-{name}.pdf"), **case["job"])["layout_json"][0][1]
    assert second["content"] == case["right"]
    assert second["source"] == ("text_layer" if name in ("code-hyphen", "cjk") else "model")


def test_evidence(cases):
    assert [case for case in cases["evidence"] if stands(case["value"], case["printed"]) != case["right"]] == []
