"""Set the ensemble's limit so that the false-alarm rate holds at every operating point and corner.

The members are trained on an average over both, and a plant may stay for ever at the worst. So the limit on their
joint objection is a smooth function of the context: an envelope of the worst corner's quantile at some operating
points, then raised until it holds at those and at a second, fresh set of them.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints
from faultbound.base.progress import track
from faultbound.methods.residual_space.healthy import Healthy
from faultbound.methods.residual_space.survey import spread_out
from faultbound.methods.residual_space.veto import Veto
from faultbound.numerics.lanes import LANES
from faultbound.sets.radial import Radial, radial_of

# At each operating point up to this many corners share so many samples, and those that look worst are measured.
_CORNERS = 32
_SCREENING_SAMPLES = 1500
_SCREENING_QUANTILE = 0.85
_SUSPECTS = 2
_CLIMBS = 4
# A measurement has enough samples to expect this many over the limit. The worst cases get a far closer look.
_EXPECTED_OVER = 20
_CLOSER_CASES = 24
_CLOSER_EXPECTED_OVER = 200
# The envelope is a ridge regression on bumps of this γ, in which falling short counts many times over.
_BUMPS = 2 * LANES
_BUMP_GAMMA = 2.0
_RIDGE = 0.03
_SHORTFALL_WEIGHT = 30.0
_REWEIGHTINGS = 10
_SAMPLES_AT_ONCE = 50_000


class Cases(NamedTuple):
    """Plants that stay at one operating point, with one setting of the parameters."""

    points: Ints
    thetas: Floats  # (cases, 1, p)
    quantiles: Floats  # of the objection
    longest: float  # ‖z‖ of any of their samples


def local_limit(
    veto: Veto, healthy: Healthy, far: float, confidence: float, logged: Floats | None = None
) -> tuple[Radial, float]:
    """The limit as a function of a point's context, and the longest healthy residual that was met."""
    from scipy.stats import binom

    fitting, contexts = healthy.fitting, healthy.contexts()
    cases = _worst_cases(veto, healthy, np.r_[fitting, healthy.checking], far)
    centres = contexts[fitting][spread_out(contexts[fitting], _BUMPS)]
    worst = cases.quantiles.reshape(len(fitting) + len(healthy.checking), -1).max(axis=1)[: len(fitting)]
    bumps = _bumps(contexts, centres)
    weights = _envelope(bumps[fitting], worst - worst.mean())
    smooth = bumps @ weights

    closer = np.argsort(smooth[cases.points] - cases.quantiles)[:_CLOSER_CASES]
    size = math.ceil(_CLOSER_EXPECTED_OVER / far)
    allowed = max(int(binom.ppf(1 - confidence, size, far)) - 1, 0)
    last = _measured(veto, healthy, cases.points[closer], cases.thetas[closer], size, allowed / size)
    offset = np.max(last.quantiles - smooth[last.points])
    if logged is not None:
        excess = veto.objections(logged) - _bumps(logged[:, : centres.shape[1]], centres) @ weights
        offset = max(offset, np.quantile(excess, 1 - far))
    return radial_of(centres, weights, _BUMP_GAMMA, offset), max(cases.longest, last.longest)


def _bumps(contexts: Floats, centres: Floats) -> Floats:
    squared = np.sum(contexts**2, axis=1)[:, None] - 2 * contexts @ centres.T + np.sum(centres**2, axis=1)
    return np.asarray(np.exp(-_BUMP_GAMMA * squared))


def _envelope(bumps: Floats, values: Floats) -> Floats:
    weights: Floats = np.zeros(bumps.shape[1])
    for _ in range(_REWEIGHTINGS):
        weighted = bumps.T * np.where(bumps @ weights < values, _SHORTFALL_WEIGHT, 1.0)
        weights[:] = np.linalg.solve(weighted @ bumps + _RIDGE * np.eye(len(weights)), weighted @ values)
    return weights


def _worst_cases(veto: Veto, healthy: Healthy, points: Ints, far: float) -> Cases:
    thetas = _settings(healthy.points.effects[points], healthy.rng)
    count = thetas.shape[1]
    points, thetas = np.repeat(points, count), np.concatenate(list(thetas))[:, None]
    screened = _measured(veto, healthy, points, thetas, _SCREENING_SAMPLES // count, 1 - _SCREENING_QUANTILE)
    ranked = np.argsort(-screened.quantiles.reshape(-1, count))
    suspects = (ranked[:, :_SUSPECTS] + count * np.arange(len(ranked))[:, None]).ravel()
    return _measured(veto, healthy, points[suspects], thetas[suspects], math.ceil(_EXPECTED_OVER / far), far)


def _settings(effects: Floats, rng: np.random.Generator) -> Floats:
    """(points, settings, p): the nominal plant and every corner. Of too many, random corners, half of them then
    moved uphill in ‖Gθ‖, since the corners that push the residual farthest are too rare to meet by chance."""
    points, _, p = effects.shape
    if 2**p <= _CORNERS:
        return np.tile(np.array([(0.0,) * p, *itertools.product((-1.0, 1.0), repeat=p)]), (points, 1, 1))
    thetas = rng.choice([-1.0, 1.0], (points, _CORNERS, p))
    for _ in range(_CLIMBS):
        thetas[:, ::2] = np.where(thetas[:, ::2] @ effects.transpose(0, 2, 1) @ effects < 0, -1.0, 1.0)
    thetas[:, -1] = 0.0
    return thetas


def _measured(veto: Veto, healthy: Healthy, points: Ints, thetas: Floats, size: int, share: float) -> Cases:
    """For each case, the objection that just this share of its `size` samples exceed."""
    quantiles, longest = np.empty(len(points)), 0.0
    rank, chunk = -1 - round(share * size), max(_SAMPLES_AT_ONCE // size, 1)
    for first in track(range(0, len(points), chunk), "Setting the limit"):
        part = slice(first, first + chunk)
        clouds = healthy.clouds(points[part], thetas[part], size)
        quantiles[part] = np.partition(veto.objections(clouds), rank, axis=1)[:, rank]
        longest = max(longest, float(healthy.lengths(clouds).max()))
    return Cases(points, thetas, quantiles, longest)
