"""The sets of `faultbound.sets` as methods for healthy history."""

from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, ClassVar, NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.calibration.folds import Trained, train_each
from faultbound.calibration.learner import Learner
from faultbound.charts.blocks import Block
from faultbound.charts.words import with_unit
from faultbound.methods.bounded.anchors import Anchors, anchors_of, complete_rows, explain_rows, fill_rows, scratch_for
from faultbound.numerics.jit import bind
from faultbound.numerics.matrices import Matrix, matrix_of
from faultbound.preprocess.history import History
from faultbound.scoring.method import Scores
from faultbound.sets import recipes
from faultbound.sets.bound import Bound, bound_of, tuned
from faultbound.sets.condense import condensed
from faultbound.sets.frame import MOST_FITTED, Frame, Spread, distinct, place_points, spread_of
from faultbound.sets.shapes.bumps import Bumps
from faultbound.sets.shapes.neighbours import Neighbours
from faultbound.sets.shapes.norm import Norm
from faultbound.sets.shapes.polynomial import Polynomial
from faultbound.sets.shapes.shape import EXACT

Row: TypeAlias = Annotated[Floats, "signals"]
Rows: TypeAlias = Annotated[Floats, "rows signals"]


class NormModel(NamedTuple):
    frame: Frame
    shape: Norm
    usual: Row
    sample: Rows


class NeighboursModel(NamedTuple):
    frame: Frame
    shape: Neighbours
    usual: Row
    sample: Rows


class BumpsModel(NamedTuple):
    frame: Frame
    shape: Bumps
    usual: Row
    sample: Rows


class PolynomialModel(NamedTuple):
    frame: Frame
    shape: Polynomial
    usual: Row
    sample: Rows


_MOST_ANCHORS = 512
# A history has many gaps when more than this share of its rows have one.
_MANY_GAPS = 0.05
# The floors on each signal's spread come from at most this many rows.
_MOST_SURVEYED = 50_000
# Tuning fits on every other one of so many blocks of time, and checks on the rest: neighbouring rows are alike.
_TUNING_BLOCKS = 10


class _Kernels(NamedTuple):
    """A model as the kernels read it."""

    model: Any
    weights: Matrix
    anchors: dict[bool, Anchors]  # by whether the centre is the only one


def _stages(layout: _Kernels, steps: Floats, scores: Scores, limit: float) -> list[Callable[[int], None]]:
    """The kernels that score a block, bound to a scorer's buffers.

    A convex set needs no anchor but its centre. While the limit is being set, though, gaps are filled from real
    rows, noise and all, so that it also holds for complete rows.
    """
    model = layout.model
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


def _score(layout: _Kernels, _: Any, space: Any, steps: Floats, scores: Scores, limit: float, count: int) -> None:
    (stages,) = space
    if not stages:
        stages += _stages(layout, steps, scores, limit)
    for stage in stages:
        stage(count)


class Bounded(Learner[Any]):
    """The score is the set's own, and its limit comes from held-out blocks of time like any other."""

    Options: ClassVar[type[recipes.Recipe]]
    score = staticmethod(_score)
    lead_in = 0

    def train(self, history: History, folds: list[Flags]) -> Trained:
        rows = complete_rows(history.healthy_rows(_MOST_SURVEYED))
        self.options.check(int(np.count_nonzero(np.ptp(rows, axis=0))))
        spread, blocks = spread_of(rows), np.array_split(rows, _TUNING_BLOCKS)
        first, second = (_without_copies(np.vstack(blocks[start::2])) for start in (0, 1))
        recipe = tuned(self.options, first, second, spread, self.setting.far, self.setting.seed)
        chosen = [f"{name}={value:.3g}" for name, value in recipe if value != getattr(self.options, name)]
        notes = [f"Chose {', '.join(chosen)} for least volume."] if chosen else []
        return Trained(train_each(partial(self._fitted, recipe, spread), history, folds), notes=notes)

    def _fitted(self, recipe: recipes.Recipe, spread: Spread, history: History) -> Any:
        logged = history.healthy_rows(MOST_FITTED)
        rows = complete_rows(logged)
        is_anchor = np.arange(len(rows)) % max(-(-len(rows) // _MOST_ANCHORS), 2) == 0
        # A gap that is filled from a fitted row looks too healthy, and many would pull the limit down.
        gappy = np.isnan(logged).any(axis=1).mean() > _MANY_GAPS and len(rows) > 1
        frame, shape, _ = bound = self.bound(recipe, spread, rows[~is_anchor] if gappy else rows)
        sample = rows[is_anchor]
        scores = bound.scores(sample)
        # The centre has no noise of its own, so it is the best anchor wherever it is itself healthy.
        is_usual = bound.scores(frame.centre[None])[0] <= np.median(scores)
        return self.Parameters(frame, shape, frame.centre if is_usual else sample[np.argmin(scores)], sample)

    def bound(self, recipe: recipes.Recipe, spread: Spread, rows: Floats) -> Bound:
        return bound_of(recipe, _without_copies(rows), spread)

    def layout(self, parameters: Any) -> _Kernels:
        return _Kernels(parameters, matrix_of(parameters.frame.weights), {})

    def workspace(self, parameters: _Kernels) -> tuple[list[Callable[[int], None]]]:
        """A place for the stages, which the first call fills."""
        return ([],)

    def pictures(self, parameters: Any, limit: float) -> list[Block]:
        from faultbound.charts.clouds import Cloud, cloud_picture

        names = [with_unit(signal.name, signal.unit) for signal in self.setting.signals]
        cloud = Cloud(parameters.sample, names, Bound(parameters.frame, parameters.shape).scores, limit)
        return [cloud_picture("Healthy rows inside their bounding set", "A sample of the history.", cloud)]

    def volume(self, parameters: Any, limit: float, history: History) -> float | None:
        return Bound(parameters.frame, parameters.shape, limit).rough_volume()


def _without_copies(rows: Floats) -> Floats:
    unique = distinct(rows)
    return unique.fitted(np.arange(len(unique.rows)))


class Box(Bounded):
    name = "box"
    Options, Parameters = recipes.BoxRecipe, NormModel


class Ball(Bounded):
    name = "ball"
    Options, Parameters = recipes.BallRecipe, NormModel


class Ellipsoid(Bounded):
    name = "ellipsoid"
    Options, Parameters = recipes.EllipsoidRecipe, NormModel


class KNN(Bounded):
    name = "knn"
    Options, Parameters = recipes.KNNRecipe, NeighboursModel

    def bound(self, recipe: recipes.Recipe, spread: Spread, rows: Floats) -> Bound:
        """Condensing needs a limit before the real one is known, so it takes one from within these rows."""
        bound = super().bound(recipe, spread, rows)
        if not self.options.condense:
            return bound
        assert isinstance(bound.shape, Neighbours)
        blocks = np.array_split(rows, _TUNING_BLOCKS)
        trial = super().bound(recipe, spread, np.vstack(blocks[::2])).scores(np.vstack(blocks[1::2]))
        limit = float(np.quantile(trial, 1 - self.setting.far))
        placed = bound.frame.place(rows).astype(np.float64)
        return bound._replace(shape=condensed(bound.shape, limit, placed, self.setting.seed))


class Parzen(Bounded):
    name = "parzen"
    Options, Parameters = recipes.ParzenRecipe, BumpsModel


class OneClassSVM(Bounded):
    name = "ocsvm"
    Options, Parameters = recipes.SVMRecipe, BumpsModel


class Superlevel(Bounded):
    name = "superlevel"
    Options, Parameters = recipes.SuperlevelRecipe, PolynomialModel
