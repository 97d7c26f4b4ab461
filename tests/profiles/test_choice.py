"""A profile is one file, and the choice of it."""

import json
import os
import shutil
import subprocess
import sys

import pytest

from ocr_worker.profiles.choice import all_profiles
from stand_ins.engine import Reply
from stand_ins.pages import coded_image, coded_pdf, data_url
from stand_ins.platform import ROOT
from stand_ins.scripted_vllm import ScriptedVllm
from stand_ins.servers import eventually, free_port
from tests.rig import Rig, codes

NEW_PROFILE = """
from ocr_worker.model.region import Region
from ocr_worker.profiles.profile import Profile
from ocr_worker.rendering.values import CropRules

LABELS = {"code": "title"}


def regions(answer):
    label, text = answer.text.split()
    return [Region("text", LABELS[label], label, (0, 0, 1000, 1000), status="ok", text=f"Bar {text}", source="model")]


PROFILE = Profile(
    "bars",
    name_pieces=("bar-reader",),
    prompts={"text": "Read the bars."},
    sampling={"max_tokens": 77},
    crop_rules=CropRules(patch=64, format="PNG"),
    parse_regions=regions,
    labels=LABELS,
    flags=("--bars-only",),
)
"""


@pytest.mark.slow
def test_adding_one_file_adds_a_model(tmp_path, rig):
    for name in ("handler.py", "image_input.py", "vllm_command.py", "config.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    shutil.copytree(ROOT / "ocr_worker", tmp_path / "ocr_worker")
    (tmp_path / "ocr_worker/profiles/bars.py").write_text(NEW_PROFILE)
    vllm = ScriptedVllm(tmp_path)

    def markdown(**settings):
        command = [sys.executable, "handler.py", "--test_input", json.dumps({"input": data_url(coded_image(7))})]
        run = subprocess.run(command, cwd=tmp_path, env=os.environ | settings, capture_output=True, text=True)
        return run.stdout.splitlines()[-1]

    assert (
        markdown(MODEL_NAME="someone/Bar-Reader", VLLM_BIN=str(vllm.program), ENGINE_PORT=str(free_port())) == "# Bar 7"
    )
    assert "--bars-only" in vllm.starts[0]["arguments"]
    assert markdown(MODEL_PROFILE="bars", ENGINE_URL=rig.url) == "# Bar 7"
    (asked,) = rig.engine.questions
    assert (asked.prompt, asked.body["max_tokens"]) == ("Read the bars.", 77)
    assert (asked.image.format, asked.image.size) == ("PNG", (384, 320))


def test_the_pipeline_marks_a_cut_off_answer_for_any_profile(monkeypatch):
    exec(NEW_PROFILE, defined := {})
    monkeypatch.setitem(all_profiles(), "bars", defined["PROFILE"])
    with Rig(model_profile="bars") as rig:
        rig.answers(Reply("code 7", "length"))
        result = rig.parse(data_url(coded_image(7)))
    assert result["markdown"] == "# Bar 7"
    assert result["complete"] is False
    assert codes(result) == ["region_truncated"]


@pytest.mark.parametrize(
    ("folder", "model_type", "profile"),
    [
        ("weights", "glm_ocr", "glm-ocr"),
        ("olmOCR-7B", "qwen2_5_vl", "plain"),
        ("GTA1-7B", "qwen2_5_vl", "gta1"),
        ("weights", "llava", "plain"),
    ],
)
def test_a_folders_profile(tmp_path, folder, model_type, profile):
    (tmp_path / folder).mkdir()
    (tmp_path / folder / "config.json").write_text(json.dumps({"model_type": model_type}))
    with Rig(model_path=str(tmp_path / folder)) as rig:
        assert rig.run({"task": "status"})["profile"] == profile
        image = data_url(coded_image(7))
        assert rig.run({"image": image}).get("markdown") == (None if profile == "gta1" else "code 7")
        rig.answers("(1,1)")
        assert ("points" in rig.run({"image": image, "user": "a bar"})) == (model_type == "qwen2_5_vl")


def test_a_model_that_finds_its_own_regions_fills_the_engine():
    with Rig(model_name="ibm-granite/granite-docling-258M") as rig:
        rig.answers(Reply(delay=3600))
        job = rig.worker.submit({"input": data_url(coded_pdf(range(200)))})
        eventually(lambda: rig.engine.open == 80, 120)
        job.cancel()
        eventually(lambda: not rig.engine.open)
        assert rig.engine.most_open == 80
