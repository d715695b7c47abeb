"""Choose each signal's terms by forward selection, fit them by ridge regression, and chart what they leave over."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.progress import track
from faultbound.methods.control_charts import model as charts
from faultbound.methods.control_charts.fit import Residuals, fit_charts, idle_charts
from faultbound.methods.control_charts.model import LANES
from faultbound.methods.regression.inputs import extras_for, smoothed, survey, with_hunting
from faultbound.methods.regression.model import (
    FAMILIES,
    Extras,
    Inputs,
    Layout,
    Memory,
    Regressions,
    Terms,
    Tuning,
    Workspace,
    first_memory,
    layout_of,
    sources_of,
    workspace_for,
)
from faultbound.methods.regression.residuals import find_residuals, read, remember
from faultbound.numerics.imputation import covariance_with_gaps, fill_history
from faultbound.numerics.jit import kernel, leaf
from faultbound.preprocess.history import History
from faultbound.preprocess.schema import Signal

# A longer history is learned from pieces spread over it, and back-tested whole.
_MOST_ROWS, _MOST_CELLS = 60_000, 3_000_000
# Wide logs choose from fewer families of features, to stay within so many.
_MOST_FEATURES = 1500
_MOST_TERMS, _MOST_TERMS_WITH_CONDITIONS = 16, 32
# A term must explain this share of what is left, plus this over the rows. Lags and knots must do so many times better
# than a plain signal, and a plain signal than a condition.
_GAIN, _GAIN_ROWS, _PLAINNESS = 0.01, 5.0, 3.0
_RIDGE, _RIDGE_ROWS = 1e-3, 0.5
# Quick changes count this many times more. Two signals that drift together prove no relation, but those that move
# together from row to row do.
_QUICK_WEIGHT, _QUICK_RATE = 5.0, 1 / 30
# No residual's deviation is taken as under this share of its signal's.
_FLOOR = 0.003
# A signal that lacks this share of the rows more than most explains no other.
_PATCHY = 0.3
_LEAD_IN = 64


class _Sample(NamedTuple):
    values: Floats
    restarts: Flags
    folds: list[Flags]


def fit_regressions(
    history: History, folds: list[Flags], signals: Sequence[Signal], period: float | None, chart_tuning: charts.Tuning
) -> list[Regressions]:
    """Without each fold in turn, and then with all. They share what each signal shows by itself, such as its scale."""
    count, tuning = len(signals), Tuning()
    rows, restarts = history.sample(min(_MOST_ROWS, max(_MOST_CELLS // count, 2000)))
    sample = _Sample(history.values[rows], restarts, [fold[rows] for fold in folds])
    conditions = np.array([signal.condition for signal in signals])
    inputs, steps = survey(sample.values, signals)
    z = _standard_scores(sample.values, inputs)
    inputs, extras = with_hunting(inputs, z, restarts, tuning, period), extras_for(z, inputs, signals, period)
    # Lessons are spliced, so that no lagged term is chosen that a switch between their modes would upset.
    each = _terms(sample._replace(restarts=restarts & (not history.is_taught)), z, inputs, extras, conditions, tuning)

    idle = idle_charts(chart_tuning, np.ones(count), np.ones(count))
    models = [_pruned(Regressions(tuning, inputs, extras, terms, idle)) for terms in each]
    held_out = Residuals(np.full(z.shape, np.nan, np.float32), np.ones(z.shape, np.float32), restarts.copy())
    for model, fold in zip(models, sample.folds, strict=False):
        layout = layout_of(model, conditions)
        held_out.restarts[1:] |= fold[1:] & ~fold[:-1]
        near = np.convolve(fold, np.ones(_LEAD_IN))[_LEAD_IN - 1 :] > 0
        _replay(layout, first_memory(layout), workspace_for(layout), sample.values, restarts, near, fold, *held_out[:2])
    left_out = [*sample.folds, np.zeros(len(rows), np.bool_)]
    fits = fit_charts(chart_tuning, held_out, np.hypot(_FLOOR, steps), ~conditions, left_out)
    return [model._replace(charts=fit) for model, fit in zip(models, fits, strict=True)]


def _standard_scores(values: Floats, inputs: Inputs) -> Floats:
    """With spikes cut and gaps filled."""
    width = inputs.span[1] - inputs.span[0]
    z = np.clip((values - inputs.centre) / inputs.scale, inputs.span[0] - width, inputs.span[1] + width)
    if np.isnan(z).any():
        mean = np.nansum(z, axis=0) / np.maximum(np.sum(z == z, axis=0), 1)
        z -= mean
        fill_history(z, np.linalg.inv(covariance_with_gaps(z) + _RIDGE * np.eye(z.shape[1])).astype(np.float64))
        z += mean
    return z


def _features(
    z: Floats, restarts: Flags, inputs: Inputs, extras: Extras, tuning: Tuning
) -> tuple[Singles, Ints, Floats, Floats]:
    """The standardised candidates and their numbers, and every feature's mean and deviation."""
    count, total = z.shape[1], len(sources_of(extras, z.shape[1]))
    families: list[Callable[..., Floats]] = [
        lambda: z,
        lambda: z - smoothed(z, restarts, tuning.quick),
        lambda: z - smoothed(z, restarts, tuning.slow),
        *(lambda knot=knot: abs(z - knot) for knot in inputs.knots),
    ][: max(_MOST_FEATURES // count, 1)]
    numbers = np.r_[: len(families) * count, FAMILIES * count : total]
    features, mean, deviation = np.empty((len(z), len(numbers)), np.float32), np.zeros(total), np.ones(total)
    column_of = np.searchsorted(numbers, np.arange(total))

    def add(first: int, raw: Floats | Singles) -> None:
        part = slice(first, first + raw.shape[1])
        if first:
            mean[part], deviation[part] = raw.mean(axis=0), raw.std(axis=0) + 1e-3
        features[:, column_of[part]] = (raw - mean[part]) / deviation[part]

    for f, family in enumerate(families):
        add(f * count, family())
    add(FAMILIES * count, np.clip((z[:, extras.ramp_of] - extras.ramps[:, 0]) / extras.ramps[:, 1], 0, 1))
    left, right = column_of[extras.factors].T
    add(total - len(left), features[:, left] * features[:, right])
    return features, numbers, mean, deviation


def _terms(
    sample: _Sample, z: Floats, inputs: Inputs, extras: Extras, conditions: Flags, tuning: Tuning
) -> list[Terms]:
    features, numbers, mean, deviation = _features(z, sample.restarts, inputs, extras, tuning)
    count, rows, sources = z.shape[1], len(z), sources_of(extras, z.shape[1])[numbers]
    missing = np.isnan(sample.values)
    is_usable = (missing.mean(axis=0) < np.median(missing.mean(axis=0)) + _PATCHY) & (inputs.span[1] > inputs.span[0])
    cost = np.where(numbers < count, 1.0, _PLAINNESS) / np.where(conditions[sources].all(axis=1), _PLAINNESS**2, 1.0)
    cost[~(is_usable | conditions)[sources].all(axis=1)] = np.inf
    quick = features - smoothed(features, sample.restarts, _QUICK_RATE)
    is_read = ~missing[:, ~conditions].all(axis=1)

    def moments(chosen: Flags) -> tuple[int, Floats, Floats]:
        """Sums in single precision would blur near-exact relations."""
        total, products = np.zeros(len(numbers)), np.zeros((len(numbers), len(numbers)))
        for part in np.array_split(np.flatnonzero(chosen & is_read), 1 + chosen.sum() // 4096):
            both = np.vstack([features[part], np.float32(_QUICK_WEIGHT**0.5) * quick[part]], dtype=np.float64)
            total, products = total + both[: len(part)].sum(axis=0), products + both.T @ both
        return int(np.sum(chosen & is_read)), total, products

    parts: list[Any] = [moments(fold) for fold in sample.folds]
    whole: list[Any] = [sum(each) for each in zip(*parts, moments(~np.any(sample.folds, axis=0)), strict=True)]
    most, fits = _MOST_TERMS_WITH_CONDITIONS if conditions.any() else _MOST_TERMS, []
    for part in track([*parts, (0, 0.0, 0.0)], "Training"):
        taken, total, products = (all_ - out for all_, out in zip(whole, part, strict=True))
        centre = total / max(taken, 1)
        covariance = products / max(taken, 1) - np.outer(centre, centre)
        covariance[np.diag_indices_from(covariance)] += _RIDGE + _RIDGE_ROWS / rows
        chosen = _select(covariance, count, sources, cost, most, _GAIN + _GAIN_ROWS / rows)
        picks = [line[line >= 0] for line in chosen]
        weights = [np.linalg.solve(covariance[np.ix_(pick, pick)], covariance[pick, j]) for j, pick in enumerate(picks)]
        intercept = [
            centre[j] - centre[pick] @ weight for j, (pick, weight) in enumerate(zip(picks, weights, strict=True))
        ]
        squares = features[:: 1 + rows // 1000] ** 2
        usual = np.array([np.median(squares[:, pick].sum(axis=1)) for pick in picks], np.float64)
        starts = np.cumsum([0, *map(len, picks)])
        fits.append(
            Terms(
                mean,
                deviation,
                numbers[np.concatenate(picks)],
                np.concatenate(weights),
                starts,
                np.array(intercept),
                usual,
            )
        )
    return fits


@kernel
def _select(covariance: Floats, count: int, sources: Ints, cost: Floats, most: int, gain: float) -> Ints:
    """For each signal, take in turn the feature that explains most of what is left, by a pivoted Cholesky factor."""
    size = len(covariance)
    chosen, factor, left, shared = np.full((count, most), -1), np.empty((most, size)), np.empty(size), np.empty(size)
    for j in range(count):
        for f in range(size):
            left[f], shared[f] = 0.0 if sources[f, 0] == j or sources[f, 1] == j else covariance[f, f], covariance[j, f]
        variance = covariance[j, j]
        for k in range(most):
            best, top = -1, 1e-300
            for f in range(size):
                merit = shared[f] ** 2 / left[f] if left[f] > 1e-9 else 0.0
                if merit > top * cost[f] and merit > gain * variance * max(cost[f], 1.0):
                    best, top = f, merit / cost[f]
            if best < 0:
                break
            pivot, line = np.sqrt(left[best]), factor[k]
            for f in range(size):
                line[f] = covariance[best, f] / pivot
            for earlier in range(k):
                weight = factor[earlier, best] / pivot
                for f in range(size):
                    line[f] -= weight * factor[earlier, f]
            explained = shared[best] / pivot
            for f in range(size):
                shared[f] -= explained * line[f]
                left[f] -= line[f] ** 2
            chosen[j, k], left[best], variance = best, 0.0, variance - explained**2
    return chosen


def _pruned(model: Regressions) -> Regressions:
    """Without the extra features that no term uses."""
    extras, terms, own = model.extras, model.terms, FAMILIES * len(model.inputs.scale)
    used, first_product = np.arange(len(terms.mean)) < own, own + len(extras.ramp_of)
    used[terms.feature] = True
    used[extras.factors[used[first_product:]]] = True
    number, ramps = np.cumsum(used) - 1, used[own:first_product]
    return model._replace(
        extras=Extras(extras.ramp_of[ramps], extras.ramps[ramps], number[extras.factors[used[first_product:]]]),
        terms=terms._replace(mean=terms.mean[used], deviation=terms.deviation[used], feature=number[terms.feature]),
    )


@leaf
def _replay(
    layout: Layout,
    memory: Memory,
    space: Workspace,
    values: Floats,
    restarts: Flags,
    near: Flags,
    wanted: Flags,
    residuals: Singles,
    leverage: Singles,
) -> None:
    """Fill the `wanted` rows, warmed up on those `near` them."""
    for i in range(len(values)):
        memory.age[0] = 0 if not near[i] else 1 if restarts[i] else memory.age[0] + 1
        if near[i]:
            find_residuals(layout, memory, space, read(layout, memory, space, values[i]))
            remember(layout, memory, space, 1.0)
        for j in range(values.shape[1] if wanted[i] else 0):
            row = space.rows[j // LANES]
            residuals[i, j], leverage[i, j] = row.residual[j % LANES], row.leverage[j % LANES]
