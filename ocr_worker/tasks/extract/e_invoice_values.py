"""An e-invoice's business terms as the values of a schema, by each field's "x-en16931"."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from ocr_worker.errors import CorruptDocument
from ocr_worker.model.pointers import child_pointer
from ocr_worker.tasks.extract.field_facts import Facts
from ocr_worker.wire import Json

# The smallest profiles of ZUGFeRD have no lines, so the model must read those.
_LINES = "BG-25"


def values_of(terms: Json, facts: Mapping[str, Facts]) -> Json:
    """For the fields that the XML can give. The others are left out."""
    return {
        str(each.path[0]): _value(terms, each, facts)
        for at, each in facts.items()
        if len(each.path) == 1 and (each.term != _LINES or _LINES in terms)
        if any(inner.term for pointer, inner in facts.items() if f"{pointer}/".startswith(f"{at}/"))
    }


def _value(terms: Any, field: Facts, facts: Mapping[str, Facts]) -> Any:
    """`terms` are those of the group that the field lies in."""
    found = [terms]
    for step in filter(None, field.term.split("/")):
        inner = (each.get(step) for each in found if isinstance(each, dict))
        found = [one for each in inner if each is not None for one in (each if isinstance(each, list) else [each])]
    if "array" in field.types and (item := facts.get(child_pointer(field.pointer, "*"))):
        return [_value(each, item, facts) for each in (found if field.term else ())]
    if "object" in field.types:
        own = (each for each in facts.values() if each.path and each.path[:-1] == field.path)
        return {each.path[-1]: _value(next(iter(found), {}), each, facts) for each in own}
    if not (found := [each for each in found if isinstance(each, str | bool)]):
        return None
    if not field.is_number:
        return found[0] if "boolean" in field.types else ", ".join(" ".join(str(each).split()) for each in found)
    return _sum(found, field)


def _sum(texts: list[Any], field: Facts) -> int | float:
    try:
        total = sum(map(Decimal, texts), Decimal(0))
        if abs(total) < 10**15:
            return float(total) if "number" in field.types or total % 1 else int(total)
    except ArithmeticError:
        pass
    raise CorruptDocument(f"the e-invoice's {field.term} is no number: {texts[0]!r:.40}. Ask its sender for a new one.")
