"""An accepted reading becomes a lasting offset of its sensor."""

import numpy as np

from faultbound.base.arrays import Flags
from faultbound.methods.control_charts import acceptance as charts
from faultbound.methods.control_charts.kernel import lower
from faultbound.methods.control_charts.model import LANES
from faultbound.methods.regression.model import Layout, Memory
from faultbound.numerics.jit import inner
from faultbound.scoring.method import IN_ALARM


def accept(layout: Layout, memory: Memory, chosen: Flags | None, limit: float) -> Flags:
    """Take these signals as right as they read now; with None, all that are in alarm or adrift. Returns them.

    The corrections that they had become lasting offsets, so that the other signals see no change.
    """
    lasting, count = memory.lasting, len(layout.inputs.scale)
    lanes, totals = lasting.lanes, lasting.totals
    is_read = ~np.isnan(lanes["z"]) & (layout.traits["watched"] > 0)
    is_shared = chosen is None and max(lasting.charts.pooled["score"][0], 2 * totals["between"][0] * limit) > limit
    wanted = (
        (lanes["flag"] != 0) | is_shared if chosen is None else np.pad(chosen, (0, -count % LANES)).reshape(-1, LANES)
    )
    if not (taken := wanted & is_read).any():
        return np.zeros(count, np.bool_)
    levels, moved = charts.present_levels(layout.charts, lasting.charts, lanes["residual"])
    moved &= taken
    jumped = moved & (lanes["flag"] == IN_ALARM)
    offsets = np.where(jumped, levels - lasting.charts.lanes["old"], 0) + moved * lanes["creep"]
    lasting.offsets[:] += offsets.ravel()[:count] * layout.inputs.scale
    rested = layout.traits["knot0"] == layout.traits["knot1"]
    charts.accept(layout.charts, lasting.charts, taken, moved, levels - offsets, lanes["score"], limit, rested)
    # The readings that the history showed stay within the range, as a set-point may well return to them.
    low, high, z = lanes["low"], lanes["high"], np.where(taken, lanes["z"] - offsets, lanes["low"])
    lanes["low"], lanes["high"] = np.min([low, low - offsets, z], axis=0), np.max([high, high - offsets, z], axis=0)
    lanes["z"], lanes["residual"] = lanes["z"] - offsets, lanes["residual"] - offsets
    lanes["patience"][taken & (memory.recent["cycles"] * layout.traits["cycles"] > 1)] = np.inf
    lanes["placing"][taken], lanes["home"][taken] = offsets[taken] != 0, lasting.charts.lanes["old"][taken]
    for name in ("creep", "flag", "score"):
        lanes[name][taken] = 0
    if is_shared and totals["between"][0] > 0.5:
        lanes["gap_high"], totals["between"] = lanes["gap_low"], 0
    return np.asarray(taken.ravel()[:count])


@inner
def place_offsets(layout: Layout, memory: Memory) -> None:
    """One row gives a rough offset. For a while it takes up whatever its residual's baseline moves."""
    for j in range(len(layout.inputs.scale)):
        lasting, m, k = memory.lasting.lanes[j // LANES], memory.lasting.charts.lanes[j // LANES], j % LANES
        if lasting.placing[k]:
            shift = m.old[k] - lasting.home[k]
            memory.lasting.offsets[j] += shift * layout.inputs.scale[j]
            lower(m, k, shift)
            lasting.placing[k] = m.since[k] < layout.charts.tuning.soon
