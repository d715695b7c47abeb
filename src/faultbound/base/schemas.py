"""Strict descriptions of what users and files hand us, with errors in plain words."""

from collections.abc import Mapping
from typing import Any, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, ValidationError

from faultbound.base.errors import InputError, suggestion


class Strict(BaseModel):
    """An immutable record that refuses unknown keys."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)


S = TypeVar("S", bound=Strict)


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
