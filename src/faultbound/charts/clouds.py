"""Points inside the set that bounds them, two coordinates at a time."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from faultbound.base.arrays import Flags, Floats
from faultbound.charts.blocks import Picture
from faultbound.charts.figures import BLUE, GREY, INK, ORANGE, RED

_SHADOW = "An outline is the shadow of the set on two coordinates, so a point outside the set may lie within it."
_MOST_PANELS = 3
_MOST_POINTS = 600
_GRID, _ROUGH_GRID = 90, 15
# The view starts this share wider than the cloud, and doubles its margin so many times at most to take in the set.
_MARGIN, _WIDENINGS = 0.15, 6
# The hidden coordinates of so many nearby points are tried at each place.
_NEIGHBOURS = 3
_MOST_PAIRED, _DIRECTIONS = 200, 9
_FILL = "#e3f0f9"


class Cloud(NamedTuple):
    """A set is where `scores` are at most `limit`. `points` are healthy, and `others` are known not to be.
    Points that are `shown` take the place of the healthy ones in the picture."""

    points: Floats
    names: Sequence[str]
    scores: Callable[[Floats], Floats]
    limit: float
    others: Floats | None = None
    shown: Floats | None = None
    reading: Floats | None = None
    inside: Flags | None = None  # the points' verdicts, where `scores` only approximates them


def telling_pairs(points: Floats) -> list[tuple[int, ...]]:
    """The pairs of coordinates to show: the most correlated, and where there are enough, each coordinate once."""
    points = points[:, :_MOST_PAIRED]
    moving = np.flatnonzero(np.ptp(points, axis=0) > 0).tolist()
    if len(moving) < 2:
        return [tuple(range(min(points.shape[1], 2)))] if not moving else [(moving[0],)]
    # Two switches that always agree would make a picture of two dots.
    variety = np.array([len(np.unique(column)) for column in points.T]) / len(points)
    strength = dict(
        zip(
            combinations(moving, 2),
            np.abs(np.corrcoef(points[:, moving].T))[np.triu_indices(len(moving), 1)],
            strict=True,
        )
    )
    pairs: list[tuple[int, ...]] = []
    for pair in sorted(strength, key=lambda pair: -strength[pair] * min(variety[list(pair)].min(), 0.1)):
        if len(moving) < 2 * _MOST_PANELS or not any({*pair} & {*other} for other in pairs):
            pairs.append(pair)
    return pairs[:_MOST_PANELS]


def cloud_picture(title: str, caption: str, cloud: Cloud, pair: tuple[int, ...] | None = None) -> Picture:
    pairs = [pair] if pair else telling_pairs(cloud.points)
    draw = partial(_draw_panels, panels=[("", cloud, pair) for pair in pairs])
    return Picture(title, f"{caption} {_SHADOW}" if len(cloud.names) > 2 else caption, draw, 3.2 if pairs[1:] else 4.2)


def folded(cloud: Cloud) -> Cloud:
    """A whitened cloud as its first coordinate and its length in the rest. In many dimensions, any two coordinates
    would hide what parts the classes. The boundary is the median one over some points' directions."""
    if len(cloud.names) <= 2:
        return cloud
    rests = cloud.points[:: -(-len(cloud.points) // _DIRECTIONS), 1:]
    directions = rests / np.maximum(np.linalg.norm(rests, axis=1, keepdims=True), 1e-30)

    def fold(points: Floats) -> Floats:
        return np.column_stack([points[:, 0], np.linalg.norm(points[:, 1:], axis=1)])

    def scores(places: Floats) -> Floats:
        each = [cloud.scores(np.column_stack([places[:, 0], np.outer(places[:, 1], way)])) for way in directions]
        return np.where(places[:, 1] < 0, np.inf, np.median(each, axis=0))

    names = [cloud.names[0], f"Distance in the other {len(cloud.names) - 1} components"]
    others = None if cloud.others is None else fold(cloud.others)
    return Cloud(
        fold(cloud.points), names, scores, cloud.limit, others, inside=cloud.scores(cloud.points) <= cloud.limit
    )


def draw_side_by_side(figure: Any, panels: Mapping[str, Cloud]) -> None:
    """The first two coordinates of each cloud."""
    _draw_panels(figure, [(title, cloud, (0, 1)[: len(cloud.names)]) for title, cloud in panels.items()])


def _draw_panels(figure: Any, panels: Sequence[tuple[str, Cloud, tuple[int, ...]]]) -> None:
    keys: dict[str, Any] = {}
    for axes, (title, cloud, pair) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels, strict=True):
        _draw_cloud(axes, cloud, pair)
        axes.set(title=title, box_aspect=None if panels[1:] else 0.7)
        keys |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
    figure.legend(list(keys.values()), list(keys), loc="outside lower center", ncols=4)


def _draw_cloud(axes: Any, cloud: Cloud, pair: tuple[int, ...]) -> None:
    """A single coordinate is drawn against the score."""
    shown, some = list(pair), slice(None, None, -(-len(cloud.points) // _MOST_POINTS))
    points = cloud.points[some]
    inside = cloud.scores(points) <= cloud.limit if cloud.inside is None else cloud.inside[some]
    grid, heights = _shadow(cloud, points[inside] if inside.any() else points, shown)
    if cloud.shown is not None:
        points, inside = cloud.shown, cloud.scores(cloud.shown) <= cloud.limit

    def view(group: Floats) -> Any:
        return group[:, shown].T if len(shown) == 2 else (group[:, shown[0]], cloud.scores(group))

    if len(shown) == 1:
        axes.plot(grid[0], heights, color=GREY, linewidth=0.8)
        axes.axhline(cloud.limit, color=INK)
        axes.fill_between(grid[0], 0, 1, heights <= cloud.limit, color=_FILL, transform=axes.get_xaxis_transform())
    elif heights.min() <= cloud.limit:
        if len(np.unique(heights)) == 2:  # a plain yes or no would show the grid's steps
            heights = gaussian_filter(heights, 0.8)
        axes.use_sticky_edges = False
        axes.contourf(*grid, heights, [heights.min() - 1, cloud.limit], colors=[_FILL])
        if heights.max() > cloud.limit:
            axes.contour(*grid, heights, [cloud.limit], colors=[INK], linewidths=1.2, linestyles="solid")
        axes.ignore_existing_data_limits = True  # the view takes in the set and the points, not the whole grid
        axes.update_datalim(np.column_stack([axis[heights <= cloud.limit] for axis in grid]))
        axes.margins(0.08)
    axes.plot([], [], color=INK, label="boundary")
    axes.plot(*view(points[inside]), ".", color=BLUE, markersize=3, alpha=0.6, label="inside")
    if not inside.all():
        axes.plot(*view(points[~inside]), "x", color=RED, markersize=4, label="outside")
    if cloud.others is not None and len(cloud.others):
        axes.plot(*view(cloud.others), "+", color=GREY, markersize=4, markeredgewidth=0.7, label="negative class")
    if cloud.reading is not None:
        axes.plot(*view(cloud.reading[None]), "*", color=ORANGE, markersize=11, markeredgecolor=INK, label="reading")
    axes.set_xlabel(cloud.names[shown[0]])
    axes.set_ylabel(cloud.names[shown[1]] if len(shown) == 2 else "Score")
    axes.locator_params(nbins=5)


def _shadow(cloud: Cloud, points: Floats, shown: list[int]) -> tuple[Sequence[Floats], Floats]:
    """A grid that takes in the set, and the least score that was found behind each of its places.

    A cut through the set would leave healthy points outside its outline. So the hidden coordinates are tried at
    their means, at their regression on the shown ones (which is exact for an ellipsoid), and at nearby points'.
    """
    centre, low, high = points.mean(axis=0), points[:, shown].min(axis=0), points[:, shown].max(axis=0)
    size = np.where(high > low, high - low, 1e-5 * np.where(low == 0, 1.0, abs(low)))
    seen = (points - centre)[:, shown] / size
    slopes, tree = np.linalg.lstsq(seen, points - centre, rcond=1e-8)[0], KDTree(seen)

    def least(margin: float, count: int) -> tuple[Sequence[Floats], Floats]:
        grid = np.meshgrid(*np.linspace(low - margin * size, high + margin * size, count).T)
        places = np.column_stack([axis.ravel() for axis in grid])
        scaled = (places - centre[shown]) / size
        trials = [np.tile(centre, (len(places), 1))]
        if len(shown) < len(centre):
            nearest = tree.query(scaled, list(range(1, min(_NEIGHBOURS, len(points)) + 1)))[1].T
            trials += [centre + scaled @ slopes, *(points[near] + (scaled - seen[near]) @ slopes for near in nearest)]
        for trial in trials:
            trial[:, shown] = places
        scores = np.fmin.reduce([cloud.scores(trial) for trial in trials])
        return grid, np.nan_to_num(scores, nan=1e30, posinf=1e30).reshape(grid[0].shape)

    for margin in _MARGIN * 2.0 ** np.arange(_WIDENINGS):
        rough = least(margin, _ROUGH_GRID)[1]
        if min(np.take(rough, [0, -1], axis).min() for axis in range(rough.ndim)) > cloud.limit:
            break
    return least(1.2 * margin, _GRID)
