"""What we ship: the wheel, requirements.txt, the Dockerfile's steps, the Hub files and the generated docs."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ocr_worker import errors
from ocr_worker.engine.weights import find_weights
from ocr_worker.model.findings import KINDS
from ocr_worker.options import ExtractFields, ParseFields
from ocr_worker.profiles.choice import all_profiles
from ocr_worker.settings import Settings, variables
from stand_ins.pages import coded_pdf
from stand_ins.platform import ROOT
from tests.rig import SCRIPTED, load_settings

BIN = Path(sys.executable).parent
DOCKERFILE = (ROOT / "Dockerfile").read_text()


def output(*command, **options):
    run = subprocess.run(command, capture_output=True, text=True, **{"cwd": ROOT} | options)
    assert run.returncode == 0, run.stdout[-2000:] + run.stderr[-2000:]
    return run.stdout


def test_requirements_are_those_of_the_lock_file():
    assert output("scripts/requirements.sh") == (ROOT / "requirements.txt").read_text(), "run `make requirements`"


def test_the_settings_page_is_that_of_the_code():
    assert output(sys.executable, "scripts/settings_page.py") == (ROOT / "docs/settings.md").read_text(), (
        "run `make docs`"
    )


def test_the_clients_arguments_are_those_of_the_options():
    written = (ROOT / "ocr_worker/client/arguments.py").read_text()
    assert output(sys.executable, "scripts/client_arguments.py") == written, "run `make docs`"


def test_the_docs_name_every_code_and_field_and_have_no_dead_link():
    codes = [*KINDS, *(each.code for each in errors.WorkerError.__subclasses__())]
    assert [code for code in codes if f"`{code}`" not in (ROOT / "docs/errors.md").read_text()] == []
    fields = [
        field.alias or name for model in (ParseFields, ExtractFields) for name, field in model.model_fields.items()
    ]
    assert [field for field in fields if f"`{field}`" not in (ROOT / "docs/api.md").read_text()] == []
    assert [each for each in all_profiles() if f"`{each}`" not in (ROOT / "docs/settings.md").read_text()] == []
    for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")):
        links = re.findall(r"(?<!\[)\]\((?!https?:)([^)#]+)", page.read_text())
        assert [link for link in links if not (page.parent / link).exists()] == [], page


def test_the_hub_files_fit_the_settings_and_their_jobs_run(rig):
    hub, tests = (json.loads((ROOT / ".runpod" / name).read_text()) for name in ("hub.json", "tests.json"))
    offered = {each["key"]: each["input"] for each in hub["config"]["env"]}
    assert offered.keys() <= {*variables(), "RUNPOD_INIT_TIMEOUT"}
    defaults = {key: str(each.get("default", "")) for key, each in offered.items()}
    assert load_settings(defaults).model_dump() == Settings(job_deadline_s=540, **SCRIPTED).model_dump()
    limits = [{key: each[end]} for key, each in offered.items() for end in ("min", "max") if end in each]
    tested = {each["key"]: each["value"] for each in tests["config"]["env"]}
    for values in (*(preset["defaults"] for preset in hub["config"]["presets"]), *limits, tested):
        assert values.keys() <= offered.keys()
        load_settings(defaults | {key: str(value) for key, value in values.items()})
    for preset in (defaults | each["defaults"] for each in hub["config"]["presets"]):
        downloads_its_model = bool(preset["MODEL_NAME"])
        assert int(preset["RUNPOD_INIT_TIMEOUT"]) > int(preset["STARTUP_TIMEOUT_S"]) >= 1200 * downloads_its_model
    assert [rig.run(test["input"]).get("error") for test in tests["tests"]] == [None, None]


def test_importing_the_client_loads_no_heavy_package():
    heavy = {"cv2", "numpy", "pypdfium2", "PIL", "glmocr", "runpod", "boto3", "torch"}
    assert heavy.isdisjoint(output(sys.executable, "-c", "import sys, ocr_worker.client; print(*sys.modules)").split())


def test_the_workflows_pass_actionlint(program):
    assert output(program("actionlint"), *ROOT.glob(".github/workflows/*.yml")) == ""


def test_the_dockerfile_passes_hadolint_and_copies_what_is_there(program, monkeypatch):
    copied = [name for line in re.findall(r"(?m)^COPY (.*) \S+$", DOCKERFILE) for name in line.split()]
    allowed = tuple(line[1:] for line in (ROOT / ".dockerignore").read_text().split() if line[0] == "!")
    assert [name for name in copied if not (ROOT / name).exists() or not name.startswith(allowed)] == []
    monkeypatch.setenv("PATH", f"{BIN}:{os.environ['PATH']}")
    assert output(program("hadolint"), "Dockerfile") == ""


@pytest.mark.model
@pytest.mark.slow
def test_the_dockerfiles_steps_make_a_worker_that_borrows_vllms_torch(cpu_vllm, tmp_path, rig):
    """With the CPU engine's environment in the place of the base image."""
    path = f"{cpu_vllm.parent}:{BIN}:{os.environ['PATH']}"
    output("sh", "scripts/image/venv.sh", tmp_path / "worker", "requirements.txt", env=os.environ | {"PATH": path})
    python = tmp_path / "worker/bin/python"
    torch, fastapi = output(python, "-c", "import torch, fastapi; print(torch.__file__, fastapi.__file__)").split()
    assert Path(torch).is_relative_to(cpu_vllm.parents[1])
    assert Path(fastapi).is_relative_to(tmp_path)

    model = "ibm-granite/granite-docling-258M"
    snapshot = output(python, "ocr_worker/engine/weights.py", model, "main", tmp_path / "models").strip()
    assert find_weights(model, [tmp_path / "models"]) == snapshot

    (app := tmp_path / "app").mkdir()
    output("cp", "-r", *re.search(r"COPY (handler.*) \./", DOCKERFILE)[1].split(), "ocr_worker", app)
    output(python, "-m", "compileall", "-q", ".", cwd=app)
    assert output(
        python, "handler.py", cwd=app, env=os.environ | {"ENGINE_URL": rig.url, "USE_GLMOCR_SDK": "0"}
    ).endswith("\ntext\n")


@pytest.mark.model
@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_parses_and_views_without_torch(source, tmp_path, rig, program):
    output(sys.executable, "-m", "venv", tmp_path / "env")
    python = tmp_path / "env/bin/python"
    if source == "wheel":
        output(BIN / "uv", "build", "--wheel", "--out-dir", tmp_path)
        output(python, "-m", "pip", "install", "--no-compile", "-r", "requirements.txt", *tmp_path.glob("*.whl"))
    else:
        program("git")
        output(BIN / "uv", "pip", "install", "--python", python, f"git+{ROOT.as_uri()}", cwd=tmp_path)
    (tmp_path / "a.pdf").write_bytes(coded_pdf([7]))
    elsewhere = {"cwd": tmp_path, "env": os.environ | {"ENGINE_URL": rig.url, "USE_GLMOCR_SDK": "off"}}
    output(python.with_name("ocr-worker"), "parse", "a.pdf", "-o", "out", **elsewhere)
    output(python.with_name("ocr-worker"), "view", "out", **elsewhere)
    assert "<p>code 7</p>" in (tmp_path / "out/a.pdf.html").read_text()
    (packages,) = tmp_path.glob("env/lib/*/site-packages")
    assert not (packages / "torch").exists()
    licences = [line for each in packages.glob("*/METADATA") for line in each.read_text().split("\n\n")[0].splitlines()]
    # requirements.txt is for a worker, and has the SDK.
    assert any(re.search("Licen.*(AGPL|Affero)", line, re.IGNORECASE) for line in licences) == (source == "wheel")
    with_layout = elsewhere["env"] | {"USE_GLMOCR_SDK": "on"}
    run = subprocess.run(
        [python.with_name("ocr-worker"), "parse", "a.pdf"],
        cwd=tmp_path,
        env=with_layout,
        capture_output=True,
        text=True,
    )
    assert "[layout] extra" in run.stderr
