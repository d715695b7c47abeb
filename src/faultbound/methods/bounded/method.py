"""The sets of `faultbound.sets` as methods for healthy history."""

from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.base.compiling import bind
from faultbound.base.matrices import Matrix, matrix_of
from faultbound.logs.history import History
from faultbound.methods.bounded import models
from faultbound.methods.bounded.anchors import Anchors, anchors_of, explain_rows, fill_rows, scratch_for
from faultbound.methods.bounded.gaps import complete_rows
from faultbound.methods.method import Method, Scores
from faultbound.sets import recipes
from faultbound.sets.bound import Bound, bound_of, tuned
from faultbound.sets.condensing import condensed
from faultbound.sets.frame import place_points, spread_of
from faultbound.sets.points import MOST_FITTED, distinct
from faultbound.sets.shapes.neighbours import Neighbours
from faultbound.sets.shapes.norm import Norm
from faultbound.sets.shapes.shape import EXACT

_MOST_ANCHORS = 512
# A history has many gaps when more than this share of its rows have one.
_MANY_GAPS = 0.05
# The floors on each signal's spread come from at most this many rows.
_MOST_SURVEYED = 50_000
# Tuning fits on every other one of so many blocks of time, and checks on the rest: neighbouring rows are alike.
_TUNING_BLOCKS = 10


class _Layout(NamedTuple):
    """A model as the kernels read it."""

    weights: Matrix
    anchors: dict[bool, Anchors]  # by whether the centre is the only one


def _stages(model: Any, layout: _Layout, steps: Floats, scores: Scores, limit: float) -> list[Callable[[int], None]]:
    """The kernels that score a block, bound to a scorer's buffers.

    A convex set needs no anchor but its centre. While the limit is being set, though, gaps are filled from real
    rows, noise and all, so that it also holds for complete rows.
    """
    if (alone := isinstance(model.shape, Norm) and limit < np.inf) not in layout.anchors:
        rows = model.usual[None] if alone else np.vstack([model.usual, model.sample])
        layout.anchors[alone] = anchors_of(model.frame, rows)
    anchors = layout.anchors[alone]
    scratch = scratch_for(anchors)
    filled, placed, measured = np.empty_like(steps), np.empty(steps.shape, np.float32), np.empty(len(steps))
    return [
        bind(fill_rows, anchors, scratch, steps, filled, scores, counts=1),
        bind(place_points, model.frame.centre, layout.weights, scratch.tile, filled, placed, counts=1),
        bind(model.shape.measure, model.shape, placed, measured, EXACT, counts=1),
        bind(explain_rows, anchors, scratch, steps, filled, measured, scores, limit, counts=1),
    ]


def _score(model: Any, _: Any, space: Any, steps: Floats, scores: Scores, limit: float, count: int) -> None:
    layout, stages = space
    if not stages:
        stages += _stages(model, layout, steps, scores, limit)
    for stage in stages:
        stage(count)


class Bounded(Method[Any]):
    """The score is the set's own, and its limit comes from held-out blocks of time like any other."""

    Options: ClassVar[type[recipes.Recipe]]
    score = _score
    lead_in = 0

    def tuned(self, history: History) -> Self:
        rows = complete_rows(history.healthy_rows(_MOST_SURVEYED))
        self.options.check(int(np.count_nonzero(np.ptp(rows, axis=0))))
        self._spread, blocks = spread_of(rows), np.array_split(rows, _TUNING_BLOCKS)
        first, second = (_without_copies(np.vstack(blocks[start::2])) for start in (0, 1))
        self._recipe = tuned(self.options, first, second, self._spread, self.setting.far, self.setting.seed)
        return self

    def train(self, history: History) -> Any:
        logged = history.healthy_rows(MOST_FITTED)
        rows = complete_rows(logged)
        is_anchor = np.arange(len(rows)) % max(-(-len(rows) // _MOST_ANCHORS), 2) == 0
        # A gap that is filled from a fitted row looks too healthy, and many would pull the limit down.
        gappy = np.isnan(logged).any(axis=1).mean() > _MANY_GAPS and len(rows) > 1
        frame, shape, _ = bound = self.bound(rows[~is_anchor] if gappy else rows)
        sample = rows[is_anchor]
        scores = bound.scores(sample)
        # The centre has no noise of its own, so it is the best anchor wherever it is itself healthy.
        is_usual = bound.scores(frame.centre[None])[0] <= np.median(scores)
        return self.Parameters(frame, shape, frame.centre if is_usual else sample[np.argmin(scores)], sample)

    def bound(self, rows: Floats) -> Bound:
        return bound_of(self._recipe, _without_copies(rows), self._spread)

    def workspace(self, parameters: Any) -> tuple[_Layout, list[Callable[[int], None]]]:
        """With a place for the stages, which the first call fills."""
        return self.derived(parameters, lambda model: _Layout(matrix_of(model.frame.weights), {})), []

    def findings(self, parameters: Any, limit: float) -> list[str]:
        chosen = [f"{name}={value:.3g}" for name, value in self._recipe if value != getattr(self.options, name)]
        return [f"Chose {', '.join(chosen)} for least volume."] if chosen else []

    def volume(self, parameters: Any, limit: float, history: History) -> float | None:
        return Bound(parameters.frame, parameters.shape, limit).rough_volume()


def _without_copies(rows: Floats) -> Floats:
    unique = distinct(rows)
    return unique.fitted(np.arange(len(unique.rows)))


class Box(Bounded):
    Options, Parameters = recipes.BoxRecipe, models.NormModel


class Ball(Bounded):
    Options, Parameters = recipes.BallRecipe, models.NormModel


class Ellipsoid(Bounded):
    Options, Parameters = recipes.EllipsoidRecipe, models.NormModel


class KNN(Bounded):
    Options, Parameters = recipes.KNNRecipe, models.NeighboursModel

    def bound(self, rows: Floats) -> Bound:
        """Condensing needs a limit before the real one is known, so it takes one from within these rows."""
        bound = super().bound(rows)
        if not self.options.condense:
            return bound
        assert isinstance(bound.shape, Neighbours)
        blocks = np.array_split(rows, _TUNING_BLOCKS)
        trial = super().bound(np.vstack(blocks[::2])).scores(np.vstack(blocks[1::2]))
        limit = float(np.quantile(trial, 1 - self.setting.far))
        placed = bound.frame.place(rows).astype(np.float64)
        return bound._replace(shape=condensed(bound.shape, limit, placed, self.setting.seed))


class Parzen(Bounded):
    Options, Parameters = recipes.ParzenRecipe, models.BumpsModel


class OneClassSVM(Bounded):
    Options, Parameters = recipes.SVMRecipe, models.BumpsModel


class Superlevel(Bounded):
    Options, Parameters = recipes.SuperlevelRecipe, models.PolynomialModel
