"""The linear programme of a polynomial superlevel set (Ritsma 2019, 3-11, after Dabbene and Henrion).

    minimise ∫ p over a box, with p ≥ 1 at the points and p ≥ 0 on a grid

In the Legendre basis that integral is the constant term. The coefficients are free in sign.
"""

import math
from itertools import combinations_with_replacement

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints
from faultbound.base.errors import InputError
from faultbound.sets.shapes.polynomial import Polynomial

# Up to these sizes a programme takes seconds at most.
MOST_TERMS, MOST_NODES = 300, 60_000
# A grid is made finer than the degree needs, up to this many nodes for each degree and this many in all.
_NODES_PER_DEGREE, _USUAL_NODES = 4, 8000
# The box exceeds the points' by this share of its half width.
_PADDING = 0.15
# A coordinate whose points span less than this is constant. The box alone bounds it.
_FLAT = 0.01
# Keeps the programme bounded while it has only some of its constraints.
_LARGEST_COEFFICIENT = 1e3
_VIOLATION, _ROUNDS = 5e-3, 30


def varying(points: Floats) -> Flags:
    return np.asarray(np.ptp(points, axis=0) > _FLAT)


def terms_in(dimensions: int, degree: int) -> int:
    return math.comb(dimensions + degree, degree)


def is_solvable(dimensions: int, degree: int) -> bool:
    return terms_in(dimensions, degree) <= MOST_TERMS and (degree + 1) ** dimensions <= MOST_NODES


def check_size(dimensions: int, degree: int) -> None:
    if not is_solvable(dimensions, degree):
        lower = [other for other in range(2, degree) if is_solvable(dimensions, other)]
        raise InputError(
            f"A polynomial of degree {degree} in {dimensions} dimensions is too large: the limits are {MOST_TERMS} "
            f"terms and {MOST_NODES:,} grid points. Use {f'degree {lower[-1]} or less, or ' if lower else ''}"
            "method 'knn' (sets.KNN)."
        )


def polynomial_of(points: Floats, degree: int) -> Polynomial:
    live = varying(points)
    dimensions = int(live.sum())
    check_size(dimensions, degree)
    middle = (points.min(axis=0) + points.max(axis=0)) / 2
    half_width = np.where(live, (1 + _PADDING) * np.ptp(points, axis=0) / 2, 1.0)
    choices = combinations_with_replacement(range(dimensions + 1), degree)
    powers = np.array([np.bincount(choice, minlength=dimensions + 1)[1:] for choice in choices], np.int64)
    exponents = np.zeros((len(powers), points.shape[1]), np.int64)
    exponents[:, live] = powers
    if not dimensions:
        return Polynomial(middle, half_width, exponents, np.ones(1))
    side = max(degree + 1, min(_NODES_PER_DEGREE * degree, int(_USUAL_NODES ** (1 / dimensions))))
    nodes = np.polynomial.chebyshev.chebpts2(side)
    places = np.vstack(
        [((points - middle) / half_width)[:, live], nodes[np.indices([side] * dimensions)].reshape(dimensions, -1).T]
    )
    floors = (np.arange(len(places)) < len(points)).astype(np.float64)
    return Polynomial(middle, half_width, exponents, _solve(_basis(places, powers), floors))


def _basis(places: Floats, powers: Ints) -> Floats:
    table = np.polynomial.legendre.legvander(places, int(powers.max()))
    basis = np.ones((len(places), len(powers)))
    for k in range(places.shape[1]):
        basis *= table[:, k, powers[:, k]]
    return basis


def _solve(basis: Floats, floors: Floats) -> Floats:
    """Few constraints bind, so start with a sample of them and add those that are broken."""
    from scipy.optimize import linprog

    rng, terms = np.random.default_rng(0), basis.shape[1]
    active = rng.permutation(len(basis))[: 4 * terms]
    integral = coefficients = np.eye(terms)[0]
    bounds = [(0, 1)] + [(-_LARGEST_COEFFICIENT, _LARGEST_COEFFICIENT)] * (terms - 1)
    for _ in range(_ROUNDS):
        solution = linprog(integral, -basis[active], -floors[active], bounds=bounds, options={"presolve": False})
        if solution.x is None:
            break  # the held-out limit keeps the promise with any polynomial
        coefficients = solution.x
        slack = basis @ coefficients - floors
        broken = np.flatnonzero(slack < -_VIOLATION)
        if not len(broken):
            break
        added = broken[np.argsort(np.log(rng.random(len(broken))) / slack[broken])[: 2 * terms]]
        active = np.r_[active[np.argsort(slack[active])[: 3 * terms]], added]
    return np.asarray(coefficients, np.float64)
