"""Find the few upsets that nearly every "healthy" history holds. One would raise the limit until nothing shows."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.io.time_columns import EPOCH_RANGE
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.history import History

# Heights are in units of the distance from the held-out median to the 90% quantile. An upset is a stretch above
# the first that stays above the second for so many rows.
_EDGE, _HEIGHT, _FEWEST_ROWS = 2.0, 8.0, 10
# More stretches than this, or a larger share of the history, are what the plant does, and the limit must allow them.
_MOST_UPSETS, _LARGEST_SHARE = 3, 0.05
# Imperfect equations overshoot their own limit now and then, so the unit is at least this many such limits.
_MODEL_ERROR = 4.0
# Where the limit is known already, the unit is at least this share of it.
_OF_A_LIMIT = 0.4
# Stretches this close are one, and so many rows before each go with it, as a score takes time to rise.
_MARGIN_ROWS = 10


def find_upsets(scores: Floats, own_limit: float | None, limit: float) -> list[slice]:
    """`scores` is (steps, channels), held out, with NaN where a step was not judged. `limit` may be infinite."""
    from scipy.ndimage import maximum_filter1d

    judged = scores[~np.isnan(scores).any(axis=1)]
    if not len(judged):
        return []
    median, upper = np.quantile(judged, [0.5, 0.9], axis=0)
    unit = np.maximum(
        upper - median, _MODEL_ERROR * (own_limit or 0.0) + (_OF_A_LIMIT * limit if limit < np.inf else 0)
    )
    heights = np.nan_to_num((scores - median) / np.where(unit > 0, unit, np.inf)).max(axis=1)
    raised = maximum_filter1d(heights > _EDGE, 2 * _MARGIN_ROWS + 1)
    edges = spans_of(raised)
    high = np.concatenate([[0], np.cumsum(heights > _HEIGHT)])
    upsets = [slice(*ends) for ends in edges[high[edges[:, 1]] - high[edges[:, 0]] >= _FEWEST_ROWS].tolist()]
    rows = sum(upset.stop - upset.start for upset in upsets)
    return upsets if len(upsets) <= _MOST_UPSETS and rows <= _LARGEST_SHARE * len(judged) else []


def _places(history: History, spans: list[slice]) -> str:
    """As periods that `exclude` takes, or as rows. One that spans two logs is two."""
    places, has_several = [], history.stretches[-1].run > 0
    runs = np.zeros(len(history.values), np.int64)
    for stretch in history.stretches:
        runs[stretch.start :] = stretch.run
    for steps in (np.arange(span.start, span.stop) for span in spans):
        steps = steps[history.source_rows[steps] >= 0]
        for run in np.unique(runs[steps]).tolist():
            own = steps[runs[steps] == run]
            rows, times = (
                history.source_rows[own],
                [] if history.times is None else history.times[own][[0, -1]].tolist(),
            )
            place = f"rows {rows.min():,} to {rows.max():,}"
            if is_dated := bool(times) and EPOCH_RANGE[0] < times[0] < EPOCH_RANGE[1]:
                zone = ZoneInfo(history.zone) if history.zone else UTC
                place = "..".join(f"{datetime.fromtimestamp(time, zone):%Y-%m-%d %H:%M:%S}" for time in times)
            places.append(place + f" of log {run + 1}" * (has_several and not is_dated))
    return "; ".join(places)


def alarms_note(history: History, alarm: Flags) -> list[str]:
    spans = [slice(*ends) for ends in spans_of(alarm).tolist() if ends[1] - ends[0] >= _FEWEST_ROWS]
    longest = sorted(sorted(spans, key=lambda span: span.start - span.stop)[:_MOST_UPSETS], key=lambda span: span.start)
    if not longest or history.is_taught:
        return []
    return [
        f"The back-test's longest alarms: {_places(history, longest)}. They are unlike the rest of the history, "
        "and have widened the limits. If they were not healthy, leave them out with --exclude."
    ]


def upsets_note(history: History, upsets: list[slice]) -> str:
    return (
        f"Left out as upsets, being far from all the rest: {_places(history, upsets)}. The like will raise alarms, "
        "outside the promised rate. If they are normal, add history that shows more of them."
    )
