"""Arguments that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, get_args

from typer import Argument, Option

from faultbound.base.errors import InputError
from faultbound.io.options import Options

ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model file made by `fit`.")]
Logs = Annotated[list[str], Argument(metavar="LOG...", help="Logs, each a separate run. - is standard input.")]
Time = Annotated[str | None, Option("--time", metavar="COLUMN", help="The time column, if it is not found.")]
Label = Annotated[
    str | None,
    Option("--label", metavar="COLUMN|FILE", help="The column that marks faulty rows, or a file of labelled periods."),
]
Exclude = Annotated[
    list[str] | None, Option("--exclude", metavar="FROM..TO|FILE", help="A period to leave out, or a file of them.")
]
Between = Annotated[
    list[str] | None, Option("--between", metavar="FROM..TO|FILE", help="Use only this period, or those of a file.")
]
Healthy = Annotated[
    list[str] | None,
    Option("--healthy", metavar="LABEL", help="A label that means healthy, if not false, 0, normal or ok."),
]
History = Annotated[list[str] | None, Argument(metavar="[LOG...]", help="History, each log a separate run.")]
PlantFile = Annotated[Path | None, Option(metavar="FILE", help="A plant file with the equations.")]
Far = Annotated[str, Option(metavar="RATE", help="False alarms: a share of rows, or events as 1/week.")]
Confidence = Annotated[float, Option(help="How sure the fit must be that the rate holds.")]
Condition = Annotated[list[str] | None, Option(metavar="NAME", help="Explains others, and is never blamed.")]
Batch = Annotated[str | None, Option(metavar="COLUMN", help="A change in it starts a batch.")]
Ignore = Annotated[list[str] | None, Option(metavar="COLUMN", help="A column to leave out.")]
Running = Annotated[str | None, Option(metavar="EXPR", help="When the plant runs, as in 'AMP > 5'.")]
Report = Annotated[Path | None, Option("--report", metavar="REPORT.html", help="Also write a page with pictures.")]
Force = Annotated[bool, Option("--force", help="Replace files that are not earlier outputs of the same kind.")]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]


def reads_logs(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command each option of reading. It takes them as `**reading`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    for name, annotation in Options.__annotations__.items():
        kind, shown = get_args(annotation)
        option = Option(shown.flag or f"--{name.replace('_', '-')}", metavar=shown.value, help=shown.text)
        typed = Annotated[shown.typed or kind, option]  # type: ignore[valid-type]
        own.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=typed))

    @wraps(command)
    def call(**arguments: Any) -> None:
        command(**arguments)

    vars(call)["__signature__"] = inspect.Signature(own)
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in own}
    return call


def periods(exclude: list[str] | None, between: list[str] | None) -> dict[str, Any]:
    """As keywords. Each word is a period or a file of its own, never half of a pair."""
    from faultbound.io.period_lists import period_list

    given = {"exclude": exclude, "between": between}
    return {name: period_list(iter(words), name) for name, words in given.items() if words}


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
