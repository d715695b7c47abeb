"""Three methods side by side, each at its own limit. A row is in alarm if any of them says so."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.learner import Learner, PlantMethod
from faultbound.calibration.promise import Promise, Rate, Target
from faultbound.charts.blocks import Block
from faultbound.methods.charted.residual_charts import ResidualCharts, Watched
from faultbound.methods.innovations.method import Innovations, quick_sensitivity
from faultbound.methods.innovations.parameters import Tested
from faultbound.methods.regression.method import Regression
from faultbound.methods.regression.model import Regressions
from faultbound.numerics.jit import bind, leaf
from faultbound.preprocess.history import History
from faultbound.scoring.method import ADRIFT, JUDGED, Scores, Sensitivity, Setting
from faultbound.scoring.scorer import scores_for

VIEWS = ("equations", "quick residual", "slow residual", "history")
# A slow residual cannot tell its sensor from what drives it, so the inputs and parameters get this share of its blame.
_SHARED_BLAME = 0.5


class Parts(NamedTuple):
    tested: Tested
    watched: Watched
    watched_limit: float
    history: Regressions
    history_limit: float


class Memory(NamedTuple):
    tested: Any
    watched: Any
    history: Any


class Workspace(NamedTuple):
    methods: tuple[Learner[Any], ...]
    inputs: int
    calls: list[Any]  # the kernels, bound to the buffers at the first rows


def _score(
    parts: Parts, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    if not space.calls:
        layouts, limits = (
            (parts.tested, parts.watched, parts.history),
            (limit, parts.watched_limit, parts.history_limit),
        )
        buffers = scores, *(scores_for(method, len(steps)) for method in space.methods[1:])
        for method, layout, state, own, bound in zip(space.methods, layouts, memory, buffers, limits, strict=True):
            space.calls.append(bind(method.score, layout, state, method.workspace(layout), steps, own, bound, counts=1))
        space.calls.append(bind(_join, *buffers, *limits, space.inputs, counts=1))
    for call in space.calls:
        call(count)


@leaf
def _join(
    scores: Scores, watched: Scores, history: Scores, limit: float, one: float, other: float, u: int, count: int
) -> None:
    """The scores are put on the scale of the equations' limit. Their blame comes first, as it is the most telling."""
    signals = history.weights.shape[1]
    for i in range(count):
        mark, charted, logged = scores.marks[i], watched.marks[i], history.marks[i]
        own = mark.score if mark.status == JUDGED else 0.0
        by_charts = limit * charted.score / one if charted.status == JUDGED else 0.0
        by_history = limit * logged.score / other if logged.status == JUDGED else 0.0
        score, mark.seen_by = max(own, by_charts, by_history), 0
        if mark.status == JUDGED or score > limit:
            mark.score, mark.status = score, JUDGED
        mark.urgent |= (by_charts > limit and charted.urgent != 0) | (by_history > limit and logged.urgent != 0)
        mark.flags = logged.flags & ADRIFT if logged.status == JUDGED else 0
        for c in range(signals if mark.flags else 0):
            scores.flags[i, c] = history.flags[i, c] & ADRIFT
        if own > limit or not (score > limit or mark.flags):
            continue
        source = watched if by_charts > limit else history
        mark.seen_by, most = 1 + charted.seen_by if by_charts > limit else 3, 0.0
        for c in range(signals):
            scores.weights[i, c], scores.expected[i, c] = source.weights[i, c], source.expected[i, c]
            most = max(most, source.weights[i, c])
        for c in range(scores.weights.shape[1]):
            if c >= signals or (c < u and by_charts > limit):
                scores.weights[i, c], scores.expected[i, c] = _SHARED_BLAME * most * (mark.seen_by == 2), np.nan


class Charted(PlantMethod[Parts]):
    """Where equations leave much out, their test must be lenient, and their filter follows a faulty sensor. So charts
    on the filter's residuals and the history default run beside it."""

    name = "charted-innovations"
    Parameters = Parts
    score = staticmethod(_score)
    views = VIEWS

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.equations, self.charts = Innovations(setting, options), ResidualCharts(setting, options)
        self.history = Regression(replace(setting, plant=None), Regression.Options())
        self.suspects = self.equations.suspects

    def train(self, history: History, folds: list[Flags]) -> Trained:
        """With the charts at their nominal limit. `calibrate` sets each part's own."""
        tested, watched, logged = (part.train(history, folds) for part in (self.equations, self.charts, self.history))
        models = zip(tested.models, watched.models, logged.models, strict=True)
        return tested._replace(models=[Parts(one, two, 1.0, three, 1.0) for one, two, three in models])

    def calibrate(self, history: History, target: Target, delays: Delays) -> Calibrated:
        fits = [part.calibrate(history, target, delays) for part in (self.equations, self.charts, self.history)]
        tested, watched, logged = fits
        parts = Parts(tested.parameters, watched.parameters, watched.limit, logged.parameters, logged.limit)
        return Calibrated(parts, tested.limit, _joint([fit.promise for fit in fits]), tested.notes)

    def findings(self, parameters: Parts, limit: float) -> list[str]:
        return [
            "The logs stray from the equations by more than noise and tolerances explain. So control charts on the "
            "residuals and on the signals also watch, and a departure from these logs is an alarm."
        ]

    def layout(self, parameters: Parts) -> Parts:
        watched: Any = self.charts.layout(parameters.watched)
        history: Any = self.history.layout(parameters.history)
        return parameters._replace(watched=watched, history=history)

    def start(self, parameters: Any) -> Memory:
        starts = self.charts.start(parameters.watched), self.history.start(parameters.history)
        return Memory(self.equations.start(parameters.tested), *starts)

    def workspace(self, parameters: Any) -> Workspace:
        return Workspace((self.equations, self.charts, self.history), len(self.plant.inputs), [])

    def sensitivity(self, parameters: Parts, limit: float, history: History) -> Sensitivity | None:
        return quick_sensitivity(self, parameters, limit, history)

    def pictures(self, parameters: Parts, limit: float) -> list[Block]:
        return self.history.pictures(parameters.history, parameters.history_limit)


def _joint(promises: list[Promise]) -> Promise:
    """The weakest promise, with the sum of the back-tests, which is as much as they can come to together."""
    weakest, rates = max(promises, key=lambda promise: promise.promised), [p.backtest for p in promises if p.backtest]
    value, low = min(sum(rate.value for rate in rates), 1.0), max(rate.low for rate in rates)
    high = min(value + max(rate.high - rate.value for rate in rates), 1.0)
    changes = {"backtest": Rate(value=value, low=low, high=high), "events": sum(p.events for p in promises)}
    return weakest.model_copy(update=changes | ({"basis": "back-test"} if weakest.basis == "equations" else {}))
