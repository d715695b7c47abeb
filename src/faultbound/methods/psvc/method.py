"""`method="psvc"`, for healthy or labelled history."""

import math
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.errors import InputError
from faultbound.base.schemas import Strict
from faultbound.calibration.folds import Trained, score_folds, train_each
from faultbound.calibration.learner import Learner
from faultbound.charts.blocks import Block
from faultbound.methods.psvc.faults import examples_of, faulty_rows, spread_out, taught_to
from faultbound.methods.psvc.kernel import (
    VIEWS,
    Health,
    Projection,
    Subspace,
    Workspace,
    projection_of,
    score_steps,
    workspace_for,
)
from faultbound.methods.psvc.machine import fit_sigmoid, gauged, outputs
from faultbound.methods.psvc.negatives import Rule, generated_outliers, outskirts, train_subspace
from faultbound.methods.psvc.subspaces import Components, model_size, principal_components
from faultbound.methods.psvc.volume import Sized, least_volume
from faultbound.preprocess.history import History
from faultbound.preprocess.labels import HEALTHY
from faultbound.sets.volume import monte_carlo_volume

# The components are learned from at most so many rows, and the machines, whose cost grows faster, from fewer.
_MOST_ROWS = 50_000
_MOST_POINTS = 1500
_GAUGE_POINTS = 10_000
_PICTURED_POINTS = 300
_RELIABILITY_BINS = 20
# The healthy set's volume is sought within so many radii of the machines' balls.
_VOLUME_REACH, _VOLUME_POINTS = 3.0, 200_000
# With fewer rows for each signal, the weakest components are chance, and new rows lie far outside the old ones.
_LEAST_ROWS_PER_SIGNAL = 2
# Held-out outputs are read back from probabilities, which lose their digits beyond this.
_LARGEST_OUTPUT = 30.0


class PsvcOptions(Strict):
    """`components` is the size of the model subspace, or below 1 its share of the variance. `negatives` is the
    rule that makes the negative class, and `negative_share` its size over that of the history."""

    components: float | None = Field(default=None, gt=0, le=1e6)
    negatives: Rule = "generated"
    negative_share: float | None = Field(default=None, gt=0, le=0.5)

    @model_validator(mode="after")
    def _whole_or_a_share(self) -> Self:
        if self.components and self.components > 1 and not self.components.is_integer():
            raise ValueError("components must be a whole number, or a share of the variance such as 0.9")
        return self


class _Shared(NamedTuple):
    """The choices that all the folds share."""

    whole: Components
    parts: tuple[slice, slice]
    sized: list[Sized]


class Psvc(Learner[Health]):
    """Sotiris and Pecht, Anomaly detection through Probabilistic Support Vector Machine Classification, Part I.

    Each subspace s has an SVM with output Dₛ, and a probability of health pₛ = 1 / (1 + exp(aₛDₛ + bₛ)). The
    subspaces are uncorrelated, so the joint probability is taken as p = p_model p_residual. The score is the
    log-odds against health, log((1 − p) / p), which keeps rising where p has run out of digits.
    """

    name = "psvc"
    Parameters = Health
    Options = PsvcOptions
    score = staticmethod(score_steps)
    details = ("health_model", "health_residual", "health")
    views = VIEWS
    lead_in = 0

    def train(self, history: History, folds: list[Flags]) -> Trained:
        rows, signals = history.healthy_rows(_MOST_ROWS), len(self.setting.signals)
        self._check_shape(len(rows), signals)
        whole = principal_components(rows)
        size = model_size(whole.variances, self.options.components)
        parts, (_, points) = (slice(size), slice(size, signals)), _healthy_points(whole, history)
        rule, share = self.options.negatives, self.options.negative_share
        shared = _Shared(
            whole, parts, least_volume([points[:, part] for part in parts], rule, share, self.setting.seed)
        )
        models = train_each(partial(self._machines, shared), history, folds)
        return Trained(
            self._with_sigmoids(shared, models, score_folds(self, models, history, folds, np.inf).details, history)
        )

    def _check_shape(self, rows: int, signals: int) -> None:
        if signals < 2:
            raise InputError(
                f"Method 'psvc' splits the signals into two subspaces, and the history has only one signal, "
                f"{self.setting.signals[0].name!r}. Use method 'auto'."
            )
        if rows < _LEAST_ROWS_PER_SIGNAL * signals:
            raise InputError(
                f"The history has {signals:,} signals and only {rows:,} healthy rows, too few to find their principal "
                f"components. Give at least {_LEAST_ROWS_PER_SIGNAL * signals:,} rows, ignore some signals, or use "
                "method 'auto'."
            )
        if (self.options.components or 0) >= signals:
            raise InputError(
                f"components={self.options.components:g} leaves no residual subspace for {signals} signals. "
                f"Give at most {signals - 1}."
            )

    def _machines(self, shared: _Shared, history: History) -> Health:
        rows = history.healthy_rows(_MOST_ROWS)
        components = principal_components(rows, shared.whole)
        usual = components.points(rows[spread_out(np.arange(len(rows)), _GAUGE_POINTS)])
        _, healthy = _healthy_points(components, history)
        known = faulty_rows(history)
        faulty = components.points(history.values[known])
        subspaces = []
        for part, (recipe, trials), taught in zip(
            shared.parts, shared.sized, taught_to(healthy, faulty, shared.parts), strict=True
        ):
            trained = train_subspace(recipe, healthy[:, part], faulty[taught, part], self.setting.seed)
            pictured = _pictured(trained.positives), _pictured(trained.negatives)
            machine = gauged(trained.machine, usual[:, part])
            subspaces.append(Subspace(*pictured, machine, np.array([1.0, 0.0]), recipe.share, trials, np.empty((0, 2))))
        model, residual = subspaces
        return Health(components, model, residual, *examples_of(faulty, history.labels[known], self.setting.seed))

    def _with_sigmoids(
        self, shared: _Shared, parameters: list[Health], details: Floats, history: History
    ) -> list[Health]:
        """Fit each sigmoid to the outputs that rows got from the machines that never saw them."""
        with np.errstate(divide="ignore"):
            held_out = np.clip(np.log1p(-details) - np.log(details), -_LARGEST_OUTPUT, _LARGEST_OUTPUT)
        rows, healthy = _healthy_points(shared.whole, history)
        known, seed = faulty_rows(history), self.setting.seed
        taught = taught_to(healthy, shared.whole.points(history.values[known]), shared.parts)
        fitted = []
        for s, (part, (recipe, _)) in enumerate(zip(shared.parts, shared.sized, strict=True)):
            values, further = held_out[rows, s], held_out[known[taught[s]], s]
            if recipe.rule == "generated":
                negative = np.zeros(len(rows), np.bool_)
                fresh = generated_outliers(recipe, healthy[:, part], seed + 1)
                final = (parameters[-1].model, parameters[-1].residual)[s]
                further = np.r_[further, outputs(final.machine, fresh)]
            else:
                negative = outskirts(recipe, healthy[:, part], seed)
            fitted.append(_calibration(np.r_[values, further], np.r_[negative, np.ones(len(further), np.bool_)]))
        return [
            p._replace(model=p.model._replace(**fitted[0]), residual=p.residual._replace(**fitted[1]))
            for p in parameters
        ]

    def findings(self, parameters: Health, limit: float) -> list[str]:
        variances, size = parameters.components.variances, parameters.model.positives.shape[1]
        made = (
            f"{subspace.share:.0%} of the rows in the {name} subspace"
            for name, subspace in zip(VIEWS, (parameters.model, parameters.residual), strict=False)
        )
        return [
            f"The model subspace has {size} of {len(variances)} components, with "
            f"{variances[:size].sum() / variances.sum():.0%} of the variance.",
            f"Artificial negatives ({self.options.negatives}): {' and '.join(made)}.",
            f"A row is in alarm when its joint health is below {np.exp(-np.logaddexp(0, limit)):.2g}.",
        ]

    def volume(self, parameters: Health, limit: float, history: History) -> float:
        subspaces, size = (parameters.model, parameters.residual), parameters.model.positives.shape[1]

        def contains(points: Floats) -> Flags:
            parts = zip(subspaces, np.hsplit(points, [size]), strict=True)
            odds = [np.polyval(subspace.sigmoid, outputs(subspace.machine, part)) for subspace, part in parts]
            return np.asarray(np.logaddexp(0, odds).sum(axis=0) <= np.logaddexp(0, limit))

        components = parameters.components
        reach = np.full(len(components.mean), _VOLUME_REACH * max(part.machine.radius for part in subspaces))
        whitened = monte_carlo_volume(contains, -reach, reach, tolerance=0.02, most_points=_VOLUME_POINTS, centred=True)
        return math.prod([whitened.value, *(components.spread * np.sqrt(components.variances)).tolist()])

    def layout(self, parameters: Health) -> tuple[Health, Projection]:
        return parameters, projection_of(parameters)

    def workspace(self, parameters: tuple[Health, Projection]) -> Workspace:
        return workspace_for(parameters[1])

    def pictures(self, parameters: Health, limit: float) -> list[Block]:
        from faultbound.methods.psvc.plots import pictures

        return pictures(parameters, limit)


def _healthy_points(components: Components, history: History) -> tuple[Ints, Floats]:
    """Some healthy rows' places, and their points."""
    rows = spread_out(np.flatnonzero(history.mask() & (history.labels == HEALTHY)), _MOST_POINTS)
    return rows, components.points(history.values[rows])


def _pictured(points: Floats) -> Singles:
    return np.clip(points[spread_out(np.arange(len(points)), _PICTURED_POINTS)], -1e30, 1e30).astype(np.float32)


def _calibration(values: Floats, negative: Flags) -> dict[str, Any]:
    values, negative = values[~np.isnan(values)], negative[~np.isnan(values)]
    bins = np.array_split(np.argsort(values), min(_RELIABILITY_BINS, len(values)))
    reliability = np.array([(np.median(values[rows]), 1 - negative[rows].mean()) for rows in bins])
    return {"sigmoid": fit_sigmoid(values, negative), "reliability": reliability}
