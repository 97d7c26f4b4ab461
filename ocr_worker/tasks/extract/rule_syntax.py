"""A rule's text, such as "sum(items.amount) = net", parsed and checked against the schema. No rule is run as code."""

import ast
import difflib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from ocr_worker.errors import InvalidInput
from ocr_worker.tasks.extract.grammar import for_grammar
from ocr_worker.tasks.extract.schemas import template_of
from ocr_worker.wire import Json

# The way to a value. None stands for each item of a list.
Path = tuple[str | None, ...]
CHECK_DIGITS = ("iban", "ean", "isbn", "vat")
# With the numbers of arguments that each takes.
_FUNCTIONS = {"sum": (1,), "abs": (1,), "or_zero": (1,), "round": (2,), "previous": (1, 2)}
_OPERATORS: dict[type, str] = {ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/"}
_STEP = r"(?:[^\W\d]\w*|`[^`]+`)"
_TOKEN = re.compile(
    rf"\s*(?:(?P<number>\d+(?:\.\d+)?)|(?P<function>\w+)(?=\s*\()|(?P<field>{_STEP}(?:\.{_STEP})*)|(?P<sign>==?|[-+*/(),]))"
)
# As word processors and spreadsheets spell them.
_PLAIN_SIGNS = str.maketrans("−–×÷", "--*/")
_MOST_RULES, _LONGEST_RULE = 100, 400
_EXAMPLE = 'Write a rule as "net + vat = total" or "iban(account)".'


@dataclass(frozen=True)
class Field:
    path: Path


@dataclass(frozen=True)
class Call:
    # An operator, a function, or "=".
    name: str
    arguments: tuple["Term", ...]


Term = Decimal | Field | Call


@dataclass(frozen=True)
class Rule:
    text: str
    term: Call
    # For "vat": the country of a number that does not name its own.
    country: str = ""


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
    if term.name in ("sum", "previous") and not list_of(term.arguments[0]):
        raise ValueError(f"{term.name}() needs a field of a list, such as items.amount.")
    return _up_to_last_list(lists[-1][:-1]) if term.name == "sum" else lists[-1]


def _up_to_last_list(path: Path) -> Path:
    return path[: len(path) - path[::-1].index(None)] if None in path else ()


class _Parser:
    """Python's parser gives the tree. It sees only signs, and a stand-in for each name and number."""

    def __init__(self, text: str, shape: Any) -> None:
        self._text, self._shape = text, shape
        self._tokens: list[re.Match[str]] = []

    def rule(self) -> Rule:
        try:
            tree = ast.parse(" ".join(self._stand_ins()), mode="eval").body
        except SyntaxError:
            raise ValueError(f"a sign or a bracket is missing or out of place. {_EXAMPLE}") from None
        if isinstance(tree, ast.Compare) and len(tree.comparators) == 1:
            term = Call("=", (self._term(tree.left), self._term(tree.comparators[0])))
            list_of(term)
            if not any(each["field"] for each in self._tokens):
                raise ValueError("no field is named.")
            return Rule(self._text, term)
        if not isinstance(tree, ast.Call) or (name := self._spelling(tree.func).lower()) not in CHECK_DIGITS:
            raise ValueError(f'there must be one "=". {_EXAMPLE}')
        if not 0 < len(tree.args) <= 1 + (name == "vat") or not isinstance(field := self._term(tree.args[0]), Field):
            raise ValueError(f"{name}() takes one field.")
        country = "".join(map(self._spelling, tree.args[1:])).upper()
        if tree.args[1:] and not re.fullmatch("[A-Z]{2}", country):
            raise ValueError("a country has two letters, as in vat(tax_id, DE).")
        return Rule(self._text, Call(name, (field,)), country)

    def _stand_ins(self) -> Iterator[str]:
        text, position = self._text.translate(_PLAIN_SIGNS).rstrip(), 0
        if len(text) > _LONGEST_RULE:
            raise ValueError(f"there are over {_LONGEST_RULE} characters.")
        while position < len(text):
            if not (token := _TOKEN.match(text, position)):
                raise ValueError(f"{text[position:].strip()[0]!r} has no meaning. {_EXAMPLE}")
            self._tokens.append(token)
            position = token.end()
            yield "==" if token["sign"] == "=" else token["sign"] or f"_{len(self._tokens) - 1}"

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
