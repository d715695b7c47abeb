"""Live use: one row in, one verdict out."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from operator import itemgetter
from typing import Any, Self

import numpy as np

from faultbound.base.errors import InputError, listed
from faultbound.base.outputs import PathLike
from faultbound.base.schemas import checked
from faultbound.io.cells import number_of_cell
from faultbound.io.stamps import seconds_of_cell
from faultbound.io.time_columns import EPOCH_RANGE
from faultbound.preprocess.steps import LATE, NO_CLOCK
from faultbound.runtime.intake import NO_KEY, Flaw, Intake, Keys, Row, find_keys
from faultbound.runtime.stream import Acceptance, Stream
from faultbound.runtime.verdicts import ALARM, BLAME, DETAILS, FAULT, NO_DATA, STATUS, STATUSES, WARMING_UP
from faultbound.storage.model import Model


class LateRowError(InputError):
    """A row is older than the one before it. The monitor is unchanged, and can go on."""


@dataclass(slots=True)
class Verdict:
    """One row's entries of a `Result`. What the method adds is in `details`, and is also an attribute."""

    alarm: bool
    score: float
    limit: float
    status: str
    blame: str
    fault: str
    details: dict[str, float]

    def __getattr__(self, name: str) -> float:
        if name == "details" or name not in self.details:
            raise AttributeError(f"A verdict has no field {name!r}")
        return self.details[name]


class Monitor:
    """Judges rows as they arrive, and gives the verdicts that `detect` gives for the same rows."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.stream = Stream(model, 1)
        self._schema = model.card.job.log
        self._cells, self._verdict = self.stream.stepper.cells[0], self.stream.verdicts[0]
        self._verdict[:] = np.nan
        self._verdict[[STATUS, BLAME, FAULT]] = WARMING_UP, -1, -1
        self._time = self.stream.stepper.rows["time"]
        self._blames, self._faults = [*model.causes, ""], [*model.method.faults, ""]
        self._limit, self._details = model.card.limit, model.method.details
        self._keys: Keys | None = None
        reading = self._schema.reading
        # A float below this is a time in seconds, and needs no reading.
        self._plain_below = EPOCH_RANGE[1] if reading.time_unit in (None, 1) and not reading.time_origin else -np.inf
        self._pick: Any = None
        self._intake = Intake(self.stream)

    def update(self, row: Any, time: Any = None) -> Verdict:
        """Judge one row: a mapping of signals, or their values in the order of the history's columns.

        The time may also be a key, or a pandas row's index. An absent key is a missing value, except in the first row.
        A model that was fitted with `resample` gives the verdict of the latest row of its grid.
        """
        try:
            self._cells[:] = self._pick(row)
            if time is None and (keys := self._keys) and keys.time is not NO_KEY:
                time = row[keys.time] if keys.clock is NO_KEY else keys.stamp_in(row)
        except (LookupError, TypeError, ValueError, OverflowError):
            stamp = self._load_carefully(row)
            time = stamp if time is None else time
        if time is None and type(row) is not dict:
            time = _index_of(row)
        seconds = NO_CLOCK if time is None else self._seconds(time)
        if self._intake.resamples and seconds != NO_CLOCK:
            for ready in self._intake.resampled([Row(self._cells.tolist(), seconds, time)], _refuse_late):
                self._cells[:] = ready.cells
                self._push(ready.seconds)
        else:
            self._push(seconds)
        numbers = self._verdict.tolist()
        status = int(numbers[1])
        if status == NO_DATA and self.stream.stepper.rows["step"][0] == LATE:
            raise LateRowError(f"The row at {time} is older than the one before it. Send rows in time order.")
        details = dict(zip(self._details, numbers[DETAILS:], strict=True)) if self._details else {}
        blame, fault = self._blames[int(numbers[2])], self._faults[int(numbers[3])]
        return Verdict(status == ALARM, numbers[0], self._limit, STATUSES[status], blame, fault, details)

    @checked
    def accept(self, signal: str | None = None) -> list[str]:
        """Say that a signal is right as it reads now; with no name, all that are in alarm or drifting.

        Its events end, it is watched from its new level, and the state records it. Returns the signals that it took.
        """
        return self.stream.accept(signal)

    @property
    def accepted(self) -> list[Acceptance]:
        """The latest acceptances, oldest first."""
        return self.stream.accepted

    @property
    def in_event(self) -> bool:
        """Whether an event is open. Unlike `alarm`, this follows the on- and off-delays."""
        return self.stream.in_event

    @checked
    def save(self, path: PathLike) -> None:
        """Write all that the monitor remembers, an open event included. The file is written whole or not at all."""
        self._intake.save(path)

    @checked
    def restore(self, path: PathLike) -> Self:
        """Carry on from a state that `save` or `faultbound watch` wrote with the same model."""
        self._intake.restore(path)
        return self

    def _seconds(self, time: Any) -> float:
        is_plain = type(time) is float and time < self._plain_below
        seconds = time if is_plain else seconds_of_cell(time, self._schema.reading)
        return seconds if abs(seconds) < np.inf else np.nan

    def _push(self, seconds: float) -> None:
        if self._intake.admit(seconds, self._cells):
            self.stream.start_afresh()
        self._time[0] = seconds
        if self._schema.running or self._schema.zone:
            self.stream.stepper.mark_running(1)
        self.stream.push_part(0, 1)
        self.stream.closed.clear()

    def _load_carefully(self, row: Any) -> Any:
        """Load a row with new keys, gaps or text, and return its time if it has one."""
        if not hasattr(row, "keys"):
            row = self._named(row)
        keys = self._keys
        if keys is None or any(key not in row for key in keys.columns):
            keys = self._learn_keys(row)
        mark, columns = self._schema.reading.decimal_mark, zip(keys.columns, self._schema.columns, strict=True)
        self._cells[:] = [number_of_cell(row.get(key), column.codes, mark) for key, column in columns]
        return keys.stamp_in(row)

    def _named(self, row: Any) -> Mapping[str, Any]:
        if hasattr(row, "_asdict"):
            return dict(row._asdict())
        for names in (self._schema.header, self._schema.names):
            if np.array(row, dtype=object).ndim == 1 and len(names) == len(row):
                return dict(zip(names, row, strict=True))
        raise InputError(f"A row must be a mapping, or a value for each of {listed(self._schema.names)}.")

    def _learn_keys(self, row: Mapping[Any, Any]) -> Keys:
        keys = find_keys(self._schema, list(row.keys()))
        if self._keys is None and keys.strangers and keys.absent:
            raise InputError(f"The first row {keys.complaint}")
        if self._keys and keys.time is NO_KEY:  # later rows may have their times again
            keys = keys._replace(time=self._keys.time, clock=self._keys.clock)
        self._keys, self._pick = keys, itemgetter(*keys.columns)
        return keys


def _refuse_late(flaw: Flaw, reason: str) -> None:
    if flaw == "late":
        raise LateRowError(f"{reason} Send rows in time order.")


def _index_of(row: Any) -> datetime | timedelta | None:
    """The time in the index of a row from pandas' `itertuples` or `iterrows`."""
    label = getattr(row, "Index" if isinstance(row, tuple) else "name", None)
    return label if isinstance(label, datetime | timedelta) else None
