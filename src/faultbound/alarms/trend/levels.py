"""Reduce scores to the medians of a few blocks, on a scale where every method's healthy scores look alike."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from faultbound.base.arrays import Floats, Ints

FEWEST_SCORES = 100
_MOST_BLOCKS = 48
_SHORTEST_BLOCK = 5
# The latest block holds about this many scores, or this share of a long log. Earlier blocks are ever longer.
_LATEST_BLOCK = 20
_LATEST_SHARE = 0.001
# The upper half of the scores counts as at most this many times as wide as the lower. Ties can make it endless.
_MOST_SKEW = 3.0
# A repair is a fall by this share of the way to the limit, and by this many times the usual move.
_REPAIR_SHARE = 0.4
_REPAIR_MOVES = 8.0


class Levels(NamedTuple):
    """Block k holds the scores from `edges[k]` to before `edges[k + 1]`."""

    edges: Ints
    times: Floats
    medians: Floats


def levels_of(times: Floats, scores: Floats) -> Levels:
    count = len(scores)
    blocks = min(_MOST_BLOCKS, count // _SHORTEST_BLOCK)
    widths = np.geomspace(1, np.geomspace(1, 1 / _LATEST_SHARE, 200), blocks)
    ages = np.cumsum(widths, axis=0) / widths.sum(axis=0) * count
    chosen = ages[:, np.argmin(abs(ages[0] - max(_LATEST_BLOCK, _LATEST_SHARE * count)))]
    edges = count - np.r_[np.rint(chosen[::-1]), 0].astype(np.int64)
    middles = [(times[start:stop].mean(), np.median(scores[start:stop])) for start, stop in pairwise(edges)]
    return Levels(edges, *np.transpose(middles))


def since_repair(levels: Levels, limit: float) -> int:
    """The first score after the last sudden fall, which ended a fault or an earlier decline. 0 without one."""
    medians = np.minimum(levels.medians, limit)
    falls = medians[:-2] - medians[2:]  # over two blocks, since a fall may lie within one
    least = max(_REPAIR_SHARE * (limit - medians.min()), _REPAIR_MOVES * np.median(abs(falls)))
    repairs = np.flatnonzero((falls > least) & (medians[2:] <= np.median(medians[2:]) + least / 2))
    return int(levels.edges[repairs[-1] + 2]) if len(repairs) else 0


def margins(medians: Floats, scores: Floats, limit: float) -> Floats:
    """How far below the limit each median is, after the shifted logarithm that makes the earlier half of the
    scores symmetric. Skewed scores scatter more as they rise, and the logarithm evens that out."""
    low, middle, high = np.quantile(scores[: len(scores) // 2], [0.1, 0.5, 0.9])
    skew = min((high - middle) / (middle - low), _MOST_SKEW) if middle > low else _MOST_SKEW
    if skew <= 1.001 or high == middle or middle >= limit:
        return limit - medians
    bend = (skew - 1) / (high - middle)
    return np.asarray(np.log1p(bend * (limit - middle)) - np.log1p(np.maximum(bend * (medians - middle), -0.9)))
