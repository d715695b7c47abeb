"""Learn each chart's scale from held-out residuals.

The history is cut into blocks of time, and a scale is a margin times the highest of their tail quantiles. What only
one stretch shows is an upset, and counts for little. A statistic that is mostly slow has shown little of its range, so
its scale is wider still.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Flags, Floats, Records, Singles
from faultbound.methods.control_charts.kernel import chart, restart
from faultbound.methods.control_charts.model import (
    CHARTS,
    JUMP,
    LANES,
    NOISE,
    POOLS,
    SLOW_HISTORY,
    STEP,
    Charts,
    Layout,
    Memory,
    Tuning,
    first_memory,
    layout_of,
    rows_for,
)
from faultbound.numerics.jit import leaf

BLOCKS = 10
_TAIL, _MARGIN = 0.997, 1.42
# An alarm from the old baseline never fades, so its margin is wider.
_LASTING = 1.15
# So it is for a short history, by this over its rows, and for many residuals, by a power of their number over ten.
_SHORT, _MANY = 60, 0.05
# The highest block counts for at most this many times the highest that is not beside it.
_UPSET = 1.5
# Above this share of slow variance s, a scale widens by _SLOW_GAIN (s − _SLOW) / (1 − _ALL_SLOW s).
_SLOW, _SLOW_GAIN, _ALL_SLOW = 0.2, 3.0, 0.9
# White noise's mean size has a tail at this many times its median. Beyond that it comes in spells, of which a history
# shows few, and the excess is raised to this power.
_WHITE_TAIL, _SPELL_POWER = 1.65, 5.0
_NOISE_MARGIN = 2.4
# The old baseline's time constant, as a share of the history, and at least.
_MEMORY_SHARE, _LEAST_MEMORY = 0.3, 500
_MOST_SAMPLED = 10_000
_FEWEST_POOLED, _LEAST_POOL_SCALE = 3, 0.02


class Residuals(NamedTuple):
    """Held out, and in time order."""

    values: Singles  # (rows, residuals), NaN where missing
    leverage: Singles  # the same shape; 1 is usual
    restarts: Flags  # (rows,)


def idle_charts(tuning: Tuning, deviation: Floats, change: Floats) -> Charts:
    pools = np.array([np.zeros(POOLS), np.full(POOLS, np.inf)])
    never = np.full((len(change), CHARTS), np.inf)
    return Charts(tuning, deviation, change, 0 * change, never, never[:, 0].copy(), pools)


def fit_charts(
    tuning: Tuning, residuals: Residuals, floors: Floats, watched: Flags, left_out: list[Flags]
) -> list[Charts]:
    """One for each mask in `left_out`, without the blocks that lie mostly in it.

    No deviation is taken as less than its floor. Residuals that are not `watched` get no charts.
    """
    values, rows = residuals.values, len(residuals.values)
    stride = 1 + rows // _MOST_SAMPLED
    changes = abs(values[1::stride] - values[:-1:stride])
    changes = np.minimum(changes, _quantile(changes, 0.9))
    change = np.nansum(changes, axis=0) / np.maximum(np.sum(changes >= 0, axis=0), 1)
    deviation = np.maximum(_quantile(abs(values[::stride]), 0.68), floors)
    change = np.where(np.sum(changes >= 0, axis=0) > BLOCKS, np.maximum(change, floors / 2), deviation)
    tuning = tuning._replace(old=1 / max(_MEMORY_SHARE * rows, _LEAST_MEMORY))
    charts = idle_charts(tuning, deviation, change)

    raw, slowness, _ = _statistics(charts, residuals, stride)
    tails = _block_tails(raw)
    noise = _quantile(raw[:, :, NOISE], 0.5).clip(0) + change
    charts = charts._replace(wander=slowness[:, SLOW_HISTORY])

    margin = _MARGIN * (1 + _SHORT / rows) * (watched.sum() / 10) ** _MANY
    margins = margin * np.where(np.isin(np.arange(CHARTS), [JUMP, STEP]), 1, _LASTING)

    def scales(kept: Flags) -> Floats:
        tail = _highest(tails[kept])
        scales = margins * np.maximum(tail * widening(slowness), 3 * floors[:, None])
        spells = np.clip((tail[:, NOISE] + change) / noise / _WHITE_TAIL, 1, 10) ** _SPELL_POWER
        scales[:, NOISE] = noise * _NOISE_MARGIN * spells - change
        return np.where(watched[:, None], scales, np.inf)

    pooled = _statistics(charts._replace(scales=scales(np.ones(BLOCKS, np.bool_))), residuals, stride)[2]
    centre = np.median(pooled, axis=0)
    pool_tails, pool_widening = _block_tails(pooled - centre), widening(slow_share(pooled - centre))
    fits = []
    for mask in left_out:
        kept = np.array([not block.mean() > 0.5 for block in np.array_split(mask, BLOCKS)])
        spread = np.maximum(margin * _LASTING * _highest(pool_tails[kept]) * pool_widening, _LEAST_POOL_SCALE)
        pools = np.array([centre, spread]) if watched.sum() >= _FEWEST_POOLED else charts.pools
        own = scales(kept)
        drift = own[:, SLOW_HISTORY] / widening(charts.wander)  # a drift is no alarm, so it is told early
        fits.append(charts._replace(scales=own, drift=drift, pools=pools))
    return fits


def _quantile(values: NDArray[Any], share: float) -> Floats:
    """Down the first axis, of the values that are not NaN. 0 where there are none."""
    ordered = np.sort(np.ascontiguousarray(np.moveaxis(values, 0, -1)))
    place = np.rint(share * (np.sum(ordered == ordered, axis=-1, keepdims=True) - 1)).astype(np.int64)
    found: Floats = np.nan_to_num(np.take_along_axis(ordered, place, -1)[..., 0]).astype(np.float64)
    return found


def _block_tails(values: NDArray[Any]) -> Floats:
    return np.array([_quantile(block, _TAIL) for block in np.array_split(values, BLOCKS)])


def _highest(tails: Floats) -> Floats:
    distance = abs(np.arange(len(tails)).reshape(-1, *[1] * (tails.ndim - 1)) - tails.argmax(axis=0))
    highest, elsewhere = tails.max(axis=0), np.where(distance > 1, tails, 0).max(axis=0)
    return np.asarray(np.where(elsewhere > 0, np.minimum(highest, _UPSET * elsewhere), highest))


def slow_share(values: NDArray[Any]) -> Floats:
    """The share of each column's mean square that lies in the means of the blocks."""
    blocks, present = np.array_split(np.nan_to_num(values), BLOCKS), np.array_split(values == values, BLOCKS)
    between = sum(
        b.sum(axis=0, dtype=np.float64) ** 2 / np.maximum(p.sum(axis=0), 1)
        for b, p in zip(blocks, present, strict=True)
    )
    return np.asarray(between / (sum(np.sum(b * b, axis=0, dtype=np.float64) for b in blocks) + 1e-30))


def widening(share: Floats) -> Floats:
    return 1 + _SLOW_GAIN * np.maximum(share - _SLOW, 0) / (1 - _ALL_SLOW * share)


def _statistics(charts: Charts, residuals: Residuals, stride: int) -> tuple[Singles, Floats, Floats]:
    """In every `stride`-th row: the size of each chart's statistic, its slow share, and the pools."""
    layout, (rows, count) = layout_of(charts), residuals.values.shape
    lanes = rows_for(layout)
    taken, pooled = (
        np.zeros(((rows - 1) // stride + 1, len(lanes)), lanes.dtype),
        np.zeros(((rows - 1) // stride + 1, POOLS)),
    )
    _replay(layout, first_memory(layout), lanes, *residuals, stride, taken, pooled)
    raw = np.stack([taken[f"raw{k}"].reshape(len(taken), -1)[:, :count] for k in range(CHARTS)], axis=-1)
    raw[np.isnan(residuals.values[::stride])] = np.nan
    slowness = slow_share(raw)
    raw[:, :, :NOISE] = abs(raw[:, :, :NOISE])
    return raw, slowness, pooled


@leaf
def _replay(
    layout: Layout,
    memory: Memory,
    lanes: Records,
    values: Singles,
    leverage: Singles,
    restarts: Flags,
    stride: int,
    taken: Records,
    pooled: Floats,
) -> None:
    for i in range(len(values)):
        if restarts[i]:
            restart(memory)
        for j in range(values.shape[1]):
            lanes[j // LANES].residual[j % LANES], lanes[j // LANES].leverage[j % LANES] = values[i, j], leverage[i, j]
        chart(layout, memory, lanes, np.inf)
        if i % stride == 0:
            for b in range(len(lanes)):
                taken[i // stride, b] = lanes[b]
            for p in range(POOLS):
                pooled[i // stride, p] = memory.pooled[0].raw[p]
