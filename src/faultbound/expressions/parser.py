"""Turn the text of a formula into a tree. Python's parser reads it; only listed operations get through."""

import ast
import math
import re
import warnings
from collections.abc import Mapping
from functools import reduce
from itertools import pairwise

from faultbound.base.errors import InputError, suggestion
from faultbound.expressions.tree import GIVEN, Call, Name, Node, Text

MOST_CHARACTERS = 4000
MOST_DEPTH = 120
MOST_OPERATIONS = 4000

_OPERATORS: dict[type, str] = {
    ast.Add: "add", ast.Sub: "subtract", ast.Mult: "multiply", ast.Div: "divide", ast.Pow: "power",
    ast.Mod: "mod", ast.USub: "negative", ast.UAdd: "positive", ast.Not: "logical_not",
    ast.And: "logical_and", ast.Or: "logical_or", ast.Lt: "less", ast.LtE: "less_equal", ast.Gt: "greater",
    ast.GtE: "greater_equal", ast.Eq: "equal", ast.NotEq: "not_equal",
}  # fmt: skip
_PLAIN = "abs sign sqrt cbrt exp expm1 log log2 log10 log1p sin cos tan sinh cosh tanh floor ceil"
# The name that users write: the operation, and how many arguments it takes (0 for two or more).
FUNCTIONS = {
    **{name: (name, 1) for name in _PLAIN.split()},
    **{start + name: ("arc" + name, 1) for name in ("sin", "cos", "tan") for start in ("a", "arc")},
    "ln": ("log", 1), "atan2": ("arctan2", 2), "hypot": ("hypot", 2), "pow": ("power", 2),
    "min": ("minimum", 0), "max": ("maximum", 0), "clip": ("clip", 3), "where": ("where", 3),
}  # fmt: skip
GRAMMAR = {"if", "else", "and", "or", "not"}
_TOKEN = re.compile(r"""`([^`]*)`|"([^"]*)"|'([^']*)'|(?<![\w.])([^\W\d]\w*)|(\^)|(#)""")


def parse(text: str, given: Mapping[str, int] | None = None) -> Node:
    """Backticks quote a name that is no identifier. `^` is a power. `given` are further functions, each with its
    number of arguments."""
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"the expression has over {MOST_CHARACTERS} characters. Split it into terms.")
    reader = _Reader(FUNCTIONS | {name: (GIVEN + name, count) for name, count in (given or {}).items()})
    try:
        with warnings.catch_warnings(action="ignore"):
            syntax = ast.parse(" ".join(_TOKEN.sub(reader.stand_in, text).split()), mode="eval")
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        hint = "Compare with ==." if re.search(r"(?<![=<>!])=(?!=)", text) else "Check its brackets and operators."
        raise InputError(f"cannot read {text[:80]!r}. {hint}") from None
    try:
        return reader.node(syntax.body, 0)
    except InputError as error:
        raise InputError(f"in {text[:80]!r}, {error}") from None


class _Reader:
    def __init__(self, functions: Mapping[str, tuple[str, int]]) -> None:
        self.functions = functions
        self.leaves: dict[str, Name | Text] = {}
        self.operations = 0

    def stand_in(self, match: re.Match[str]) -> str:
        """Hide users' words from Python's parser, so that `lambda` and `FT-101.PV` can be names."""
        quoted, double, single, word, caret, comment = match.groups()
        if caret or comment:
            return "**" if caret else "?"
        if word in GRAMMAR:
            return match[0]
        key = f"n{len(self.leaves)}"
        self.leaves[key] = Name(word or quoted) if word or quoted else Text(double or single or "")
        return f" {key} "

    def node(self, syntax: ast.expr, depth: int) -> Node:
        self.operations += 1
        if depth > MOST_DEPTH or self.operations > MOST_OPERATIONS:
            raise InputError(f"operations nest over {MOST_DEPTH} deep or are too many. Split it into terms.")

        def call(operation: str, *arguments: ast.expr) -> Call:
            return Call(operation, tuple(self.node(argument, depth + 1) for argument in arguments))

        def chain(operation: str, arguments: list[ast.expr]) -> Node:
            nodes = [self.node(argument, depth + len(arguments)) for argument in arguments]
            return reduce(lambda left, right: Call(operation, (left, right)), nodes)

        match syntax:
            case ast.Constant(value=int() | float() as number) if abs(number) < 1e308 and math.isfinite(number):
                return float(number)
            case ast.Name(id=key) if key in self.leaves:
                return self.leaves[key]
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return call(_OPERATORS[type(operator)], left, right)
            case ast.UnaryOp(unary, operand) if type(unary) in _OPERATORS:
                return call(_OPERATORS[type(unary)], operand)
            case ast.BoolOp(logical, values):
                return chain(_OPERATORS[type(logical)], values)
            case ast.Compare(first, tests, rest) if len(tests) > 1:
                pairs = zip(pairwise([first, *rest]), tests, strict=True)
                return chain("logical_and", [ast.Compare(left, [test], [right]) for (left, right), test in pairs])
            case ast.Compare(first, [test], [second]) if type(test) in _OPERATORS:
                return call(_OPERATORS[type(test)], first, second)
            case ast.IfExp(condition, then, otherwise):
                return call("where", condition, then, otherwise)
            case ast.Call(ast.Name(id=key), arguments, []) if key in self.leaves:
                operation, count = _function(self.functions, self.leaves[key][0], len(arguments))
                return call(operation, *arguments) if count else chain(operation, arguments)
        raise InputError(
            "an operation is not allowed. Use numbers, names, + - * / ** %, comparisons, and, or, not, "
            "`a if condition else b`, and functions such as sqrt."
        )


def _function(functions: Mapping[str, tuple[str, int]], name: str, given: int) -> tuple[str, int]:
    if name not in functions:
        raise InputError(f"the function {name!r} is not allowed. {suggestion(name, functions)}")
    operation, count = functions[name]
    if given != count if count else given < 2:
        raise InputError(f"{name} takes {count or 'two or more'} argument(s), not {given}.")
    return operation, count
