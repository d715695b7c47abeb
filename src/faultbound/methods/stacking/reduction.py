"""The paper's preparation (section 3): missing values, principal components, and selection by Gini importance."""

from typing import Annotated, NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.base.errors import InputError
from faultbound.methods.stacking.learners import StackingOptions
from faultbound.numerics.jit import kernel
from faultbound.preprocess.classes import healthy_scale
from faultbound.preprocess.labels import HEALTHY

# Dropping components of only a few signals saves nothing, and the smallest are where a broken relation shows.
_FEWEST_COMPONENTS = 10
_SELECTING_TREES = 30
# Z-scores are cut to this, so that their squares fit single precision.
_LARGEST = 1e6


class Reduction(NamedTuple):
    """features = z · loadings − offset, where z is a row's z-scores on the healthy rows. Unused signals load 0."""

    used: Annotated[Flags, "signals"]
    mean: Annotated[Floats, "signals"]
    deviation: Annotated[Floats, "signals"]
    fill: Annotated[Floats, "signals"]  # the z-score that stands in for a missing value
    loadings: Annotated[Floats, "features signals"]
    offset: Annotated[Floats, "features"]
    variances: Annotated[Floats, "spectrum"]  # the share of the healthy variance that so many components hold
    importances: Annotated[Floats, "components"]


def complete_enough(values: Floats, options: StackingOptions) -> tuple[Flags, Flags]:
    """The signals, and then the rows, in which at most `most_missing` of the cells are empty."""
    missing = np.isnan(values)
    used = missing.mean(axis=0) <= options.most_missing
    if not used.any():
        raise InputError(
            f"Every signal is empty in more than {options.most_missing:.0%} of the rows. Raise the option "
            "most_missing, or resample the log so that its signals share their rows."
        )
    return used, missing[:, used].mean(axis=1) <= options.most_missing


def learn_reduction(
    values: Floats, labels: Ints, used: Flags, options: StackingOptions, seed: int
) -> tuple[Ints, Reduction]:
    """Also gives the chosen components. Healthy rows say how many to try: large faults would hide most of them."""
    from sklearn.decomposition import PCA
    from sklearn.ensemble import ExtraTreesClassifier

    healthy = labels == HEALTHY
    mean, deviation = healthy_scale(values, healthy)
    fill = -mean / deviation if options.fill == "zero" else np.zeros(len(mean))
    z = np.clip(np.where(np.isnan(values), fill, (values - mean) / deviation), -_LARGEST, _LARGEST)[:, used]
    spectrum = np.linalg.eigvalsh(np.atleast_2d(np.cov(z[healthy].T)))[::-1].clip(1e-12)
    variances = np.cumsum(spectrum) / spectrum.sum()
    count = options.components or max(int(np.searchsorted(variances, options.variance)) + 1, _FEWEST_COMPONENTS)
    analysis = PCA(min(count, *z.shape), svd_solver="full").fit(z)
    selector = ExtraTreesClassifier(_SELECTING_TREES, random_state=seed).fit(analysis.transform(z), labels)
    importances = selector.feature_importances_
    order = np.argsort(-importances)
    kept = np.sort(order[: np.searchsorted(np.cumsum(importances[order]), options.importance) + 1])
    loadings = np.zeros((len(kept), len(mean)))
    loadings[:, used] = analysis.components_[kept]
    offset = analysis.components_[kept] @ analysis.mean_
    return kept, Reduction(used, mean, deviation, fill, loadings, offset, variances, importances)


@kernel
def reduce_rows(reduction: Reduction, steps: Floats, z: Floats, features: Singles) -> None:
    """Fill a row of `z` and of `features` for each of the `steps`."""
    for i in range(len(steps)):
        for j in range(steps.shape[1]):
            value = (steps[i, j] - reduction.mean[j]) / reduction.deviation[j]
            z[i, j] = min(max(reduction.fill[j] if np.isnan(value) else value, -_LARGEST), _LARGEST)
        for k in range(len(reduction.offset)):
            total = -reduction.offset[k]
            for j in range(steps.shape[1]):
                total += reduction.loadings[k, j] * z[i, j]
            features[i, k] = total


def reduced(reduction: Reduction, values: Floats) -> Singles:
    features = np.empty((len(values), len(reduction.offset)), np.float32)
    reduce_rows(reduction, values, np.empty_like(values), features)
    return features
