"""Revision 1 of `dynamic`: run each group through the channels, take the highest, and blame."""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Singles, aligned
from faultbound.methods.retired.dynamic_channels import IDLE, jump, shift, surprise
from faultbound.methods.retired.dynamic_model import (
    AGE,
    CHANNELS,
    JUMP,
    ROW,
    SCALE,
    SHIFT,
    SPECTRUM,
    SURPRISE,
    TRAIT,
    WIDTH,
    Dynamics,
    Memory,
)
from faultbound.methods.retired.dynamic_rows import (
    STEP,
    VALUE,
    WORK,
    allow_for_rounding,
    gather,
    largest,
    note_diagonals,
    scatter,
    standardise,
    track_rounding,
)
from faultbound.methods.retired.dynamic_spectrum import (
    LOUD,
    POWER,
    QUIET,
    spectrum,
    tuning,
)
from faultbound.numerics.imputation import Imputer, imputer_for
from faultbound.numerics.jit import leaf
from faultbound.scoring.method import JUDGED, WARMING_UP, Method, Scores

# A channel's memory is cut to this many times the limit, so that an alarm clears soon after its fault.
_CEILING = 1.5
_WARM_UP_ROWS = 2


class Workspace(NamedTuple):
    imputer: Imputer
    work: Singles  # (len(WORK), WIDTH)
    values: Floats  # (WIDTH + 1, WIDTH) scratch for inverting, then a group's values
    tuned: Singles


def first_memory(model: Dynamics) -> Memory:
    groups, bands, _ = model.references.shape
    rows, rounding = np.zeros((groups, len(ROW), WIDTH), np.float32), np.zeros((groups, 3, WIDTH))
    rows[:, ROW.baseline] = rounding[:, VALUE] = np.nan
    powers = np.zeros((groups, bands, 3, WIDTH), np.float32)
    with np.errstate(all="ignore"):
        between = np.sqrt(np.maximum(model.references[:, QUIET], 1e-6) / model.references[:, LOUD])
    powers[:, LOUD, POWER] = np.minimum(between, 1.0)
    totals = np.column_stack([np.zeros(groups), np.full(groups, model.gauges[0, SURPRISE])])
    memory = Memory(*(aligned(part) for part in (rows, powers, model.precisions, rounding, totals)))
    for g in range(groups):
        note_diagonals(memory, g)
    return memory


def workspace_for(model: Dynamics) -> Workspace:
    work, values = aligned(np.zeros((len(WORK), WIDTH), np.float32)), aligned(np.zeros((WIDTH + 1, WIDTH)))
    return Workspace(imputer_for(WIDTH), work, values, tuning(model.references.shape[1], model.layout.sizes))


@leaf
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
        mark.status = WARMING_UP if memory.totals[0, AGE] <= _WARM_UP_ROWS and mark.score <= limit else JUDGED


@leaf
def _score_group(
    model: Dynamics, memory: Memory, space: Workspace, g: int, steps: Floats, scores: Scores, i: int, limit: float
) -> None:
    layout, work, values, gauges = model.layout, space.work, space.values[WIDTH], model.gauges
    size, traits, z, step = layout.sizes[g], model.traits[g], space.work[WORK.z], memory.rounding[g, STEP]
    gather(layout, g, steps, i, values)
    if track_rounding(model.grids[g], memory.rounding[g], values, size):
        allow_for_rounding(model, memory, g, space.values)
    mode = standardise(layout, g, values, z)
    total, present, drifting, rounded = np.float32(0.0), np.float32(0.0), np.float32(0.0), 0.0
    for j in range(WIDTH):
        z[j] -= traits[TRAIT.mean, j]
        total += z[j]
        present += memory.rows[g, ROW.present, j]
        drifting += traits[TRAIT.drifts, j]
        rounded += step[j]
    missing = bool(np.isnan(total))

    def raw_at(score: float, channel: int) -> float:
        return float(gauges[0, channel] + score / gauges[1, channel])

    def gauged(channel: int, raw: float) -> float:
        score = (raw - gauges[0, channel]) * gauges[1, channel]
        scores.extras[i, channel] = max(scores.extras[i, channel], score)
        return float(score)

    top, gaps = _CEILING * max(limit, 1.0), bool(missing or present < size)
    surprised = gauged(SURPRISE, surprise(model, memory, g, gaps, raw_at(top, SURPRISE), space.imputer, work))
    shifted = gauged(
        SHIFT, shift(model, memory, g, missing, raw_at(limit, SHIFT), raw_at(top, SHIFT), space.imputer, work)
    )
    jumped = gauged(JUMP, jump(model, memory, g, work)) if drifting else gauged(JUMP, IDLE)
    # Slow bands would ring long after a fault that the quick channels see anyway, and rounding is no new noise.
    alarm = max(surprised, shifted, jumped) > limit
    if alarm or rounded:
        for j in range(WIDTH):
            work[WORK.own_error, j] = np.nan
            work[WORK.error, j] = np.float32(np.nan) if alarm or step[j] else work[WORK.error, j]
    ringing = gauged(SPECTRUM, spectrum(model, memory, g, space.tuned[g], raw_at(top, SPECTRUM), work))
    memory.totals[g, AGE] += 1

    # The channels in the order in which their blame is trusted.
    channel = SHIFT if shifted > limit else JUMP if jumped > limit else SURPRISE if surprised > limit else SPECTRUM
    score, mark = max(surprised, shifted, jumped, ringing), scores.marks[i]
    if score > limit and not mark.score > limit:  # the first group in alarm clears the others' old blame
        for signal in range(steps.shape[1]):
            scores.weights[i, signal] = 0.0
    if np.isnan(surprised + shifted + jumped + ringing):
        mark.score = np.nan
    elif score > mark.score:
        mark.score, mark.seen_by = score, channel
    _expect(model, memory, g, mode, channel, work, values)
    scatter(layout, g, values, scores.expected[i, : steps.shape[1]])
    if score > limit:
        _blame(model, memory, g, channel, work)
        most = largest(work[WORK.blame]) + 1e-30
        for j in range(size):
            scores.weights[i, layout.members[g, j]] = (score - limit) * (work[WORK.blame, j] / most) ** 2


@leaf
def _expect(model: Dynamics, memory: Memory, g: int, mode: int, channel: int, work: Singles, values: Floats) -> None:
    """Each signal's healthy value, given the others."""
    traits, rows, healthy = model.traits[g], memory.rows[g], work[WORK.blame]
    by_baseline = traits[TRAIT.roams if channel == SHIFT else TRAIT.drifts]
    for j in range(WIDTH):
        level = work[WORK.level, j] + rows[ROW.offset, j] - work[WORK.unexplained, j] * rows[ROW.level_variance, j]
        followed = work[WORK.explained, j] + rows[ROW.baseline, j]
        healthy[j] = followed if by_baseline[j] else level
    centre, scale = model.layout.modes[g, mode], model.layout.scales[g, SCALE]
    for j in range(WIDTH):
        offset = healthy[j] + traits[TRAIT.mean, j]
        values[j] = centre[j] + (scale[j] * offset if abs(offset) > 1e-6 else 0.0)  # a constant stays exact


@leaf
def _blame(model: Dynamics, memory: Memory, g: int, channel: int, work: Singles) -> None:
    """How much of the channel's alarm would go if each signal alone were corrected."""
    rows = memory.rows[g]
    for j in range(WIDTH):
        if j >= model.layout.sizes[g] or np.isnan(work[WORK.z, j]):
            part = 0.0
        elif channel == SHIFT:
            part = rows[ROW.pull, j] ** 2 * rows[ROW.level_variance, j]
        elif channel == JUMP:
            part = work[WORK.jumps, j] ** 2
        else:
            part = rows[ROW.surprises, j] if channel == SURPRISE else work[WORK.ratios, j]
        work[WORK.blame, j] = part


class Dynamic(Method[Dynamics]):
    name = "dynamic"
    Parameters = Dynamics
    score = staticmethod(score_steps)
    details = views = CHANNELS
    trended = ("surprise", "shift")

    def start(self, parameters: Dynamics) -> Memory:
        return first_memory(parameters)

    def workspace(self, parameters: Dynamics) -> Workspace:
        return workspace_for(parameters)
