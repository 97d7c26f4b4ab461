"""jsonschema's validator, with the keywords replaced that it gets wrong or that can take more than linear time."""

import copy
import functools
import json
import math
import re
from collections.abc import Callable, Iterator
from fractions import Fraction
from typing import Any

import regex
from jsonschema import Draft202012Validator, ValidationError, validators
from pydantic_core import SchemaError, SchemaValidator, core_schema

from ocr_worker.errors import InvalidInput
from ocr_worker.wire import Json

# For one value, with a pattern that looks around or refers back.
_PATTERN_TIMEOUT_S = 1
_Errors = Iterator[ValidationError]


def validator_for(schema: Json) -> Any:
    return _with_our_keywords(_dialect_of(schema))(schema)


def first_fault_of(schema: Json) -> ValidationError | None:
    """Where it is no valid JSON Schema."""
    dialect = _dialect_of(schema)
    # jsonschema expects only the first of the errors with which Python refuses a pattern.
    formats = copy.deepcopy(dialect.FORMAT_CHECKER)
    formats.checks("regex", raises=(re.error, ValueError, OverflowError, RecursionError))(formats.checkers["regex"][0])
    validator = _with_our_keywords(dialect)(dialect.META_SCHEMA, format_checker=formats)
    return next(validator.iter_errors(schema), None)


def _dialect_of(schema: Json) -> Any:
    try:
        return validators.validator_for(schema, default=Draft202012Validator)
    except (ValueError, TypeError, AttributeError):
        raise InvalidInput('"schema" is not a valid JSON Schema: its "$schema" is no address.') from None


@functools.cache
def _with_our_keywords(dialect: Any) -> Any:
    keywords = {
        "multipleOf": _multiple_of,
        "pattern": _pattern,
        "patternProperties": _pattern_properties,
        "additionalProperties": _additional_properties,
        "uniqueItems": _unique_items,
    }
    ours = validators.extend(dialect, keywords)  # type: ignore[no-untyped-call]
    evolve = ours.evolve

    def evolve_as_ours(validator: Any, **changes: Any) -> Any:
        """For a part that has "$schema", jsonschema would go back to its own keywords."""
        if isinstance(part := changes.get("schema"), dict) and "$schema" in part:
            changes["schema"] = {key: value for key, value in part.items() if key != "$schema"}
        return evolve(validator, **changes)

    ours.evolve = evolve_as_ours
    return ours


def _multiple_of(validator: Any, step: float, value: Any, _: Json) -> _Errors:
    """In decimals, as written. In binary fractions 19.99 is no multiple of 0.01."""
    if not step < math.inf:
        raise InvalidInput(f'"schema": "multipleOf" must be a finite number, and is {step}.')
    if validator.is_type(value, "number") and Fraction(str(value)) % Fraction(str(step)):
        yield ValidationError(f"{value} is not a multiple of {step}")


def _pattern(_: Any, pattern: str, value: Any, __: Json) -> _Errors:
    if isinstance(value, str) and not _matcher(pattern)(value):
        yield ValidationError(f"{value!r} does not match {pattern!r}")


def _pattern_properties(validator: Any, rules: Json, value: Any, _: Json) -> _Errors:
    for pattern, rule in rules.items() if isinstance(value, dict) else ():
        for name in filter(_matcher(pattern), value):
            yield from validator.descend(value[name], rule, path=name, schema_path=pattern)


def _additional_properties(validator: Any, rule: Any, value: Any, schema: Json) -> _Errors:
    patterns = list(map(_matcher, schema.get("patternProperties", ())))
    for name in value if isinstance(value, dict) else ():
        if name in schema.get("properties", ()) or any(matches(name) for matches in patterns):
            continue
        if rule is False:
            yield ValidationError(f"Additional properties are not allowed ({name!r} was unexpected)")
        else:
            yield from validator.descend(value[name], rule, path=name)


def _unique_items(_: Any, is_wanted: bool, value: Any, __: Json) -> _Errors:
    texts = [json.dumps(each, sort_keys=True) for each in value] if is_wanted and isinstance(value, list) else []
    if len(set(texts)) < len(texts):
        yield ValidationError(f"{value!r} has non-unique elements")


@functools.lru_cache(256)
def _matcher(pattern: str) -> Callable[[str], bool]:
    """Python's own engine can take exponential time. pydantic's takes linear time, but cannot look around."""
    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python
    except SchemaError:
        return functools.partial(_matches_in_time, pattern)


def _matches_in_time(pattern: str, text: str) -> bool:
    try:
        return bool(regex.search(pattern, text, timeout=_PATTERN_TIMEOUT_S))
    except TimeoutError:
        raise InvalidInput(
            f'"schema": the pattern {pattern[:80]!r} took over {_PATTERN_TIMEOUT_S} s for one value. Simplify it.'
        ) from None
