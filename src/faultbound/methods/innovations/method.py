"""The default method for a plant's equations."""

from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.calibration.folds import Trained, train_each
from faultbound.calibration.learner import PlantMethod
from faultbound.charts.bins import Binner
from faultbound.charts.blocks import Block, Picture
from faultbound.charts.words import Clock
from faultbound.methods.innovations.blame import Episode, no_episode, trace
from faultbound.methods.innovations.evidence import HORIZONS, Evidence, no_evidence, search_space, unexplained, weigh
from faultbound.numerics.jit import kernel, leaf
from faultbound.plant.observer import (
    Belief,
    Observer,
    age,
    filter_row,
    first_belief,
    follow,
    forget,
    lean_towards,
    observer_of,
)
from faultbound.plant.secants import cause_count, counts
from faultbound.plant.simulation import healthy_steps
from faultbound.preprocess.history import History
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, NO_DATA, WARMING_UP, Scores, Setting
from faultbound.scoring.scorer import Scorer

# An input this many times its range's width outside that range is no reading.
_WILD_WIDTHS = 10.0
_PICTURED_ROWS = 1000


class Whitening(NamedTuple):
    matrices: Annotated[Floats, f"{len(HORIZONS)} outputs outputs"]


class Memory(NamedTuple):
    belief: Belief
    evidence: Evidence
    episode: Episode


class Workspace(NamedTuple):
    observer: Observer
    search: Floats
    moments: Floats  # (horizons, m + 1, m) sums of the unexplained parts' products, then a count; for training
    warm_up: int


@leaf
def _has_wild_input(observer: Observer, steps: Floats, scores: Scores, i: int) -> bool:
    """If so, the row is scored by how far out that input lies, and the input is blamed."""
    n, p, u, m = counts(observer.linear)
    for j in range(u):
        span = observer.linear.equations.quantities[n + p + j]
        widths = max(span.low - steps[i, j], steps[i, j] - span.high) / (span.high - span.low)
        if widths > _WILD_WIDTHS:
            for cause in range(u + m + p):
                scores.weights[i, cause], scores.expected[i, cause] = 0.0, np.nan
            scores.weights[i, j], scores.expected[i, j] = 1.0, span.centre
            scores.marks[i].score, scores.marks[i].status = widths**4, JUDGED
            return True
    return False


@kernel
def _score(
    whitening: Whitening, memory: Memory, space: Workspace, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    observer, belief, evidence = space.observer, memory.belief, memory.evidence
    n, _, u, m = counts(observer.linear)
    for i in range(count):
        mark = scores.marks[i]
        if _has_wild_input(observer, steps, scores, i):
            forget(belief)  # it would throw the states so far that they took hundreds of rows to return
            continue
        lean_towards(observer, belief, evidence.best, len(HORIZONS) - 1)
        if not filter_row(observer, belief, steps, i):
            mark.score, mark.status = np.nan, CANNOT_JUDGE
            evidence.sums[:] = 0.0
            evidence.best[:] = 0.0
            memory.episode.erratic[m] = 0.0
            continue
        follow(observer, belief, len(belief.error) - 1, len(belief.error))
        score, seen = 0.0, False
        for h in range(len(HORIZONS)):
            score = max(score, weigh(observer, belief, evidence, whitening.matrices, space.search, h, limit))
        for k in range(u + m):
            scores.expected[i, k] = steps[i, k] if k < u else observer.linear.values[n + k - u]
            seen |= k >= u and not np.isnan(steps[i, k])
        young = age(belief) <= space.warm_up and score <= limit
        mark.score, mark.status = score, NO_DATA if not seen else WARMING_UP if young else JUDGED
        if score > limit or memory.episode.erratic[m] > 0:
            trace(observer, belief, memory.episode, score > limit, scores, i)
        elif limit == np.inf and mark.status == JUDGED:
            for h in range(len(HORIZONS)):
                space.moments[h, m, 0] += 1
                for k in range(m):
                    rest = unexplained(observer, evidence, h, k) / evidence.best[h, -1]
                    for j in range(m):
                        space.moments[h, k, j] += rest * unexplained(observer, evidence, h, j)


class Innovations(PlantMethod[Whitening]):
    """Alarm when no plant within the tolerances explains the observer's innovations (see `evidence`).

    Without logs W = I. With logs, W whitens I plus the second moment of what the best healthy plant left
    unexplained in them, so the test is blunted in just the directions and horizons where the model is wrong.
    """

    name = "innovations"
    Parameters = Whitening
    score = staticmethod(_score)

    def __init__(self, setting: Setting, options: Any) -> None:
        super().__init__(setting, options)
        self.suspects = {name: parameter.unit for name, parameter in self.plant.parameters.items()}

    def train(self, history: History, folds: list[Flags]) -> Trained:
        """The floor is the χ² quantile, with `far` shared among the horizons."""
        from scipy.special import chdtri

        floor = float(chdtri(len(self.plant.outputs), self.setting.far / len(HORIZONS)))
        return Trained(train_each(self._whitening, history, folds), floor)

    def _whitening(self, history: History) -> Whitening:
        m = len(self.plant.outputs)
        identity = np.tile(np.eye(m), (len(HORIZONS), 1, 1))
        if not history.stretches:
            return Whitening(identity)
        scorer = Scorer(self, Whitening(identity), np.inf)
        for _ in scorer.replay(history):
            pass
        moments = scorer.workspace[Workspace._fields.index("moments")]
        second = moments[:, :m] / np.maximum(moments[:, m:, :1], 1)
        # The small ridge keeps the factorisation sound when the model is wrong by many orders of magnitude.
        return Whitening(np.tril(np.linalg.inv(np.linalg.cholesky(identity + second * (1 + 1e-9 * identity)))))

    def start(self, parameters: Whitening) -> Memory:
        p, m = len(self.plant.parameters), len(self.plant.outputs)
        return Memory(first_belief(self.plant), no_evidence(p, m), no_episode(p, cause_count(self.plant), m))

    def workspace(self, parameters: Whitening) -> Workspace:
        p, m = len(self.plant.parameters), len(self.plant.outputs)
        moments = np.zeros((len(HORIZONS), m + 1, m))
        return Workspace(observer_of(self.plant), search_space(p, m), moments, self.warm_up)

    def pictures(self, parameters: Whitening, limit: float) -> list[Block]:
        from faultbound.charts.timeline import SCORE_HEIGHT, Timeline, draw_timeline

        steps = healthy_steps(self.plant, _PICTURED_ROWS, "corner", self.setting.seed)
        scorer, binner = Scorer(self, parameters, limit, steps), Binner(3, _PICTURED_ROWS)
        scorer.score(len(steps))
        scores = np.where(scorer.scores.marks["status"] == JUDGED, scorer.scores.marks["score"], np.nan)
        binner.add(
            self.plant.dt * np.arange(len(steps), dtype=np.float64),
            np.column_stack([scores, scores > limit, 0 * steps[:, 0]]),
        )
        line = Timeline(
            Clock("seconds", self.plant.dt), limit, binner.bins(), ("alarm", "no rows"), np.empty((0, 2)), {}
        )
        caption = (
            "Every parameter stands at an end of its tolerance, which is as far as a healthy plant can stray from the "
            "equations. The inputs step at random within their ranges."
        )
        draw = partial(draw_timeline, line=line)
        return [Picture("The score of a simulated healthy plant", caption, draw, SCORE_HEIGHT + 0.75)]
