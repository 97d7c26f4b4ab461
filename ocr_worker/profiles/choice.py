"""Which model to serve, and under which profile."""

import functools
import json
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ocr_worker import profiles
from ocr_worker.errors import BadSetting
from ocr_worker.model.labels import Role
from ocr_worker.profiles.profile import Profile
from ocr_worker.runtime.plugins import defined_in
from ocr_worker.settings import DEFAULT_MODEL, Settings

CPU_MODEL = "ibm-granite/granite-docling-258M"
_WHY_CPU_MODEL = (
    f"No GPU was found and no model is named, so this run uses {CPU_MODEL}, which is small enough for a CPU. "
    f"It is a try-out: a deployed worker serves {DEFAULT_MODEL}. Set MODEL_NAME to choose."
)


@dataclass(frozen=True)
class Model:
    name: str
    path: str
    profile: Profile
    # For the user, where the choice was ours and is not the default.
    why: str = ""


@functools.cache
def all_profiles() -> dict[str, Profile]:
    return {profile.name: profile for profile in defined_in(profiles, "PROFILE")}


def choose_model(settings: Settings, *, has_gpu: bool) -> Model:
    if settings.model_profile not in (None, *all_profiles()):
        raise BadSetting(f"bad setting. MODEL_PROFILE must be one of {', '.join(all_profiles())}.")
    if not (settings.model_name or settings.model_path or settings.engine_url or settings.deployed or has_gpu):
        return Model(CPU_MODEL, CPU_MODEL, _profile_of(CPU_MODEL, CPU_MODEL), _WHY_CPU_MODEL)
    name = settings.model_name or DEFAULT_MODEL
    path = settings.model_path or name
    if settings.model_profile:
        return Model(name, path, all_profiles()[settings.model_profile])
    return Model(name, path, _profile_of(path, settings.model_name))


def model_config(path: str) -> dict[str, Any]:
    """A model folder's config.json, or nothing where there is none to read."""
    try:
        return dict(json.loads((Path(path) / "config.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def role_of_any_label(native_label: str) -> Role:
    """For a result that does not say which profile read it."""
    roles = (profile.labels[native_label] for profile in all_profiles().values() if native_label in profile.labels)
    return "page" if native_label == "page" else next(roles, "other")


def _profile_of(path: str, name: str | None) -> Profile:
    model_type, known = str(model_config(path).get("model_type", "")).lower(), all_profiles().values()
    # Another repository, or a folder that says it holds another model, is not the default one, whatever its name.
    is_repository = bool(re.fullmatch(r"\w[\w.-]*/[\w.-]+", path)) and not Path(path).is_dir()
    name = name or ("" if model_type or is_repository else DEFAULT_MODEL)
    by_type = [profile for profile in known if model_type in profile.model_types]
    # The last part of the path only: a parent folder may be named after anything.
    by_name = [
        profile
        for text in (Path(path).name.lower(), name.lower())
        for profile in known
        if any(piece in text for piece in profile.name_pieces)
    ]
    if matches := by_type or by_name:
        return matches[0]
    # OCR models and grounding models share architectures. This one reads, and locates only for a job that asks.
    plain = all_profiles()["plain"]
    for locator in (profile.locator for profile in known):
        if locator and model_type in locator.model_types:
            return replace(plain, locator=locator, flags=locator.flags)
    return plain
