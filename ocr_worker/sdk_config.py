"""The glm-ocr SDK's settings: its packaged ones, then our config.yaml, then GLMOCR_CONFIG."""

from pathlib import Path
from typing import Any

import yaml
from glmocr.config import GlmOcrConfig
from pydantic import ValidationError

from ocr_worker.errors import BadSetting, InvalidInput
from ocr_worker.settings import Settings
from ocr_worker.text_files import read_text

OUR_CONFIG = Path(__file__).parent.parent / "config.yaml"


def load_sdk_config(settings: Settings) -> Any:
    """The SDK's own loader replaces its packaged file with ours, which would lose the prompts and labels."""
    merged = _read(Path(GlmOcrConfig.default_path()))
    paths = [OUR_CONFIG, *([Path(settings.glmocr_config)] if settings.glmocr_config else [])]
    for path in paths:
        merged = _merge(merged, _read(path))
    layout = {"model_dir": settings.layout_model, "device": settings.glmocr_layout_device}
    merged = _merge(merged, {"pipeline": {"layout": {key: value for key, value in layout.items() if value}}})
    try:
        return GlmOcrConfig.model_validate(merged)
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"]))
        raise BadSetting(f"GLMOCR_CONFIG: {paths[-1]} has a bad value at {where}: {fault['msg']}.") from None


def _read(path: Path) -> dict[Any, Any]:
    try:
        content = yaml.safe_load(read_text(path)) or {}
    except (InvalidInput, yaml.YAMLError) as error:
        raise BadSetting(f"GLMOCR_CONFIG: {path} cannot be used: {error}") from None
    if not isinstance(content, dict) or (content and not content.keys() & GlmOcrConfig.model_fields.keys()):
        raise BadSetting(f"GLMOCR_CONFIG: {path} must be a YAML mapping with a `pipeline` key.")
    return content


def _merge(base: dict[Any, Any], changes: dict[Any, Any]) -> dict[Any, Any]:
    merged = dict(base)
    for key, value in changes.items():
        below = base.get(key)
        if isinstance(below, dict) and isinstance(value, dict | None):
            merged[key] = _merge(below, value or {})
        else:
            merged[key] = value
    return merged
