"""Verdicts and events as the tables that users see."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats, Records
from faultbound.io.stamps import times_of
from faultbound.io.table import Table, folded
from faultbound.preprocess.schema import Signal
from faultbound.runtime.events import KINDS, LOST
from faultbound.runtime.verdicts import ALARM, BLAME, DETAILS, FAULT, SCORE, STATUS, STATUSES
from faultbound.storage.model import Model


def rows_frame(model: Model, table: Table, verdicts: Floats, first_row: int = 0) -> pl.DataFrame:
    when = (
        table.frame[table.time].alias("time") if table.time else pl.Series("row", first_row + np.arange(len(verdicts)))
    )
    columns = [
        when,
        pl.Series("score", verdicts[:, SCORE], nan_to_null=True),
        pl.Series("limit", np.full(len(verdicts), model.card.limit)),
        pl.Series("alarm", verdicts[:, STATUS] == ALARM),
        _named("status", STATUSES, verdicts[:, STATUS]),
        _named("blame", model.causes, verdicts[:, BLAME]),
    ]
    if model.method.faults:
        columns.append(_named("fault", model.method.faults, verdicts[:, FAULT]))
    if batch := model.card.job.log.batch:
        columns += [column.alias("batch") for column in table.frame if folded(column.name) == folded(batch)][:1]
    details = enumerate(model.method.details, DETAILS)
    return pl.DataFrame([*columns, *(pl.Series(name, verdicts[:, k], nan_to_null=True) for k, name in details)])


def events_frame(model: Model, events: Records, time: pl.DataType | None) -> pl.DataFrame:
    """`time` is the kind of the log's time column. Without one, events start and end at row numbers."""
    ends = [("start", "first"), ("end", "last")]
    names, figures = list(model.causes), ["expected", "actual", *(["low", "high"] if model.method.suspects else [])]
    # A loss without a cause is that of the `running` condition.
    is_unsure = (events["kind"] == LOST) & (events["blame"] < 0)
    switches = ", ".join(condition.names) if (condition := model.card.job.log.condition) else ""
    also = [also_named(names, *parts) for parts in zip(events["also"].tolist(), events["others"].tolist(), strict=True)]
    readings = {name: events[name].copy() for name in figures}
    for j, signal in enumerate(model.card.job.log.logged):
        for values in readings.values() if signal.kind == "angle" else ():
            values[events["blame"] == j] = within_turn(signal, values[events["blame"] == j])
    return pl.DataFrame(
        [
            *(
                pl.Series(end, events[row].copy()) if time is None else times_of(events[end], time).alias(end)
                for end, row in ends
            ),
            pl.Series("rows", events["last"] - events["first"] + 1),
            _named("kind", KINDS, events["kind"]),
            pl.Series("peak_score", events["peak"].copy(), nan_to_null=True),
            _named("blame", [*names, switches], np.where(is_unsure, len(names), events["blame"])),
            *(pl.Series(name, values, nan_to_null=True) for name, values in readings.items()),
            _named("unit", model.causes.values(), events["blame"]),
            pl.Series("also", also, dtype=pl.String),
            _named("fault", model.method.faults, events["fault"]),
            *([_named("seen_by", model.method.views, events["seen_by"])] if model.method.views else []),
        ]
    )


def turn_of(signal: Signal) -> float | None:
    """Angles are unwrapped inside. They are shown in the turn that their centre lies in, which starts here."""
    return None if signal.kind != "angle" else -180 if signal.centre < 0 and not signal.source else 0


def within_turn(signal: Signal, values: Floats) -> Floats:
    if (lowest := turn_of(signal)) is None:
        return values
    # A reading that is further out is no angle, and was not unwrapped.
    return np.where(abs(values) <= 900, (values - lowest) % 360 + lowest, values)


def also_named(names: list[str], also: list[int], others: int) -> str:
    return ", ".join(names[cause] for cause in also if cause >= 0) + f" and {others:,} more" * bool(others)


def time_kind(table: Table) -> pl.DataType | None:
    return None if table.time is None else table.frame[table.time].dtype


def as_pandas(frame: pl.DataFrame, index: Any = None) -> Any:
    """Through NumPy, so that PyArrow is not needed."""
    import pandas

    converted = pandas.DataFrame({column.name: column.to_numpy() for column in frame})
    for column in frame:
        if isinstance(column.dtype, pl.Datetime) and column.dtype.time_zone:
            converted[column.name] = converted[column.name].dt.tz_localize("UTC").dt.tz_convert(column.dtype.time_zone)
    return converted if index is None else converted.set_axis(index)


def _named(column: str, names: Iterable[str], indices: Records) -> pl.Series:
    return pl.Series(column, ["", *names]).gather(indices.astype(np.int64) + 1)
