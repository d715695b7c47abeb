"""One row of the charts (EWMA: Roberts, Technometrics 1, 1959).

    chart = (|EWMA − baseline| − slack) / (scale · width),    width = √(leverage) · roughness · widening

Each chart has its own scale, so a wild residual deafens no other. Baselines follow the residual, so a chart shows what
is news at its time scale. They nearly stand still in alarm. The same distance from the history's level is the drift.
"""

from typing import Any, TypeAlias

import numpy as np

from faultbound.base.arrays import Records
from faultbound.methods.control_charts.model import LANES, POOLS, SEEN_JUMP, SEEN_NOISE, SEEN_SHIFT, Layout, Memory
from faultbound.numerics.jit import inline

# A float32 inside kernels, which the type checker cannot follow.
Single: TypeAlias = Any

ZERO, ONE, TINY = np.float32(0.0), np.float32(1.0), np.float32(1e-12)
# A wild residual is cut to this many one-row limits before anything remembers it.
_WILD = np.float32(20.0)
# An accepted level counts as so many rows, and is then averaged with those that follow.
_ACCEPTED_ROWS = 10.0
# A residual has left its level when a chart of it is at this share of its limit.
_MOVED = 0.7
# Baselines are held while more than this share of the recent rows were in alarm.
_HELD = np.float32(0.2)


@inline
def larger(one: Single, other: Single) -> Single:
    return one if one > other else other


@inline
def smaller(one: Single, other: Single) -> Single:
    return one if one < other else other


@inline
def within(value: Single, reach: Single) -> Single:
    return smaller(larger(value, -reach), reach)


@inline
def _pulled(average: Single, value: Single, home: Single, pull: Single) -> Single:
    """How far a value draws an average: away from home by at most `pull`, as transients are short and huge."""
    return smaller(larger(value, smaller(average - pull, home)), larger(average + pull, home)) - average


@inline
def restart(memory: Memory) -> None:
    """After a gap the younger baselines start from the next rows, unless a fault was standing."""
    for lanes in memory.lanes:
        for k in range(LANES):
            lanes.age[k] *= lanes.alarm[k] > _HELD


@inline
def lower(lanes: Any, k: int, shift: Single) -> None:
    """Keep a residual's memories in step with a correction to its reading."""
    lanes.last[k], lanes.quick[k], lanes.slow[k] = lanes.last[k] - shift, lanes.quick[k] - shift, lanes.slow[k] - shift
    lanes.young[k], lanes.middle[k] = lanes.young[k] - shift, lanes.middle[k] - shift
    lanes.level[k] = lanes.old[k] = lanes.old[k] - shift


@inline
def chart(layout: Layout, memory: Memory, rows: Records, limit: float) -> tuple[float, float]:
    """Fill each residual's score and drift, and `memory.pooled`. Returns the highest score and drift of any one."""
    t, pooled, top = layout.tuning, memory.pooled[0], np.float32(min(limit, 1e6))
    unproven, held, pool_width = (
        np.float32(pooled.unproven),
        pooled.alarm > _HELD or pooled.score > limit,
        np.float32(pooled.widening),
    )
    jumps = rows_off = levels_off = count = ZERO
    highest = farthest = np.int32(0)
    for b in range(len(rows)):
        own, m, row = layout.traits[b], memory.lanes[b], rows[b]
        for k in range(LANES):  # without a branch, so that the lanes run as one vector
            residual, old, level, slack = row.residual[k], m.old[k], m.level[k], row.slack[k]
            present = not np.isnan(residual)
            taken = ONE if present else ZERO
            residual = residual if present else m.last[k]
            first, age, since = (m.age[k] == 0) & present, m.age[k] + taken, m.since[k] + taken
            gain = ONE / larger(age, ONE)
            inverse0 = own.old0[k] + unproven * own.unproven0[k]
            inverse1 = own.old1[k] + unproven * own.unproven1[k]
            inverse2 = own.old2[k] + unproven * own.unproven2[k]

            leverage = m.leverage[k] + t.leverage * taken * (row.leverage[k] - m.leverage[k])
            spread = np.sqrt(ONE + t.leverage_weight * (leverage - ONE))
            widening = m.widening[k] + t.old * (ONE - m.widening[k])
            youth = (
                (ONE - t.deadband * m.alarm[k])
                * widening
                * (ONE + larger(ONE - age / t.settling, ZERO) * np.sqrt(gain))
            )
            width = spread * larger(m.roughness[k] / own.change[k], ONE) * youth
            narrow = ONE / width
            e = old + within(residual - old, _WILD * width / (inverse0 + TINY))

            change = ZERO if first else abs(e - m.last[k])
            rate = t.noise * taken
            roughness, noise, usual = m.roughness[k], m.noise[k], m.usual_noise[k]
            roughness += rate * (smaller(change, t.clip * larger(roughness, own.change[k])) - roughness)
            noise += rate * (smaller(larger(change - slack, ZERO) / spread, t.clip * larger(noise, usual)) - noise)
            noisy = (noise - usual * widening) * own.change[k] / (usual * widening)
            noise = smaller(noise, usual * widening * (ONE + t.ceiling * top / (own.noise[k] * own.change[k] + TINY)))

            pull = t.clip * own.deviation[k] * width
            quick, slow = m.quick[k], m.slow[k]
            quick += taken * (gain * (e - quick) if gain > t.quick else t.quick * _pulled(quick, e, old, pull))
            slow += taken * (gain * (e - slow) if gain > t.slow else t.slow * _pulled(slow, e, old, pull))
            young, middle = e if first else m.young[k], e if first else m.middle[k]
            sure1 = narrow * np.sqrt(smaller(age * t.quick, ONE))
            sure2 = narrow * np.sqrt(smaller(age * t.slow, ONE))

            raw0, raw1, raw2 = abs(residual - old), abs(quick - old), abs(slow - old)
            jump, step = abs(e - young), abs(quick - middle)
            row.raw0[k], row.raw1[k], row.raw2[k] = (e - old) * narrow, (quick - old) * sure1, (slow - old) * sure2
            row.raw3[k], row.raw4[k] = (e - level) * narrow, (quick - level) * sure1
            row.raw5[k], row.raw6[k] = (slow - level) * sure2, (e - young) * narrow
            row.raw7[k], row.raw8[k] = (quick - middle) * sure1, noisy
            # Coming home is no news.
            jump = (jump - slack) * narrow * own.jump[k] if raw0 > t.homing * jump else ZERO
            step = (step - slack) * sure1 * own.step[k] if raw1 > t.homing * step else ZERO
            off0, off2 = (raw0 - slack) * narrow * inverse0, (raw2 - slack) * sure2 * inverse2
            shift = larger(larger(off0, off2), larger(step, (raw1 - slack) * sure1 * inverse1))
            noisy *= own.noise[k] / (ONE - t.noise_deadband * m.alarm[k])
            noise = (
                m.noise[k] if (raw1 - slack) * sure1 * inverse1 > top else noise
            )  # a shift brings changes of its own
            score = taken * larger(larger(larger(jump, shift), larger(noisy, ZERO)), row.other[k] * top)
            drift = taken * larger((abs(slow - level) - slack) * sure2 * own.drift[k], row.astray[k] * top)
            view = (
                np.float32(SEEN_SHIFT)
                if shift > top
                else np.float32(SEEN_JUMP)
                if jump > top
                else np.float32(SEEN_NOISE)
            )
            row.score[k], row.drift[k], row.seen[k], row.width[k] = score, drift, view, width
            # The bits of floats that are not negative sort as they do, and integers compare in vectors.
            highest = max(highest, np.float32(score).view(np.int32))
            farthest = max(farthest, np.float32(drift).view(np.int32))

            # A fault in many signals raises their leverage and roughness, so the pools take no width from those.
            bare = taken * width / (youth * pool_width)
            jumps += smaller(larger(jump * bare, ZERO), t.pool_clip) ** 2
            rows_off += smaller(larger(off0 * bare, ZERO), t.pool_clip) ** 2
            levels_off += smaller(larger(off2 * bare, ZERO), t.pool_clip) ** 2
            count += taken if inverse0 > 0 else ZERO

            alarm = m.alarm[k] + taken * t.standing * ((ONE if score > top else ZERO) - m.alarm[k])
            least = ONE / since
            is_held = (score > top) | (alarm > _HELD) | (held & (least < t.middle))
            young_rate = t.young * t.young_in_alarm if is_held else larger(t.young, larger(gain, least))
            middle_rate = t.middle * t.in_alarm if is_held else larger(t.middle, larger(gain, least))
            old_rate = t.old * t.sinking * own.wander[k] ** 2 if is_held else larger(t.old, least)
            m.young[k] = young + taken * young_rate * (e - young)
            m.middle[k] = middle + taken * middle_rate * (quick - middle)
            m.old[k] = old + taken * old_rate * (quick - old)
            m.level[k] = m.old[k] if least > t.middle else level
            reach1 = t.ceiling * top * width / (inverse1 + TINY) + slack
            reach2 = t.ceiling * top * width / (inverse2 + TINY) + slack
            m.quick[k] = old + within(quick - old, larger(reach1, raw0))
            m.slow[k] = old + within(slow - old, larger(reach2, raw0))
            m.last[k], m.roughness[k], m.noise[k], m.leverage[k] = e, roughness, noise, leverage
            m.widening[k], m.since[k], m.age[k], m.alarm[k] = widening, since, age, alarm if alarm > 1e-3 else ZERO
    if count:
        _pool(layout, memory, (jumps / count, rows_off / count, levels_off / count), limit)
    return float(np.int32(highest).view(np.float32)), float(np.int32(farthest).view(np.float32))


@inline
def _pool(layout: Layout, memory: Memory, squares: tuple[np.float32, np.float32, np.float32], limit: float) -> None:
    t, pooled = layout.tuning, memory.pooled[0]
    pooled.score, pooled.since = 0.0, pooled.since + 1
    pooled.widening += t.old * (1 - pooled.widening)
    pooled.unproven *= 1 - t.old
    for p in range(POOLS):
        centre, scale = layout.pools[0, p], layout.pools[1, p] * (1 - t.deadband * pooled.alarm)
        rate = 1.0 if p == POOLS - 1 else t.pool  # the last is smooth already
        pooled.raw[p] = value = pooled.smooth[p] + rate * (np.sqrt(squares[p]) - pooled.smooth[p])
        pooled.smooth[p] = min(value, centre + t.ceiling * limit * scale)
        pooled.score = max(pooled.score, (value - centre) / scale)
    pooled.alarm += t.standing * ((pooled.score > limit) - pooled.alarm) * (pooled.alarm > 1e-3 or pooled.score > limit)


def present_levels(layout: Layout, memory: Memory, residuals: Records) -> tuple[Records, Records]:
    """Where each residual stands, and which have left their level. One that is only noisy or hunts has not."""
    lanes, own = memory.lanes, layout.traits
    levels = np.where(abs(residuals - lanes["quick"]) > 3 * own["deviation"], residuals, lanes["quick"])
    steps = np.maximum(abs(levels - lanes["old"]) * own["old1"], abs(levels - lanes["middle"]) * own["step"])
    steps = np.maximum(steps, abs(levels - lanes["young"]) * own["jump"])
    slow = np.maximum(
        abs(lanes["slow"] - lanes["old"]) * own["old2"], abs(lanes["slow"] - lanes["level"]) * own["drift"]
    )
    return np.where(steps > _MOVED, levels, lanes["slow"]), np.maximum(steps, slow) > _MOVED


def accept(
    layout: Layout, memory: Memory, chosen: Records, moved: Records, levels: Records, scores: Records, limit: float
) -> None:
    """Take the `chosen` lanes as healthy, at these levels where they have `moved`.

    Their `scores` widen a limit that is overruled again soon.
    """
    t, lanes, pooled = layout.tuning, memory.lanes, memory.pooled
    again = chosen & (lanes["since"] < t.soon) & (scores > limit)
    excess = t.overruled * scores[again] / limit
    lanes["widening"][again] *= np.where(excess > _WILD, excess, np.minimum(excess, t.most_widening))
    is_noisy = chosen & (
        (lanes["noise"] / lanes["usual_noise"] - 1) * layout.traits["change"] * layout.traits["noise"] > _MOVED * limit
    )
    lanes["usual_noise"][is_noisy] = np.maximum(lanes["roughness"], lanes["noise"])[is_noisy]
    for name in ("last", "quick", "slow", "young", "middle", "old", "level"):
        lanes[name][moved] = levels[moved]
    lanes["since"][moved | (chosen & (scores > limit))], lanes["alarm"][chosen] = _ACCEPTED_ROWS, 0
    lanes["age"][moved] = _ACCEPTED_ROWS
    if pooled["score"][0] > limit and pooled["since"][0] < t.soon:
        most = np.max(pooled["raw"] / (layout.pools[0] + limit * layout.pools[1]))
        pooled["widening"] *= min(t.overruled * most, t.most_widening)
    pooled["alarm"] = 0
    pooled["smooth"], pooled["score"], pooled["since"] = np.minimum(pooled["smooth"], layout.pools[0]), 0, 0
