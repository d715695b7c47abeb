"""The default method for a plant's equations."""

from copy import deepcopy
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np

from faultbound.base.arrays import Flags
from faultbound.base.errors import InputError
from faultbound.calibration.folds import Trained, train_each
from faultbound.calibration.learner import PlantMethod
from faultbound.charts.bins import Binner
from faultbound.charts.blocks import Block, Picture
from faultbound.charts.words import Clock
from faultbound.methods.innovations.corrections import accept
from faultbound.methods.innovations.kernel import Memory, Workspace, first_memory, score_steps, workspace_of
from faultbound.methods.innovations.misfit import strays
from faultbound.methods.innovations.parameters import HORIZONS, Tested, usual_tuning
from faultbound.plant.history import own_columns
from faultbound.plant.simulation import healthy_steps
from faultbound.preprocess.history import History
from faultbound.scoring.injection import injected
from faultbound.scoring.method import JUDGED, Sensitivity, Setting
from faultbound.scoring.scorer import Scorer
from faultbound.scoring.simulated_faults import faults_of

_PICTURED_ROWS = 1000
# The sensitivity of a plant with up to this many variables takes a few seconds. So many rows of dead time cost as one.
_QUICK_SIZE, _ROWS_FOR_A_STATE = 40, 8
# A jump is a row that noise makes with this chance. Noise has grown at this E[Δ²], twice the deviation that the
# filter expects. Both must also pass this many times the logs' highest.
_JUMP_CHANCE, _LEAST_NOISE, _MARGIN = 1e-9, 8.0, 2.0


class Innovations(PlantMethod[Tested]):
    """Alarm when no plant within the tolerances explains the observer's innovations (see `evidence`).

    Without logs W = I. With logs, W whitens I plus the second moment of what the best healthy plant left
    unexplained in them, so the test is blunted in just the directions and horizons where the model is wrong.
    """

    name = "innovations"
    revision = 2
    Parameters: ClassVar[type[Any]] = Tested
    score = staticmethod(score_steps)
    takes_other_signals = True

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.suspects = {name: parameter.unit for name, parameter in self.plant.parameters.items()}

    def handed_to(self, history: History) -> str | None:
        if history.stretches and strays(self.plant, own_columns(self.plant, history)):
            return "charted-innovations"
        return "extended-innovations" if len(self.setting.signals) > len(self.plant.columns) else None

    def train(self, history: History, folds: list[Flags]) -> Trained:
        """The floor is the χ² quantile, with `far` shared among the horizons."""
        from scipy.special import chdtri

        floor = float(chdtri(len(self.plant.outputs), self.setting.far / HORIZONS))
        return Trained(train_each(self._tested, history, folds), floor)

    def _tested(self, history: History) -> Tested:
        from scipy.special import chdtri

        m = len(self.plant.outputs)
        identity, jump = np.tile(np.eye(m), (HORIZONS, 1, 1)), float(chdtri(m, _JUMP_CHANCE))
        tested = Tested(usual_tuning(jump), identity, np.full(m, np.inf))
        if not history.stretches:
            return tested
        moments = self._moments(tested, history)
        second = moments[:, :m] / np.maximum(moments[:, m : m + 1, :1], 1)
        # The small ridge keeps the factorisation sound when the model is wrong by many orders of magnitude.
        whitening = np.tril(np.linalg.inv(np.linalg.cholesky(identity + second * (1 + 1e-9 * identity))))
        highest, noisiest = self._moments(tested._replace(whitening=whitening), history)[:2, m + 1]
        noise = np.maximum(_MARGIN * noisiest, _LEAST_NOISE)
        return Tested(usual_tuning(max(jump, _MARGIN * float(highest[0]))), whitening, noise)

    def _moments(self, tested: Tested, history: History) -> Any:
        scorer = Scorer(self, tested, np.inf)
        for _ in scorer.replay(history):
            pass
        return scorer.workspace[Workspace._fields.index("moments")]

    def start(self, parameters: Tested) -> Memory:
        return deepcopy(self._fresh[0])

    def workspace(self, parameters: Tested) -> Workspace:
        return deepcopy(self._fresh[1])

    @cached_property
    def _fresh(self) -> tuple[Memory, Workspace]:
        """Copying these is far quicker than making them, which matters for short logs."""
        return first_memory(self.plant, len(self.setting.signals)), workspace_of(self.plant)

    def accept(self, parameters: Tested, state: Any, chosen: Flags | None, limit: float) -> Flags:
        return accept(self.plant, state, chosen)

    def sensitivity(self, parameters: Tested, limit: float, history: History) -> Sensitivity | None:
        return quick_sensitivity(self, parameters, limit, history)

    def pictures(self, parameters: Tested, limit: float) -> list[Block]:
        from faultbound.charts.timeline import SCORE_HEIGHT, Timeline, draw_timeline

        steps = healthy_steps(self.plant, _PICTURED_ROWS, "corner", self.setting.seed)
        scorer, binner = Scorer(self, self.layout(parameters), limit, steps), Binner(3, _PICTURED_ROWS)
        scorer.score(len(steps))
        scores = np.where(scorer.scores.marks["status"] == JUDGED, scorer.scores.marks["score"], np.nan)
        binner.add(
            self.plant.dt * np.arange(len(steps), dtype=np.float64),
            np.column_stack([scores, scores > limit, 0 * steps[:, 0]]),
        )
        line = Timeline(Clock("seconds", self.plant.dt), limit, binner.bins(), ("alarm", "no rows"), {}, {})
        caption = (
            "Every parameter stands at an end of its tolerance, which is as far as a healthy plant can stray from the "
            "equations. The inputs step at random within their ranges."
        )
        draw = partial(draw_timeline, line=line)
        return [Picture("The score of a simulated healthy plant", caption, draw, SCORE_HEIGHT + 0.75)]


def quick_sensitivity(method: PlantMethod[Any], parameters: Any, limit: float, history: History) -> Sensitivity | None:
    """The search by simulation, where that is quick and possible. Else it waits until it is asked for."""
    plant = method.plant
    size = len(plant.states) + len(plant.unknowns) ** 2 + len(plant.parameters) + len(plant.columns)
    if size + plant.warm_up / _ROWS_FOR_A_STATE > _QUICK_SIZE:
        return None
    try:
        return injected(method, method.layout(parameters), limit, faults_of(plant, history, method.setting.seed))
    except InputError:
        return None
