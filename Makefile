PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
# More files at once than there are cores, because many tests wait for a child process.
PYTEST := $(BIN)/pytest --dist=loadfile --no-loadscope-reorder

export RUNPOD_SKIP_AUTO_SYSTEM_CHECKS := true
export RUNPOD_SKIP_GPU_CHECK := true
export VLLM_NO_USAGE_STATS := 1
export DO_NOT_TRACK := 1

.PHONY: run test test-slow test-quick lint engine engine-for-tests bench soak fuzz score score-numbers verify-gpu check-flags check-image record-base requirements docs

# Read test_input.json, and print its Markdown. ARGS=-v also shows vLLM's log.
run: engine
	@$(BIN)/python handler.py $(ARGS)

test: lint engine-for-tests
	$(PYTEST) --numprocesses=4 -m "not slow" $(ARGS)

# The tests that take longest: a real vLLM, torch, the public documents, installs, a soak and fuzzing.
test-slow: engine-for-tests
	$(BIN)/pytest -m slow $(ARGS)

# The tests that need no model and no vLLM, without the long ones.
test-quick: lint
	$(PYTEST) --numprocesses=4 -m "not model and not long and not slow" $(ARGS)

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

engine: $(READY)
	@test -n "$$ENGINE_URL$$VLLM_BIN" || command -v vllm || $(BIN)/ocr-worker install-engine

engine-for-tests: $(READY)
	$(BIN)/ocr-worker install-engine --device cpu

bench: $(READY)
	$(BIN)/python -m bench $(ARGS)

soak: $(READY)
	$(BIN)/python -m tests.soak $(ARGS)

# The property-based tests, unseeded and with many more examples.
fuzz: $(READY)
	$(BIN)/pytest --hypothesis-profile=fuzz --timeout=0 -m hypothesis $(ARGS)

# ARGS is a folder in olmOCR-bench's format.
score: engine
	$(BIN)/python -m bench.olmocr_checks $(ARGS)

# The second reader against the model's own errors, on the receipts in ../shared.
score-numbers: engine
	$(BIN)/python -m bench.real_numbers $(ARGS)

verify-gpu: engine
	$(BIN)/python -m bench.verify $(ARGS)

# Run this whenever a vLLM flag changes. It installs the official vLLM, which takes about 10 GB.
check-flags: $(READY)
	$(BIN)/python scripts/check_flags.py

# Builds the Dockerfile on a stand-in base, and runs it. Needs root, buildah, debootstrap, micromamba, chromium and 20 GB.
check-image: $(READY)
	$(BIN)/python -m scripts.image.check

# Run this whenever the Dockerfile's base image changes.
record-base: $(READY)
	$(BIN)/python -m scripts.image.record_base

requirements: $(READY)
	scripts/requirements.sh >requirements.txt

docs: $(READY)
	$(BIN)/python scripts/settings_page.py >docs/settings.md
	$(BIN)/python scripts/client_arguments.py >ocr_worker/client/arguments.py

$(READY): pyproject.toml uv.lock
	@echo 'Installing the Python packages in .venv.'
	@test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet uv; }
	@$(BIN)/uv sync --quiet --locked --all-extras --compile-bytecode --python $(BIN)/python
	@touch $@
