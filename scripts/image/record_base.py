"""`make record-base`: writes base.json from the source archive of the vLLM release that the Dockerfile names."""

import email
import io
import json
import re
import subprocess
import tarfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import requests
from uv import find_uv_bin

ROOT = Path(__file__).parents[2]
RECORD = Path(__file__).with_name("base.json")
# The worker's environment takes these from the base image, with the packages that they need.
BORROWED = ("torch", "torchvision", "transformers")


def dockerfile_version() -> str:
    (version,) = re.findall(r"(?m)^ARG BASE_IMAGE=vllm/vllm-openai:v(\S+)$", (ROOT / "Dockerfile").read_text())
    return str(version)


def resolve(requirements: Sequence[str], python: str) -> dict[str, str]:
    """Each package's version on the image's platform. Raises ValueError with uv's reason if there is no solution."""
    command = [find_uv_bin(), "--no-config", "pip", "compile", "-", "--quiet", "--no-header", "--no-annotate"]
    command += ["--python-version", python, "--python-platform", "x86_64-manylinux_2_39", "--only-binary", ":all:"]
    run = subprocess.run(command, input="\n".join(requirements), capture_output=True, text=True)
    if run.returncode:
        raise ValueError(run.stderr)
    return dict(re.findall(r"(?m)^(\S+)==(\S+)", run.stdout))


def _source_archive(version: str) -> tarfile.TarFile:
    as_json = {"Accept": "application/vnd.pypi.simple.v1+json"}
    files = requests.get("https://pypi.org/simple/vllm/", headers=as_json, timeout=60).json()["files"]
    (url,) = [file["url"] for file in files if file["filename"] == f"vllm-{version}.tar.gz"]
    return tarfile.open(fileobj=io.BytesIO(requests.get(url, timeout=600).content))


def _record(version: str) -> dict[str, Any]:
    with _source_archive(version) as archive:
        dockerfile, metadata = (
            file.read().decode()
            for name in ("docker/Dockerfile", "PKG-INFO")
            if (file := archive.extractfile(f"vllm-{version}/{name}"))
        )
    arguments = dict(re.findall(r"(?m)^ARG (\w+)=(\S+)$", dockerfile))
    requirements = email.message_from_string(metadata).get_all("Requires-Dist", [])
    versions = resolve([each for each in requirements if "extra ==" not in each], arguments["PYTHON_VERSION"])
    return {
        "vllm": version,
        "python": arguments["PYTHON_VERSION"],
        "cuda": arguments["CUDA_VERSION"],
        "ubuntu": arguments["UBUNTU_VERSION"],
        "libraries": {name: versions[name] for name in (*BORROWED, "numpy", "huggingface-hub", "tokenizers")},
    }


if __name__ == "__main__":
    RECORD.write_text(json.dumps(_record(dockerfile_version()), indent=2) + "\n")
    print(RECORD.read_text(), end="")
