"""Hold the public functions' arguments to their annotations, so that a slip is named where it is made."""

import inspect
import os
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import wraps
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Any, ParamSpec, TypeVar, Union, get_args, get_origin

from faultbound.base.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")

_WORDS: dict[Any, str] = {
    str: "text", int: "a whole number", float: "a number", os.PathLike: "a path", Sequence: "a list of text",
    Mapping: "a dictionary", NoneType: "None",
}  # fmt: skip
# NumPy's numbers count as numbers, and a set or a pandas index as a list.
_WIDER: dict[Any, type] = {int: Integral, float: Real, Sequence: Collection}
# Null, and the surrogates that do not stand for a byte of a file's name.
_NO_CHARACTER = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Refuse an argument of the wrong kind. Where the default is an empty list, None means the same."""
    signature = inspect.signature(function)

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        given = signature.bind(*arguments, **keywords)
        for name, value in given.arguments.items():
            hint, default = signature.parameters[name].annotation, signature.parameters[name].default
            choices = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
            if isinstance(value, str) and _NO_CHARACTER.search(value):
                raise InputError(f"{name} holds a character that no name can: {value[:60]!r}. Check its backslashes.")
            if value is None and default == ():
                given.arguments[name] = ()
            elif not any(_fits(value, choice) for choice in choices):
                kinds = (get_origin(choice) or choice for choice in choices)
                wanted = " or ".join(_WORDS.get(kind) or f"a {kind.__name__}" for kind in kinds)
                raise InputError(f"{name} must be {wanted}, not {repr(value)[:60]}.")
        return function(*given.args, **given.kwargs)

    return call


def _fits(value: object, hint: Any) -> bool:
    kind = get_origin(hint) or hint
    if kind in (Any, inspect.Parameter.empty):
        return True
    if not isinstance(value, _WIDER.get(kind, kind)) or (isinstance(value, bool) and kind in (int, float)):
        return False
    return kind is not Sequence or (isinstance(value, Collection) and all(isinstance(part, str) for part in value))
