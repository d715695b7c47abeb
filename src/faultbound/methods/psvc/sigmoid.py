"""Platt's sigmoid, P(healthy | D) = 1 / (1 + exp(aD + b)), fitted as in Lin, Lin and Weng (2007)."""

import numpy as np

from faultbound.base.arrays import Flags, Floats

# The slope stays positive, so that the score rises with the output even where the classes overlap throughout.
_LEAST_SLOPE = 0.1


def fit_sigmoid(outputs: Floats, negative: Flags) -> Floats:
    """a and b of greatest likelihood. The targets stop short of 0 and 1, which keeps a finite for classes apart."""
    from scipy.optimize import minimize
    from scipy.special import expit

    negatives, positives = negative.sum(), np.sum(~negative)
    targets = np.where(negative, (negatives + 1) / (negatives + 2), 1 / (positives + 2))
    design = np.column_stack([outputs, np.ones(len(outputs))])

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = design @ coefficients
        return np.sum(np.logaddexp(0, odds) - targets * odds), design.T @ (expit(odds) - targets)

    start = [1.0, np.log((negatives + 1) / (positives + 1))]
    return np.asarray(minimize(loss, start, jac=True, bounds=[(_LEAST_SLOPE, None), (None, None)]).x)
