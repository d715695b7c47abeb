"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from faultbound.base.errors import InputError

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file made by `fit`.")]
Logs = Annotated[list[Path], Argument(metavar="LOG...", help="Logs, each a separate run.")]
Time = Annotated[str | None, Option("--time", metavar="COLUMN", help="The time column, if it is not found.")]
Label = Annotated[str | None, Option("--label", metavar="COLUMN", help="The column that marks faulty rows.")]
Healthy = Annotated[
    list[str] | None,
    Option("--healthy", metavar="LABEL", help="A label that means healthy, if not false, 0, normal or ok."),
]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]


def settings(pairs: list[str] | None, flag: str) -> dict[str, Any]:
    """NAME=VALUE pairs. A value is JSON where it can be, else text."""
    import json

    found = {}
    for pair in pairs or []:
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"Write {flag} as NAME=VALUE, not {pair!r}.")
        try:
            found[name.strip()] = json.loads(value)
        except (ValueError, RecursionError):
            found[name.strip()] = value
    return found
