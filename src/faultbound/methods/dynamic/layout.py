"""Find the groups of related signals and each group's operating modes, and standardise rows by them."""

import numpy as np

from faultbound.base.arrays import Flags, Floats, Ints, Singles
from faultbound.methods.dynamic.parameters import INVERSE_SCALE, MODE_WEIGHT, WIDTH, Groups
from faultbound.numerics.jit import kernel, leaf

# A group has at most one signal for this many rows, so that its covariances can be learned.
_ROWS_PER_SIGNAL = 6
_GROUPING_ROWS = 4000
# Rows form two modes when their means, along a leading principal component, are this many times the sum of
# their deviations apart. A mode has at least so many rows.
_MODE_GAP = 4.0
_MODE_COMPONENTS = 3
_FEWEST_MODE_ROWS = 15
_MOST_MODES = 16
# The scale of a signal that is constant within each mode, relative to its overall spread or else to its value.
_LEAST_SCALE = 1e-2
_CONSTANT_SCALE = 1e-6
# In the distance to a mode no signal's unit is under this share of its spread, so that no one signal decides.
_LEAST_MODE_SCALE = 0.1
# Standardised values are cut to this, so that their squares fit single precision.
_LARGEST = 1e7


def find_layout(rows: Floats) -> Groups:
    """From a sample of healthy rows."""
    rows[:, np.isnan(rows).all(axis=0)] = 0.0  # a sparse signal may have no value in the sample
    centre, spread = np.nanmean(rows, axis=0), np.nanstd(rows, axis=0)
    constant = np.nanmin(rows, axis=0) == np.nanmax(rows, axis=0)
    spread = np.where(constant, _CONSTANT_SCALE * np.where(centre == 0, 1e-6, abs(centre)), spread)
    plain = np.nan_to_num((rows - centre) / spread).astype(np.float32) * ~constant
    groups = _groups(plain[:: 1 + len(rows) // _GROUPING_ROWS], min(WIDTH, max(len(rows) // _ROWS_PER_SIGNAL, 4)))
    splits = [_modes(plain[:, group], np.isnan(rows[:, group]).mean(axis=1) < 0.5) for group in groups]

    members, scales = np.zeros((len(groups), WIDTH), np.int64), np.ones((len(groups), 3, WIDTH))
    modes = np.zeros((len(groups), max(map(len, splits)), WIDTH))
    for g, (group, split) in enumerate(zip(groups, splits, strict=True)):
        size, squares, overall = len(group), np.zeros(len(group)), spread[group]
        for m, chosen in enumerate(split):
            deviations = rows[np.ix_(chosen, group)] - centre[group]
            offset = np.nansum(deviations, axis=0) / np.maximum(np.isfinite(deviations).sum(axis=0), 1)
            modes[g, m, :size] = centre[group] + offset
            squares += np.nansum((deviations - offset) ** 2, axis=0)
        within = np.sqrt(squares / np.maximum(np.isfinite(rows[:, group]).sum(axis=0), 1))
        scale = np.select([constant[group], within < 1e-9 * overall], [overall, _LEAST_SCALE * overall], within)
        members[g, :size] = group
        scales[g, :, :size] = scale, 1 / scale, ~constant[group] / np.maximum(within, _LEAST_MODE_SCALE * overall)
    return Groups(members, np.array(list(map(len, groups))), scales, modes, np.array(list(map(len, splits))))


def _groups(plain: Singles, most: int) -> list[Ints]:
    """Groups of equal size. Each grows by the signal that is most related to its members."""
    signals = plain.shape[1]
    if signals <= most:
        return [np.arange(signals)]
    related = (plain.T @ plain / len(plain)) ** 2
    np.fill_diagonal(related, 0.0)
    free, groups = np.ones(signals, dtype=np.bool_), []
    for share in np.array_split(np.arange(signals), -(-signals // most)):
        closest, total, group = 1e-6 * related[:, free].max(axis=1), np.zeros(signals), []
        for count in range(len(share)):
            group.append(int(np.argmax(np.where(free, closest + total / max(count, 1), -1.0))))
            closest, total, free[group[-1]] = np.maximum(closest, related[group[-1]]), total + related[group[-1]], False
        groups.append(np.sort(group))
    return groups


def _modes(plain: Singles, usable: Flags) -> list[Ints]:
    """The rows of each mode, by splitting in two for as long as the halves are far apart."""
    waiting = [np.flatnonzero(usable) if usable.any() else np.arange(len(plain))]
    modes: list[Ints] = []
    while waiting:
        rows = waiting.pop(0)
        upper = _split(plain[rows]) if len(waiting) + len(modes) + 1 < _MOST_MODES else None
        if upper is None:
            modes.append(rows)
        else:
            waiting += [rows[upper], rows[~upper]]
    return modes


def _split(plain: Singles) -> Flags | None:
    count = len(plain)
    if count < 2 * _FEWEST_MODE_ROWS:
        return None
    centred = plain - plain.mean(axis=0)
    centred /= np.maximum(centred.std(axis=0), 1e-3)
    variances, directions = np.linalg.eigh((centred.T @ centred).astype(np.float64) / count)
    for component in range(1, 1 + min(_MODE_COMPONENTS, len(variances))):
        if variances[-component] < 0.9:  # less than one signal's worth
            break
        along = (centred @ directions[:, -component].astype(np.float32)).astype(np.float64)
        ordered, below = np.sort(along), np.arange(1, count)
        between = np.cumsum(ordered)[:-1] ** 2 / (below * (count - below))  # Otsu's criterion
        cut = 1 + int(np.argmax(between))
        low, high = ordered[:cut], ordered[cut:]
        if min(cut, count - cut) >= _FEWEST_MODE_ROWS and high.mean() - low.mean() > _MODE_GAP * (
            low.std() + high.std()
        ):
            return np.asarray(along > low[-1])
    return None


@leaf
def standardise(layout: Groups, g: int, values: Floats, z: Singles) -> int:
    """Fill z with group g's `values`, less the nearest mode's mean and over their scale. Returns that mode."""
    nearest, least = 0, np.inf
    if layout.mode_counts[g] > 1:
        for mode in range(layout.mode_counts[g]):
            total = 0.0
            for j in range(WIDTH):
                gap = (values[j] - layout.modes[g, mode, j]) * layout.scales[g, MODE_WEIGHT, j]
                total += 0.0 if np.isnan(gap) else abs(gap)
            if total < least:
                nearest, least = mode, total
    for j in range(WIDTH):
        value = (values[j] - layout.modes[g, nearest, j]) * layout.scales[g, INVERSE_SCALE, j]
        z[j] = _LARGEST if value > _LARGEST else -_LARGEST if value < -_LARGEST else value
    return nearest


@leaf
def gather(layout: Groups, g: int, steps: Floats, i: int, values: Floats) -> None:
    if layout.sizes[g] == steps.shape[1]:  # one group has all the signals, in order
        for j in range(steps.shape[1]):
            values[j] = steps[i, j]
    else:
        for j in range(layout.sizes[g]):
            values[j] = steps[i, layout.members[g, j]]
    for j in range(layout.sizes[g], WIDTH):
        values[j] = 0.0


@leaf
def scatter(layout: Groups, g: int, values: Floats, row: Floats) -> None:
    """The inverse of `gather`."""
    if layout.sizes[g] == len(row):
        for j in range(len(row)):
            row[j] = values[j]
    else:
        for j in range(layout.sizes[g]):
            row[layout.members[g, j]] = values[j]


@kernel
def standardised(layout: Groups, g: int, steps: Floats) -> Singles:
    """Group g of many steps, as (steps, its signals)."""
    values, z = np.empty(WIDTH), np.empty(WIDTH, np.float32)
    result = np.empty((len(steps), layout.sizes[g]), np.float32)
    for i in range(len(steps)):
        gather(layout, g, steps, i, values)
        standardise(layout, g, values, z)
        for j in range(layout.sizes[g]):
            result[i, j] = z[j]
    return result
