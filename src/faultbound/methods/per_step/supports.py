"""The least supports of uniform samples that still bound the true noise (Ritsma 2019, chapter 6).

Supports are in units of each noise's standard deviation. `alpha` is the chance that a true draw lies beyond all
of the `count` samples.
"""

from collections.abc import Sequence

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.plant.entries import Noise

# The largest of s uniform samples is B (2 exp(−t/s) − 1) for an exponential t. These nodes integrate over t.
_NODES = np.linspace(0, 6.5, 1301) ** 2
_WEIGHTS = -np.diff(np.exp(-_NODES), append=0.0)
# A normal noise is taken to end at this many deviations.
_LONGEST_TAIL = 8.0
_BINS = 2**14


def reach_of(noise: Noise) -> float:
    return min(noise.bound or np.inf, _LONGEST_TAIL * (noise.sd or np.inf)) / noise.spread


def exceedance(noise: Noise, levels: Floats) -> Floats:
    """P(n > level)."""
    from scipy.special import erf, erfc

    reach = reach_of(noise)
    levels = np.clip(levels, -reach, reach)
    if noise.sd is None:
        return (reach - levels) / (2 * reach)
    scale = noise.spread / noise.sd / np.sqrt(2)
    return np.asarray((erfc(scale * levels) - erfc(scale * reach)) / (2 * erf(scale * reach)))


def unbounded(noise: Noise, support: float, count: int) -> float:
    """φ = ∫ γ p of definition 2, as twice the chance of lying above the largest sample."""
    return 2 * float(exceedance(noise, support * (2 * np.exp(-_NODES / count) - 1)) @ _WEIGHTS)


def box_supports(noises: Sequence[Noise], count: int, alpha: float) -> Floats:
    """Minimise Π Bⱼ subject to 1 − Π (1 − φⱼ) ≤ α (6-35), starting from an equal share of α for each (6-33)."""
    from scipy.optimize import brentq, minimize

    def slack(logs: Floats) -> float:
        chances = [min(unbounded(n, np.exp(log), count), 1 - 1e-12) for n, log in zip(noises, logs, strict=True)]
        return float(1 + np.expm1(np.log1p(-np.array(chances)).sum()) / alpha)

    def equal_share(noise: Noise) -> float:
        return float(brentq(lambda log: unbounded(noise, np.exp(log), count) - alpha / len(noises), -5, 8))

    start = np.array([equal_share(noise) for noise in noises])
    best = minimize(
        np.sum,
        start,
        jac=np.ones_like,
        method="SLSQP",
        bounds=np.c_[start - 1, start + 1],
        constraints={"type": "ineq", "fun": lambda logs: slack(logs) - 1e-4},
    ).x
    return np.asarray(np.exp(best if slack(best) >= 0 and best.sum() <= start.sum() else start))


def ball_support(noises: Sequence[Noise], count: int, alpha: float) -> float:
    """The radius R of the multivariate support that 6-4 and 8-7-2 call for: a ball, which has no far corners.

    A draw n lies beyond all samples with the chance min(1, ‖n‖/R)^(J s). The law of ‖n‖² is a convolution.
    """
    from scipy.optimize import brentq
    from scipy.signal import fftconvolve

    reaches = np.array([reach_of(noise) for noise in noises])
    step = reaches.max() ** 2 / _BINS
    masses = np.ones(1)
    for noise in noises:  # each square is rounded up
        beyond = 2 * exceedance(noise, np.sqrt(step * np.arange(_BINS + 1)))
        masses = np.maximum(fftconvolve(masses, np.r_[0.0, -np.diff(beyond)]), 0.0)
    lengths = np.sqrt(step * np.arange(len(masses)))

    def excess(radius: float) -> float:
        return float(masses @ np.minimum(lengths / radius, 1.0) ** (len(noises) * count)) - alpha

    return float(brentq(excess, 1e-3, 10 * lengths[-1]))
