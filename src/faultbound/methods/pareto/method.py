"""`method="pareto"`: one member of a front of logistic regressions scores each row."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import listed
from faultbound.base.schemas import validated
from faultbound.calibration.delays import Delays
from faultbound.calibration.folds import Trained
from faultbound.calibration.healthy import Calibrated, check_length
from faultbound.calibration.learner import Learner
from faultbound.calibration.promise import Target
from faultbound.charts.blocks import Block
from faultbound.methods.pareto.detrend import Memory, detrend, is_warm, no_memory
from faultbound.methods.pareto.fit import LARGEST_FEATURE, Members, train_front
from faultbound.methods.pareto.front import Front, carried, front_of
from faultbound.methods.pareto.options import Choice, ParetoOptions
from faultbound.methods.pareto.pick import pick_from
from faultbound.numerics.jit import kernel, leaf
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.scoring.method import ADRIFT, CANNOT_JUDGE, JUDGED, WARMING_UP, Scores


@leaf
def _likeliest_fault(naming: Floats, features: Floats) -> int:
    fault, most = 0, -np.inf
    for k in range(len(naming)):
        total = 0.0
        for j in range(len(features)):
            total += naming[k, j + 1] * features[j]
        if naming[k, 0] + total > most:
            fault, most = k, naming[k, 0] + total
    return fault


@leaf
def _is_adrift(members: Members, scores: Scores, i: int, room: float) -> bool:
    """The trend has taken up more of the logit than a healthy one does, and by over the `room` left to the limit.

    The signal whose trend has taken up most is then flagged. It was expected at the history's level.
    """
    beta, total, most, culprit = members.coefficients[members.picked], 0.0, 0.0, 0
    for j in range(len(members.level)):
        absorbed = beta[j + 1] * members.gain[j] * (scores.expected[i, j] - members.centre[j] - members.level[j])
        total += absorbed
        if absorbed > most:
            most, culprit = absorbed, j
    if not total - members.wander[members.picked] > room:
        return False
    for j in range(len(members.level)):
        scores.weights[i, j], scores.flags[i, j] = j == culprit, ADRIFT * (j == culprit)
    scores.expected[i, culprit] = members.centre[culprit] + members.level[culprit]
    return True


@kernel
def score_steps(
    members: Members, memory: Memory, workspace: tuple[Floats], steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    beta, (features,) = members.coefficients[members.picked], workspace
    for i in range(count):
        wild, logit = detrend(members.ranges, memory, steps, i, scores.weights, scores.expected), beta[0]
        for j in range(len(features)):
            feature = (scores.weights[i, j] - members.centre[j]) * members.gain[j]
            features[j] = 0.0 if np.isnan(feature) else min(max(feature, -LARGEST_FEATURE), LARGEST_FEATURE)
            logit += beta[j + 1] * features[j]
            scores.weights[i, j] = max(beta[j + 1] * features[j], 0.0)
            scores.expected[i, j] = members.centre[j] + (
                members.level[j] if np.isnan(feature) else scores.expected[i, j]
            )
        mark = scores.marks[i]
        mark.score = np.float32(logit)  # as the validation scores were, so that ties with the limit fall alike
        alarm = mark.score > limit
        # A line calls one side healthy however far out, which the history cannot vouch for.
        mark.status = WARMING_UP if not is_warm(memory) else CANNOT_JUDGE if wild and not alarm else JUDGED
        mark.fault = _likeliest_fault(members.naming, features) if alarm else -1
        mark.flags = ADRIFT if not alarm and _is_adrift(members, scores, i, limit - mark.score) else 0


class Pareto(Learner[Members]):
    """The score is the logit β₀ + Σ βⱼ xⱼ of the detrended signals, and each term is its signal's blame.

    The trend absorbs a lasting fault. So a row is drifting if it would be in alarm, had the trend gone no further
    than in the healthy history.

    The members minimise [FP + CE, FN + CE] (Carreño-Alvarado, Hernández-Alba and Reynoso-Meza, 2022, equation 13).
    Searches on different folds would give fronts whose members do not correspond. So `train` holds half of the
    history out for good, and `pick` sets the limit on that half.
    """

    name = "pareto"
    Parameters = Members
    Options = ParetoOptions
    score = staticmethod(score_steps)

    def train(self, history: History, folds: list[Flags]) -> Trained:
        return Trained([train_front(history, self.setting, self.options)])

    def calibrate(self, history: History, target: Target, delays: Delays) -> Calibrated:
        check_length(int(np.sum(history.labels == HEALTHY)), target, self, self.folds)
        return pick_from(self, self.train(history, []).models[0], target, delays)

    def pick(self, parameters: Members, target: Target, delays: Delays) -> Calibrated:
        check_length(parameters.healthy_rows, target, self, self.folds)
        return pick_from(self, parameters, target, delays)

    def front(self, parameters: Members, target: Target, delays: Delays) -> Front:
        return front_of(self, parameters, target, delays)

    def choice(self, wishes: Mapping[str, Any]) -> dict[str, Any]:
        """As options, which replace the whole of the earlier choice."""
        return validated(Choice, wishes, "Cannot pick", "option").model_dump(mode="json")

    def findings(self, parameters: Members, limit: float) -> list[str]:
        spare = [signal.name for signal, goes in zip(self.setting.signals, parameters.spare, strict=True) if goes]
        return [
            f"Picked member {parameters.picked + 1} of {len(parameters.coefficients)}. See `faultbound pick`.",
            carried(parameters).sentence(),
            *([f"Could go, as the best validation F1 holds without them: {listed(spare)}."] if spare else []),
        ]

    def start(self, parameters: Members) -> Memory:
        return no_memory(self.options.window, len(parameters.gain))

    def workspace(self, parameters: Members) -> tuple[Any, ...]:
        return (np.empty(len(parameters.gain)),)

    def pictures(self, parameters: Members, limit: float) -> list[Block]:
        from faultbound.methods.pareto.plots import pictures

        return pictures(self.setting, parameters)
