"""The bounding sets as estimators: tightness, condensation, volumes of balls, and speed beside their peers.

python benchmarks/sets.py [tightness] [condensing] [volumes] [speed] [scale]
"""

import sys
from functools import partial

import numpy as np
from measuring import once, print_table, seconds
from scipy.spatial import cKDTree
from sklearn.base import clone
from sklearn.neighbors import KernelDensity
from sklearn.svm import OneClassSVM

from faultbound import sets
from faultbound.sets.volume import adaptive_volume, ball_volume, grid_volume, monte_carlo_volume

KINDS = [
    sets.Box(),
    sets.Ball(),
    sets.Ellipsoid(),
    sets.KNN(),
    sets.KNN(local=True),
    *(sets.Parzen(kernel) for kernel in ("gaussian", "epanechnikov", "triangular")),
    sets.OneClassSVM(),
    sets.Superlevel(),
]
RING_AREA = 0.75 * np.pi * (1 - 0.7**2)


def ring(rng, count):
    radius, angle = np.sqrt(rng.uniform(0.7**2, 1, count)), rng.uniform(0, 1.5 * np.pi, count)
    return radius[:, None] * np.c_[np.cos(angle), np.sin(angle)]


def normal(dimensions, rng, count):
    return rng.normal(size=(count, dimensions))


def tightness():
    """Three quarters of a ring, from 4,000 points: means over five draws."""
    yield "Set", "False alarms", "Area over the ring's", "Without tuning"
    for kind in KINDS:
        figures = []
        for rng in map(np.random.default_rng, range(100, 105)):
            points = ring(rng, 4000)
            bound = clone(kind).fit(points)
            fast = clone(kind).set_params(tune=False).fit(points) if "tune" in kind.get_params() else bound
            figures.append([1 - bound.contains(ring(rng, 50_000)).mean(), bound.volume(), fast.volume()])
        rate, area, fast_area = np.mean(figures, axis=0)
        yield f"`{kind}`", f"{rate:.2%}", f"{area / RING_AREA:.2f}", f"{fast_area / RING_AREA:.2f}"


def condensing():
    yield "Points", "Stored, of 2,000", "False alarms before", "After"
    for name, draw in {"ring": ring, **{f"normal, {d} dimensions": partial(normal, d) for d in (2, 3, 5, 10)}}.items():
        rng = np.random.default_rng(0)
        points, fresh = draw(rng, 4000), draw(rng, 100_000)
        whole, lean = sets.KNN(4).fit(points), sets.KNN(4, condense=True).fit(points)
        yield name, f"{len(lean.points_):,}", *(f"{1 - bound.contains(fresh).mean():.2%}" for bound in (whole, lean))


def volumes():
    """The error on a ball, with at most 2²¹ points."""
    yield "Dimensions", "Grid", "Adaptive", "Monte Carlo"
    for d in 2, 3, 5, 7, 10:
        ball = (lambda points: np.einsum("ij,ij->i", points, points) <= 1), -np.ones(d), np.ones(d)
        found = (measure(*ball).value for measure in (grid_volume, adaptive_volume, monte_carlo_volume))
        yield d, *(f"{abs(volume / ball_volume(d) - 1):.2%}" for volume in found)


def speed():
    """The peers get the 2,000 points that a set stores. Outliers are three times as far out as healthy points."""
    yield "Set", "Peer", "Dimensions", "Points", "µs a point", "Times the peer"
    rng = np.random.default_rng(0)
    for d in 3, 20:
        points, healthy = normal(d, rng, 4000), normal(d, rng, 20_000)
        density = KernelDensity(bandwidth=0.3, rtol=1e-4).fit(points[:2000])
        for kind, name, peer in [
            (sets.KNN(), "cKDTree", partial(cKDTree(points[:2000]).query, k=[4])),
            (sets.OneClassSVM(), "OneClassSVM", OneClassSVM(nu=0.4).fit(points[:2000]).predict),
            (sets.Parzen(), "KernelDensity", density.score_samples),
        ]:
            kind.fit(points)
            outliers = 3 * healthy[~kind.contains(3 * healthy)]
            for which, queries in ("healthy", healthy), ("outliers", outliers):
                ours = seconds(partial(kind.contains, queries)) / len(queries)
                yield kind, name, d, which, 1e6 * ours, seconds(partial(peer, queries[:3000]), 2) / 3000 / ours


def scale():
    yield "Set", "Seconds to fit 300,000 points in 3 dimensions", "In 20"
    few, many = (normal(d, np.random.default_rng(0), 300_000) for d in (3, 20))
    for kind in KINDS:
        wide = "refused" if isinstance(kind, sets.Superlevel) else once(partial(clone(kind).fit, many))
        yield kind, once(partial(clone(kind).fit, few)), wide


if __name__ == "__main__":
    for table in tightness, condensing, volumes, speed, scale:
        if table.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            rows = table()
            print_table(next(rows), rows)
