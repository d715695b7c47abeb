"""What a fit can and cannot see, in the plant's units."""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.errors import listed
from faultbound.charts.blocks import Block, Grid
from faultbound.charts.words import number
from faultbound.methods.control_charts.model import JUMP, ROW_OLD, SLOW_OLD, STEP
from faultbound.methods.regression.model import Regressions, sources_of
from faultbound.preprocess.schema import Signal
from faultbound.scoring.method import Sensitivity

# Two faults are confused when the cosine between their residuals is over this.
_ALIKE = 0.9
# The detector is nearly blind to a signal when only a shift of so many of its own deviations shows.
_BLIND = 4.0
_WANDERS = 0.4
# A residual is wild when its one-row limit is this many of its deviations.
_WILD = 15.0
_MOST_LISTED = 200


def _smallest(model: Regressions, limit: float) -> Floats:
    """In standard scores. A jump lasts long enough to open an event if it is half as large again as its limit."""
    scales, (low, high) = model.charts.scales, model.inputs.span
    charted = np.minimum(scales[:, [ROW_OLD, SLOW_OLD, STEP]].min(axis=1), 1.5 * scales[:, JUMP])
    return np.asarray(np.minimum(limit * charted, (model.tuning.gross + 0.5) * np.maximum(high - low, 1)))


def sensitivity_of(model: Regressions, signals: Sequence[Signal], limit: float) -> Sensitivity:
    count, terms, smallest = len(signals), model.terms, _smallest(model, limit)
    is_watched = np.array([not signal.condition for signal in signals])
    # Column j is what a bias of signal j adds to each residual, in limits.
    effects, targets, is_plain = (
        np.eye(count),
        np.repeat(np.arange(count), np.diff(terms.starts)),
        terms.feature < count,
    )
    effects[targets[is_plain], terms.feature[is_plain]] = -terms.weight[is_plain]
    effects *= (is_watched / smallest)[:, None]
    effects /= np.linalg.norm(effects, axis=0) + 1e-300
    confused = (abs(effects.T @ effects) > _ALIKE) & ~np.eye(count, dtype=np.bool_) & is_watched & is_watched[:, None]
    is_graded = (
        is_watched & np.array([not signal.codes for signal in signals]) & (np.ptp(model.inputs.span, axis=0) > 0)
    )
    return Sensitivity(np.where(is_graded, smallest * model.inputs.scale, np.nan), model.inputs.scale, confused)


def findings_of(model: Regressions, signals: Sequence[Signal], limit: float) -> list[str]:
    charts, names = model.charts, np.array([signal.name for signal in signals])
    found = sensitivity_of(model, signals, limit)
    wanders, is_blind = (charts.wander > _WANDERS) & (found.smallest > 0), found.smallest > _BLIND * found.scales
    is_wild = charts.scales[:, ROW_OLD] > _WILD * charts.deviation
    lines = {
        "These signals wander in the history, so a change as slow as that is at most drifting: {}.": wanders,
        "Nearly blind to {}: they wander in ways that no other signal explains. A longer history, or a condition that "
        "drives them, would help.": is_blind & wanders,
        "Nearly blind to {}: the history holds spikes or upsets of theirs. Leave out start-ups and stops with "
        "--running, and bad periods with --exclude.": is_blind & ~wanders & is_wild,
        "Nearly blind to {}: the other signals explain too little of them. Log a related signal, or name a condition "
        "such as the load or the time of day.": is_blind & ~wanders & ~is_wild,
    }
    return [words.format(listed(names[chosen], 12)) for words, chosen in lines.items() if chosen.any()]


def explanations_of(model: Regressions, signals: Sequence[Signal]) -> list[Block]:
    sources, starts = sources_of(model.extras, len(signals))[model.terms.feature], model.terms.starts
    shown = [j for j, signal in enumerate(signals) if not signal.condition][:_MOST_LISTED]
    explaining = (dict.fromkeys(sources[starts[j] : starts[j + 1]].ravel().tolist()) for j in shown)
    columns = {
        "Signal": [signals[j].name for j in shown],
        "Deviation": [number(model.inputs.scale[j]) for j in shown],
        "Left unexplained": [number(model.inputs.scale[j] * model.charts.deviation[j]) for j in shown],
        "Unit": [signals[j].unit for j in shown],
        "Slow share": [f"{model.charts.wander[j]:.0%}" for j in shown],
        "Explained by": [", ".join(signals[k].name for k in others) or "nothing" for others in explaining],
    }
    caption = (
        "Each signal is watched through what its regression on the others leaves unexplained. The less that is, and "
        "the smaller its slow share, the smaller the faults that show."
    )
    return [caption, Grid(dict(columns), ["Deviation", "Left unexplained", "Slow share"])]
