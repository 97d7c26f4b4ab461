"""A base image that stands in for vLLM's official one: Debian, the same Python version, uv and the CPU engine."""

import hashlib
import json
import os
import shutil
import ssl
import subprocess
import tempfile
from pathlib import Path

from scripts.image.record_base import RECORD, ROOT

# The revision under which the tiny layout model lies in the stand-in's /models, so that the build downloads none.
TINY_LAYOUT_REVISION = "tiny"
# Its packages have the same names as Ubuntu 24.04's. Debian has no release with Python 3.12, so that is conda-forge's.
_DEBIAN = "trixie"
_CERTIFICATES = "/etc/ssl/certs/ca-certificates.crt"
_INSTALL_ENGINE = "from ocr_worker.engine.install import install_engine; install_engine(gpu=False)"


def buildah(*arguments: str | Path) -> str:
    """Chroot isolation needs no container runtime."""
    environment = os.environ | {"BUILDAH_ISOLATION": "chroot", "BUILDAH_FORMAT": "docker"}
    run = subprocess.run(["buildah", *arguments], env=environment, stdout=subprocess.PIPE, text=True, check=True)
    return run.stdout.strip()


def download_settings() -> list[str]:
    """Flags that give a build step this machine's way to reach package indexes and Hugging Face."""
    names = [name for name in os.environ if name.startswith(("HF_HUB_", "HF_ENDPOINT", "UV_INDEX", "UV_DEFAULT_INDEX"))]
    settings = [f"{name}={os.environ[name]}" for name in names]
    return [f"--env={each}" for each in (*settings, f"SSL_CERT_FILE={_CERTIFICATES}")]


def stand_in_base() -> str:
    """The image's name. It is built again only when something that goes into it has changed."""
    inputs = (Path(__file__), RECORD, ROOT / "ocr_worker/engine/cpu-requirements.txt")
    name = f"localhost/ocr-worker-stand-in:{hashlib.sha256(b''.join(map(Path.read_bytes, inputs))).hexdigest()[:12]}"
    if name in buildah("images", "--format", "{{.Name}}:{{.Tag}}").split():
        return name
    print(f"Building {name}. It takes about 6 GB, and is kept for the next run.", flush=True)
    container = buildah("from", "scratch")
    try:
        _fill(container, Path(buildah("mount", container)))
        buildah("commit", "--quiet", container, name)
    finally:
        buildah("rm", container)
    return name


def _fill(container: str, root: Path) -> None:
    from stand_ins.tiny_models import save_detector

    # As in the official image, there is a compiler: torch builds kernels with it.
    packages = "--include=ca-certificates,g++,libnuma1"
    subprocess.run(["debootstrap", "--variant=minbase", packages, _DEBIAN, root], stdout=subprocess.DEVNULL, check=True)
    shutil.copy(
        ssl.get_default_verify_paths().cafile or _CERTIFICATES, root / "usr/local/share/ca-certificates/host.crt"
    )
    buildah("run", container, "--", "update-ca-certificates")

    python = f"python={json.loads(RECORD.read_text())['python']}"
    create = ["micromamba", "create", "--quiet", "--yes", "--always-copy", "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, "--prefix", root / "opt/python", "--relocate-prefix", "/opt/python", python], check=True)
    path = "/opt/ocr-worker/engine-cpu/bin:/opt/python/bin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    buildah("config", f"--env=PATH={path}", "--entrypoint", '["vllm", "serve"]', container)
    with tempfile.TemporaryDirectory() as cache:
        run = ["run", *download_settings(), f"--volume={ROOT}:/source:ro", f"--volume={cache}:/cache"]
        run += ["--env=UV_CACHE_DIR=/cache", "--env=UV_LINK_MODE=copy", "--env=UV_COMPILE_BYTECODE=1"]
        run += ["--env=XDG_CACHE_HOME=/opt", "--env=PYTHONPATH=/source", f"--env=PIP_CERT={_CERTIFICATES}", container]
        buildah(*run, "--", "python3", "-c", _INSTALL_ENGINE)

    save_detector(root / "models/models--PaddlePaddle--PP-DocLayoutV3_safetensors/snapshots" / TINY_LAYOUT_REVISION)
