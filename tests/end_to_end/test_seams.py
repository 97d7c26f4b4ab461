"""An option, an export and a check are each added in one file. test_choice.py does the same for a model."""

import json
import shutil
import subprocess
import sys

import pytest

from image_input import decode_data_url
from stand_ins.pages import coded_pdf, data_url
from stand_ins.platform import ROOT
from tests.books import joined, table

NEW_EXPORT = """
from ocr_worker.export.exports import Export


def files(written):
    words = [word.text for page in written.document.pages for region in page.regions for word in region.words]
    return {".words": " ".join(words).upper().encode()}


EXPORT = Export("shouted", files=files, needs_words=True)
"""
NEW_CHECK = """
from dataclasses import replace

from ocr_worker.checks.check import Check
from ocr_worker.model.findings import Finding
from ocr_worker.rendering import pixels


async def run(regions, checking):
    if regions[0].region.text == "code 2":
        raise KeyError("a secret")
    warning = Finding("number_mismatch", f"The darkest pixel is {pixels.load(regions[0].strip).min()}.")
    return [replace(each, region=replace(each.region, warnings=(warning,))) for each in regions]


CHECK = Check("darkness", 40, lambda options: options.darkness, run, needs_pixels=True)
"""
NEW_OPTION = '    darkness: Annotated[Flag, Option(Changes.READING, "measure the darkest pixel")] = False\n'
CLIENT = """
import json, sys
from ocr_worker.client import Client
from ocr_worker.options import ParseFields

client = Client()
print(json.dumps({
    "result": client.parse("a.pdf", darkness=True, formats=["shouted"]),
    "job": client.run({"url": "a.pdf", "formats": "shouted, text"}),
    "described": list(ParseFields.model_json_schema()["properties"]),
}))
"""


@pytest.fixture
def python(tmp_path, engine):
    """Runs a copy of the package that has the two new files and the new line."""
    for name in ("image_input.py", "vllm_command.py", "config.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    package = shutil.copytree(ROOT / "ocr_worker", tmp_path / "ocr_worker")
    (package / "export/shouted.py").write_text(NEW_EXPORT)
    (package / "checks/darkness.py").write_text(NEW_CHECK)
    options = (package / "options.py").read_text()
    (package / "options.py").write_text(options.replace("    stream: Flag", f"{NEW_OPTION}    stream: Flag"))
    (tmp_path / "a.pdf").write_bytes(coded_pdf([1, 2]))

    def run(script, *arguments):
        done = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


def test_a_job_and_the_client_know_a_new_option_export_and_check(python):
    answers = json.loads(python(CLIENT))
    assert decode_data_url(answers["result"]["files"]["document.words"]) == b"CODE 1 CODE 2"
    assert answers["job"]["files"].keys() == {"document.words", "document.txt"}
    assert answers["job"]["warnings"] == []
    assert "darkness" in answers["described"]
    finding, failure = answers["result"]["warnings"]
    assert finding == {
        "code": "number_mismatch",
        "severity": "doubt",
        "message": "The darkest pixel is 0.",
        "page": 1,
        "region": 0,
    }
    assert failure["message"].startswith("The darkness check failed: the worker failed with KeyError.")
    assert answers["result"]["markdown"] == "code 1\n\ncode 2"


@pytest.mark.slow
def test_a_folder_reads_again_for_a_new_reading_option_but_not_for_a_new_export(python, engine, tmp_path):
    def pages_read(*flags):
        engine.questions.clear()
        python("from ocr_worker.cli.main import main; main()", "parse", "a.pdf", "-o", "out", *flags)
        return len(engine.questions)

    assert pages_read() == 2
    assert pages_read("--formats", "shouted") == 0
    assert (tmp_path / "out/a.pdf.words").read_bytes() == b"CODE 1 CODE 2"
    assert pages_read("--darkness") == 2
    assert not (tmp_path / "out/a.pdf.words").exists()


def test_an_unknown_format_is_refused_before_any_reading(rig):
    result = rig.run({"url": data_url(coded_pdf([1])), "formats": ["tables"]})
    assert result["error"] == "invalid_input: \"formats\": there is no 'tables'. Choose from alto, docx, hocr, text."
    assert rig.engine.questions == []


def test_a_large_file_is_streamed_in_pieces(rig):
    rig.answers(text := "word" * 300_000)
    chunks = rig.stream({"url": data_url(coded_pdf([1])), "formats": ["text"], "stream": True})
    pieces = [chunk for chunk in chunks if chunk["type"] == "file"]
    assert [(each["name"], each["part"], each["parts"]) for each in pieces] == [
        ("document.txt", 1, 2),
        ("document.txt", 2, 2),
    ]
    assert decode_data_url("".join(each["file"] for each in pieces)).decode() == text + "\n"


def test_plain_text_has_no_markup_and_every_sign():
    result = joined(
        [
            ("heading", "## 1 **Scope**"),
            "A *bold* claim: 20*30*40, `a_b`, \\$5, 10<sup>2</sup>, <s>9.99</s> and $ x_1 $ hold for an inter-",
            "national deal.",
            ("list_item", "one"),
            ("list_item", "inner", (130, 300, 900, 330)),
            table("Port|Dues", "Oslo|-1.50"),
        ],
        formats=["text"],
    )
    assert decode_data_url(result["files"]["document.txt"]).decode().split("\n\n") == [
        "1 Scope",
        "A bold claim: 20*30*40, a_b, $5, 10^2, ~~9.99~~ and $x_1$ hold for an international deal.",
        "- one",
        "  - inner",
        "Port\tDues\nOslo\t-1.50\n",
    ]
