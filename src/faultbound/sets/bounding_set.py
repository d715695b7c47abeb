"""What the estimators share: the split, the limit, and scikit-learn's interface."""

import warnings
from collections.abc import Sequence
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError, listed
from faultbound.base.schemas import validated
from faultbound.charts.words import short
from faultbound.numerics.tolerance import rows_needed
from faultbound.sets import recipes
from faultbound.sets.bound import Bound, VolumeMethod, bound_of, tuned
from faultbound.sets.frame import MOST_FITTED, distinct, limit_of, spread_of, tame
from faultbound.sets.volume import Volume

# Half of the points are held out, or up to this share if that is what it takes to prove the rate.
_MOST_HELD_OUT = 0.8


class BoundingSet(OutlierMixin, BaseEstimator):  # type: ignore[misc]
    """A set that leaves out at most a share `far` of healthy points, with the given `confidence`.

    It is fitted on a random half of the points, and takes its limit from the rest, which must be independent
    draws. With `far=0`, or with too few points for `far`, it bounds every held-out point (Ritsma 2019, 7-2).

    Attributes:
        limit_: The highest score inside the set. `score_samples` gives scores negated, so `offset_` is −limit_.
        options_: The options as they were chosen, such as `k`, `width` or `degree`.
        held_out_: The points that set the limit, (count, features).
    """

    Recipe: ClassVar[type[recipes.Recipe]]
    bound_: Bound
    held_out_: Floats
    offset_: float
    _seed: int

    def __init__(self, *, far: float = 0.01, confidence: float = 0.9, random_state: Any = 0) -> None:
        self.far = far
        self.confidence = confidence
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Bound the healthy points `X`, of shape (count, features)."""
        options = {name: getattr(self, name) for name in self.Recipe.model_fields}
        recipe = validated(self.Recipe, options, type(self).__name__, "option")
        if not isinstance(self.far, Real) or not 0 <= self.far <= 0.5:
            raise InputError(f"far must be a share from 0 to 0.5, such as 0.01, not {self.far!r}.")
        if not isinstance(self.confidence, Real) or not 0.5 <= self.confidence < 1:
            raise InputError(f"confidence must be from 0.5 to below 1, such as 0.9, not {self.confidence!r}.")
        points = validate_data(self, X, dtype=np.float64, ensure_min_samples=2)
        recipe.check(int(np.count_nonzero(np.ptp(points, axis=0))))
        seed = int(check_random_state(self.random_state).randint(2**31 - 1))

        unique, spread = distinct(points), spread_of(tame(points))
        fitted, held_out = self._split(len(unique.rows), len(points), seed)
        if len(fitted) > 1:
            first, second = (tame(unique.fitted(part)) for part in np.array_split(fitted, 2))
            recipe = tuned(recipe, first, second, spread, self.far, seed)
        bound = bound_of(recipe, tame(unique.fitted(fitted)), spread)
        # A state is in both parts: it must be inside, and says nothing of how far fresh points stray.
        self.held_out_ = np.vstack([unique.rows[held_out], np.unique(unique.states, axis=0)])
        scores = bound.scores(self.held_out_)
        limit = limit_of(scores[: len(held_out)], unique.counts[held_out], self.far, self.confidence)
        if len(states := scores[len(held_out) :]):
            limit = max(limit, limit_of(states, np.ones(len(states), np.int64), 0.0, self.confidence))
        self.bound_ = self._finished(bound._replace(limit=limit), seed)
        self.options_, self.limit_, self.offset_, self._seed = recipe.model_dump(), limit, -limit, seed
        return self

    def _split(self, distinct_rows: int, rows: int, seed: int) -> tuple[Ints, Ints]:
        """Copies of a row stay on one side. Else held-out points would look closer than fresh ones are."""
        needed = rows_needed(self.far, self.confidence) if self.far else 0
        held_out = max(distinct_rows - min(distinct_rows // 2, MOST_FITTED), 1)
        if held_out < needed <= _MOST_HELD_OUT * distinct_rows:
            held_out = needed
        if held_out < needed:
            warnings.warn(
                f"far={self.far:g} needs {needed:,} distinct held-out points, and these {rows:,} rows give "
                f"{held_out:,}. The set bounds them all. Give more points, or ask for a higher rate.",
                stacklevel=3,
            )
        order = np.random.default_rng(seed).permutation(distinct_rows)
        return order[min(held_out, distinct_rows - 1) :], order[:held_out]

    def _finished(self, bound: Bound, seed: int) -> Bound:
        return bound

    def _checked(self, X: Any) -> Floats:
        check_is_fitted(self)
        return np.asarray(validate_data(self, X, dtype=np.float64, reset=False, ensure_min_samples=0))

    def contains(self, X: Any) -> Flags:
        """Whether each point is in the set. It is faster than any score, as it stops once it knows."""
        points = self._checked(X)
        return self.bound_.contains(points)

    def predict(self, X: Any) -> Ints:
        """1 inside the set, and −1 outside."""
        return np.where(self.contains(X), 1, -1)

    def score_samples(self, X: Any) -> Floats:
        """Lower is farther out."""
        points = self._checked(X)
        return -self.bound_.scores(points)

    def decision_function(self, X: Any) -> Floats:
        """Negative outside the set."""
        return self.score_samples(X) - self.offset_

    def volume(self, method: VolumeMethod = "auto", *, tolerance: float = 0.005) -> float:
        """The volume in the data's units, by "monte-carlo" to a relative standard error, "grid" or "adaptive"."""
        return self.volume_estimate(method, tolerance=tolerance).value

    def volume_estimate(self, method: VolumeMethod = "auto", *, tolerance: float = 0.005) -> Volume:
        """The same volume, with its `error` and the number of `points` that were tested."""
        check_is_fitted(self)
        return self.bound_.volume(method, tolerance, self._seed)

    def plot(self, X: Any = None, *, features: Sequence[int | str] | None = None, figure: Any = None) -> Any:
        """A Matplotlib figure of the set with the points `X`, or else with those that set its limit.

        Args:
            features: The two to show, by name or place. By default, the pairs that are most correlated.
            figure: An empty figure to draw in, such as one of pyplot's.
        """
        from faultbound.charts.clouds import Cloud, cloud_picture
        from faultbound.charts.figures import figure_of

        check_is_fitted(self)
        names = [
            str(name) for name in getattr(self, "feature_names_in_", [f"x{k}" for k in range(self.n_features_in_)])
        ]
        places: dict[int | str, int] = {key: k for k, name in enumerate(names) for key in (k, name)}
        pair = None if features is None else tuple(places.get(feature, -1) for feature in features)
        if pair is not None and (len({*pair}) != 2 or len(pair) != 2 or -1 in pair):
            raise InputError(f"features must be two of {listed(names)}, by name or place, not {features!r}.")
        given = None if X is None else self._checked(X)
        cloud = Cloud(
            self.held_out_, [short(name) for name in names], self.bound_.scores, self.bound_.limit, shown=given
        )
        return figure_of([cloud_picture(f"{type(self).__name__} at far={self.far:g}", "", cloud, pair)], figure)
