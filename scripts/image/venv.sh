#!/bin/sh
# venv.sh FOLDER REQUIREMENTS makes the worker's environment beside the vLLM of `python3`.
# Its own packages come first, and torch and transformers come from vLLM's. A .pth file does that
# whether vLLM is in the system's Python or in a virtual environment, which --system-site-packages
# would not see.
set -eu
uv --no-config venv --python "$(command -v python3)" "$1"
uv --no-config pip install --python "$1" --no-deps --compile-bytecode --requirement "$2"
site=$("$1/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')
python3 -c 'import site; print(*site.getsitepackages(), sep="\n")' >"$site/vllm-packages.pth"
# Fails the build if the base image cannot run the layout model.
"$1/bin/python" -c 'import runpod, glmocr.layout.layout_detector'
