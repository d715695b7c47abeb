"""Allow for noise that a transmitter has damped, though the plant file does not say so.

Noise with the variance σ² and the correlation a between rows gives a sum with the memory ρ the variance
σ²(1 + aρ) / (1 − aρ), where white noise of the declared size gives 1. Both are read from the innovations' differences
Δ, which a lasting fault hardly moves, and from their leaky sum s ← λs + Δ:

    E[Δ²] = 2σ²(1 − a),    E[s²] = E[Δ²] / ((1 + λ)(1 − aλ)).

A quick fault looks like correlation too. But it adds to the first mean, which bounds a, as σ is at most the declared
size. So would the parameters' effects g·θ whenever the plant moves. These are first taken out of Δ, by normalised least
mean squares.
"""

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.methods.innovations.parameters import HORIZONS, Tested
from faultbound.numerics.jit import inner, leaf
from faultbound.plant.belief import Belief, age
from faultbound.plant.observer import INNOVATION, PREDICTED, SCALE, Observer
from faultbound.plant.secants import counts

# The columns, for each output: the last e, s, the two means, the readings behind them, the largest σ², and the recent
# E[Δ²]. Then for each horizon the variance of its own noise, and the factor on its whitened sum. Then g, and θ.
_LAST, _SUM, _SQUARES, _SUM_SQUARES, _ROWS, _DECLARED, RECENT, _VARIANCES = range(8)
FACTORS = _VARIANCES + HORIZONS
_EFFECTS = FACTORS + HORIZONS
# The step of θ, the largest Δ in deviations, the rows between renewals of the factors, and the most limits of noise.
_STEP, _CLIP, _RENEWAL, _CEILING = 0.3, 3.0, 8, 2.0
# So much white noise is added to E[Δ²], or a lone step in readings without noise would pass for heavy damping.
_LEAST = 5e-4


def first_damping(p: int, m: int) -> Floats:
    damping = np.zeros((m, _EFFECTS + 2 * p))
    damping[:, _DECLARED] = damping[:, FACTORS:_EFFECTS] = 1.0
    return damping


@leaf
def learn_damping(observer: Observer, belief: Belief, damping: Floats, tested: Tested, in_alarm: bool) -> float:
    """Gives the highest recent E[Δ²], in limits. What is learned in alarm would hide the fault."""
    _, p, _, m = counts(observer.linear)
    effects, theta, tuning = observer.effects, _EFFECTS + p + 1, tested.tuning.damping
    noisiest = 0.0
    for k in range(m):
        if observer.readings[SCALE, k] == 0:
            continue
        e, rows, length = observer.readings[INNOVATION, k], damping[k, _ROWS], 1.0
        change, share = e - damping[k, _LAST] if rows else 0.0, 1 / (rows + 1)
        for j in range(p + 1):
            move = effects[k, j] - damping[k, _EFFECTS + j]
            change, length = change - move * damping[k, theta + j], length + move**2
        step = _STEP * change / length
        for j in range(p + 1):
            moved = damping[k, theta + j] + step * (effects[k, j] - damping[k, _EFFECTS + j])
            damping[k, theta + j], damping[k, _EFFECTS + j] = min(max(moved, -1.0), 1.0), effects[k, j]
        # Clipped, so that a transient does not reach the limit, and an alarm clears soon after its fault.
        recent, most = damping[k, RECENT], min(tested.noise[k], max(damping[k, RECENT], 2.0))
        recent += (_clipped(change, most * length) ** 2 / length - recent) / tuning.recent
        damping[k, _LAST], damping[k, RECENT] = e, min(recent, _CEILING * tested.noise[k])
        noisiest = max(noisiest, recent / tested.noise[k])
        if in_alarm:
            continue
        change = _clipped(change, min(damping[k, _SQUARES] + share, 2.0))
        damping[k, _SUM] = total = _clipped(tuning.leak * damping[k, _SUM] + change, damping[k, _SUM_SQUARES] + share)
        damping[k, _SQUARES] += share * (change**2 - damping[k, _SQUARES])
        damping[k, _SUM_SQUARES] += share * (total**2 - damping[k, _SUM_SQUARES])
        damping[k, _ROWS] = min(rows + 1, tuning.readings)
    if int(age(belief)) % _RENEWAL == 1 and not in_alarm:
        _renew(observer, damping, tested)
    return noisiest


@leaf
def _clipped(value: float, variance: float) -> float:
    return value if value**2 <= _CLIP**2 * variance else float(np.copysign(_CLIP * np.sqrt(variance), value))


@inner
def _renew(observer: Observer, damping: Floats, tested: Tested) -> None:
    """Logs may have shown a variance that is larger still. The whitening holds that already."""
    m, tuning = counts(observer.linear)[3], tested.tuning.damping
    for k in range(m):
        if observer.readings[SCALE, k] > 0:
            share = _RENEWAL / (damping[k, _ROWS] + _RENEWAL)
            damping[k, _DECLARED] += share * (_declared(observer, k) - damping[k, _DECLARED])
        squares, most = damping[k, _SQUARES] + _LEAST, damping[k, _DECLARED] + _LEAST
        doubt = tuning.doubt * (1 / (damping[k, _ROWS] + 1) - 1 / (tuning.readings + 1))
        pole = (1 - squares / ((1 + tuning.leak) * damping[k, _SUM_SQUARES] + _LEAST)) / tuning.leak
        pole += tuning.chance * (1 / np.sqrt(damping[k, _ROWS] + 1) - 1 / np.sqrt(tuning.readings + 1))
        pole = min(max(pole, 0.0), tuning.most)
        variance = min(squares / (2 * (1 - pole)) * (1 + tuning.unseen * pole**2), most)
        pole = min(max(1 - squares / (2 * variance), 0.0) + doubt, tuning.most)
        for h in range(HORIZONS):
            lasting = pole * (1 - 1 / tested.tuning.horizons[h])
            damping[k, _VARIANCES + h] = min(variance + doubt, most) * (1 + tuning.room * 2 * lasting / (1 - lasting))
    for k in range(m):
        for h in range(HORIZONS):
            damping[k, FACTORS + h] = max(damping[k, _VARIANCES + h], 1.0)
        for j in range(m):
            if j != k and damping[j, FACTORS - 1] > 1:
                own = _pull(observer, k, k) * _pull(observer, j, j)
                share = tuning.passed_on * min(_pull(observer, k, j) ** 2 / own, 1.0) if own > 0 else 0.0
                for h in range(HORIZONS):
                    damping[k, FACTORS + h] += share * max(damping[j, _VARIANCES + h] - 1, 0.0)
    for k in range(m - 1, -1, -1):
        for h in range(HORIZONS):
            whitened = 0.0
            for j in range(k + 1):
                whitened += tested.whitening[h, k, j] ** 2 * damping[j, FACTORS + h]
            damping[k, FACTORS + h] = 1 / np.sqrt(max(whitened, 1.0))


@leaf
def _declared(observer: Observer, k: int) -> float:
    """Half the E[Δ²] that white noise of the declared size gives behind a filter with this gain."""
    n, p, u, _ = counts(observer.linear)
    sensor, gain = observer.linear.equations.quantities[3 * n + p + u + k], min(max(_pull(observer, k, k), 0.0), 1.0)
    noise = sensor.noise * observer.readings[SCALE, k] * (observer.readings[PREDICTED, k] if sensor.relative else 1.0)
    return float(min(noise**2 * (2 + gain) / (2 - gain), 1.0))


@leaf
def _pull(observer: Observer, k: int, j: int) -> float:
    """How far output j's innovation moves the estimate of output k, in deviations."""
    n, total = counts(observer.linear)[0], 0.0
    for i in range(n):
        total += observer.linear.slopes[n + k, i] * observer.gains[j, i]
    return float(total * observer.readings[SCALE, k])
