"""How long a history's signals and its feed usually go missing, so that a later outage can be told from that."""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.io.timeline import forward_steps
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.history import History
from faultbound.preprocess.schema import LOST_AFTER, Schema


def _unusual(lengths: Floats) -> int:
    """Twice the third longest: what happened only once or twice was an outage itself."""
    return max(LOST_AFTER, int(2 * np.sort(lengths)[-3]) if len(lengths) >= 3 else 0)


def _runs(flags: Flags) -> Floats:
    return np.diff(spans_of(flags)).ravel().astype(np.float64)


def with_usual_outages(schema: Schema, history: History, clocks: Sequence[Floats]) -> Schema:
    signals, still = [], np.ones(max(len(history.values) - 1, 0), np.bool_)
    for signal, column in zip(schema.signals, history.values.T, strict=True):
        signals.append(signal.model_copy(update={"lost_after": _unusual(_runs(np.isnan(column)))}))
        still &= ~(abs(np.diff(column)) > 0) | (len(signals) > len(schema.logged))
    gaps = np.concatenate([np.empty(0), *(forward_steps(seconds) for seconds in clocks)]) / (schema.period or 1)
    # A plant at rest may well repeat itself, so standing still is held to its longest.
    still_after = LOST_AFTER + 3 * int(_runs(still).max(initial=0)) if 2 * still.sum() < len(still) else None
    return schema.changed(signals=tuple(signals), lost_after=_unusual(gaps[gaps > 2]), still_after=still_after)
