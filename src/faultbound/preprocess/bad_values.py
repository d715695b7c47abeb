"""Learn what kind of signal each column is, and blank the cells of a history that cannot be readings."""

import re
from collections.abc import Collection, Sequence

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import listed
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.flatlines import HABIT, dead_cells, with_frozen_limits
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.preprocess.schema import Signal

# A cell is wild when it lies this many widths outside the range that holds all but the outer shares.
_WILD_WIDTHS = 10
_OUTER_SHARE = 0.005
# Spikes are a signal's habit if they come in this share of its rows.
_SPIKE_SHARE = 0.001
# Loggers write these for "no value": all nines, the ends of an integer's range, or something enormous.
_PLACEHOLDER = re.compile(r"-9{2,}(\.9*0?)?|9{3,}(\.9*0?)?|-?3276[78]\.0|65535\.0|-?214748364[78]\.0|.*e\+[2-9]\d")
# A counter rises at least this often, and falls (a reset) at most once for this many rises.
_FEWEST_RISES = 20
_RISES_PER_RESET = 200
# Two angles turn together when the mean resultant length of their difference is over this.
_TOGETHER = 0.8


def find_counters(signals: Sequence[Signal], history: History) -> tuple[list[Signal], list[str]]:
    """Mark totalisers as counters, and drop row numbers and clocks, which rise by the same step in every row."""
    kept, counters, numbering = [], [], []
    within = np.ones(len(history.values), dtype=np.bool_)
    within[[stretch.start for stretch in history.stretches]] = False
    for signal, column in zip(signals, history.values.T, strict=True):
        is_candidate = not signal.condition and _mostly_rises(column)
        column = np.where(wild_cells(column.copy()), np.nan, column) if is_candidate else column[:0]
        steps = np.diff(column)[within[1 : len(column)]]
        rises, falls = steps[steps > 0], -steps[steps < 0]
        if (
            len(rises) < _FEWEST_RISES
            or len(falls) * _RISES_PER_RESET > len(rises)
            or np.any(falls < 5 * np.median(rises))
        ):
            kept.append(signal)
        elif (
            len(signals) > 1
            and np.sum(np.isclose(rises, np.median(rises), rtol=1e-3, atol=0)) >= 0.99 * np.isfinite(steps).sum()
        ):
            numbering.append(signal.name)
        else:
            counters.append(signal.name)
            kept.append(signal.model_copy(update={"kind": "counter"}))
    notes = [f"Counters, judged by their increase in each row: {listed(counters)}."] if counters else []
    notes += [f"Left out, as they only number the rows: {listed(numbering)}."] if numbering else []
    return (kept, notes) if kept else (list(signals), [])


def _mostly_rises(column: Floats) -> bool:
    steps = np.diff(column[:20_000])
    return bool(np.sum(steps < 0) <= 0.1 * np.sum(steps > 0))


def clean(signals: Sequence[Signal], history: History, inputs: Collection[str]) -> tuple[list[Signal], list[str]]:
    """Blank wild and dead cells of healthy rows in place, and learn when each signal but the `inputs` is frozen."""
    healthy = np.flatnonzero(history.labels == HEALTHY)
    learned: list[Signal] = []
    blanked = np.zeros(len(history.values), np.bool_) if history.blanked is None else history.blanked
    wild_ones, dead_ones, gappy, constant = [], [], [], []
    for index, signal in enumerate(signals):
        column, name = history.values[healthy, index], listed([signal.name])
        if missing := np.isnan(column).sum() * (signal.kind != "counter"):
            gappy.append(f"{name} ({missing:,})")
        if (wild := wild_cells(column)).any():
            wild_ones.append(f"{name} ({wild.sum():,}, such as {column[wild][0]:g})")
            signal, is_usual = _with_placeholder(signal, column, wild)
            signal, is_usual = _with_spikes(signal, column, wild & ~is_usual, is_usual)
            blanked[healthy[wild & ~is_usual]] = True
            history.values[healthy[wild], index] = column[wild] = np.nan
        may_freeze, dead = (
            signal.kind in ("number", "angle") and signal.name not in inputs,
            np.zeros(len(column), np.bool_),
        )
        if may_freeze and (dead := dead_cells(history.values, healthy, index)).any():
            dead_ones.append(f"{name} ({dead.sum():,} rows, such as {column[dead][0]:g})")
            history.values[healthy[dead], index] = column[dead] = np.nan
        if signal.name not in inputs and np.fmax.reduce(column, initial=-np.inf) == np.fmin.reduce(
            column, initial=np.inf
        ):
            constant.append(name)
        learned.append(signal := with_frozen_limits(signal, column, dead) if may_freeze else signal)
        for start, stop in spans_of(dead).tolist() if signal.frozen_after else ():
            blanked[healthy[start + (signal.frozen_after or 0) : stop]] = True
    findings = {
        "Blanked wild values in": wild_ones,
        "Blanked flat lines, taken for a dead sensor, in": dead_ones,
        "Empty or text cells, taken as missing, in": gappy,
        "Constant in healthy rows, so that any change looks like a fault (ignore labels and set-points):": constant,
    }
    return learned, [
        f"{words} {', '.join(names[:20])}{' and more' * (len(names) > 20)}."
        for words, names in findings.items()
        if names
    ]


def _with_placeholder(signal: Signal, column: Floats, wild: Flags) -> tuple[Signal, Flags]:
    """A placeholder that keeps coming back is how this logger says "no value", in later logs too."""
    values, counts = np.unique(column[wild], return_counts=True)
    commonest = float(values[np.argmax(counts)])
    if not _PLACEHOLDER.fullmatch(repr(commonest)) or len(spans_of(column == commonest)) < HABIT:
        return signal, np.zeros(len(column), np.bool_)
    return signal.model_copy(update={"placeholder": commonest}), column == commonest


def _with_spikes(signal: Signal, column: Floats, wild: Flags, is_usual: Flags) -> tuple[Signal, Flags]:
    """Spikes that keep coming back would use up the false-alarm rate, in later logs too."""
    lengths = np.diff(spans_of(wild)).ravel()
    if len(lengths) < max(2 * HABIT, _SPIKE_SHARE * len(column)) or signal.kind != "number":
        return signal, is_usual
    low, high = np.nanmin(tame := column[~wild & ~is_usual]), np.nanmax(tame)
    longest = int(min(np.sort(lengths)[-HABIT], HABIT))
    is_usual[wild] = np.concatenate([np.arange(length) < longest for length in lengths])
    return signal.model_copy(update={"spikes": (float(2 * low - high), float(2 * high - low), longest)}), is_usual


def find_angles(signals: Sequence[Signal], history: History) -> tuple[list[Signal], list[str]]:
    """An angle keeps within one turn, and jumps from one end of it to the other."""
    found, leader = list(signals), None
    for j, column in enumerate(history.values.T):
        low, high = np.fmin.reduce(column, initial=np.inf), np.fmax.reduce(column, initial=-np.inf)
        if signals[j].kind != "number" or not (
            high - low > 340 and (-180 <= low < high <= 180 or 0 <= low < high <= 360)
        ):
            continue
        jumps = abs(np.diff(column))
        if np.sum(jumps > 320) < max(HABIT, np.sum((jumps > 140) & (jumps < 220))):
            continue
        # Angles that turn together wrap together, or their difference would jump.
        turns = np.exp(1j * np.radians(column))
        apart = np.nanmean(turns / np.exp(1j * np.radians(history.values[:, leader]))) if leader is not None else 0
        source = signals[leader].name if leader is not None and abs(apart) > _TOGETHER else None
        centre = float(np.angle(apart if source else np.nanmean(turns), deg=True))
        centre += 360 * (not source and low >= 0 > centre)
        found[j] = signals[j].model_copy(update={"kind": "angle", "source": source, "centre": centre})
        leader = j if leader is None else leader
    names = [signal.name for signal in found if signal.kind == "angle"]
    return found, [f"Angles, for which 360 degrees is 0: {listed(names)}."] if names else []


def wild_cells(column: Floats) -> Flags:
    ordered = np.sort(column[np.isfinite(column)])
    if len(ordered) < 20:
        return np.zeros(len(column), dtype=np.bool_)
    # Placeholders may be many, so they have no say in the usual range.
    suspects = [end for end in ordered[[0, -1]].tolist() if _PLACEHOLDER.fullmatch(repr(end))]
    rest = ordered[~np.isin(ordered, suspects)] if suspects else ordered
    if len(rest) < 20:
        return np.zeros(len(column), dtype=np.bool_)
    outer = max(2, int(_OUTER_SHARE * len(rest)))
    low, high = float(rest[outer]), float(rest[-1 - outer])  # these overflow without a warning
    wild = (column < low - _WILD_WIDTHS * (high - low)) | (column > high + _WILD_WIDTHS * (high - low))
    # A signal that nearly always rests, such as a standby pump, has no width to judge by.
    return np.asarray((wild & (high > low)) | (np.isin(column, suspects) & (wild | ((column < 0) & (low >= 0)))))
