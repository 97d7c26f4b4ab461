"""Making the pages' joined answer fit the schema, and checking that it does. Runs in the pool's processes.

Each page says "not here" with null, and its lists are joined to the others'. The schema need allow neither.
"""

import json
from dataclasses import dataclass, field
from typing import Any

from ocr_worker.model.findings import Finding
from ocr_worker.model.pointers import child_pointer, leaves
from ocr_worker.wire import Json

_EMPTY_VALUES: tuple[Any, ...] = (None, "", [])


@dataclass(frozen=True)
class Fitted:
    data: Any
    warnings: tuple[Finding, ...]
    # What still does not fit, if anything.
    violation: str | None


def fit(data: Any, schema: Json, *, joined: bool) -> Fitted:
    """`joined` says that the data is from several pages."""
    # Imported here: jsonschema is slow to import, and only extract needs it.
    from jsonschema.exceptions import best_match

    from ocr_worker.tasks.extract.validator import validator_for

    validator = validator_for(schema)
    fitter = _Fitter(validator, joined)
    data = fitter.fit(data, schema, "")
    error = best_match(validator.iter_errors(data))
    return Fitted(data, tuple(fitter.warnings), error and f"at {error.json_path}, {error.message[:200]}")


@dataclass
class _Fitter:
    validator: Any
    joined: bool
    warnings: list[Finding] = field(default_factory=list)

    def fit(self, value: Any, rule: Any, pointer: str) -> Any:
        if not isinstance(rule, dict) or not isinstance(value, dict | list) or self._is_valid(value, rule):
            return value
        value = (
            self._fit_object(value, rule, pointer) if isinstance(value, dict) else self._fit_list(value, rule, pointer)
        )
        for branch in rule.get("allOf", ()):
            value = self.fit(value, branch, pointer)
        for branch in (*rule.get("anyOf", ()), *rule.get("oneOf", ())):
            trial = _Fitter(self.validator, self.joined)
            if self._is_valid(fitted := trial.fit(value, branch, pointer), branch):
                self.warnings += trial.warnings
                return fitted
        return value

    def _fit_object(self, values: Json, rule: Json, pointer: str) -> Json:
        result, rules = {}, rule.get("properties", {})
        lacking = (name for name in rule.get("required", ()) if name not in values and name in rules)
        empty = {name: each for name in lacking for each in (list[Any](), None) if self._is_valid(each, rules[name])}
        for name, value in (values | empty).items():
            inner = rules.get(name, True)
            is_absent = all(each in (None, "") for _, each in leaves(value))
            if is_absent and name not in rule.get("required", ()) and not self._is_valid(value, inner):
                continue
            result[name] = value = self.fit(value, inner, child_pointer(pointer, name))
            if is_absent and not self._is_valid(value, inner):
                result[name] = next((each for each in _EMPTY_VALUES if self._is_valid(each, inner)), value)
        return result

    def _fit_list(self, items: list[Any], rule: Json, pointer: str) -> list[Any]:
        items = [self.fit(each, rule.get("items"), child_pointer(pointer, index)) for index, each in enumerate(items)]
        if self.joined and rule.get("uniqueItems"):
            items = list({json.dumps(each, sort_keys=True): each for each in items}.values())
        most = rule.get("maxItems", len(items))
        if self.joined and (extra := items[int(most) :]):
            listed = json.dumps(extra, ensure_ascii=False)
            message = (
                f"{pointer or 'The list'} may have {most} items, so {len(extra)} more were left out: {listed:.500}"
            )
            self.warnings.append(Finding("items_dropped", message))
            return items[: int(most)]
        return items

    def _is_valid(self, value: Any, rule: Any) -> bool:
        return bool(self.validator.evolve(schema=rule).is_valid(value))
