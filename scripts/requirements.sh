#!/bin/sh
# Prints requirements.txt as uv.lock has it. `make requirements` writes it, and a test compares the two.
set -eu
cat <<'HEADER'
# The worker's packages, as pinned in uv.lock. `make requirements` writes this file.
#
# vLLM is not here. It needs an older FastAPI than runpod does, so it has an environment of its own.
# It is pinned in the Dockerfile's FROM line and, for `ocr-worker install-engine`, in
# ocr_worker/engine/install.py.
#
# Nor is the layout model's torch stack, which the image takes from vLLM. Elsewhere, add it with:
#   pip install -r requirements.txt ".[layout]"
HEADER
"$(dirname "$0")/../.venv/bin/uv" export --quiet --frozen --no-dev --extra layout --prune torch --prune torchvision --prune transformers \
    --no-emit-project --no-hashes --no-header --no-annotate |
    sed "s/ ; sys_platform == 'darwin' or sys_platform == 'linux'\$//"
