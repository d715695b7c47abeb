"""Find the few upsets that nearly every "healthy" history holds. One would raise the limit until nothing shows."""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.history import History

# Heights are in units of the distance from the held-out median to the 90% quantile. An upset is a stretch above
# the first that stays above the second for so many rows.
_EDGE, _HEIGHT, _FEWEST_ROWS = 2.0, 8.0, 10
# More stretches than this, or a larger share of the history, are what the plant does, and the limit must allow them.
_MOST_UPSETS, _LARGEST_SHARE = 3, 0.05
# Imperfect equations overshoot their own limit now and then, so the unit is at least this many such limits.
_MODEL_ERROR = 4.0
# Stretches this close are one, and so many rows before each go with it, as a score takes time to rise.
_MARGIN_ROWS = 10


def find_upsets(scores: Floats, own_limit: float | None) -> list[slice]:
    """`scores` is (steps, channels), held out, with NaN where a step was not judged."""
    from scipy.ndimage import maximum_filter1d

    judged = scores[~np.isnan(scores).any(axis=1)]
    if not len(judged):
        return []
    median, upper = np.quantile(judged, [0.5, 0.9], axis=0)
    unit = np.maximum(upper - median, _MODEL_ERROR * (own_limit or 0.0))
    heights = np.nan_to_num((scores - median) / np.where(unit > 0, unit, np.inf)).max(axis=1)
    raised = maximum_filter1d(heights > _EDGE, 2 * _MARGIN_ROWS + 1)
    edges = spans_of(raised)
    high = np.concatenate([[0], np.cumsum(heights > _HEIGHT)])
    upsets = [slice(*ends) for ends in edges[high[edges[:, 1]] - high[edges[:, 0]] >= _FEWEST_ROWS].tolist()]
    rows = sum(upset.stop - upset.start for upset in upsets)
    return upsets if len(upsets) <= _MOST_UPSETS and rows <= _LARGEST_SHARE * len(judged) else []


def upsets_note(history: History, upsets: list[slice]) -> str:
    places = []
    for upset in upsets:
        rows = history.source_rows[upset]
        rows, run = rows[rows >= 0], next(s.run for s in history.stretches if s.stop > upset.start)
        places.append(f"rows {rows.min():,} to {rows.max():,}" + f" of log {run + 1}" * (history.stretches[-1].run > 0))
    return (
        f"Left out as upsets, being far from all the rest: {'; '.join(places)}. The like will raise alarms, outside "
        "the promised rate. If they are normal, add history that shows more of them."
    )
