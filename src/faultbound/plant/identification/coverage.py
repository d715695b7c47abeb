"""The narrowest tolerances that cover the logs, as a linear programme.

Over a window of L rows, an output's innovations sum to E and the parameters' effects to G, and their sizes to
Gabs, each divided by √L. The window is covered if some θ within the tolerances τ of the centre c has

    |E − Gθ| ≤ kκ + (Gabs − |G|) τ

for every output. k is a quantile of unit noise, κ ≥ 1 raises an output's noise, and the last term lets parameters
move within the window. The programme minimises the mean width of that band, kκ + Gabs τ, which is what a fault
must exceed. A small share of the windows may stay uncovered, so that one spike does not set a tolerance.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.base.errors import InputError
from faultbound.base.progress import track
from faultbound.plant.definition import Definition
from faultbound.plant.identification.replay import blocks, windows

# These match the memories of the default method's horizons.
_LENGTHS = (1, 8, 32, 128)
_OVERLAP = 4
_UNCOVERED = 0.004
# Of each length, so many windows are drawn from those that noise alone does not explain, and stand for them all.
_MOST_WINDOWS = 300
# Moving the centre costs this share of widening a tolerance, so it moves only where that narrows one.
_MOVING_COST = 0.2


class Cover(NamedTuple):
    """Shifts and tolerances are in units of the given plant's tolerances."""

    shifts: Floats  # c
    tolerances: Floats  # τ
    inflations: Floats  # κ


class _Windows(NamedTuple):
    sums: Floats  # (windows, m, 1 + 2p) E, G and Gabs
    weights: Floats  # (windows,) the share of its length's windows that each stands for
    widths: Floats  # (p,) the mean Gabs, summed over outputs and lengths
    reach: Floats  # (2, p) the lowest and highest of the runs' own estimates


def cover(plant: Definition, runs: Sequence[Sequence[Floats]], least: Floats, fixed: Flags, centred: bool) -> Cover:
    """Tolerances are at least `least`, and just that where `fixed`. Unless `centred`, the centre may move."""
    from scipy import sparse
    from scipy.optimize import linprog
    from scipy.special import ndtri

    p, m = len(plant.parameters), len(plant.outputs)
    k = -ndtri(_UNCOVERED / (2 * m))
    found = _gather(plant, runs, k, fixed)
    if not (count := len(found.sums)):
        return Cover(np.zeros(p), least, np.ones(m))
    unit = np.where(found.widths > 0, found.widths, 1.0)  # in which each tolerance costs 1
    e, g = found.sums[:, :, 0].ravel(), found.sums[:, :, 1 : 1 + p] / unit
    g_flat = g.reshape(count * m, p)
    moving = (found.sums[:, :, 1 + p :] / unit).reshape(count * m, p) - abs(g_flat)

    # The columns: c upwards, c downwards, τ, κ, each window's shortfall, and each window's θ − c.
    noise, short = np.tile(k * np.eye(m), (count, 1)), sparse.kron(sparse.eye(count), np.ones((m, 1)))
    own, within, tolerance = sparse.block_diag(g), sparse.eye(count * p), np.tile(np.eye(p), (count, 1))
    rows = [[side * g_flat, -side * g_flat, -moving, -noise, -short, side * own] for side in (1, -1)]
    rows += [[None, None, -tolerance, None, None, side * within] for side in (1, -1)]
    reach = np.zeros((2, p)) if centred else found.reach * unit * ~fixed
    lowest = np.r_[np.zeros(2 * p), least * unit, np.ones(m), np.zeros(count), np.full(count * p, -np.inf)]
    highest = np.r_[reach[1], -reach[0], np.where(fixed, least * unit, np.inf), np.full(m + count * (1 + p), np.inf)]
    costs = [np.full(2 * p, _MOVING_COST), np.ones(p), np.full(m, k * len(_LENGTHS)), m * found.weights / _UNCOVERED]
    solution = linprog(
        np.concatenate([*costs, np.zeros(count * p)]),
        A_ub=sparse.bmat([[None if part is None else sparse.coo_array(part) for part in row] for row in rows]),
        b_ub=np.r_[e, -e, np.zeros(2 * count * p)],
        bounds=np.c_[lowest, highest],
    )
    if not solution.success:
        raise InputError("The fit did not converge: no tolerances cover the logs. Check the equations and the units.")
    up, down, tolerances = solution.x[: 3 * p].reshape(3, p) / unit
    return Cover(up - down, tolerances, solution.x[3 * p : 3 * p + m])


def _sliding_sums(values: Floats, length: int) -> Floats:
    """Windows overlap, so that no misfit hides by straddling two of them."""
    stride = max(length // _OVERLAP, 1)
    parts = windows(values, stride).sum(axis=1)
    sums = parts.copy()
    for lag in range(1, length // stride):
        sums[lag:] += parts[:-lag]
    return np.asarray(sums)


def _gather(plant: Definition, runs: Sequence[Sequence[Floats]], k: float, fixed: Flags) -> _Windows:
    p, m, rng = len(plant.parameters), len(plant.outputs), np.random.default_rng(0)
    kept, lots = [np.zeros((0, m, 1 + 2 * p))] * len(_LENGTHS), [np.zeros(0)] * len(_LENGTHS)
    seen, hard = np.zeros((2, len(_LENGTHS)))
    widths, estimates = np.zeros((len(_LENGTHS), p)), [np.zeros(p)]
    sizes = np.array([abs(parameter.value) / parameter.margin for parameter in plant.parameters.values()])
    for run in track(runs, "Covering the logs"):
        normal, pull = np.diag(np.maximum(sizes, 1) ** -2.0), np.zeros(p)
        for trace in blocks(plant, run):
            g = trace.effects.reshape(trace.innovations.size, p) * ~fixed
            normal, pull = normal + g.T @ g, pull + g.T @ trace.innovations.ravel()
            cells = np.concatenate([trace.innovations[:, :, None], trace.effects, abs(trace.effects)], axis=2)
            for i, length in enumerate(_LENGTHS):
                present = _sliding_sums(np.sign(trace.scales), length)
                sums = _sliding_sums(cells, length) / np.sqrt(np.maximum(present, 1))[:, :, None]
                seen[i] += present.any(axis=1).sum()
                widths[i] += sums[:, :, 1 + p :].sum(axis=(0, 1))
                sums = sums[abs(sums[:, :, 0]).max(axis=1) > k]
                hard[i] += len(sums)
                lots[i] = np.r_[lots[i], rng.random(len(sums))]
                drawn = np.argsort(lots[i])[:_MOST_WINDOWS]
                kept[i], lots[i] = np.concatenate([kept[i], sums])[drawn], lots[i][drawn]
        estimates.append(np.linalg.solve(normal * (1 + 1e-9 * np.eye(p)), pull))
    weights = [np.full(len(sums), hard[i] / seen[i] / max(len(sums), 1)) for i, sums in enumerate(kept)]
    reach = np.array([np.min(estimates, axis=0), np.max(estimates, axis=0)]) * (len(runs) > 1)
    return _Windows(np.concatenate(kept), np.concatenate(weights), (widths / seen[:, None]).sum(axis=0), reach)
