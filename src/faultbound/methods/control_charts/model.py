"""What the charts learn and remember. Kernels hold it in blocks of LANES residuals, which run as vectors."""

from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Records, aligned

LANES = 16
# The columns of `Charts.scales`, each an average less a baseline: one row less the young baseline, the quick EWMA less
# the middle one, one row and the slow EWMA less the old one, and those two less the history's level. The last is the
# size of row-to-row changes.
JUMP, STEP, ROW_OLD, SLOW_OLD, ROW_HISTORY, SLOW_HISTORY, NOISE, CHARTS = range(8)
# The root mean square over all residuals of the charts JUMP, ROW_OLD and SLOW_OLD.
POOLS = 3
VIEWS = ("jump", "shift", "noise", "pooled")
SEEN_JUMP, SEEN_SHIFT, SEEN_NOISE, SEEN_POOLED = range(len(VIEWS))


class Tuning(NamedTuple):
    """Every constant of the charts' score. Rates are one over a time constant in rows."""

    quick: float = 1 / 6  # the EWMAs
    slow: float = 1 / 20
    young: float = 1 / 2  # the baselines
    middle: float = 1 / 120
    old: float = 1 / 1000
    young_in_alarm: float = 1 / 30  # the other two stand still
    noise: float = 1 / 20  # the mean size of row-to-row changes
    leverage: float = 0.15
    pool: float = 0.1
    clip: float = 3.0  # the most that one row pulls an EWMA, in deviations
    ceiling: float = 1.1  # in limits: the most that an EWMA keeps of a past fault, or a residual adds to a pool
    homing: float = 0.75  # a step counts only if it ends this share of itself away from the old baseline
    settling: float = 15.0  # limits start twice as wide, and narrow over so many rows
    soon: float = 500.0  # a second acceptance within so many rows widens the limit
    overruled: float = 1.5  # to this many times the score
    widest: float = 4.0  # but by no more than this
    narrowing: float = 1 / 3000  # and the rate at which that wears off
    deadband: float = 0.4  # a limit narrows by this share while its alarm stands, so that it does not chatter
    standing: float = 0.4  # the rate at which an alarm comes to stand, and to be forgotten


class Charts(NamedTuple):
    """A chart is at 1 when its statistic reaches its scale. An infinite scale switches it off."""

    tuning: Tuning
    deviation: Annotated[Floats, "residuals"]  # robust
    change: Annotated[Floats, "residuals"]  # the mean size of a row-to-row change
    wander: Annotated[Floats, "residuals"]  # 0 for a steady residual, and 1 for one that is all slow
    scales: Annotated[Floats, f"residuals {CHARTS}"]
    drift: Annotated[Floats, "residuals"]  # the slow EWMA is adrift so far from the history's level
    pools: Annotated[Floats, f"2 {POOLS}"]  # each one's median, and its scale above that

    def widened(self, factors: Floats) -> "Charts":
        return self._replace(scales=self.scales * factors[:, None])


def lanes_of(*names: str) -> np.dtype[Any]:
    return np.dtype([(name, "f4", (LANES,)) for name in names])


def blocks_for(count: int, kind: np.dtype[Any], **fields: Any) -> Records:
    """Blocks of lanes for `count` residuals. A field is a number, or has one for each and is 0 in the spare lanes."""
    blocks = aligned(np.zeros(-(-count // LANES), kind))
    for name, values in fields.items():
        blocks[name] = np.pad(values, (0, -count % LANES)).reshape(-1, LANES) if np.ndim(values) else values
    return blocks


# One over each scale, and over the usual `change`. An old baseline that has seen few rows is still the history's level,
# so `unproven` is added to its charts' in proportion.
_TRAITS = lanes_of(
    "deviation", "change", "per_change", "jump", "step", "noise", "drift",
    "row", "slow", "unproven_row", "unproven_slow",
)  # fmt: skip
# `level` is the history's, or the accepted one. `roughness` follows the changes' size, and `noise` that over the
# leverage's part. `since` counts rows from the last acceptance, and `age` from the last restart.
_MEMORY = lanes_of(
    "last", "quick", "slow", "young", "middle", "old", "level", "roughness", "noise", "usual_noise", "leverage",
    "widening", "since", "age", "alarm",
)  # fmt: skip
# The caller fills the first five: the residual or NaN, its leverage (1 is usual), the error that is known to be in it,
# and a score and a drift of its own, in limits. The next four come back, and the rest pass between the kernel's stages.
# Scales are learned from the `raw` statistics.
ROW = lanes_of(
    "residual", "leverage", "slack", "other", "astray", "score", "drift", "seen", "width",
    "clipped", "change", "narrow", "sure_quick", "sure_slow", "pool_width", *(f"raw{k}" for k in range(CHARTS)),
)  # fmt: skip
_POOLED = np.dtype(
    [
        *[(name, "f8", (POOLS,)) for name in ("smooth", "raw")],
        *[(name, "f8") for name in ("score", "widening", "since", "unproven", "alarm")],
    ]
)


class Layout(NamedTuple):
    tuning: Tuning  # in single precision
    traits: Records
    pools: Floats


class Memory(NamedTuple):
    """It all outlasts a restart."""

    lanes: Records
    pooled: Records  # (1,)


def layout_of(charts: Charts) -> Layout:
    inverse = 1 / charts.scales.T
    traits = blocks_for(
        len(charts.deviation),
        _TRAITS,
        deviation=charts.deviation,
        change=charts.change,
        jump=inverse[JUMP],
        step=inverse[STEP],
        noise=inverse[NOISE],
        drift=1 / charts.drift,
        row=inverse[ROW_OLD],
        slow=inverse[SLOW_OLD],
        unproven_row=np.minimum(inverse[ROW_HISTORY] - inverse[ROW_OLD], 0),
        unproven_slow=np.minimum(inverse[SLOW_HISTORY] - inverse[SLOW_OLD], 0),
    )
    traits["change"][traits["change"] == 0] = 1.0
    traits["per_change"] = 1 / traits["change"]
    return Layout(Tuning._make(map(np.float32, charts.tuning)), traits, charts.pools)


def first_memory(layout: Layout) -> Memory:
    lanes = blocks_for(LANES * len(layout.traits), _MEMORY, leverage=1, widening=1, since=np.inf)
    lanes["roughness"] = lanes["noise"] = lanes["usual_noise"] = layout.traits["change"]
    pooled = np.zeros(1, _POOLED)
    pooled["smooth"], pooled["since"] = layout.pools[0], np.inf
    pooled["widening"] = pooled["unproven"] = 1
    return Memory(lanes, pooled)


def rows_for(layout: Layout) -> Records:
    return blocks_for(LANES * len(layout.traits), ROW, residual=np.nan, leverage=1)
