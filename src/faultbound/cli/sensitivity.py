"""`faultbound sensitivity`."""

from typing import Annotated, Any

from typer import Argument

from faultbound.cli.arguments import ModelFile, reads_logs
from faultbound.cli.terminal import show_table

_LOGS = "Healthy logs, whose operating points are used."


@reads_logs
def sensitivity(
    model: ModelFile,
    logs: Annotated[list[str] | None, Argument(metavar="[LOG...]", help=_LOGS)] = None,
    **reading: Any,
) -> None:
    """Show the smallest fault of each sensor, actuator and parameter that would raise an event."""
    import polars as pl

    from faultbound.charts.words import number
    from faultbound.detector.detector import load

    table = load(model).sensitivity(logs or None, **reading)
    sizes = [number(size) if size < float("inf") else "none" for size in table["smallest"]]
    show_table(table.with_columns(smallest=pl.Series(sizes, dtype=pl.String)), most=table.height)
