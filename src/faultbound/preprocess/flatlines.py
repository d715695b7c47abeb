"""Signals that repeat a value: which stretches of a history were a dead sensor, and when a later one is frozen."""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.quantisation import coarser_steps
from faultbound.preprocess.schema import Signal

# A signal is frozen after this many repeats, plus this many times the most that its history shows.
_FROZEN_MARGIN = 10
_FROZEN_FACTOR = 3
_SAMPLE_ROWS = 50_000
# In a history, a flat line is a run of at least so many rows, and this many times all but the longest 1% of runs.
_SHORTEST_FLAT_LINE = 20
_FLAT_FACTOR = 10
# A flat line at the end of a signal's range is the plant's own doing if it comes so often, or if another signal
# then stands this many deviations from its usual mean.
HABIT = 3
_ANOTHER_STATE = 2.0


def _run_lengths(values: Floats) -> Ints:
    return np.diff(np.flatnonzero(np.diff(values)), prepend=-1, append=len(values) - 1)


def dead_cells(values: Floats, rows: Ints, index: int) -> Flags:
    """Which of these rows of a lively signal were a held value or a dead loop, and not a stop or a saturation."""
    column, dead = values[rows, index], np.zeros(len(rows), dtype=np.bool_)
    present = np.flatnonzero(np.isfinite(column))
    lengths = _run_lengths(column[present])
    if lengths.max() < _SHORTEST_FLAT_LINE:
        return dead
    flat = lengths >= max(_SHORTEST_FLAT_LINE, _FLAT_FACTOR * np.quantile(lengths, 0.99, method="lower"))
    if not flat.any() or np.sum(~flat) <= max(lengths[~flat].sum() / 2, _SHORTEST_FLAT_LINE):
        return dead
    dead[present] = np.repeat(flat, lengths)
    lively, levels = column[present][~dead[present]], column[present][np.cumsum(lengths)[flat] - 1]
    for level in np.unique(levels[(levels <= lively.min()) | (levels >= lively.max())]):
        during = dead & (column == level)
        if np.sum(levels == level) >= HABIT or _is_another_state(values, rows[during], rows[~dead], index):
            dead &= ~during
    return dead


def _is_another_state(values: Floats, during: Ints, otherwise: Ints, index: int) -> bool:
    inside, outside = (
        np.ma.masked_invalid(np.delete(values[rows[:: 1 + len(rows) // _SAMPLE_ROWS]], index, axis=1))
        for rows in (during, otherwise)
    )
    moved = abs(inside.mean(axis=0) - outside.mean(axis=0)) > _ANOTHER_STATE * outside.std(axis=0) + 1e-12
    return bool(np.ma.filled(moved, False).any())


def with_frozen_limits(signal: Signal, column: Floats, dead: Flags) -> Signal:
    """Only a signal that changes on most rows can be called frozen. Flat lines that are its habit raise the limit."""
    values = column[np.isfinite(column)]
    if np.count_nonzero(np.diff(values)) <= len(values) / 2:
        return signal
    habit = np.sort(np.r_[np.zeros(HABIT), np.diff(spans_of(dead)).ravel()])[-HABIT]
    allowed = _FROZEN_MARGIN + _FROZEN_FACTOR * int(max(_run_lengths(values).max(), habit))
    sample, hiding = values[:_SAMPLE_ROWS], None
    spread = float(np.std(sample))
    for step in coarser_steps(sample, 1.5 * spread, 1e-6 * spread) if spread else ():
        if 1.5 * _run_lengths(np.rint(sample / step)).max() <= allowed:
            break
        hiding = step
    return signal.model_copy(update={"frozen_after": allowed, "hiding_step": hiding})
