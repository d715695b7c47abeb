"""What each signal should have read. Verdicts do not keep it, so it takes a stream of its own."""

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.io.table import Table
from faultbound.preprocess.steps import REPEATED, block_rows
from faultbound.runtime.frames import within_turn
from faultbound.runtime.stream import Stream
from faultbound.storage.model import Model


class ExpectingStream(Stream):
    """After each `push`, `values` holds for each row the actual value of every cause, the expected one and its band."""

    def __init__(self, model: Model, keeps: bool = True) -> None:
        super().__init__(model, block_rows(model.card.job.log))
        self.values = np.full((len(self.verdicts), 3, len(model.causes)), np.nan)
        self.expected, self._keeps = self.values[:0], keeps
        self._filled, self._latest = 0, self.values[0].copy()

    def push_part(self, first: int, count: int) -> int:
        # Some methods give an expected value only in alarm, and the buffers still hold earlier rows.
        scores, details = self.scorer.scores, len(self.model.method.details)
        most = slice(None) if first == 0 else slice(self._filled)
        scores.expected[most] = scores.extras[most, details:] = np.nan
        stop = super().push_part(first, count)
        steps, values = self.stepper.rows["step"][first:stop], self.values[first:stop]
        taken, self._filled = np.maximum(steps, 0), int(steps.max(initial=0)) + 1
        estimates = scores.extras[taken, details : details + len(self.model.method.suspects)]
        values[:, 0] = np.hstack([self.stepper.steps[taken], estimates])
        values[:, 1], values[:, 2] = scores.expected[taken], scores.bands[taken]
        values[steps < 0] = np.nan
        for row in np.flatnonzero(steps == REPEATED):
            values[row] = values[row - 1] if row else self._latest
        self._latest = values[-1].copy() if len(values) else self._latest
        return stop

    def run(self, table: Table) -> Floats:
        """One that `keeps` them also fills `expected` with the `values` of the table's rows."""
        if not self._keeps:
            return super().run(table)
        verdicts = np.empty((table.frame.height, self.verdicts.shape[1]))
        self.expected = np.empty((table.frame.height, *self.values.shape[1:]))
        for which, count in self.stepper.load(table):
            self.push(count)
            verdicts[which], self.expected[which] = self.verdicts[:count], self.values[:count]
        return verdicts


def expected_frame(model: Model, values: Floats) -> pl.DataFrame:
    """A column for each logged signal. A condition is expected to be what it is, and a counter's value is its rise."""
    return pl.DataFrame(
        pl.Series(signal.name, within_turn(signal, values[:, 0 if signal.condition else 1, j]), nan_to_null=True)
        for j, signal in enumerate(model.card.job.log.logged)
    )
