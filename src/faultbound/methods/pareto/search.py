"""Differential evolution with spherical pruning, for two objectives (Reynoso-Meza et al., EvoApplications 2010)."""

from collections.abc import Callable

import numpy as np
from pydantic import Field

from faultbound.base.arrays import Floats, Ints
from faultbound.base.progress import track
from faultbound.base.schemas import Strict


class Search(Strict):
    """The defaults are the paper's. It gives no `bound`: 10 lets one deviation of a signal decide a row."""

    population: int = Field(default=20, ge=4, le=1000)
    evaluations: int = Field(default=10_000, ge=1, le=10**7)
    scaling: float = Field(default=0.5, gt=0, le=2)
    crossover: float = Field(default=0.9, ge=0, le=1)
    arcs: int = Field(default=20, ge=2, le=200)
    bound: float = Field(default=10.0, gt=0, le=1e6)


def evolve(
    objectives: Callable[[Floats], Floats], guesses: Floats, search: Search, seed: int, pertinent: float = -np.inf
) -> tuple[Floats, Floats]:
    """The Pareto set within ±bound, (members, size), and its front, (members, 2), by rising first objective.

    The first population is the `guesses`, (0 or more, size), and random points. The part of the front whose first
    objective is at most `pertinent` gets half as many sectors again, of its own.
    """
    rng, count = np.random.default_rng(seed), search.population
    population = np.vstack(
        [guesses, rng.uniform(-search.bound, search.bound, (count - len(guesses), guesses.shape[1]))]
    )
    costs = objectives(population)
    kept = _archived(costs, search.arcs, pertinent)
    archive, front = population[kept], costs[kept]
    for _ in track(range(search.evaluations // count - 1), "Searching"):
        elite = rng.permutation(len(archive))[: count // 2]
        parents = np.vstack([population[rng.permutation(count)[len(elite) :]], archive[elite]])
        children = _offspring(parents, search, rng)
        child_costs = objectives(children)
        better = (child_costs <= costs).all(axis=1)
        population[better], costs[better] = children[better], child_costs[better]
        archive, front = np.vstack([archive, children]), np.vstack([front, child_costs])
        kept = _archived(front, search.arcs, pertinent)
        archive, front = archive[kept], front[kept]
    return archive, front


def _archived(costs: Floats, arcs: int, pertinent: float) -> Ints:
    best = non_dominated(costs)
    front = costs[best]
    return best[np.union1d(prune(front, arcs), prune(front[front[:, 0] <= pertinent], max(arcs // 2, 2)))]


def _offspring(parents: Floats, search: Search, rng: np.random.Generator) -> Floats:
    """DE/rand/1 with binomial crossover (Storn and Price, 1997)."""
    count, size = parents.shape
    others = np.argsort(rng.random((count, count)) + np.eye(count), axis=1)[:, :3]
    base, plus, minus = parents[others.T]
    crossed = rng.random((count, size)) < search.crossover
    crossed[np.arange(count), rng.integers(size, size=count)] = True
    return np.clip(np.where(crossed, base + search.scaling * (plus - minus), parents), -search.bound, search.bound)


def non_dominated(costs: Floats) -> Ints:
    """The points that no other betters, by rising first objective. Of equal points, one is kept."""
    order = np.lexsort(costs.T[::-1])
    second = costs[order, 1]
    return order[np.r_[True, second[1:] < np.minimum.accumulate(second)[:-1]]]


def prune(front: Floats, arcs: int) -> Ints:
    """Of non-dominated points in order, the one nearest to the ideal in each of `arcs` sectors.

    The outer sectors keep the front's ends instead. Otherwise it shrinks, and loses its fewest false alarms.
    """
    if len(front) < 3:
        return np.arange(len(front))
    scaled = (front - front.min(axis=0)) / np.ptp(front, axis=0) + 1
    angles = np.arctan2(*scaled.T)
    sectors = np.minimum((arcs * (angles - angles[0]) / (angles[-1] - angles[0])).astype(np.int64), arcs - 1)
    order = np.lexsort((np.hypot(*scaled.T), sectors))
    kept: Ints = order[np.diff(sectors[order], prepend=-1) > 0]
    kept[[0, -1]] = 0, len(front) - 1
    return kept
