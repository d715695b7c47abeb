"""The test of the equations and the history default side by side, each at its own limit. Either raises an alarm."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import listed
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.learner import Learner, PlantMethod
from faultbound.calibration.promise import Promise, Rate, Target
from faultbound.charts.blocks import Block
from faultbound.methods.charted.join import VIEWS, join
from faultbound.methods.charted.residual_charts import TUNING, ResidualCharts, Watched
from faultbound.methods.innovations.method import Innovations, quick_sensitivity
from faultbound.methods.innovations.parameters import Tested
from faultbound.methods.regression.method import Regression
from faultbound.methods.regression.model import Regressions
from faultbound.numerics.jit import bind
from faultbound.preprocess.history import History
from faultbound.preprocess.schema import Signal
from faultbound.scoring.method import Scores, Sensitivity, Setting
from faultbound.scoring.scorer import scores_for


class TwoParts(NamedTuple):
    tested: Tested
    history: Regressions
    history_limit: float


class ThreeParts(NamedTuple):
    tested: Tested
    watched: Watched
    watched_limit: float
    history: Regressions
    history_limit: float


class Workspace(NamedTuple):
    method: "Extended"
    calls: list[Any]  # the kernels, bound to the buffers at the first rows


def _score(layout: Any, memory: Any, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int) -> None:
    if not space.calls:
        plant = space.method.plant
        for (part, own, bound), state in zip(space.method.each(layout, limit), memory, strict=True):
            buffers = scores_for(part, len(steps)) if space.calls else scores
            space.calls.append(bind(part.score, own, state, part.workspace(own), steps, buffers, bound, counts=1))
            if buffers is not scores:
                sizes = len(plant.inputs), len(plant.columns), isinstance(part, Regression)
                space.calls.append(bind(join, scores, buffers, limit, bound, *sizes, counts=1))
    for call in space.calls:
        call(count)


class Extended(PlantMethod[Any]):
    """For logs with signals that the equations do not mention. The history default watches those, and takes the
    plant's own signals as conditions, so that the tolerances keep their meaning."""

    name = "extended-innovations"
    Parameters: ClassVar[type[Any]] = TwoParts
    score = staticmethod(_score)
    views = VIEWS
    takes_other_signals = True

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.history = Regression(replace(setting, plant=None, signals=self.regressed()), Regression.Options())
        self.parts: list[Learner[Any]] = [Innovations(setting, options), self.history]
        self.suspects = self.parts[0].suspects

    def regressed(self) -> tuple[Signal, ...]:
        own = self.plant.columns
        return tuple(signal.model_copy(update={"condition": signal.name in own}) for signal in self.setting.signals)

    def each(self, parameters: Any, limit: float) -> list[tuple[Any, Any, float]]:
        """Each part with its parameters and its limit."""
        return list(zip(self.parts, (parameters[0], *parameters[1::2]), (limit, *parameters[2::2]), strict=True))

    def _together(self, parameters: Any, limits: Any) -> Any:
        others = zip(parameters[1:], limits[1:], strict=True)
        return self.Parameters(parameters[0], *(field for pair in others for field in pair))

    def train(self, history: History, folds: list[Flags]) -> Trained:
        """With the charts at their nominal limit. `calibrate` sets each part's own."""
        fits = [part.train(history, folds) for part in self.parts]
        models = zip(*(fit.models for fit in fits), strict=True)
        return fits[0]._replace(models=[self._together(model, [1.0] * len(fits)) for model in models])

    def calibrate(self, history: History, target: Target, delays: Delays) -> Calibrated:
        fits = [part.calibrate(history, target, delays) for part in self.parts]
        parameters = self._together([fit.parameters for fit in fits], [fit.limit for fit in fits])
        return Calibrated(parameters, fits[0].limit, _joint([fit.promise for fit in fits]), fits[0].notes)

    def findings(self, parameters: Any, limit: float) -> list[str]:
        others = listed(signal.name for signal in self.setting.signals[len(self.plant.columns) :])
        note = f"Not in the equations, and so watched as by a fit on the logs alone: {others}. --ignore leaves one out."
        return [note] if len(self.setting.signals) > len(self.plant.columns) else []

    def layout(self, parameters: Any) -> Any:
        parts = self.each(parameters, np.nan)
        return self._together([part.layout(own) for part, own, _ in parts], [limit for _, _, limit in parts])

    def start(self, parameters: Any) -> tuple[Any, ...]:
        return tuple(part.start(own) for part, own, _ in self.each(parameters, np.nan))

    def workspace(self, parameters: Any) -> Workspace:
        return Workspace(self, [])

    def accept(self, parameters: Any, state: Any, chosen: Flags | None, limit: float) -> Flags:
        """An input or a parameter that one part takes has moved the outputs, which the later parts then take."""
        signals, u, own = len(self.setting.signals), len(self.plant.inputs), len(self.plant.columns)
        taken, wanted = np.zeros(signals + len(self.suspects), np.bool_), None if chosen is None else chosen.copy()
        for (part, layout, bound), memory in zip(self.each(parameters, limit), state, strict=True):
            causes = slice(signals + len(part.suspects))
            taken[causes] |= part.accept(layout, memory, None if wanted is None else wanted[causes], bound)
            if wanted is not None and (taken[:u].any() or taken[signals:].any()):
                wanted[u:own] = True
        return taken if chosen is None else taken & chosen

    def sensitivity(self, parameters: Any, limit: float, history: History) -> Sensitivity | None:
        if found := quick_sensitivity(self, parameters, limit, history):
            stated = self.history.sensitivity(parameters.history, parameters.history_limit, history)
            others, signals = slice(len(self.plant.columns), len(stated.smallest)), slice(len(stated.smallest))
            found.smallest[others], found.scales[others] = stated.smallest[others], stated.scales[others]
            found.confused[others, signals] = stated.confused[others]
        return found

    def pictures(self, parameters: Any, limit: float) -> list[Block]:
        return self.history.pictures(parameters.history, parameters.history_limit)


class Charted(Extended):
    """Where equations leave much out, their test must be lenient, and their filter follows a faulty sensor. So the
    history default watches every signal, and control charts watch the filter's residuals."""

    name = "charted-innovations"
    Parameters = ThreeParts

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.parts.insert(1, ResidualCharts(setting, options))
        self.history.chart_tuning = TUNING

    def regressed(self) -> tuple[Signal, ...]:
        return self.setting.signals

    def findings(self, parameters: Any, limit: float) -> list[str]:
        return [
            "The logs stray from the equations by more than noise and tolerances explain. So control charts on the "
            "residuals and on the signals also watch, and a departure from these logs is an alarm.",
            *super().findings(parameters, limit),
        ]


def _joint(promises: list[Promise]) -> Promise:
    """The weakest promise, with the sum of the back-tests, which is as much as they can come to together."""
    weakest, rates = max(promises, key=lambda promise: promise.promised), [p.backtest for p in promises if p.backtest]
    value, low = min(sum(rate.value for rate in rates), 1.0), max(rate.low for rate in rates)
    high = min(value + max(rate.high - rate.value for rate in rates), 1.0)
    changes = {"backtest": Rate(value=value, low=low, high=high), "events": sum(p.events for p in promises)}
    return weakest.model_copy(update=changes | ({"basis": "back-test"} if weakest.basis == "equations" else {}))
