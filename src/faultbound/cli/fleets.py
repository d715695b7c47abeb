"""What `fit` and `detect` share when they run over a fleet."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from faultbound.base.errors import InputError, listed
from faultbound.cli.terminal import show, show_events, tell

if TYPE_CHECKING:
    from faultbound.fleet.fleets import Fleet

By = Annotated[str | None, Option("--by", metavar="COLUMN", help="A fleet in one table: the column of assets' names.")]
Workers = Annotated[int | None, Option("--workers", min=1, help="A fleet's local processes (one for each core).")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="ADDRESS", help="Run a fleet on this Dask cluster.")]


def fleet_in(
    logs: Sequence[str], by: str | None, workers: int | None, scheduler: str | None, report: Path | None = None
) -> str | None:
    """The fleet's data, if a fleet is what was asked for."""
    if by is None and workers is None and scheduler is None and not any(Path(log).is_dir() for log in logs):
        return None
    if len(logs) != 1:
        raise InputError("A fleet is one folder of assets, or one log or folder with --by.")
    if report:
        raise InputError(
            "The report of a fit is for one asset, not a fleet. Run the command on that asset's own log to get one."
        )
    return logs[0]


def report_fleet(fleet: "Fleet") -> None:
    """Bad assets make the exit code 2, once all else is written."""
    tell(*(f"{name}: {note}" for name, outcome in fleet.outcomes.items() for note in outcome.notes))
    show(fleet)
    show_events(fleet.events)
    if fleet.report:
        tell(f"Wrote {fleet.report}.")
    if fleet.failed:
        tell(*(f"{name or '(no name)'} failed. {reason}" for name, reason in fleet.failed.items()))
        raise InputError(f"Could not do {listed(fleet.failed)}. The other assets are done.")
