"""Our pins, Hub files and docs against scripts/image/base.json, the record of what vLLM's image holds."""

import json
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet

from ocr_worker.engine.install import VLLM_VERSION
from scripts.image.record_base import BORROWED, RECORD, ROOT, dockerfile_version, resolve

BASE = json.loads(RECORD.read_text())
CUDA = ".".join(BASE["cuda"].split(".")[:2])
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
PINS = [line for line in (ROOT / "requirements.txt").read_text().splitlines() if not line.startswith("#")]
DOCS = "\n".join(page.read_text() for page in (*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")))


def test_the_record_is_of_the_image_and_the_engine_that_we_use():
    assert BASE["vllm"] == dockerfile_version() == VLLM_VERSION, "run `make record-base`"


def test_the_project_and_its_workflow_run_on_the_bases_python():
    assert BASE["python"] in SpecifierSet(PROJECT["project"]["requires-python"])
    assert f"image: python:{BASE['python']}-" in (ROOT / ".github/workflows/test.yml").read_text()


def test_the_tests_run_on_the_libraries_of_the_base():
    locked = {each["name"]: each.get("version") for each in tomllib.loads((ROOT / "uv.lock").read_text())["package"]}
    assert {name: locked[name] for name in BASE["libraries"]} == BASE["libraries"]
    for needed in map(Requirement, PROJECT["project"]["optional-dependencies"]["layout"]):
        assert needed.name not in BORROWED or BASE["libraries"][needed.name] in needed.specifier


@pytest.mark.parametrize("name", ["hub.json", "tests.json"])
def test_the_hub_selects_hosts_from_the_bases_cuda_version_upwards(name):
    allowed = json.loads((ROOT / ".runpod" / name).read_text())["config"]["allowedCudaVersions"]
    major, minor = map(int, CUDA.split("."))
    # The Hub's tests go through RunPod's first API, which knows no later version.
    assert (len(allowed) > 1) == (name == "hub.json")
    assert allowed == [f"{major}.{minor + step}" for step in range(len(allowed))]


def test_the_docs_name_no_other_version_and_build_for_runpods_platform():
    assert set(re.findall(r"vllm-openai:v([\d.]*\d)|\bvLLM (0\.\d+\.\d+)", DOCS)) <= {
        (BASE["vllm"], ""),
        ("", BASE["vllm"]),
    }
    assert set(re.findall(r"CUDA (\d+\.\d+)", DOCS)) == {CUDA}
    assert f"Python {BASE['python']}" in (ROOT / "docs/deployment.md").read_text()
    assert set(re.findall(r"docker build (\S+ \S+)", DOCS)) == {"--platform linux/amd64"}


@pytest.mark.model
@pytest.mark.slow
def test_requirements_install_on_the_bases_python_beside_what_they_borrow_from_vllm():
    """Where both have a package, ours comes first, so it has to suit the base's torch and transformers too."""
    ours = {Requirement(pin).name for pin in PINS}
    theirs = [f"{name}=={version}" for name, version in BASE["libraries"].items() if name not in ours]
    assert ours.isdisjoint(BORROWED)
    assert resolve([*PINS, *theirs], BASE["python"]).keys() >= {"runpod", "glmocr", *BORROWED}
    with pytest.raises(ValueError, match="backports-zstd"):
        resolve(PINS, "3.14")
