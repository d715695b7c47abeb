"""Strict descriptions of what users and files hand us, with errors in plain words."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import wraps
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, validate_call

from faultbound.base.errors import InputError, suggestion


class Strict(BaseModel):
    """An immutable record that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Strict)
P = ParamSpec("P")
R = TypeVar("R")

# Null, and the surrogates that do not stand for a byte of a file's name.
_NO_CHARACTER = re.compile(r"[\x00\ud800-\udc7f\udd00-\udfff]")
_ARGUMENTS = ConfigDict(arbitrary_types_allowed=True, defer_build=True)


def _as_list(names: Any) -> Any:
    return [] if names is None else list(names) if isinstance(names, Iterable) and not isinstance(names, str) else names


# One name or several. A set, an array or a pandas index will do as a list.
Names: TypeAlias = Annotated[str | Sequence[str], BeforeValidator(_as_list)]


def checked(function: Callable[P, R]) -> Callable[P, R]:
    """Hold a public function's arguments to their annotations, so that a slip is named where it is made."""
    validating, names = validate_call(config=_ARGUMENTS)(function), function.__code__.co_varnames

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> R:
        for name, value in (*zip(names, arguments, strict=False), *keywords.items()):
            if isinstance(value, str) and _NO_CHARACTER.search(value):
                raise InputError(f"{name} holds a character that no name can: {value[:60]!r}. Check its backslashes.")
        try:
            return validating(*arguments, **keywords)
        except ValidationError as error:
            if error.title != function.__qualname__:
                raise
            fault = max(error.errors(), key=lambda fault: len(fault["loc"]))  # of a union's, the one that got farthest
            first, *inner = fault["loc"]
            is_whole = any(fault["input"] is given for given in (*arguments, *keywords.values()))
            key = f"[{inner[-1]!r}]" if inner and not is_whole else ""
            place = f"{dict[Any, str](enumerate(names)).get(first, first)}{key}"
            raise InputError(f"{place}={repr(fault['input'])[:60]} will not do. {fault['msg']}.") from None

    return call


def validated(kind: type[S], values: Any, place: str, noun: str = "key") -> S:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise InputError(f"{place}: {explain(error, kind, noun)}") from None


def explain(error: ValidationError, kind: type[Strict], noun: str = "key") -> str:
    """The most telling of the faults. A typo also causes a missing key, so unknown keys come first."""
    fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    path = [str(part) for part in fault["loc"]]
    key = ".".join(path)
    if fault["type"] == "extra_forbidden":
        return f"unknown {noun} {key!r}. {suggestion(path[-1], _keys_at(kind, path[:-1]))}"
    if fault["type"] == "missing":
        return f"the {noun} {key!r} is missing. Add it."
    message = fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "model_type":
        message = f"write a table such as {{ {next(iter(_keys_at(kind, path)), 'key')} = ... }}"
    return f"{key}: {message}" if key else message


def _keys_at(kind: Any, path: list[str]) -> Mapping[str, object]:
    if not (isinstance(kind, type) and issubclass(kind, Strict)):
        below = path[1:] if getattr(kind, "__origin__", None) in (dict, tuple) else path
        return next(filter(None, (_keys_at(part, below) for part in get_args(kind))), {})
    if not path:
        return kind.model_fields
    field = kind.model_fields.get(path[0])
    return _keys_at(field.annotation, path[1:]) if field else {}
