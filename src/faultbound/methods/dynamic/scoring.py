"""The history default's kernel: run each group through the channels, take the highest, and blame."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles
from faultbound.base.compiling import kernel, leaf
from faultbound.methods.dynamic.channels import (
    ERROR,
    EXPLAINED,
    JUMPS,
    LEVEL,
    PREDICTED,
    SCRATCH_ROWS,
    UNEXPLAINED,
    WEIGHED,
    Z,
    jump,
    shift,
    surprise,
)  # fmt: skip
from faultbound.methods.dynamic.layout import gather, standardise
from faultbound.methods.dynamic.parameters import (
    AGE,
    BASELINE,
    CHANNELS,
    DRIFTS,
    ERROR_SCALE,
    JUMP,
    MEAN,
    MEMORY_ROWS,
    PULL,
    SHIFT,
    SPECTRUM,
    SURPRISE,
    SURPRISES,
    WIDTH,
    Dynamics,
    Memory,
)  # fmt: skip
from faultbound.methods.dynamic.rounding import VALUE, allow_for_rounding, track_rounding
from faultbound.methods.dynamic.spectrum import LOUD, POWER, spectrum, tuning
from faultbound.methods.imputing import Imputer, imputer_for
from faultbound.methods.method import JUDGED, WARMING_UP, Scores

# A channel's memory is cut to this many times the limit.
_CEILING = 1.5
_WARM_UP_ROWS = 2


class Workspace(NamedTuple):
    imputer: Imputer
    scratch: Singles
    values: Floats  # (WIDTH + 1, WIDTH) scratch for inverting, then a group's values
    tuned: Singles
    peaks: Singles  # (groups, bands, 2, WIDTH) each band's summed and highest power, for training
    recording: Floats  # (1,) the rows in `peaks`, or NaN when not training


def first_memory(model: Dynamics) -> Memory:
    groups, bands, _ = model.references.shape
    rows, rounding = np.zeros((groups, MEMORY_ROWS, WIDTH), np.float32), np.zeros((groups, 3, WIDTH))
    rows[:, BASELINE] = rounding[:, VALUE] = np.nan
    powers = np.zeros((groups, bands, 3, WIDTH), np.float32)
    powers[:, LOUD, POWER] = np.minimum(
        1.0, np.sqrt(np.maximum(model.references[:, 1], 1e-6) / model.references[:, LOUD])
    )
    totals = np.column_stack([np.zeros(groups), np.full(groups, model.gauges[0, SURPRISE])])
    return Memory(rows, powers, model.precisions.copy(), rounding, totals)


def workspace_for(model: Dynamics) -> Workspace:
    groups, bands, _ = model.references.shape
    scratch, peaks = np.zeros((SCRATCH_ROWS, WIDTH), np.float32), np.zeros((groups, bands, 2, WIDTH), np.float32)
    return Workspace(
        imputer_for(WIDTH), scratch, np.zeros((WIDTH + 1, WIDTH)), tuning(bands), peaks, np.full(1, np.nan)
    )


@kernel
def score_steps(
    model: Dynamics, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    for i in range(count):
        mark = scores.marks[i]
        mark.score = -np.inf
        for channel in range(len(CHANNELS)):
            scores.extras[i, channel] = -np.inf
        for g in range(len(model.traits)):
            _score_group(model, memory, space, g, steps, scores, i, limit)
        young = memory.totals[0, 0] <= _WARM_UP_ROWS and mark.score <= limit
        mark.status = WARMING_UP if young else JUDGED


@leaf
def _score_group(
    model: Dynamics, memory: Memory, space: Workspace, g: int, steps: Floats, scores: Scores, i: int, limit: float
) -> None:
    layout, scratch, values, gauges = model.layout, space.scratch, space.values[WIDTH], model.gauges
    size, rows, traits = layout.sizes[g], memory.rows[g], model.traits[g]
    gather(layout, g, steps, i, values)
    if track_rounding(model.grids[g], memory.rounding[g], values, size):
        allow_for_rounding(model, memory, g, space.values)
    mode = standardise(layout, g, values, scratch[Z])
    missing, fresh, drifting = np.float32(0.0), np.float32(0.0), np.float32(0.0)
    for j in range(WIDTH):
        scratch[Z, j] -= traits[MEAN, j]
        missing += np.float32(1.0) if np.isnan(scratch[Z, j]) else np.float32(0.0)
        fresh += rows[AGE, j]
        drifting += traits[DRIFTS, j]

    def ceiling(channel: int) -> float:
        return float(gauges[0, channel] + _CEILING * max(limit, 1.0) / gauges[1, channel])

    def gauged(channel: int, raw: float) -> float:
        score = (raw - gauges[0, channel]) * gauges[1, channel]
        scores.extras[i, channel] = max(scores.extras[i, channel], score)
        return float(score)

    gaps = missing > 0 or fresh < size
    surprised = gauged(SURPRISE, surprise(model, memory, g, gaps, ceiling(SURPRISE), space.imputer, scratch))
    shifted = gauged(SHIFT, shift(model, memory, g, missing > 0, ceiling(SHIFT), space.imputer, scratch))
    jumped = gauged(JUMP, jump(model, memory, g, ceiling(JUMP), scratch) if drifting else 0.0)
    # Slow bands would ring long after a fault that the quick channels see anyway, so they do not hear it.
    deaf, ratios = max(surprised, shifted, jumped) > limit, scratch[PREDICTED]
    for j in range(WIDTH):
        unheard = deaf or np.isnan(scratch[Z, j]) or (gaps and abs(scratch[WEIGHED, j]) < 1e-3)
        scratch[WEIGHED, j] = np.float32(np.nan) if unheard else scratch[WEIGHED, j]
        scratch[ERROR, j] = np.float32(np.nan) if unheard else scratch[ERROR, j] * traits[ERROR_SCALE, j]
    raw = spectrum(
        space.tuned, model.references[g], memory.bands[g], scratch[ERROR], scratch[WEIGHED], ceiling(SPECTRUM), ratios
    )
    ringing = gauged(SPECTRUM, raw)
    memory.totals[g, 0] += 1
    if not np.isnan(space.recording[0]):
        _record(memory.bands[g], space.peaks[g])
        space.recording[0] += g == 0

    # The channels in the order in which their blame is trusted.
    score, mark = max(surprised, shifted, jumped, ringing), scores.marks[i]
    channel = SHIFT if shifted > limit else JUMP if jumped > limit else SURPRISE if surprised > limit else SPECTRUM
    if score > mark.score or np.isnan(score):
        mark.score, mark.seen_by = score, channel
    precision, most = memory.precisions[g, 1], 1e-30
    for j in range(size):
        if traits[DRIFTS, j]:
            healthy = scratch[EXPLAINED, j] + rows[BASELINE, j]
        else:
            healthy = scratch[LEVEL, j] - scratch[UNEXPLAINED, j] / precision[j, j]
        signal = layout.members[g, j]
        scores.expected[i, signal] = layout.modes[g, mode, j] + layout.scales[g, j] * (healthy + traits[MEAN, j])
        scores.weights[i, signal] = 0.0
    if score > limit:
        for j in range(size):
            if channel == SHIFT:
                part = 0.0 if traits[DRIFTS, j] else rows[PULL, j] ** 2 / precision[j, j]
            else:
                part = (
                    scratch[JUMPS, j] ** 2
                    if channel == JUMP
                    else rows[SURPRISES, j]
                    if channel == SURPRISE
                    else ratios[j]
                )
            values[j] = 0.0 if np.isnan(scratch[Z, j]) else part
            most = max(most, values[j])
        for j in range(size):
            scores.weights[i, layout.members[g, j]] = (score - limit) * (values[j] / most) ** 2


@leaf
def _record(bands: Singles, peaks: Singles) -> None:
    for b in range(len(bands)):
        for j in range(WIDTH):
            power = bands[b, POWER, j]
            peaks[b, 0, j] += power
            peaks[b, 1, j] = power if power > peaks[b, 1, j] else peaks[b, 1, j]
