"""`method="stacking"`: each row is classed by four learners under a logistic regression."""

from functools import partial
from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.errors import InputError, listed
from faultbound.calibration.folds import Trained
from faultbound.calibration.learner import Learner
from faultbound.charts.blocks import Block, Picture
from faultbound.methods.stacking.fit import (
    CANDIDATES,
    Examples,
    Layers,
    best_choices,
    learning_curves,
    search_grid,
    train_stack,
)
from faultbound.methods.stacking.learners import LEARNERS, StackingOptions, give_opinions, xgboost_classifier
from faultbound.methods.stacking.reduction import complete_enough, reduce_rows
from faultbound.numerics.jit import kernel, leaf
from faultbound.numerics.lanes import LANES
from faultbound.numerics.trees import CHUNK
from faultbound.preprocess.classes import examples_of
from faultbound.preprocess.history import History
from faultbound.scoring.method import CANNOT_JUDGE, JUDGED, Scores

_MOST_HEALTHY, _MOST_FAULTY = 10_000, 10_000
# Classifiers call some far-off places healthy. So many widths beyond the history's range, that cannot be trusted.
_REACH = 3.0


class Stack(NamedTuple):
    """Accuracies are on training and on held-out rows, for each learner and then for the stack."""

    ranges: Annotated[Floats, "2 signals"]  # of the readings that can be judged healthy
    most_missing: float
    layers: Layers
    accuracies: Annotated[Floats, "2 5"]
    searched: Annotated[Floats, "candidates"]  # the held-out accuracy of each of the CANDIDATES, or empty
    curve_rows: Annotated[Ints, "sizes"]
    curves: Annotated[Floats, "sizes 2 5"]

    def is_sound(self) -> bool:
        return len(self.layers.intercepts) >= 2 and len(self.searched) in (0, len(CANDIDATES))


class Space(NamedTuple):
    z: Floats
    features: Singles
    opinions: Singles
    scratch: Singles
    logits: Floats


@kernel
def score_steps(
    stack: Stack, state: tuple[()], space: Space, steps: Floats, scores: Scores, limit: float, count: int
) -> None:
    layers = stack.layers
    for first in range(0, count, CHUNK):
        size = min(CHUNK, count - first)
        reduce_rows(layers.reduction, steps[first : first + size], space.z, space.features)
        give_opinions(layers.learners, space.features, space.opinions, space.scratch, size)
        for row in range(size):
            _classify(layers, space.opinions[row], space.logits, scores, first + row)
            _explain(stack, steps[first + row], space.z[row], scores, first + row, limit)


@leaf
def _classify(layers: Layers, opinions: Singles, logits: Floats, scores: Scores, i: int) -> None:
    likeliest, total = 1, 0.0
    for k in range(len(logits)):
        logit = layers.intercepts[k]
        for o in range(len(opinions)):
            logit += layers.weights[k, o] * opinions[o]
        logits[k] = logit
        likeliest = k if k > 1 and logit > logits[likeliest] else likeliest
    for k in range(1, len(logits)):
        total += np.exp(logits[k] - logits[likeliest])
    mark = scores.marks[i]
    mark.score, mark.fault = logits[likeliest] + np.log(total) - logits[0], likeliest - 1


@leaf
def _explain(stack: Stack, step: Floats, z: Floats, scores: Scores, i: int, limit: float) -> None:
    """Blame the signals that are farthest from their healthy means, and say whether the row could be judged."""
    reduction, used, missing, outside = stack.layers.reduction, 0, 0, False
    for j in range(len(step)):
        seen = reduction.used[j] and not np.isnan(step[j])
        used, missing = used + reduction.used[j], missing + (reduction.used[j] and not seen)
        outside |= seen and not stack.ranges[0, j] <= step[j] <= stack.ranges[1, j]
        scores.weights[i, j], scores.expected[i, j] = z[j] ** 2 if seen else 0.0, reduction.mean[j]
    mark = scores.marks[i]
    blind = missing > stack.most_missing * used or (outside and not mark.score > limit)
    mark.status = CANNOT_JUDGE if blind else JUDGED


class Stacking(Learner[Stack]):
    """The score is the stack's log-odds of any fault (Wang and Liu, 2021; after Wolpert, Neural Netw. 5, 1992)."""

    name = "stacking"
    Parameters = Stack
    Options = StackingOptions
    score = staticmethod(score_steps)
    lead_in = 0

    def train(self, history: History, folds: list[Flags]) -> Trained:
        """The folds that train the second layer also set the limit."""
        xgboost_classifier()
        options, seed, examples = self.options, self.setting.seed, self._examples(history, folds)
        searched = search_grid(examples, options, seed) if options.search else np.empty(0)
        options = options.model_copy(update=best_choices(searched))
        layers, accuracies = train_stack(examples, len(folds), options, seed)
        curves = np.empty(0, np.int64), np.empty((0, *accuracies.shape))
        if options.curves:
            curves = learning_curves(examples, len(folds), options, seed)
        low, high = np.fmin.reduce(history.values), np.fmax.reduce(history.values)
        ranges = np.array([low - _REACH * (high - low), high + _REACH * (high - low)])
        return Trained([Stack(ranges, options.most_missing, each, accuracies, searched, *curves) for each in layers])

    def _examples(self, history: History, folds: list[Flags]) -> Examples:
        rows = examples_of(history, _MOST_HEALTHY, _MOST_FAULTY, self.setting.seed)
        used, complete = complete_enough(history.values[rows], self.options)
        rows = rows[complete]
        labels, fold = history.labels[rows], np.argmax([fold[rows] for fold in folds], axis=0)
        if lost := [name for k, name in enumerate(("healthy", *self.faults)) if len(set(fold[labels == k])) < 2]:
            raise InputError(
                f"Too few rows of {listed(lost)} are left once those with many empty cells are dropped. Raise the "
                "option most_missing, or use the method 'auto'."
            )
        return Examples(history.values[rows], labels, fold, used)

    def findings(self, parameters: Stack, limit: float) -> list[str]:
        def table(accuracies: Floats) -> str:
            return ", ".join(
                f"{name} {share:.3f}" for name, share in zip((*LEARNERS, "stack"), accuracies, strict=True)
            )

        reduction, lines = parameters.layers.reduction, []
        if unused := [
            signal.name for signal, used in zip(self.setting.signals, reduction.used, strict=True) if not used
        ]:
            lines.append(f"Not used, as too many of their cells are empty: {listed(unused)}.")
        components = len(reduction.importances)
        lines.append(
            f"Principal components: {components}, as many as hold {reduction.variances[components - 1]:.0%} of the "
            f"healthy variance. The trees chose {len(reduction.offset)} of them."
        )
        if choices := best_choices(parameters.searched):
            lines.append(f"The search chose {', '.join(f'{name}={choices[name]:g}' for name in sorted(choices))}.")
        lines.append(f"Held-out accuracy: {table(parameters.accuracies[1])}.")
        for rows, accuracies in zip(parameters.curve_rows, parameters.curves, strict=True):
            lines.append(f"With {rows:,} rows: {table(accuracies[1])} ({accuracies[0, -1]:.3f} in training).")
        return lines

    def workspace(self, parameters: Stack) -> Space:
        features, signals = parameters.layers.reduction.loadings.shape
        classes, opinions = parameters.layers.weights.shape
        return Space(
            z=np.empty((CHUNK, signals)),
            features=np.empty((CHUNK, features), np.float32),
            opinions=np.empty((CHUNK, opinions), np.float32),
            scratch=np.empty(LANES, np.float32),
            logits=np.empty(classes),
        )

    def pictures(self, parameters: Stack, limit: float) -> list[Block]:
        from faultbound.charts.errors import draw_bars, draw_learning

        learners = [*LEARNERS, "stack"]
        panels = dict(zip(("Training (%)", "Held out (%)"), 100 * parameters.accuracies, strict=True))
        bars = Picture("The accuracy of each learner", "", partial(draw_bars, names=learners, panels=panels), 1.7)
        if not len(parameters.curve_rows):
            return [bars, "For learning curves, fit with the option curves=true."]
        draw = partial(draw_learning, learners=learners, rows=parameters.curve_rows, accuracies=parameters.curves)
        caption = "Where the held-out curve is still rising at its end, more labelled rows would help."
        return [Picture("Learning curves", caption, draw, 2.5), bars]
