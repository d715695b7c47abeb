"""Make a two-class problem of one class: draw outliers from outside ever tighter sets (Ritsma 2019, 9-3).

    Oₙ = {x : x ∉ Bₙ},    Bₙ₊₁ = Train(I, Oₙ)

B₀ is loose but holds every inlier, so whatever lies outside it is surely an outlier. A classifier puts its
boundary between the two classes, which is nearer to the inliers, and the next outliers are drawn outside that.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, TypeAlias, TypeVar

import numpy as np

from faultbound.base.arrays import Flags, Floats

# Gives that many (count, dimensions) points, or fewer if they are hard to find.
Draw: TypeAlias = Callable[[int], Floats]
# Says which of (count, dimensions) points lie inside a set. A trained classifier may be any such callable.
Bound: TypeAlias = Callable[[Floats], Flags]
Rule: TypeAlias = Literal["volume", "false alarms", "rounds"]
B = TypeVar("B", bound=Bound)

# Rejection sampling gives up after this many batches, so a set that fills the proposals cannot hang it.
_MOST_BATCHES = 50
_LEAST_BATCH = 256


@dataclass(frozen=True)
class Stopping:
    """The three rules of 9-10. The first that holds ends the rounds."""

    least_gain: float = 0.01  # a round takes less than this share off the volume
    far: float = 0.01  # a set leaves out more than this share of the held-out inliers
    rounds: int = 10


@dataclass(frozen=True)
class Tightened(Generic[B]):
    """The set that was kept, and how it came about. Entry 0 of each list is B₀, and entry n is round n."""

    bound: B
    outliers: Draw  # of the class that `bound` was trained against
    kept: int  # the round that gave `bound`
    volumes: list[float]  # shares of the proposals that lie inside
    rates: list[float]  # shares of the held-out inliers that lie outside
    stopped_by: Rule


def tighten(
    first: Bound,
    propose: Draw,
    train: Callable[[Draw], B],
    held_out: Floats,
    stopping: Stopping,
    probes: int = 4000,
) -> Tightened[B]:
    """Shrink `first` around the inliers. `train` has those; it draws as many outliers as it wants, and fits.

    Volume is measured on one draw of `probes` proposals. A round that breaks the rule on false alarms, or gains
    nothing, is dropped for the one before it. Round 1 has none before it, and is kept whatever its rate.
    """
    probe = propose(probes)
    volumes, rates = [float(np.mean(first(probe)))], [1 - float(np.mean(first(held_out)))]
    outliers = outside(first, propose)
    bound, kept = train(outliers), 1
    latest, latest_outliers = bound, outliers
    while True:
        volumes.append(float(np.mean(latest(probe))))
        rates.append(1 - float(np.mean(latest(held_out))))
        round_ = len(volumes) - 1
        if rates[-1] <= stopping.far and volumes[-1] < volumes[-2]:
            bound, outliers, kept = latest, latest_outliers, round_
        if rule := _rule_met(stopping, round_, volumes, rates[-1]):
            return Tightened(bound, outliers, kept, volumes, rates, rule)
        latest_outliers = outside(latest, propose)
        latest = train(latest_outliers)


def _rule_met(stopping: Stopping, round_: int, volumes: list[float], rate: float) -> Rule | None:
    if rate > stopping.far:
        return "false alarms"
    if volumes[-1] >= (1 - stopping.least_gain) * volumes[-2]:
        return "volume"
    return "rounds" if round_ >= stopping.rounds else None


def outside(bound: Bound, propose: Draw) -> Draw:
    """Rejection sampling (9-5): the proposals that `bound` leaves out."""

    def draw(count: int) -> Floats:
        found: list[Floats] = []
        for _ in range(_MOST_BATCHES):
            points = propose(max(count, _LEAST_BATCH))
            found.append(points[~bound(points)])
            if sum(map(len, found)) >= count:
                break
        return np.concatenate(found)[:count]

    return draw


def ball_around(inliers: Floats, slack: float = 1.1) -> Bound:
    """A B₀ for standardised points: the ball about the origin that holds them all, its radius times `slack`."""
    radius = slack * np.linalg.norm(inliers, axis=1).max()
    return lambda points: np.linalg.norm(points, axis=1) <= radius


def along_rays(inliers: Floats, reach: float, rng: np.random.Generator) -> Draw:
    """Proposals for standardised points: any direction from the origin, out to `reach` times the farthest inlier.

    Beyond a few dimensions nearly all of a box lies far from the inliers, where outliers teach nothing. Here
    every distance is as likely as any other, so the share inside a set is in proportion to its mean radius.
    """
    radius = reach * np.linalg.norm(inliers, axis=1).max()

    def draw(count: int) -> Floats:
        directions = rng.standard_normal((count, inliers.shape[1]))
        lengths = rng.uniform(0, radius, (count, 1))
        return np.asarray(directions * lengths / np.linalg.norm(directions, axis=1, keepdims=True))

    return draw
