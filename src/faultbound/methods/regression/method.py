"""The default method for healthy history."""

from typing import Any

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.learner import Learner
from faultbound.calibration.own_scales import calibrate_scaled
from faultbound.calibration.promise import Target
from faultbound.charts.blocks import Block
from faultbound.methods.control_charts.model import Tuning
from faultbound.methods.regression.acceptance import accept
from faultbound.methods.regression.findings import explanations_of, findings_of, sensitivity_of
from faultbound.methods.regression.fit import fit_regressions
from faultbound.methods.regression.isolation import VIEWS
from faultbound.methods.regression.kernel import score_steps
from faultbound.methods.regression.model import (
    Layout,
    Memory,
    Regressions,
    Workspace,
    first_memory,
    layout_of,
    workspace_for,
)
from faultbound.preprocess.history import History
from faultbound.scoring.method import Sensitivity


class Regression(Learner[Regressions]):
    """Regression control charts (Hawkins, Technometrics 33, 1991) with EWMAs at several time scales.

        eⱼ = zⱼ − Σₖ βⱼₖ fₖ(the other signals),    score = maxⱼ of eⱼ's charts, and of their pools

    Each chart is at 1 at its own scale. docs/history.md describes the parts.
    """

    name = "regression"
    Parameters = Regressions
    score = staticmethod(score_steps)
    details = trended = ("drift",)
    views = VIEWS
    folds = 5
    takes_conditions = True
    chart_tuning = Tuning()

    def train(self, history: History, folds: list[Flags]) -> Trained:
        return Trained(fit_regressions(history, folds, self.setting.signals, self.setting.period, self.chart_tuning))

    def calibrate(self, history: History, target: Target, delays: Delays) -> Calibrated:
        def widen(model: Regressions, factors: Floats) -> Regressions:
            return model._replace(charts=model.charts.widened(factors))

        return calibrate_scaled(self, self.train, self.folds, history, target, delays, widen)

    def layout(self, parameters: Regressions) -> Layout:
        return layout_of(parameters, np.array([signal.condition for signal in self.setting.signals]))

    def start(self, parameters: Layout) -> Memory:
        return first_memory(parameters)

    def workspace(self, parameters: Layout) -> Workspace:
        return workspace_for(parameters)

    def accept(self, parameters: Layout, state: Any, chosen: Flags | None, limit: float) -> Flags:
        return accept(parameters, state, chosen, limit)

    def sensitivity(self, parameters: Regressions, limit: float, history: History) -> Sensitivity:
        return sensitivity_of(parameters, self.setting.signals, limit)

    def findings(self, parameters: Regressions, limit: float) -> list[str]:
        return findings_of(parameters, self.setting.signals, limit)

    def pictures(self, parameters: Regressions, limit: float) -> list[Block]:
        return explanations_of(parameters, self.setting.signals)
