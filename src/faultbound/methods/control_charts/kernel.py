"""One row of the charts (EWMA: Roberts, Technometrics 1, 1959).

    chart = (|EWMA − baseline| − slack) / (scale · width),    width = √(leverage) · roughness · widening

Each chart has its own scale, so a wild residual deafens no other. Baselines follow the residual, so a chart shows what
is news at its time scale. In alarm the two older ones stand still. The same distance from the history's level is the
drift.
"""

from typing import Any, TypeAlias

import numpy as np

from faultbound.base.arrays import Records
from faultbound.methods.control_charts.model import (
    LANES,
    POOLS,
    SEEN_JUMP,
    SEEN_NOISE,
    SEEN_SHIFT,
    Layout,
    Memory,
    Tuning,
)
from faultbound.numerics.jit import leaf

# A float32 and a record of lanes inside kernels, which the type checker cannot follow.
Single: TypeAlias = Any
Block: TypeAlias = Any

ZERO, ONE, TINY = np.float32(0.0), np.float32(1.0), np.float32(1e-12)
_HALF, _TWO = np.float32(0.5), np.float32(2.0)
_JUMP, _SHIFT, _NOISE = map(np.float32, (SEEN_JUMP, SEEN_SHIFT, SEEN_NOISE))
_NO_LIMIT = 1e6
# A wild residual is cut to this many one-row limits before anything remembers it.
_WILD = np.float32(20.0)
# Baselines are held while more than this share of the recent rows were in alarm.
_HELD = np.float32(0.2)


@leaf
def larger(one: Single, other: Single) -> Single:
    return one if one > other else other


@leaf
def smaller(one: Single, other: Single) -> Single:
    return one if one < other else other


@leaf
def within(value: Single, reach: Single) -> Single:
    return smaller(larger(value, -reach), reach)


@leaf
def _pulled(average: Single, value: Single, home: Single, pull: Single) -> Single:
    """How far a value draws an average: away from home by at most `pull`, as transients are short and huge."""
    return smaller(larger(value, smaller(average - pull, home)), larger(average + pull, home)) - average


@leaf
def restart(memory: Memory) -> None:
    """After a gap the younger baselines start from the next rows, unless a fault was standing."""
    for lanes in memory.lanes:
        for k in range(LANES):
            lanes.age[k] *= lanes.alarm[k] > _HELD


@leaf
def lower(lanes: Block, k: int, shift: Single) -> None:
    """Keep a residual's memories in step with a correction to its reading."""
    lanes.last[k], lanes.quick[k], lanes.slow[k] = lanes.last[k] - shift, lanes.quick[k] - shift, lanes.slow[k] - shift
    lanes.young[k], lanes.middle[k] = lanes.young[k] - shift, lanes.middle[k] - shift
    lanes.level[k] = lanes.old[k] = lanes.old[k] - shift


@leaf
def chart(layout: Layout, memory: Memory, rows: Records, limit: float) -> tuple[float, float]:
    """Fill each residual's score and drift, and `memory.pooled`. Returns the highest score and drift of any one.

    So that the lanes run as vectors, no stage has a branch, or chooses what to load.
    """
    t, pooled, top = layout.tuning, memory.pooled[0], np.float32(min(limit, _NO_LIMIT))
    unproven, pool_width = np.float32(pooled.unproven), np.float32(pooled.widening)
    is_held = pooled.alarm > _HELD or pooled.score > limit
    for b in range(len(rows)):
        for k in range(LANES):
            _widen(t, layout.traits[b], memory.lanes[b], rows[b], k, unproven, pool_width)
    for b in range(len(rows)):
        for k in range(LANES):
            _average(t, layout.traits[b], memory.lanes[b], rows[b], k)
    jumps = rows_off = levels_off = count = ZERO
    highest = farthest = np.int32(0)
    for b in range(len(rows)):
        for k in range(LANES):
            jump, row_off, level_off, counts = _score(t, layout.traits[b], memory.lanes[b], rows[b], k, unproven, top)
            jumps, rows_off = jumps + jump, rows_off + row_off
            levels_off, count = levels_off + level_off, count + counts
            # The bits of floats that are not negative sort as they do, and integers compare in vectors.
            highest = max(highest, np.float32(rows[b].score[k]).view(np.int32))
            farthest = max(farthest, np.float32(rows[b].drift[k]).view(np.int32))
    for b in range(len(rows)):
        for k in range(LANES):
            _follow(t, layout.traits[b], memory.lanes[b], rows[b], k, unproven, top, is_held)
    if count:
        _pool(layout, memory, (jumps / count, rows_off / count, levels_off / count), limit)
    return float(np.int32(highest).view(np.float32)), float(np.int32(farthest).view(np.float32))


@leaf
def _taken(row: Block, k: int) -> Single:
    return ZERO if np.isnan(row.residual[k]) else ONE


@leaf
def _per_scale(own: Block, k: int, unproven: Single) -> tuple[Single, Single]:
    """Of the two charts from the old baseline."""
    return own.row[k] + unproven * own.unproven_row[k], own.slow[k] + unproven * own.unproven_slow[k]


@leaf
def _spread(m: Block, row: Block, k: int) -> Single:
    """A transient widens the limits at once, and they narrow slowly after it."""
    return np.sqrt(larger(m.leverage[k], _HALF * row.leverage[k]))


@leaf
def usual_width(own: Block, m: Block, row: Block, k: int) -> Single:
    """How many times its scale a limit is, for the operating point and the recent noise."""
    return _spread(m, row, k) * larger(m.roughness[k] * own.per_change[k], ONE)


@leaf
def _widen(t: Tuning, own: Block, m: Block, row: Block, k: int, unproven: Single, pool_width: Single) -> None:
    taken, residual, last = _taken(row, k), row.residual[k], m.last[k]
    age = m.age[k] = m.age[k] + taken
    m.leverage[k] += t.leverage * taken * (row.leverage[k] - m.leverage[k])
    m.widening[k] += t.narrowing * (ONE - m.widening[k])
    youth = (ONE - t.deadband * m.alarm[k]) * m.widening[k] * (ONE + larger(ONE - age / t.settling, ZERO) ** 3)
    usual = usual_width(own, m, row, k)
    width = row.width[k] = usual * youth
    narrow = row.narrow[k] = ONE / width
    row.sure_quick[k] = narrow * np.sqrt(smaller(age * t.quick, ONE))
    row.sure_slow[k] = narrow * np.sqrt(smaller(age * t.slow, ONE))
    # A fault in many signals raises their leverage and roughness, so the pools take no width from those.
    row.pool_width[k] = taken * usual / pool_width
    reach = _WILD * width / (_per_scale(own, k, unproven)[0] + TINY)
    row.clipped[k] = m.old[k] + within((residual if taken else last) - m.old[k], reach)


@leaf
def _average(t: Tuning, own: Block, m: Block, row: Block, k: int) -> None:
    """After a restart the EWMAs start as running means, and the younger baselines from the first row."""
    taken, e, old, quick, slow = _taken(row, k), row.clipped[k], m.old[k], m.quick[k], m.slow[k]
    is_first, gain = m.age[k] * taken == ONE, ONE / larger(m.age[k], ONE)
    pull = t.clip * own.deviation[k] * row.width[k]
    m.quick[k] = quick + taken * (gain * (e - quick) if gain > t.quick else t.quick * _pulled(quick, e, old, pull))
    m.slow[k] = slow + taken * (gain * (e - slow) if gain > t.slow else t.slow * _pulled(slow, e, old, pull))
    young, middle, last, roughness = m.young[k], m.middle[k], m.last[k], m.roughness[k]
    m.young[k], m.middle[k] = e if is_first else young, e if is_first else middle

    change = ZERO if is_first else abs(e - last)
    m.roughness[k] += t.noise * taken * (smaller(change, t.clip * larger(roughness, own.change[k])) - roughness)
    row.change[k] = larger(change - row.slack[k], ZERO) / larger(_spread(m, row, k), ONE)
    m.last[k] = e


@leaf
def _score(
    t: Tuning, own: Block, m: Block, row: Block, k: int, unproven: Single, top: Single
) -> tuple[Single, Single, Single, Single]:
    """Returns what the residual adds to each pool, and to their count."""
    taken, e, old, slack, narrow = _taken(row, k), row.clipped[k], m.old[k], row.slack[k], row.narrow[k]
    quick, slow, sure_quick, sure_slow = m.quick[k], m.slow[k], row.sure_quick[k], row.sure_slow[k]
    per_row, per_slow = _per_scale(own, k, unproven)
    row.raw0[k], row.raw1[k] = (e - m.young[k]) * narrow, (quick - m.middle[k]) * sure_quick
    row.raw2[k], row.raw3[k] = (e - old) * narrow, (slow - old) * sure_slow
    row.raw4[k], row.raw5[k] = (e - m.level[k]) * narrow, (slow - m.level[k]) * sure_slow

    away, jump, step = larger(abs(row.residual[k] - old), ZERO), abs(e - m.young[k]), abs(quick - m.middle[k])
    # Coming home is no news.
    jump = (jump - slack) * own.jump[k] * (narrow if away > t.homing * jump else ZERO)
    step = (step - slack) * own.step[k] * (sure_quick if abs(quick - old) > t.homing * step else ZERO)
    row_off, level_off = (away - slack) * narrow * per_row, (abs(slow - old) - slack) * sure_slow * per_slow
    shift = larger(larger(row_off, level_off), step)

    before, usual = m.noise[k], m.usual_noise[k] * m.widening[k]
    noise = before + t.noise * taken * (smaller(row.change[k], t.clip * larger(before, m.usual_noise[k])) - before)
    row.raw6[k] = (noise / usual - ONE) * own.change[k]
    noisy = row.raw6[k] * own.noise[k] / (ONE - _HALF * t.deadband * m.alarm[k])  # it is slow to clear
    noise = smaller(noise, usual * (ONE + t.ceiling * top / (own.noise[k] * own.change[k] + TINY)))
    m.noise[k] = before if larger(step, level_off) > top else noise  # a shift brings changes of its own

    row.score[k] = taken * larger(larger(larger(jump, shift), larger(noisy, ZERO)), row.other[k] * top)
    row.drift[k] = taken * larger((abs(slow - m.level[k]) - slack) * sure_slow * own.drift[k], row.astray[k] * top)
    row.seen[k] = _SHIFT if shift > top else _JUMP if jump > top else _NOISE
    bare, most = row.pool_width[k], t.ceiling * (larger(top, ONE) if top < np.float32(_NO_LIMIT) else ONE)
    return (
        smaller(larger(jump * bare, ZERO), most) ** 2,
        smaller(larger(row_off * bare, ZERO), most) ** 2,
        smaller(larger(level_off * bare, ZERO), most) ** 2,
        taken if per_row > 0 else ZERO,
    )


@leaf
def _follow(
    t: Tuning, own: Block, m: Block, row: Block, k: int, unproven: Single, top: Single, pool_is_held: bool
) -> None:
    """Move the baselines on. After an acceptance they are means that weigh later rows more."""
    taken, e, quick, middle, old = _taken(row, k), row.clipped[k], m.quick[k], m.middle[k], m.old[k]
    is_over, since = row.score[k] > top, m.since[k] + taken
    alarm = m.alarm[k] + taken * t.standing * ((ONE if is_over else ZERO) - m.alarm[k])
    least = _TWO / since
    start = larger(ONE / larger(m.age[k], ONE), least)
    is_held = is_over | (alarm > _HELD) | (pool_is_held & (least < t.middle))
    m.young[k] += taken * (t.young_in_alarm if is_held else larger(t.young, start)) * (e - m.young[k])
    m.middle[k] = middle + taken * (ZERO if is_held else larger(t.middle, start)) * (quick - middle)
    level, moved = m.level[k], old + taken * (ZERO if is_held else larger(t.old, least)) * (quick - old)
    m.old[k], m.level[k] = moved, moved if least > t.middle else level
    m.since[k], m.alarm[k] = since, alarm if alarm > 1e-3 else ZERO
    reach, slack = t.ceiling * top * row.width[k], row.slack[k]
    m.quick[k] = middle + within(quick - middle, larger(reach / (own.step[k] + TINY) + slack, abs(e - middle)))
    per_slow = _per_scale(own, k, unproven)[1]
    m.slow[k] = old + within(m.slow[k] - old, larger(reach / (per_slow + TINY) + slack, abs(e - old)))


@leaf
def _pool(layout: Layout, memory: Memory, squares: tuple[np.float32, np.float32, np.float32], limit: float) -> None:
    t, pooled = layout.tuning, memory.pooled[0]
    pooled.score, pooled.since = 0.0, pooled.since + 1
    pooled.widening += t.narrowing * (1 - pooled.widening)
    pooled.unproven *= 1 - t.old
    for p in range(POOLS):
        centre, scale = layout.pools[0, p], layout.pools[1, p] * (1 - t.deadband * pooled.alarm)
        rate = 1.0 if p == POOLS - 1 else t.pool  # the last is smooth already
        pooled.raw[p] = value = pooled.smooth[p] + rate * (np.sqrt(squares[p]) - pooled.smooth[p])
        pooled.smooth[p] = min(value, centre + t.ceiling * limit * scale)
        pooled.score = max(pooled.score, (value - centre) / scale)
    pooled.alarm += t.standing * ((pooled.score > limit) - pooled.alarm) * (pooled.alarm > 1e-3 or pooled.score > limit)
