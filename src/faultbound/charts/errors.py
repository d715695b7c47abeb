"""How often a detector is wrong: confusion, false alarms against misses, and learning curves."""

from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any, NamedTuple

import numpy as np
from matplotlib.ticker import FuncFormatter

from faultbound.base.arrays import Floats, Ints
from faultbound.charts.axes import legend_above, rate_axis
from faultbound.charts.figures import BLUE, GREEN, GREY, INK, ORANGE, PALE, PURPLE, RED
from faultbound.charts.words import number, share, short

# More classes than this leave no room for counts in the cells, and more than this none for names.
_MOST_COUNTED, _MOST_NAMED = 24, 50
_COLOURS, _MARKERS = (BLUE, RED, GREEN, ORANGE, PURPLE, INK), "osD^vPX<>*hp"


class Measured(NamedTuple):
    """A method's rates, each as its value and the ends of its interval."""

    name: str
    false_alarms: tuple[float, float, float]
    missed: tuple[float, float, float] | None = None


def draw_confusion(figure: Any, classes: Sequence[str], counts: Ints) -> None:
    """Shaded by the share of each true class, so that rare faults show beside the many healthy rows."""
    axes, size = figure.subplots(), len(classes)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect=0.6, interpolation="none")
    for row, column in np.ndindex(counts.shape) if size <= _MOST_COUNTED else ():
        few = size <= 6
        if few or counts[row, column]:
            text = f"{counts[row, column]:,}" + f"\n{share(shares[row, column])}" * few
            colour = "white" if shares[row, column] > 0.55 else INK
            axes.text(column, row, text, ha="center", va="center", color=colour, size=9 if few else 6.5)
    step = -(-size // _MOST_NAMED)
    names = [short(name, 22) for name in classes[::step]]
    slant = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if size > 6 or max(map(len, names)) > 10 else {}
    axes.set_xticks(range(0, size, step), names, **slant)
    axes.set_yticks(range(0, size, step), names)
    axes.set(xlabel="The detector said", ylabel="The label says")
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def draw_tradeoff(figure: Any, curve: Floats, chosen: tuple[float, float], far: float) -> None:
    """`curve` is (count, 2) false alarms and misses."""
    axes = figure.subplots()
    axes.plot(*curve.T, color=BLUE, label="at other limits")
    label = f"this detector: {share(chosen[0])} false alarms, {share(chosen[1])} missed"
    axes.plot(*chosen, "D", color=RED, label=label, zorder=4)
    _asked(axes, far)
    rate_axis(axes, [*curve[:, 0], far])
    missed_axis(axes, max(curve[:, 1].max(), chosen[1]))
    legend_above(axes)


def draw_methods(figure: Any, methods: Sequence[Measured], far: float) -> None:
    axes = figure.subplots()
    for method, colour, marker in zip(methods, cycle(_COLOURS), cycle(_MARKERS)):
        x, y = method.false_alarms, method.missed or (0.0, 0.0, 0.0)
        axes.plot([*x[1:], np.nan, x[0], x[0]], [y[0], y[0], np.nan, *y[1:]], color=colour, linewidth=0.7, alpha=0.5)
        axes.plot(x[0], y[0], marker, color=colour, markersize=7, markeredgecolor="white", label=method.name, zorder=4)
    _asked(axes, far)
    rate_axis(axes, [far, *(rate for method in methods for rate in method.false_alarms[::2])])
    missed_axis(axes, max(method.missed[2] for method in methods if method.missed))
    axes.legend(loc="upper left", bbox_to_anchor=(1.01, 1))


def draw_false_alarms(figure: Any, methods: Sequence[Measured], far: float) -> None:
    axes = figure.subplots()
    for row, (value, low, high) in enumerate(method.false_alarms for method in methods):
        axes.plot([low, high], [row, row], color=BLUE, linewidth=2, label=None if row else "interval")
        axes.plot(value, row, "o", color=BLUE, label=None if row else "measured")
    _asked(axes, far)
    axes.set_yticks(range(len(methods)), [method.name for method in methods])
    axes.set_ylim(len(methods) - 0.4, -0.6)
    rate_axis(axes, [far, *(rate for method in methods for rate in method.false_alarms[::2])])
    legend_above(axes)


def draw_learning(figure: Any, learners: Sequence[str], rows: Ints, accuracies: Floats) -> None:
    """`accuracies` are (sizes, training and held out, learners)."""
    panels = figure.subplots(1, len(learners), sharey=True)
    for axes, name, (trained, held_out) in zip(panels, learners, accuracies.T, strict=True):
        axes.plot(rows, trained, "s--", color=GREY, markersize=4, label="training")
        axes.plot(rows, held_out, "o-", color=BLUE, markersize=4, label="held out")
        axes.set(title=name, xlabel="Training rows")
        axes.locator_params(axis="x", nbins=3)
        axes.grid(axis="y")
    panels[0].set_ylabel("Accuracy")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)


def draw_bars(figure: Any, names: Sequence[str], panels: Mapping[str, Sequence[float]]) -> None:
    """A panel for each measure, with a bar for each name."""
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (title, values) in zip(row, panels.items(), strict=True):
        bars = axes.barh(range(len(names)), np.nan_to_num(values), 0.65, color=BLUE)
        axes.bar_label(bars, [number(value) for value in values], padding=3, size=8)
        axes.set(title=title, xticks=[], xmargin=0.18)
        axes.spines["bottom"].set_visible(False)
        axes.tick_params(length=0)
    row[0].set_yticks(range(len(names)), [short(name) for name in names])
    row[0].set_ylim(len(names) - 0.5, -0.5)


def _asked(axes: Any, far: float) -> None:
    """`far` is NaN where a budget of events was asked for."""
    if far > 0:
        axes.axvline(far, color=INK, linestyle="--", linewidth=1, label=f"asked for: {share(far)}")


def missed_axis(axes: Any, most: float) -> None:
    most = most or 0.01
    axes.set(ylim=(-0.04 * most, 1.04 * most), ylabel="Missed (share of faulty rows)")
    axes.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: share(rate)))
    axes.grid(axis="y", color=PALE)
