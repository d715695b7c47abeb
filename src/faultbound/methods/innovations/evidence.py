"""Sum the innovations over several horizons, and find the healthy plant that explains them best.

For ρ = 1 − 1/H, each horizon H keeps

    E ← ρE + e,   G ← ρG + g,   Gabs ← ρGabs + |g|,   V ← ρ²V + 1

and scores min ‖W(E − Gθ − s)‖² / V over |θ| ≤ 1 and |sₘ| ≤ Σⱼ (Gabs − |G|)ₘⱼ. θ covers parameters that stay
anywhere within tolerance, and s covers ones that move. At the true θ and s the score is about χ² with one
degree of freedom for each output, and the minimum can only be less.

Parameters seldom act linearly, and the rest is an error that lasts. So θ has one more entry, for the curvature: what
the linear effects leave out at the θ that the longest horizon last found. Below, p counts that entry too.
"""

from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.innovations.damping import FACTORS, first_damping
from faultbound.methods.innovations.parameters import HORIZONS, Tested
from faultbound.numerics.jit import leaf
from faultbound.plant.belief import FAR_OFF, Belief
from faultbound.plant.observer import INNOVATION, SPIKE, Observer
from faultbound.plant.secants import counts

# Coordinate descent stops at a relative gain this small, or this small far above the limit, or after so many sweeps.
_CONVERGED, _ROUGHLY = 1e-3, 0.02
_MOST_SWEEPS = 100


class Evidence(NamedTuple):
    sums: Floats  # (horizons, 1 + 2p, m) E, then Gᵀ, then Gabsᵀ
    best: Floats  # (horizons, p + m + 1) θ and s, kept to start the next search, then V
    damping: Floats  # see `damping`


def no_evidence(p: int, m: int) -> Evidence:
    return Evidence(np.zeros((HORIZONS, 1 + 2 * p, m)), np.zeros((HORIZONS, p + m + 1)), first_damping(p, m))


def search_space(p: int, m: int) -> Floats:
    """Scratch for `weigh`: a whitened column for each unknown, then the residual; the last two entries of each
    column are its bound and its inverse squared length."""
    return np.zeros((p + m + 1, m + 2))


@leaf
def _sizes(observer: Observer) -> tuple[int, int]:
    _, p, _, m = counts(observer.linear)
    return p + 1, m


@leaf
def weigh(
    observer: Observer, belief: Belief, evidence: Evidence, tested: Tested, search: Floats, h: int, limit: float
) -> float:
    """Add the latest row to horizon h, and score it. Below the limit, one sweep's upper bound will do."""
    p, m = _sizes(observer)
    sums, best, effects = evidence.sums, evidence.best, observer.effects
    memory = 1 - 1 / tested.tuning.horizons[h]
    best[h, p + m] = variance = memory**2 * best[h, p + m] + 1
    for k in range(m):
        # A lone spike is an alarm on its own row, and should not keep the longer horizons in alarm.
        e, lone = observer.readings[INNOVATION, k], h > 0 and belief.vectors[FAR_OFF, k] == 1
        sums[h, 0, k] = memory * sums[h, 0, k] + (min(max(e, -SPIKE), SPIKE) if lone else e)
        slack = 0.0
        for j in range(p):
            effect = effects[k, j] * (1.0 if j < p - 1 else tested.tuning.curvature_room)
            sums[h, 1 + j, k] = signed = memory * sums[h, 1 + j, k] + effect
            sums[h, 1 + p + j, k] = size = memory * sums[h, 1 + p + j, k] + abs(effect)
            slack += size - abs(signed)
        search[p + k, m] = slack = max(slack, 0.0)
        best[h, p + k] = min(max(best[h, p + k], -slack), slack)
    _whiten(observer, evidence, tested, search, h)

    before = score = _squared(search[p + m], m) / variance
    for _ in range(_MOST_SWEEPS):
        for j in range(p + m):
            pull = 0.0
            for k in range(m):
                pull += search[j, k] * search[p + m, k]
            moved = min(max(best[h, j] + pull * search[j, m + 1], -search[j, m]), search[j, m])
            change, best[h, j] = moved - best[h, j], moved
            if before <= limit or change != 0:  # in alarm most stay at a bound, and the next need not wait
                for k in range(m):
                    search[p + m, k] -= change * search[j, k]
        score = _squared(search[p + m], m) / variance
        gain = _ROUGHLY if score > 2 * limit else _CONVERGED
        if score <= limit < np.inf or not score < (1 - gain) * before:
            break
        before = score
    if score > tested.tuning.ceiling * limit:
        for k in range(m):
            sums[h, 0, k] -= (1 - np.sqrt(tested.tuning.ceiling * limit / score)) * unexplained(
                observer, evidence, h, k
            )
    return float(score)


@leaf
def _squared(values: Floats, count: int) -> float:
    total = 0.0
    for k in range(count):
        total += values[k] ** 2
    return total


@leaf
def unexplained(observer: Observer, evidence: Evidence, h: int, k: int) -> float:
    """(E − Gθ − s) for output k."""
    p, _ = _sizes(observer)
    rest = evidence.sums[h, 0, k] - evidence.best[h, p + k]
    for j in range(p):
        rest -= evidence.sums[h, 1 + j, k] * evidence.best[h, j]
    return float(rest)


@leaf
def _whiten(observer: Observer, evidence: Evidence, tested: Tested, search: Floats, h: int) -> None:
    """Fill the search space. W is lower triangular, and its columns are those of s."""
    p, m = _sizes(observer)
    for k in range(m):
        search[p + m, k] = 0.0
    for i in range(m):
        rest = unexplained(observer, evidence, h, i)
        for k in range(m):
            search[p + i, k] = weight = evidence.damping[k, FACTORS + h] * tested.whitening[h, k, i]
            search[p + m, k] += weight * rest
    for j in range(p + m):
        length = 1e-300
        for k in range(m):
            if j < p:
                total = 0.0
                for i in range(k + 1):
                    total += search[p + i, k] * evidence.sums[h, 1 + j, i]
                search[j, k] = total
            length += search[j, k] ** 2
        search[j, m + 1] = 1 / length
        if j < p:
            search[j, m] = 1.0
