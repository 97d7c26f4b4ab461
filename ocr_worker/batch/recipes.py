"""How a page was read, and whether a later run can reuse it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from ocr_worker.options import OPTIONS, Changes, DocumentFields, ExtractFields, ParseFields
from ocr_worker.wire import Json

_FIELDS = ParseFields.model_fields | ExtractFields.model_fields
_EXTRAS = [name for name, each in OPTIONS.items() if Changes.EXTRAS in each.changes]
# The checks that are not extras, each with the value that switches it on.
_CHECKS = {"check_ink": True, "text_layer": "check"}
_FROM_SETTINGS = {name: each.setting for name, each in OPTIONS.items() if each.setting}


@dataclass(frozen=True)
class Recipe:
    # The job's fields, and "model" for a local one that is not the default.
    options: Json
    # None where they are not known: for a server that does not tell them, and in some results of format 1.
    settings: Json | None

    def can_be_reused_for(self, wanted: "Recipe") -> bool:
        if any(wanted.has_extra(name) and not self.has_extra(name) for name in _EXTRAS):
            return False
        own, other = self.settings or wanted.settings or {}, wanted.settings or self.settings or {}
        shared = own.keys() & other.keys() - _FROM_SETTINGS.values()
        # Where both sides' settings are known they name the model, whether it ran here or on a server.
        same_model = {"model": None} if self.settings and wanted.settings else {}
        ours, theirs = _reading(self.options | same_model, own), _reading(wanted.options | same_model, other)
        if "rotate" not in wanted.options and ours["rotate"] == "auto":
            theirs["rotate"] = "auto"
        return ours == theirs and all(own[name] == other[name] for name in shared)

    def has_extra(self, name: str) -> bool:
        return bool(self.options.get(name, (self.settings or {}).get(OPTIONS[name].setting)))

    def kept_extras(self) -> Json:
        """Those that stay in its pages when a later run does not ask for them."""
        return {name: True for name in _EXTRAS if OPTIONS[name].changes == Changes.EXTRAS and self.has_extra(name)}

    def with_options(self, options: Json) -> "Recipe":
        return Recipe(self.options | options, self.settings)

    def with_reading_of(self, other: "Recipe") -> "Recipe":
        outputs = {name: value for name, value in self.options.items() if is_for_output(name, value)}
        return Recipe(outputs | other.reading_options(), self.settings)

    def with_checks_of(self, earlier: "Recipe") -> "Recipe":
        """With each check that the earlier reading had, unless this one names it."""
        kept = earlier.kept_extras() | {
            name: each for name, each in _CHECKS.items() if earlier.options.get(name) == each
        }
        if "checks" in earlier.options and earlier.options.get("schema") == self.options.get("schema"):
            kept["checks"] = earlier.options["checks"]
        if earlier.options.get("date_order"):
            kept["date_order"] = earlier.options["date_order"]
        if self.options.get("evidence") is False:
            kept.pop("check_numbers", None)
        return Recipe(kept | self.options, self.settings)

    def reading_options(self) -> Json:
        return {name: value for name, value in self.options.items() if _is_for_reading(name, value) or name in _EXTRAS}


def as_stored(options: Json, fields: DocumentFields) -> Json:
    """`fields` were read from `options`. Each value gets one spelling, so that runs can compare them."""
    spelled = fields.model_dump(include=options.keys() - {"pages", "chunks", "split"})
    if not isinstance(pages := options.get("pages", ""), str):
        spelled["pages"] = ",".join(map(str, pages)) if isinstance(pages, Iterable) else str(pages)
    return options | spelled | ({"rotate": str(fields.rotate).removesuffix(".0")} if "rotate" in options else {})


def output_options(options: Json) -> Json:
    """Those that are not at their defaults."""
    names = (name for name, each in OPTIONS.items() if Changes.OUTPUT in each.changes)
    return {name: options[name] for name in names if options.get(name) not in (None, False, [], _FIELDS[name].default)}


def is_for_output(name: str, value: Any) -> bool:
    return name in OPTIONS and Changes.OUTPUT in OPTIONS[name].changes and not _is_for_reading(name, value)


def _is_for_reading(name: str, value: Any) -> bool:
    """The model and the schema also affect the reading, though they are no options."""
    return name not in OPTIONS or OPTIONS[name].changes == Changes.READING or value in OPTIONS[name].reading_values


def _reading(options: Json, settings: Json) -> Json:
    defaults = {name: _FIELDS[name].default for name, each in OPTIONS.items() if each.changes == Changes.READING}
    defaults |= {name: settings.get(setting, True) for name, setting in _FROM_SETTINGS.items() if name in defaults}
    # As in format 1, so that the defaults of today send no stored page to the model again.
    defaults |= {"rotate": "0", "text_layer": "off"}
    return defaults | {name: value for name, value in options.items() if _is_for_reading(name, value)}
