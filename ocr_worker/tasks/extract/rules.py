"""Whether extracted data keeps its rules. All arithmetic is in decimals."""

import contextlib
import decimal
import functools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from typing import Any

from ocr_worker.model.findings import Finding
from ocr_worker.model.pointers import child_pointer
from ocr_worker.model.results import Record, RuleOutcome
from ocr_worker.tasks.extract.field_facts import Path
from ocr_worker.tasks.extract.numbers import amount_of
from ocr_worker.tasks.extract.rule_syntax import CHECK_DIGITS, OVER_A_LIST, Call, Field, Rule, Term, list_of
from ocr_worker.tasks.extract.text_index import normalised

_OPERATORS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}
_CONTEXT = decimal.Context(prec=100, rounding=decimal.ROUND_HALF_UP)
_MOST_NAMED = 12
# The indexes of one item in each list along a path.
Row = tuple[int, ...]
# For each sum, first() and last(): its outcome and the values that it used, or the pointer of a value that is missing.
_Sums = dict[tuple[Call, Row], tuple[Decimal, dict[str, Any]] | str]


class _Missing(Exception):
    """The value at this pointer is absent, or is no number."""


class _FirstRow(Exception):
    """It has no row before it."""


def with_checks(record: Record, rules: Sequence[Rule]) -> Record:
    """With the outcome of these rules in place of any earlier one."""
    checks, warnings = [], [each for each in record.warnings if each.code not in ("check_failed", "check_not_run")]
    for rule in rules:
        passed, findings = findings_of(rule, record.data)
        checks.append(RuleOutcome(rule.text, passed))
        for finding in findings:
            pages = (place["page"] for each in finding.all_pointers if (place := record.evidence.get(each)))
            warnings.append(replace(finding, page=next(pages, None), rule=rule.text))
    return replace(record, checks=tuple(checks), warnings=tuple(warnings))


def findings_of(rule: Rule, data: Any) -> tuple[bool | None, list[Finding]]:
    """With whether it holds, which is None if it could not run."""
    # "1.250" may have a decimal point or a thousands mark, and a document keeps to one of the two.
    passed, findings = _outcome(rule, data, decimal_comma=False)
    if passed is False:
        other = _outcome(rule, data, decimal_comma=True)
        return other if other[0] is not False or len(other[1]) < len(findings) else (passed, findings)
    return passed, findings


def pointers_in(term: Term) -> set[str]:
    """Those of the values outside any list that it names."""
    if isinstance(term, Field):
        return set() if None in term.path else {_find(None, term.path, ())[0]}
    return set() if isinstance(term, Decimal) else set().union(*map(pointers_in, term.arguments))


def _outcome(rule: Rule, data: Any, *, decimal_comma: bool) -> tuple[bool | None, list[Finding]]:
    failures, missing, could_run, has_passed = [], list[str](), True, False
    sums: _Sums = {}
    for row in _rows(data, list_of(rule.term), ()):
        values = _Values(data, decimal_comma, sums, rule.is_optional)
        try:
            with decimal.localcontext(_CONTEXT):
                why = _why_none_holds(rule, values, row)
        except _FirstRow:
            continue
        except (_Missing, ArithmeticError) as error:
            if not (rule.is_optional and isinstance(error, _Missing)):
                missing, could_run = missing + list(error.args if isinstance(error, _Missing) else ()), False
                del missing[_MOST_NAMED:]
            continue
        has_passed |= not why
        if why:
            named = [f"{at} is {value!s:.40}" for at, value in values.used.items() if value is not None]
            more = f", and {len(named) - _MOST_NAMED} more" * (len(named) > _MOST_NAMED)
            message = f"{rule.name} fails: {why}." + f" {', '.join(named[:_MOST_NAMED])}{more}." * bool(named)
            failures.append(Finding("check_failed", message, pointers=tuple(values.used)))
    if failures or (could_run and has_passed):
        return not failures, failures
    if could_run and rule.is_optional:
        return None, []
    pointers = tuple(dict.fromkeys(missing))
    why = "it has no rows to work on" if could_run else "it divides by zero"
    why = f"there is no usable value at {', '.join(pointers)}" if pointers else why
    return None, [Finding("check_not_run", f"{rule.name} could not be checked: {why}.", pointers=pointers or None)]


def _why_none_holds(rule: Rule, values: "_Values", row: Row) -> str:
    """Why the first of its alternatives that can run fails. Empty if one of them holds."""
    reasons, errors = [], list[Exception]()
    for condition in rule.term.arguments:
        assert isinstance(condition, Call)
        try:
            reasons.append(_why_not(condition, rule.country, values, row))
        except (_Missing, _FirstRow) as error:
            errors.append(error)
        if "" in reasons:
            return ""
    if not reasons:
        raise errors[0]
    return reasons[0]


def _why_not(condition: Call, country: str, values: "_Values", row: Row) -> str:
    if isinstance(only := condition.arguments[0], Field) and condition.name == "has":
        pointer, values.used[pointer] = _find(values.data, only.path, row)
        return f"{pointer} is missing" if values.used[pointer] in (None, "") else ""
    if isinstance(only, Field) and condition.name in CHECK_DIGITS:
        return _why_invalid(condition.name, str(values.raw(only.path, row)), country)
    left, right, *allowed = (values.number(each, row) for each in condition.arguments)
    # A product is printed rounded: to cents, or to more places if the printed value has more.
    exact = [
        value for value, term in zip((left, right), condition.arguments, strict=False) if not _needs_rounding(term)
    ]
    places = max([2, *(-int(each.as_tuple().exponent) for each in exact)])
    if abs(left - right) <= max([*allowed, 0 if len(exact) == 2 else Decimal(5).scaleb(-places - 1)]):
        return ""
    return "{:f} is not {:f}".format(
        *(each if each in exact else round(each, places + 2).normalize() for each in (left, right))
    )


def _needs_rounding(term: Term) -> bool:
    return (
        isinstance(term, Call)
        and term.name != "round"
        and (term.name in "*/" or any(map(_needs_rounding, term.arguments)))
    )


def _why_invalid(kind: str, code: str, country: str) -> str:
    # Imported here: few jobs need it.
    from stdnum import ean, iban, isbn, vatin
    from stdnum.exceptions import InvalidChecksum, ValidationError

    names_its_country = code.strip()[:2].isalpha()
    if kind == "vat" and not names_its_country and not country:
        return "the number names no country. Give one, as in vat(tax_id, DE)"
    try:
        {"iban": iban, "ean": ean, "isbn": isbn, "vat": vatin}[kind].validate(
            code if names_its_country else country + code
        )
    except InvalidChecksum:
        return "its check digits are wrong"
    except ValidationError:
        return f"it is no {kind.upper()} number"
    return ""


def _find(data: Any, path: Path, row: Row) -> tuple[str, Any]:
    """The pointer and the value, which is None if it is absent."""
    indexes, pointer = iter(row), ""
    for step in path:
        key = next(indexes) if step is None else step
        has_it = isinstance(data, list) if isinstance(key, int) else isinstance(data, dict) and key in data
        data, pointer = data[key] if has_it else None, child_pointer(pointer, key)
    return pointer, data


def _rows(data: Any, path: Path, outer: Row) -> Iterator[Row]:
    """Every row of the lists along the path that begins with `outer`."""
    lists = [index for index, step in enumerate(path) if step is None]
    if len(outer) >= len(lists):
        yield outer
    elif isinstance(items := _find(data, path[: lists[len(outer)]], outer)[1], list):
        for index in range(len(items)):
            yield from _rows(data, path, (*outer, index))


@dataclass
class _Values:
    """Works out the terms of one row, and notes the values that they use."""

    data: Any
    decimal_comma: bool
    # Shared by all rows, so that a long list is added up once.
    sums: _Sums
    # Whether a list with no items counts as missing.
    needs_items: bool
    used: dict[str, Any] = field(default_factory=dict)

    def raw(self, path: Path, row: Row) -> Any:
        pointer, value = _find(self.data, path, row)
        if value is None or isinstance(value, bool | dict | list) or not str(value).strip():
            raise _Missing(pointer)
        self.used[pointer] = value
        return value

    def number(self, term: Term, row: Row) -> Decimal:
        if isinstance(term, Decimal):
            return term
        if isinstance(term, Field):
            value = self.raw(term.path, row)
            amount = (
                amount_of(normalised(value), decimal_comma=self.decimal_comma)
                if isinstance(value, str)
                else Decimal(str(value))
            )
            if amount is None:
                raise _Missing(_find(self.data, term.path, row)[0])
            return amount
        first, *others = term.arguments
        if term.name in OVER_A_LIST:
            return self._over_a_list(term, row)
        if term.name == "previous":
            return self._previous(first, others, row)
        if term.name == "or_zero":
            try:
                return self.number(first, row)
            except _Missing:
                return Decimal(0)
        numbers = [self.number(each, row) for each in term.arguments]
        if term.name == "round":
            return round(numbers[0], max(-20, min(20, int(numbers[1]))))
        return abs(numbers[0]) if term.name == "abs" else functools.reduce(_OPERATORS[term.name], numbers)

    def _over_a_list(self, term: Call, row: Row) -> Decimal:
        (each,), outer = term.arguments, row[: list_of(term).count(None)]
        if (term, outer) not in self.sums:
            own, (pointer, items) = replace(self, used={}), _find(self.data, list_of(each)[:-1], outer)
            rows = list(_rows(self.data, list_of(each), outer))
            try:
                if not isinstance(items, list) or (self.needs_items and not rows):
                    raise _Missing(pointer)
                if term.name == "sum":
                    self.sums[term, outer] = sum((own.number(each, inner) for inner in rows), Decimal(0)), own.used
                else:
                    in_order = rows if term.name == "first" else rows[::-1]
                    self.sums[term, outer] = own._first_given(each, in_order, pointer), own.used
            except _Missing as error:
                self.sums[term, outer] = error.args[0]
            except (ArithmeticError, _FirstRow):
                self.sums[term, outer] = pointer
        if isinstance(known := self.sums[term, outer], str):
            raise _Missing(known)
        total, used = known
        # A sum that many rows share would make each of them name all the others.
        self.used |= used if outer == row else {}
        return total

    def _first_given(self, term: Term, rows: Sequence[Row], pointer: str) -> Decimal:
        for row in rows:
            with contextlib.suppress(_Missing, _FirstRow):
                return self.number(term, row)
        raise _Missing(pointer)

    def _previous(self, term: Term, for_the_first: Sequence[Term], row: Row) -> Decimal:
        *outer, index = row[: list_of(term).count(None)]
        if not index and not for_the_first:
            raise _FirstRow
        return self.number(term, (*outer, index - 1)) if index else self.number(for_the_first[0], row)
