"""What an extract job asks for, and the part of it that can be applied to a record again without reading."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.model.pointers import leaves
from ocr_worker.model.results import Record
from ocr_worker.options import ExtractFields
from ocr_worker.tasks.extract import schemas
from ocr_worker.tasks.extract.field_facts import Facts, dotted, read_facts
from ocr_worker.tasks.extract.rule_syntax import Rule, read_rules
from ocr_worker.tasks.extract.rules import with_checks
from ocr_worker.tasks.extract.splitting import check_split
from ocr_worker.tasks.extract.text_index import normalised
from ocr_worker.wire import Json


@dataclass(frozen=True)
class ExtractSpec:
    fields: ExtractFields
    schema: Json
    rules: Sequence[Rule]
    # By pointer, with * for each item of a list.
    facts: Mapping[str, Facts]

    @property
    def takes_e_invoices(self) -> bool:
        return any(each.term for each in self.facts.values())

    def applied_to(self, record: Record) -> Record:
        """With the outcome of the rules, and the fingerprint, that follow from its values as they are now."""
        return replace(with_checks(record, self.rules), fingerprint=self._fingerprint(record.data))

    def _fingerprint(self, data: Any) -> str:
        if not (names := self.facts[""].duplicates):
            return ""
        values = dict(leaves(data))
        keys = [same_for_any_spelling(values.get(at)) for at, each in self.facts.items() if dotted(each.path) in names]
        return hashlib.sha256(repr(keys).encode(errors="replace")).hexdigest()[:16] if all(keys) else ""


def read_spec(fields: ExtractFields) -> ExtractSpec:
    """Raises InvalidInput for what no reading could satisfy."""
    if fields.check_numbers and not fields.evidence:
        raise InvalidInput('"check_numbers" needs "evidence", which finds each value in the print.')
    check_split(fields.split, schema := schemas.read_schema(fields.wanted))
    facts = read_facts(schema)
    return ExtractSpec(
        fields, schema, read_rules(list(dict.fromkeys([*facts[""].checks, *fields.checks])), schema), facts
    )


def same_for_any_spelling(value: Any) -> str:
    """A text without its case, spaces and signs, or a number in one form. Empty for a value that is missing."""
    if isinstance(value, str):
        return re.sub(r"[\W_]", "", normalised(value))
    return "" if value is None else f"{Decimal(str(+value)).normalize():f}"
