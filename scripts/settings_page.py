"""Prints docs/settings.md from the settings class."""

from typing import Any

from ocr_worker.settings import ALIASES, Settings, variables

INTRODUCTION = """# Settings

Settings are environment variables. An empty value means unset, except for `SPECULATIVE_CONFIG`.
Switches take `1`, `true`, `yes`, `on` and their opposites, in any case. Lists are separated by commas.
A bad value stops start-up and names its variable.

A worker is *deployed* when `RUNPOD_WEBHOOK_GET_JOB` is set, or when it runs as `EndpointHandler`.
`make docs` writes this page from `ocr_worker/settings.py`.

| Variable | Default | Meaning |
|---|---|---|"""
CLOSING = """
## The SDK's settings

`config.yaml` is merged over the glm-ocr SDK's packaged settings, and `GLMOCR_CONFIG` over both.
From `pipeline.layout` the worker takes the detector's model, thresholds, merge rules, labels and batch size.
From `pipeline.page_loader` it takes GLM-OCR's prompts, sampling, pixel limits and `image_format`.
The other sections have no effect, because scheduling, retries and formatting are the worker's own.

## The runpod SDK's variables

| Variable | Our default | Why |
|---|---|---|
| `RUNPOD_LOG_LEVEL` | `INFO` | At `DEBUG` the SDK logs every result, document text included. |
| `RUNPOD_SKIP_AUTO_SYSTEM_CHECKS`, `RUNPOD_SKIP_GPU_CHECK` | `true` | Its checks take GPU memory, dial a \
public address, and fail with no word to the caller. The worker's warm-up request proves the GPU. |"""


def shown(default: Any) -> str:
    if isinstance(default, bool):
        return "on" if default else "off"
    return ", ".join(f"`{each}`" for each in default) if isinstance(default, tuple) else str(default or "")


if __name__ == "__main__":
    print(INTRODUCTION)
    for variable in variables():
        field = Settings.model_fields[variable.lower()]
        names = " or ".join(f"`{name}`" for name in (variable, *ALIASES.get(variable, ())))
        print(f"| {names} | {field.title or shown(field.default)} | {field.description} |")
    print(CLOSING)
