"""Test each parameter, input and sensor as the one cause of the innovations since the alarm began.

A hypothesis has three signatures, which the observer traces as it does a parameter's: of a step as the alarm began, of
an earlier step that the observer has absorbed, and of a ramp. With G the first one, two or three of them, its misfit is

    min Σ ‖e − gθ − G f‖²  over |θ| ≤ 1 and any sizes f,

a generalised likelihood ratio test (Willsky and Jones, IEEE Trans. Automatic Control 21, 1976) in which the other
parameters may stand anywhere within tolerance. An input has a hypothesis for a bias and one for a gain. A sensor may
also be erratic, with errors of no fixed shape.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.innovations.estimate import Probe, true_values
from faultbound.methods.innovations.signatures import ROWS, SHAPES, SOLVED, Episode, ramp_at
from faultbound.numerics.jit import inner, leaf
from faultbound.plant.belief import INPUTS, Belief
from faultbound.plant.observer import Observer
from faultbound.plant.secants import counts

_SWEEPS = 3
# The tests are repeated when the episode has grown by this share, or by so many rows.
_GROWTH, _LONGEST_WAIT = 0.125, 128
# Causes can look alike, as a worn pump and a low flow reading do. Near-ties go to the parameter, and to a step.
_SENSOR_PRIOR, _INPUT_PRIOR, _RAMP_PRIOR = 0.8, 0.75, 0.7
# A further signature costs this much misfit. An erratic sensor explains anything, so only this share of it counts.
_SHAPE_COST, _ERRATIC_SHARE = 4.0, 0.6
# A cause loses up to this share as its change outgrows its size: a range, a value, or so many tolerances if more.
_FAR_FETCHED, _SIZE_IN_TOLERANCES = 0.5, 10.0
# A weight falls by e for each doubt in its misfit beyond the least. That is the sum of the noise's part, a share of
# what the best hypothesis explains, and a share of what it leaves beyond the noise.
_NOISE_DOUBT, _EXPLAINED_DOUBT, _UNEXPLAINED_DOUBT = 8.0, 0.03, 0.5
# An interval spans this many deviations each way, and all that the other parameters can do within tolerance.
# The signatures belong to the healthy plant, so it gains this share of the change.
_DEVIATIONS, _BENT = 3.0, 0.03
# Shares of the highest weight.
_NEGLIGIBLE, _WORTH_AN_ESTIMATE = 0.01, 0.25
# The rows of `Episode.verdict`.
WEIGHT, VALUE, LOW, HIGH = range(4)


class Tests(NamedTuple):
    """Scratch."""

    factor: Floats  # (SHAPES, SHAPES + p + 3) L for G's products, then L⁻¹ times: Gᵀg, Gᵀe, each signature's height
    rest: Floats  # (p + 2, p + 2) the products of g and e, less what G explains
    results: Floats  # (hypotheses, SHAPES, 4) the misfit, the present size, and its interval's centre and half-width
    probe: Probe


@leaf
def is_due(episode: Episode) -> bool:
    rows = episode.clock[ROWS]
    return bool(episode.clock[SOLVED] == 0 or rows - episode.clock[SOLVED] >= min(_GROWTH * rows, _LONGEST_WAIT))


@inner
def weigh_causes(observer: Observer, belief: Belief, episode: Episode, tests: Tests) -> None:
    """Fill the episode's verdict. For a signal, the value is its error."""
    n, p, u, m = counts(observer.linear)
    verdict, results, quantities = episode.verdict, tests.results, observer.linear.equations.quantities
    episode.clock[SOLVED], hypotheses = episode.clock[ROWS], p + 1 + 2 * u + m
    least = np.inf
    for h in range(hypotheses):
        _test(episode, tests, h, p)
        for shapes in range(SHAPES):
            least = min(least, results[h, shapes, 0])
    healthy = results[p, 0, 0]
    for k in range(m):
        least = min(least, healthy - _ERRATIC_SHARE * episode.erratic[k])
    doubt = (
        _NOISE_DOUBT + _EXPLAINED_DOUBT * (healthy - least) + _UNEXPLAINED_DOUBT * max(least - episode.erratic[m], 0.0)
    )
    for cause in range(verdict.shape[1]):
        verdict[WEIGHT, cause] = 0.0
    for k in range(m):
        verdict[WEIGHT, u + k] = _SENSOR_PRIOR * np.exp((least - healthy + _ERRATIC_SHARE * episode.erratic[k]) / doubt)
        verdict[VALUE, u + k] = np.nan
    for h in range(hypotheses):
        if h < p:
            span = quantities[n + h]
            cause, prior, unit = u + m + h, span.noise, 1.0
            size = max(abs(span.centre) / span.spread, _SIZE_IN_TOLERANCES)
        elif h <= p + 2 * u:
            cause, prior = (h - p - 1) % max(u, 1), _INPUT_PRIOR * (h > p)
            unit = belief.vectors[INPUTS, cause] if h > p + u else 1.0
            size = 1.0 if h > p + u else quantities[n + p + cause].high - quantities[n + p + cause].low
        else:
            cause, prior, unit, size = h - p - 1 - u, _SENSOR_PRIOR, 1.0, np.inf
        for shapes in range(SHAPES if prior > 0 else 0):
            misfit, change, centre, width = results[h, shapes]
            weight = prior * np.exp((least - misfit) / doubt) * (_RAMP_PRIOR if shapes == SHAPES - 1 else 1.0)
            weight *= 1 - _FAR_FETCHED * change**2 / (size**2 + change**2)
            if weight > verdict[WEIGHT, cause]:
                verdict[WEIGHT, cause], verdict[VALUE, cause] = weight, unit * change
                verdict[LOW, cause], verdict[HIGH, cause] = centre - width, centre + width
    most = 0.0
    for cause in range(verdict.shape[1]):
        most = max(most, verdict[WEIGHT, cause])
    for cause in range(verdict.shape[1]):
        verdict[WEIGHT, cause] *= verdict[WEIGHT, cause] > _NEGLIGIBLE * most
    for j in range(verdict.shape[1] - u - m):
        exactly = verdict[WEIGHT, u + m + j] >= _WORTH_AN_ESTIMATE * most
        true_values(observer, belief, tests.probe, episode.errors[0], j, verdict[VALUE:, u + m + j], exactly)


@leaf
def _test(episode: Episode, tests: Tests, h: int, p: int) -> None:
    """Take in one signature after another, by Cholesky's factorisation. Hypothesis p is that there is no fault."""
    factor, rest, products, e = tests.factor, tests.rest, episode.products, p + 1
    for i in range(p + 2):
        for j in range(p + 2):
            rest[i, j] = episode.gram[i, j]
    for s in range(SHAPES):
        pivot = own = products[s, p + 2 + s, h]
        for before in range(s):
            total = products[s, p + 2 + before, h]
            for other in range(before):
                total -= factor[s, other] * factor[before, other]
            factor[s, before] = total * factor[before, before]
            pivot -= factor[s, before] ** 2
        factor[s, s] = scale = 1 / np.sqrt(pivot) if h != p and pivot > 1e-9 * own else 0.0
        for j in range(p + 3):
            total = products[s, j, h] if j <= e else ramp_at(episode.clock[ROWS]) if s == SHAPES - 1 else 1.0
            for before in range(s):
                total -= factor[s, before] * factor[before, SHAPES + j]
            factor[s, SHAPES + j] = scale * total
        for i in range(p + 2):
            for j in range(p + 2):
                rest[i, j] -= factor[s, SHAPES + i] * factor[s, SHAPES + j]
        theta = episode.positions[h, s]
        misfit = _descend(rest, episode.gram, theta, e)
        centre = variance = 0.0
        for shape in range(s + 1):
            centre += factor[shape, SHAPES + e + 1] * factor[shape, SHAPES + e]
            variance += factor[shape, SHAPES + e + 1] ** 2
        size, width = centre, _DEVIATIONS * np.sqrt(variance * max(misfit / max(episode.erratic[-1], 1.0), 1.0))
        for j in range(e):
            part = 1.0 if j == h else 0.0
            for shape in range(s + 1):
                part -= factor[shape, SHAPES + e + 1] * factor[shape, SHAPES + j]
            size, width = size + part * theta[j], width + abs(part)
        result = tests.results[h, s]
        result[0], result[1], result[2], result[3] = misfit + _SHAPE_COST * s, size, centre, width + _BENT * abs(size)


@leaf
def _descend(rest: Floats, gram: Floats, theta: Floats, e: int) -> float:
    """The least misfit over θ, one parameter at a time, from where the last test left it."""
    for _ in range(_SWEEPS):
        for j in range(e):
            pull = rest[j, e]
            for k in range(e):
                pull -= rest[j, k] * theta[k]
            theta[j] = min(max(theta[j] + pull / rest[j, j], -1.0), 1.0) if rest[j, j] > 1e-9 * gram[j, j] else 0.0
    misfit = rest[e, e]
    for j in range(e):
        misfit -= 2 * theta[j] * rest[j, e]
        for k in range(e):
            misfit += theta[j] * rest[j, k] * theta[k]
    return float(misfit)
