"""`fit_fleet` and `detect_fleet`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from faultbound.base.errors import InputError, require
from faultbound.base.outputs import EVENTS, PathLike, check_outputs, whole_file
from faultbound.detector.plant import Plant
from faultbound.fleet.assets import Source, file_stems
from faultbound.fleet.jobs import OVERVIEW, Detecting, Fitting, Job, Outcome
from faultbound.io.csv_output import write_csv
from faultbound.io.period_lists import with_period_lists
from faultbound.io.table import Reading
from faultbound.report.fleet_page import Entry, fleet_page
from faultbound.report.html import html_of
from faultbound.runtime.run import summary


@dataclass(frozen=True, repr=False)
class Fleet:
    """What became of each asset, in the order of their names."""

    outcomes: Mapping[str, Outcome]
    report: Path | None = None  # the overview page

    @property
    def failed(self) -> dict[str, str]:
        """The reason for each asset that could not be done."""
        return {name: outcome.error for name, outcome in self.outcomes.items() if outcome.error}

    @cached_property
    def assets(self) -> pl.DataFrame:
        """One row for each asset. A fit leaves the counts empty."""
        kinds = dict.fromkeys(["asset", "error", "file", "notes"], pl.String())
        counts = dict.fromkeys(["rows", "alarms", "events"], pl.Int64())
        rows = [
            (name, done.error, str(done.file or ""), "\n".join(done.notes))
            + (
                (None,) * 3
                if done.events is None
                else (done.statuses.total(), done.statuses["alarm"], len(done.events))
            )
            for name, done in self.outcomes.items()
        ]
        return pl.DataFrame(rows, [*kinds.items(), *counts.items()], orient="row")

    @cached_property
    def events(self) -> pl.DataFrame:
        """Every asset's events, with its name first. Times of different kinds become text."""
        found = {name: done.events for name, done in self.outcomes.items() if done.events is not None}
        frames = [frame.select(pl.repeat(name, len(frame)).alias("asset"), pl.all()) for name, frame in found.items()]
        frames = [frame for frame in frames if len(frame)] or frames[:1] or [pl.DataFrame(schema={"asset": pl.String})]
        clocks = {frame.schema.get("start") for frame in frames}
        if len(clocks) > 1 and any(isinstance(clock, pl.Datetime) for clock in clocks):
            has_zones = all(getattr(clock, "time_zone", None) for clock in clocks)
            ends = pl.col("start", "end")
            alike = ends.dt.convert_time_zone("UTC") if has_zones else ends.cast(pl.String)
            frames = [frame.with_columns(alike) for frame in frames]
        return pl.concat(frames, how="diagonal_relaxed")

    def __str__(self) -> str:
        done = f"{len(self.outcomes) - len(self.failed):,} of {len(self.outcomes):,} assets"
        if all(outcome.events is None for outcome in self.outcomes.values()):
            return f"{done} fitted"
        statuses: Counter[str] = sum((outcome.statuses for outcome in self.outcomes.values()), Counter())
        return f"{done} judged: {summary(statuses, len(self.events))}"

    def __repr__(self) -> str:
        return f"<Fleet: {self}>"


def fit_fleet(
    data: PathLike,
    models: PathLike,
    *,
    by: str | None = None,
    workers: int | None = None,
    scheduler: Any = None,
    force: bool = False,
    plant: Plant | PathLike | None = None,
    **options: Any,
) -> Fleet:
    """Fit one detector for each asset. A bad asset is listed in `.failed`, and the rest finish.

    Args:
        data: A folder in which each file, or each subfolder of runs, is an asset. With `by`, a log of any
            format, a folder of such logs, or a database.
        models: The folder that gets ASSET.fb for each.
        by: The column that names the asset in each row.
        workers: How many local processes to start. By default, one for each core.
        scheduler: A Dask scheduler's address, or a Dask `Client`, to use instead.
        force: Replace files in that folder that are not models.
        plant: Equations that all the assets share.
        **options: Those of `fit`.
    """
    equations = plant if isinstance(plant, Plant | None) else Plant.load(plant)
    options = with_period_lists(options)
    keys = equations.model_dump(mode="json") if equations else None
    job = Fitting(Source.of(data, by), Path(models).absolute(), force, keys, options)
    return _run(job, scheduler, workers)


def detect_fleet(
    models: PathLike,
    data: PathLike,
    *,
    by: str | None = None,
    rows: PathLike | None = None,
    events: PathLike | None = None,
    report: PathLike | None = None,
    state: PathLike | None = None,
    expected: bool = False,
    workers: int | None = None,
    scheduler: Any = None,
    force: bool = False,
    **reading: Any,
) -> Fleet:
    """Judge each asset's logs. `data`, `by`, `workers` and `scheduler` are as for `fit_fleet`.

    Args:
        models: The folder from `fit_fleet`, or one model file for all the assets.
        rows: A folder that gets ASSET.csv, the rows file, for each.
        events: A CSV file for the fleet's events. It is written on this machine.
        report: A folder that gets the overview, index.html, and a page for each asset.
        state: A folder with ASSET.state for each, from which its logs carry on.
        expected: Add each signal's expected value to the rows files.
        force: Replace files that are not earlier outputs of their kind.
        **reading: The options of `read`, such as `time`, and `exclude` and `between`.
    """
    Reading().updated(**{name: value for name, value in reading.items() if name not in ("exclude", "between")})
    reading = with_period_lists(reading)
    source = Source.of(data, by)
    table = None if events is None else Path(events).resolve()
    if table and table.is_relative_to(source.path.resolve()):
        raise InputError(f"{events} would be written among the logs. Choose a place outside them.")
    check_outputs([(events, EVENTS)], [models, data], force)
    files, pages, states = (None if folder is None else Path(folder).absolute() for folder in (rows, report, state))
    job = Detecting(source, files, force, Path(models).absolute(), reading, pages, states, expected)
    fleet = _run(job, scheduler, workers, table)
    if table:
        with whole_file(table) as file:
            write_csv(fleet.events, file)
    return fleet


def _run(job: Job, scheduler: Any, workers: int | None, table: Path | None = None) -> Fleet:
    if workers is not None and (scheduler is not None or not isinstance(workers, int) or workers < 1):
        raise InputError("workers (--workers) is a number of local processes, from 1. Leave it out with a scheduler.")
    require("fleet", "A fleet", "distributed", "cryptography")
    from faultbound.fleet.cluster import prepared, run_all

    with prepared(job, scheduler, workers) as (client, assets):
        if table and job.output and job.output.is_dir():
            stems = file_stems([asset.name for asset in assets]).values()
            check_outputs([(table, EVENTS)], map(job.file_for, stems), job.force)
        fleet = Fleet(run_all(client, job, assets))
        if isinstance(job, Detecting) and job.report:  # even if all failed: the last one would pass for today's
            entries = [
                Entry(name, done.error, done.health, done.page.relative_to(job.report).as_posix() if done.page else "")
                for name, done in fleet.outcomes.items()
            ]
            client.submit(job.write_overview, html_of(fleet_page(entries)), pure=False).result()
            fleet = replace(fleet, report=job.report / OVERVIEW)
        if len(fleet.failed) == len(assets):
            name, reason = list(fleet.failed.items())[-1]
            raise InputError(f"None of the {len(assets):,} assets could be done. {name}: {reason}")
        if unwritten := [
            name for name in fleet.failed if fleet.outcomes[name].events is None and not fleet.outcomes[name].file
        ]:
            client.submit(job.set_aside, unwritten, pure=False).result()
    return fleet
