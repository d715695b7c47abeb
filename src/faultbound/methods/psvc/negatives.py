"""Make the negative class from healthy points: by giving up their outskirts, or by generating outliers."""

from dataclasses import dataclass
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.methods.psvc.machine import Machine, ball_radius, outputs, pulled_in, train_machine
from faultbound.sets.outliers import Draw, Stopping, along_rays, ball_around, tighten

Rule: TypeAlias = Literal["neighbours", "k-means", "likelihood", "generated"]

_NEIGHBOURS = 10
_CLUSTERS = 8
# Outliers are generated out to this many times the radius of the healthy points.
_REACH = 1.5
# One point in so many is held out, to stop the rounds that tighten the boundary.
_HELD_OUT_EVERY = 5
_STOPPING = Stopping(least_gain=0.03, far=0.02, rounds=3)
_PROBES = 1000


class Recipe(NamedTuple):
    """`share` is the size of the negative class over that of the history. The kernel's γ is `sharpness` / d."""

    rule: Rule
    share: float
    sharpness: float


class Trained(NamedTuple):
    machine: Machine
    positives: Floats
    negatives: Floats


def train_subspace(recipe: Recipe, healthy: Floats, faulty: Floats, seed: int) -> Trained:
    """Known `faulty` points join the artificial ones, which close the boundary where no fault has been seen."""
    gamma, radius = recipe.sharpness / healthy.shape[1], ball_radius(healthy)
    if recipe.rule == "generated":
        positives, negatives, radius = healthy, generated_outliers(recipe, healthy, seed), _REACH * radius
    else:
        given_up = outskirts(recipe, healthy, seed)
        positives, negatives = healthy[~given_up], healthy[given_up]
    negatives = np.vstack([negatives, faulty])
    return Trained(train_machine(positives, negatives, gamma, radius), positives, negatives)


def outskirts(recipe: Recipe, points: Floats, seed: int) -> Flags:
    """The points that a rule takes for negatives."""
    if recipe.rule == "neighbours":
        oddness = neighbour_distances(points, points, _NEIGHBOURS + 1)
    elif recipe.rule == "k-means":
        from sklearn.cluster import KMeans

        clusters = min(_CLUSTERS, len(np.unique(points.round(3), axis=0)))
        oddness = KMeans(clusters, n_init=1, random_state=seed).fit_transform(points).min(axis=1)
    else:  # whitened, a Gaussian's likelihood falls with the distance from the origin
        oddness = np.linalg.norm(points, axis=1)
    given_up = np.zeros(len(points), np.bool_)
    given_up[np.argsort(-oddness, kind="stable")[: max(round(recipe.share * len(points)), 1)]] = True
    return given_up


def neighbour_distances(points: Floats, among: Floats, count: int = _NEIGHBOURS) -> Floats:
    """The sum of each point's distances to so many nearest ones."""
    from sklearn.neighbors import NearestNeighbors

    distances, _ = NearestNeighbors(n_neighbors=min(count, len(among))).fit(among).kneighbors(points)
    return np.asarray(distances.sum(axis=1))


@dataclass(frozen=True)
class _Inside:
    machine: Machine

    def __call__(self, points: Floats) -> Flags:
        return outputs(self.machine, points) <= 0


def generated_outliers(recipe: Recipe, healthy: Floats, seed: int) -> Floats:
    """The first bound hugs the points, and not their ball, so that the space between modes is outside it."""
    held = np.arange(len(healthy)) % _HELD_OUT_EVERY == 0
    radius, dimensions, count = ball_radius(healthy), healthy.shape[1], max(round(recipe.share * len(healthy)), 1)
    healthy = pulled_in(healthy, radius)
    inliers, gamma = healthy[~held], recipe.sharpness / dimensions
    farthest = neighbour_distances(healthy[held], inliers).max()
    rays = along_rays(radius * np.eye(1, dimensions), _REACH, np.random.default_rng(seed))

    in_ball = ball_around(healthy, slack=1.0)

    def propose(wanted: int) -> Floats:
        """In opposite pairs, so that chance does not push the boundary off centre."""
        points = rays((wanted + 1) // 2)
        return np.hstack([points, -points]).reshape(-1, dimensions)[:wanted]

    def first(points: Floats) -> Flags:
        return np.asarray((neighbour_distances(points, inliers) <= farthest) & in_ball(points))

    def train(draw: Draw) -> _Inside:
        return _Inside(train_machine(inliers, draw(count), gamma, _REACH * radius))

    return tighten(first, propose, train, healthy[held], _STOPPING, _PROBES).outliers(count)
