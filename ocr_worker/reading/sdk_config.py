"""Changes to the glm-ocr SDK's settings: our config.yaml, then GLMOCR_CONFIG. Nothing here imports the SDK."""

import contextlib
import difflib
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError

from ocr_worker.errors import BadSetting
from ocr_worker.profiles.profile import Profile
from ocr_worker.settings import Settings

log = logging.getLogger(__name__)

# A name that is this similar to a section's is taken for a mistake. Another may be from a different version of the SDK.
_MISSPELT = 0.72
_OUR_CONFIG = Path(__file__).parents[2] / "config.yaml"
_SDK_SECTIONS = {"pipeline", "server", "logging"}
_PIPELINE_KEYS = {"maas", "ocr_api", "page_loader", "result_formatter", "layout"}
_PIPELINE_KEYS |= {"max_workers", "page_maxsize", "region_maxsize"}


class LayoutConfig(BaseModel):
    """`pipeline.layout`. The detector merges it over the SDK's own, and checks the keys that are not named here."""

    model_config = ConfigDict(extra="allow", frozen=True, protected_namespaces=())

    model_dir: str = "PaddlePaddle/PP-DocLayoutV3_safetensors"
    device: str | None = None
    batch_size: int = 1
    threshold: float = 0.3
    use_polygon: bool = False


@dataclass(frozen=True)
class SdkConfig:
    # The model's profile, with the changes to `pipeline.page_loader` applied.
    profile: Profile
    layout: LayoutConfig


def load_sdk_config(settings: Settings, profile: Profile) -> SdkConfig:
    pipeline, path = _read_pipeline(_OUR_CONFIG), Path(settings.glmocr_config or _OUR_CONFIG)
    if settings.glmocr_config:
        pipeline = merge_settings(pipeline, _read_pipeline(path))
    variables = {"model_dir": settings.layout_model, "device": settings.glmocr_layout_device}
    with _naming_bad_values(path, "layout"):
        layout = LayoutConfig.model_validate(pipeline["layout"])
    if profile.apply_sdk_settings:
        with _naming_bad_values(path, "page_loader"):
            profile = profile.apply_sdk_settings(profile, pipeline.get("page_loader") or {})
    return SdkConfig(profile, layout.model_copy(update={key: value for key, value in variables.items() if value}))


def merge_settings(base: dict[Any, Any], changes: dict[Any, Any]) -> dict[Any, Any]:
    """Mappings merge key by key, and anything else is replaced."""
    merged = dict(base)
    for key, value in changes.items():
        below = base.get(key)
        if isinstance(below, dict) and isinstance(value, dict | None):
            merged[key] = merge_settings(below, value or {})
        else:
            merged[key] = value
    return merged


def _read_pipeline(path: Path) -> dict[Any, Any]:
    try:
        content = yaml.safe_load(path.read_bytes()) or {"pipeline": {}}
    except OSError as error:
        raise BadSetting(f"GLMOCR_CONFIG: cannot read {path}: {error.strerror}.") from None
    except yaml.reader.ReaderError:
        raise BadSetting(f"GLMOCR_CONFIG: {path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.YAMLError as error:
        raise BadSetting(f"GLMOCR_CONFIG: {path} is not valid YAML: {error}") from None
    has_sections = isinstance(content, dict) and content.keys() & _SDK_SECTIONS
    if not has_sections or not isinstance(pipeline := content.get("pipeline") or {}, dict):
        raise BadSetting(f"GLMOCR_CONFIG: {path} must be a YAML mapping with a `pipeline` key.")
    for start, section, known in (("", content, _SDK_SECTIONS), ("pipeline.", pipeline, _PIPELINE_KEYS)):
        for name in sorted(map(str, section.keys() - known)):
            if meant := difflib.get_close_matches(name.lower(), _SDK_SECTIONS | _PIPELINE_KEYS, 1, _MISSPELT):
                right = meant[0] if meant[0] in _SDK_SECTIONS else f"pipeline.{meant[0]}"
                raise BadSetting(f"GLMOCR_CONFIG: {path} has `{start}{name}`, which is no section. Write `{right}`.")
            log.warning("GLMOCR_CONFIG: %s has `%s%s`, which has no effect.", path, start, name)
    return pipeline


@contextlib.contextmanager
def _naming_bad_values(path: Path, section: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, ("pipeline", section, *fault["loc"])))
        raise BadSetting(f"GLMOCR_CONFIG: {path} has a bad value at {where}: {fault['msg']}.") from None
