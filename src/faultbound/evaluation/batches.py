"""Verdicts summed for each batch. A batch fails if it has the unbroken alarm that would open an event."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from faultbound.base.arrays import Flags, Floats
from faultbound.io.stamps import seconds_of
from faultbound.io.table import Table
from faultbound.io.timeline import time_order
from faultbound.numerics.spans import spans_of
from faultbound.runtime.verdicts import ALARM, BLAME, JUDGED, SCORE, STATUS
from faultbound.storage.model import Model


@dataclass
class Batch:
    """`streak` counts the rows in alarm at its end so far. It `is_faulty` if any row is labelled so."""

    name: str
    rows: int = 0
    judged: int = 0
    alarms: int = 0
    peak: float = np.nan
    streak: int = 0
    has_failed: bool = False
    is_faulty: bool = False
    blames: Counter[str] = field(default_factory=Counter)

    @property
    def status(self) -> str:
        return "alarm" if self.has_failed else "ok" if 2 * self.judged >= self.rows else "cannot-judge"

    @property
    def blame(self) -> str:
        return self.blames.most_common(1)[0][0] if self.has_failed and self.blames else ""


class Batches:
    """Call `add_rows` for each piece of a log, then `end_log`. A model without batches finds none."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self.found: list[Batch] = []
        self._open: Batch | None = None

    def add_rows(self, table: Table, verdicts: Floats, faulty: Flags | None = None) -> None:
        schema, causes = self._model.card.job.log, list(self._model.causes)
        if schema.batch is None or not len(verdicts):
            return
        order = time_order(seconds_of(table.frame[table.time])) if table.time else None
        order = np.arange(len(verdicts)) if order is None else order
        [column] = schema.named(table).columns([schema.batch])
        names = (column.fill_nan(None) if column.dtype.is_float() else column).cast(pl.String).gather(order)
        names = names.str.strip_suffix(".0") if column.dtype.is_float() else names.replace("", None)
        stop = 0
        for count, name in names.forward_fill().rle().struct.unnest().iter_rows():
            rows, stop = order[stop : stop + count], stop + count
            if self._open is None or name not in (None, self._open.name):
                self.found.append(Batch(name or ""))
            batch = self._open = self.found[-1]
            status = verdicts[rows, STATUS]
            streaks = spans_of(np.r_[np.ones(batch.streak, np.bool_), status == ALARM])
            batch.has_failed |= bool((np.diff(streaks) >= self._model.card.delays.on).any())
            batch.streak = int(np.diff(streaks[-1])[0]) if status[-1] == ALARM else 0
            batch.rows, batch.judged = batch.rows + count, batch.judged + int(np.isin(status, JUDGED).sum())
            batch.alarms += int(np.sum(status == ALARM))
            batch.peak = float(np.fmax.reduce(verdicts[rows, SCORE], initial=batch.peak))
            batch.is_faulty |= faulty is not None and bool(faulty[rows].any())
            batch.blames.update(causes[int(c)] for c in verdicts[rows[status == ALARM], BLAME] if c >= 0)

    def end_log(self) -> None:
        self._open = None

    def frame(self) -> pl.DataFrame:
        kinds = {"batch": pl.String, "status": pl.String, "blame": pl.String, "rows": pl.Int64, "alarms": pl.Int64}
        rows = [(b.name, b.status, b.blame, b.rows, b.alarms, b.peak) for b in self.found]
        return pl.DataFrame(rows, {**kinds, "peak_score": pl.Float64}, orient="row").fill_nan(None)

    def sentences(self, most: int = 10) -> list[str]:
        failed = [f"{b.name} ({b.blame})" if b.blame else b.name for b in self.found if b.has_failed]
        named = f": {', '.join(failed[:most])}" + f" and {len(failed) - most:,} more" * (len(failed) > most)
        unjudged = sum(batch.status == "cannot-judge" for batch in self.found)
        rest = f" {unjudged:,} could not be judged." * bool(unjudged)
        return [f"Batches in alarm: {len(failed):,} of {len(self.found):,}{named * bool(failed)}.{rest}"] * bool(
            self.found
        )
