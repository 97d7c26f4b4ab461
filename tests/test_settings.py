import subprocess
import sys

import pytest

from ocr_worker.errors import BadSetting
from stand_ins.platform import ROOT
from tests.launches import flag, launch
from tests.rig import load_settings


def test_only_a_local_run_with_no_gpu_and_no_model_takes_the_cpu_model():
    assert launch(()).model.name == "ibm-granite/granite-docling-258M"
    for named in ({"RUNPOD_WEBHOOK_GET_JOB": "x"}, {"MODEL_PATH": "/weights"}, {"ENGINE_URL": "http://127.0.0.1:1"}):
        assert launch((), **named).model.profile.name == "glm-ocr"
    assert launch(MODEL_NAME="someone/else").model.profile.name == "plain"


def test_another_repository_inherits_nothing_from_the_default_model():
    chosen = launch(MODEL_PATH="allenai/olmOCR-7B-0825")
    assert (chosen.model.profile.name, flag(chosen.command(1), "--speculative-config")) == ("plain", None)


def test_jobs_have_a_deadline_only_on_runpods_queue():
    queue = {"RUNPOD_WEBHOOK_GET_JOB": "x"}
    assert load_settings(queue).job_deadline_s == 540
    assert load_settings(queue | {"JOB_DEADLINE_S": "0"}).job_deadline_s == 0
    assert (load_settings({}).job_deadline_s, load_settings({}, deployed=True).job_deadline_s) == (None, None)


def test_settings_as_people_type_them():
    settings = load_settings(
        {
            "ENFORCE_EAGER": " Yes ",
            "USE_GLMOCR_SDK": "OFF",
            "CONCURRENCY": "",
            "MODEL_NAME": "",
            "MODEL_ID": "a/b",
            "pdf_dpi": "x",
            "MAX_PAGES": " ",
            "DEPLOYED": "1",
        }
    )
    assert not settings.deployed
    assert settings.enforce_eager is True
    assert settings.use_glmocr_sdk is False
    assert settings.concurrency == 16
    assert settings.model_name == "a/b"


@pytest.mark.parametrize(
    "bad",
    [
        "CONCURRENCY=0",
        "PDF_DPI=high",
        "ENFORCE_EAGER=maybe",
        "SPECULATIVE_CONFIG={mtp",
        "VLLM_EXTRA_ARGS='",
        "GPU_MEMORY_UTILIZATION=95",
    ],
)
def test_a_bad_value_names_its_variable(bad):
    name, value = bad.split("=")
    with pytest.raises(BadSetting, match=name):
        load_settings({name: value})


def test_a_bad_value_stops_start_up_without_a_traceback(monkeypatch):
    monkeypatch.setenv("MAX_IMAGE_SIDE", "large")
    run = subprocess.run([sys.executable, "handler.py"], cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 1
    assert run.stderr.startswith("error: bad setting. MAX_IMAGE_SIDE")
