"""How a page was read, and whether that serves a later run."""

from dataclasses import dataclass
from typing import Any

from ocr_worker.export.wire import Json

# These only choose what is written from the pages.
_OUTPUT_DEFAULTS: Json = {
    "structure": False,
    "table_format": "html",
    "tables": False,
    "chunks": False,
    "words": False,
    "pdf": False,
    "headers_footers": "layout",
    "figures": False,
}
_READING_DEFAULTS: Json = {"rotate": "0", "read_figures": False, "text_layer": "off", "evidence": True}
# A reading with one of these also serves a run without it.
_EXTRAS = ("figures", "confidence")
# Left out, these take a setting's value.
_FROM_SETTINGS = {"check_ink": "CHECK_INK", "layout": "USE_GLMOCR_SDK"}


@dataclass(frozen=True)
class Recipe:
    # The job's fields, and "model" for a local one that is not the default.
    options: Json
    # None where they are not known: for a RunPod endpoint, and in a result of the first release.
    settings: Json | None

    def serves(self, wanted: "Recipe") -> bool:
        if any(wanted.options.get(name) and not self.options.get(name) for name in _EXTRAS):
            return False
        own, other = self.settings or wanted.settings or {}, wanted.settings or self.settings or {}
        shared = own.keys() & other.keys() - _FROM_SETTINGS.values()
        # Where both sides' settings are known they name the model, whether it ran here or on a server.
        same_model = {"model": None} if self.settings and wanted.settings else {}
        return _reading(self.options | same_model, own) == _reading(wanted.options | same_model, other) and all(
            own[name] == other[name] for name in shared
        )

    def reading_options(self) -> Json:
        return {name: value for name, value in self.options.items() if _is_for_reading(name, value) or name in _EXTRAS}


def output_options(options: Json) -> Json:
    """Those that are not at their defaults."""
    return {name: options[name] for name, default in _OUTPUT_DEFAULTS.items() if options.get(name, default) != default}


def _is_for_reading(name: str, value: Any) -> bool:
    skips_furniture = (name, value) == ("headers_footers", "skip")
    return skips_furniture or name not in (*_OUTPUT_DEFAULTS, *_EXTRAS, "pages", "password")


def _reading(options: Json, settings: Json) -> Json:
    defaults = _READING_DEFAULTS | {name: settings.get(setting, True) for name, setting in _FROM_SETTINGS.items()}
    return defaults | {name: value for name, value in options.items() if _is_for_reading(name, value)}
