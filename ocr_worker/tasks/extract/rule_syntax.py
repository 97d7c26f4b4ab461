"""A rule's text, such as "sum(items.amount) = net", parsed and checked against the schema. No rule is run as code."""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.tasks.extract.field_facts import Path
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.schemas import template_of
from ocr_worker.wire import Json

CHECK_DIGITS = ("iban", "ean", "isbn", "vat")
# With the numbers of arguments that each takes.
_FUNCTIONS = {"sum": (1,), "abs": (1,), "or_zero": (1,), "round": (2,), "previous": (1, 2), "first": (1,), "last": (1,)}
# These make one value of a list.
OVER_A_LIST = ("sum", "first", "last")
# They are words of the rule only after a value, so a field may have such a name.
_WORDS = {"or": "or", "within": "<"}
_NAME_AND_CONDITION = re.compile(r"(?:(?P<name>[^:`]+):)?(?P<rule>.*?)(?P<if_given>\sif\s+given)?\s*", re.DOTALL)
_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_STEP = r"(?:[^\W\d]\w*|`[^`]+`)"
_TOKEN = re.compile(
    rf"\s*(?:(?P<number>\d+(?:\.\d+)?)|(?P<function>\w+)(?=\s*\()|(?P<field>{_STEP}(?:\.{_STEP})*)|(?P<sign>==?|[-+*/(),]))"
)
# As word processors and spreadsheets spell them.
_PLAIN_SIGNS = str.maketrans("−–×÷", "--*/")
_MOST_RULES, _LONGEST_RULE = 100, 1000
_EXAMPLE = 'Write a rule as "net + vat = total" or "iban(account)".'


@dataclass(frozen=True)
class Field:
    path: Path


@dataclass(frozen=True)
class Call:
    # An operator, a function, "or", or "=". The third argument of "=", if any, is by how much its sides may differ.
    name: str
    arguments: tuple["Term", ...]


Term = Decimal | Field | Call


@dataclass(frozen=True)
class Rule:
    text: str
    term: Call
    # For "vat": the country of a number that does not name its own.
    country: str = ""
    # What messages call it.
    name: str = ""
    # It is passed over wherever one of its values is missing.
    is_optional: bool = False


def read_rules(texts: Sequence[str], schema: Json) -> list[Rule]:
    if len(texts) > _MOST_RULES:
        raise InvalidInput(f'"checks" may have up to {_MOST_RULES} rules.')
    shape, rules = template_of(for_grammar(schema)), []
    for text in texts:
        try:
            rules.append(_Parser(text, shape).rule())
        except ValueError as error:
            raise InvalidInput(f'"checks": in {text[:80]!r}, {error}') from None
    return rules


def list_of(term: Term) -> Path:
    """The list for each of whose items the term has a value. Empty if it has only one value."""
    if isinstance(term, Decimal):
        return ()
    if isinstance(term, Field):
        return _up_to_last_list(term.path)
    lists = sorted(map(list_of, term.arguments), key=len)
    if any(lists[-1][: len(each)] != each for each in lists):
        raise ValueError("two different lists stand side by side. Put one of them in sum().")
    if term.name in (*OVER_A_LIST, "previous") and not list_of(term.arguments[0]):
        raise ValueError(f"{term.name}() needs a field of a list, such as items.amount.")
    return _up_to_last_list(lists[-1][:-1]) if term.name in OVER_A_LIST else lists[-1]


def _up_to_last_list(path: Path) -> Path:
    return path[: len(path) - path[::-1].index(None)] if None in path else ()


class _Parser:
    """Python's parser gives the tree. It sees only signs, and a stand-in for each name and number."""

    def __init__(self, text: str, shape: Any) -> None:
        self._text, self._shape, self._country = text, shape, ""
        self._tokens: list[re.Match[str]] = []

    def rule(self) -> Rule:
        if len(self._text) > _LONGEST_RULE:
            raise ValueError(f"there are over {_LONGEST_RULE} characters.")
        parts = _NAME_AND_CONDITION.fullmatch(self._text)
        assert parts
        try:
            tree = ast.parse(" ".join(self._stand_ins(parts["rule"])), mode="eval").body
        except SyntaxError:
            raise ValueError(f"a sign or a bracket is missing or out of place. {_EXAMPLE}") from None
        list_of(
            term := Call("or", tuple(map(self._condition, tree.values if isinstance(tree, ast.BoolOp) else [tree])))
        )
        if not any(each["field"] for each in self._tokens):
            raise ValueError("no field is named.")
        name = f'"{parts["name"].strip()}"' if parts["name"] else self._text
        return Rule(self._text, term, self._country, name, bool(parts["if_given"]))

    def _condition(self, tree: ast.expr) -> Call:
        if isinstance(tree, ast.Compare) and list(map(type, tree.ops)) in ([ast.Eq], [ast.Eq, ast.Lt]):
            return Call("=", tuple(map(self._term, (tree.left, *tree.comparators))))
        if not isinstance(tree, ast.Call) or (name := self._spelling(tree.func).lower()) not in (*CHECK_DIGITS, "has"):
            raise ValueError(f'there must be one "=". {_EXAMPLE}')
        if not 0 < len(tree.args) <= 1 + (name == "vat") or not isinstance(field := self._term(tree.args[0]), Field):
            raise ValueError(f"{name}() takes one field.")
        self._country = "".join(map(self._spelling, tree.args[1:])).upper() or self._country
        if tree.args[1:] and not re.fullmatch("[A-Z]{2}", self._spelling(tree.args[1]).upper()):
            raise ValueError("a country has two letters, as in vat(tax_id, DE).")
        return Call(name, (field,))

    def _stand_ins(self, rule: str) -> Iterator[str]:
        text, position, follows_a_value = rule.translate(_PLAIN_SIGNS).rstrip(), 0, False
        while position < len(text):
            if not (token := _TOKEN.match(text, position)):
                raise ValueError(f"{text[position:].strip()[0]!r} has no meaning. {_EXAMPLE}")
            position, sign = token.end(), (follows_a_value and _WORDS.get(token[0].strip())) or token["sign"]
            follows_a_value = sign in (None, ")")
            self._tokens += [] if sign else [token]
            yield "==" if sign == "=" else sign or f"_{len(self._tokens) - 1}"

    def _spelling(self, node: ast.expr) -> str:
        return self._tokens[int(node.id[1:])][0].strip() if isinstance(node, ast.Name) else ""

    def _term(self, node: ast.expr) -> Term:
        match node:
            case ast.Name(stand_in):
                token = self._tokens[int(stand_in[1:])]
                return Decimal(token["number"]) if token["number"] else Field(self._path(token[0].strip()))
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return Call(_OPERATORS[type(operator)], (self._term(left), self._term(right)))
            case ast.UnaryOp(operator, operand):
                return Call("-" if isinstance(operator, ast.USub) else "+", (Decimal(0), self._term(operand)))
            case ast.Call(function, arguments, []):
                if (name := self._spelling(function).lower()) not in _FUNCTIONS:
                    raise ValueError(f"{name}() cannot stand here. The functions are {', '.join(_FUNCTIONS)}.")
                if len(arguments) not in _FUNCTIONS[name]:
                    raise ValueError(f"{name}() takes {' or '.join(map(str, _FUNCTIONS[name]))} arguments.")
                return Call(name, tuple(map(self._term, arguments)))
        raise ValueError(f"a comma or a sign is out of place. A decimal mark is a dot. {_EXAMPLE}")

    def _path(self, spelled: str) -> Path:
        path: list[str | None] = []
        shape = self._shape
        for name in (*(each.strip("`") for each in re.findall(_STEP, spelled)), None):
            while isinstance(shape, list):
                path.append(None)
                shape = shape[0]
            if name is not None:
                if name not in (known := list(shape) if isinstance(shape, dict) else []):
                    nearest = "".join(
                        f" The nearest is {each!r}." for each in difflib.get_close_matches(name, known, 1, 0)
                    )
                    raise ValueError(f"the schema has no field {spelled!r}.{nearest}")
                path.append(name)
                shape = shape[name]
        if isinstance(shape, dict):
            raise ValueError(f"{spelled!r} is no single value. Name one of its fields.")
        return tuple(path)
