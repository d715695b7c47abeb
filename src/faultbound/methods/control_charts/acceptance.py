"""An operator's "this is normal now", taken into the charts' memory."""

import numpy as np

from faultbound.base.arrays import Records
from faultbound.methods.control_charts.model import Layout, Memory

# An accepted level counts as so many rows, and is then averaged with those that follow.
_ACCEPTED_ROWS = 10.0
# A residual has left its level when a chart of it is at this share of its limit.
_MOVED = 0.7


def present_levels(layout: Layout, memory: Memory, residuals: Records) -> tuple[Records, Records]:
    """Where each residual stands, and which have left their level. One that is only noisy or hunts has not."""
    lanes, own = memory.lanes, layout.traits
    levels = np.where(abs(residuals - lanes["quick"]) > 3 * own["deviation"], residuals, lanes["quick"])
    steps = np.maximum(abs(levels - lanes["old"]) * own["row"], abs(levels - lanes["middle"]) * own["step"])
    steps = np.maximum(steps, abs(levels - lanes["young"]) * own["jump"])
    slow = np.maximum(
        abs(lanes["slow"] - lanes["old"]) * own["slow"], abs(lanes["slow"] - lanes["level"]) * own["drift"]
    )
    return np.where(steps > _MOVED, levels, lanes["slow"]), np.maximum(steps, slow) > _MOVED


def accept(
    layout: Layout,
    memory: Memory,
    chosen: Records,
    moved: Records,
    levels: Records,
    scores: Records,
    limit: float,
    rested: Records | bool = False,
) -> None:
    """Take the `chosen` lanes as healthy, at these levels where they have `moved`.

    Their `scores` widen a limit that is overruled again soon. That has no bound for a signal that `rested` in the
    history, which then says nothing of how far it moves.
    """
    t, lanes, pooled = layout.tuning, memory.lanes, memory.pooled
    again = chosen & (lanes["since"] < t.soon) & (scores > limit)
    calm_scores = scores * np.maximum(lanes["roughness"] * layout.traits["per_change"], 1)
    lanes["widening"][again] *= np.minimum(t.overruled * calm_scores / limit, np.where(rested, np.inf, t.widest))[again]
    is_noisy = chosen & (
        (lanes["noise"] / lanes["usual_noise"] - 1) * layout.traits["change"] * layout.traits["noise"] > _MOVED * limit
    )
    lanes["usual_noise"][is_noisy] = np.maximum(lanes["roughness"], lanes["noise"])[is_noisy]
    for name in ("last", "quick", "slow", "young", "middle", "old", "level"):
        lanes[name][moved] = levels[moved]
    lanes["since"][moved | (chosen & (scores > limit))], lanes["alarm"][chosen] = _ACCEPTED_ROWS, 0
    lanes["age"][moved] = _ACCEPTED_ROWS
    if pooled["score"][0] > limit and pooled["since"][0] < t.soon:
        standing_limit = layout.pools[0] + (1 - t.deadband) * limit * layout.pools[1]
        pooled["widening"] *= t.overruled * np.max(pooled["raw"] / standing_limit)
    pooled["alarm"] = 0
    pooled["smooth"], pooled["score"], pooled["since"] = np.minimum(pooled["smooth"], layout.pools[0]), 0, 0
