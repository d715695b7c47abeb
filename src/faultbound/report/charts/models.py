"""What a fit learned: a Pareto front, its coefficients, two subspaces' sigmoids, and correlations."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.report.charts.axes import rate_axis
from faultbound.report.charts.errors import missed_axis
from faultbound.report.figures import BLUE, GREY, INK, RED, SKY
from faultbound.report.words import short

_TRAINING = {"color": GREY, "marker": "s", "linestyle": "--", "markersize": 4, "markerfacecolor": "white"}
_VALIDATION = {"color": BLUE, "marker": "o", "markersize": 4}


def draw_front(figure: Any, training: Floats, validation: Floats, picked: int) -> None:
    """Each is (members, 3): false alarms, misses and F1."""
    front, along = figure.subplots(1, 2)
    members = np.arange(1, len(training) + 1)
    front.plot(*np.stack([training, validation]).transpose(2, 0, 1)[:2], color=SKY, linewidth=0.7)
    for name, figures, style in (("training", training, _TRAINING), ("validation", validation, _VALIDATION)):
        front.plot(*figures.T[:2], label=name, **style)
        along.plot(members, figures[:, 2], **style)
    ring = {"marker": "o", "markersize": 11, "markerfacecolor": "none", "markeredgewidth": 1.6, "color": RED}
    front.plot(*validation[picked, :2], linestyle="", label=f"picked: member {picked + 1}", **ring)
    along.plot(picked + 1, validation[picked, 2], **ring)
    both = np.vstack([training, validation])
    rate_axis(front, both[:, 0])
    missed_axis(front, both[:, 1].max())
    along.set(xlabel="Member, from few false alarms to few misses", ylabel="F1")
    along.xaxis.get_major_locator().set_params(integer=True)
    along.grid(axis="y")
    figure.legend(*front.get_legend_handles_labels(), loc="outside lower center", ncols=3)


def draw_coefficients(figure: Any, names: Sequence[str], members: Floats, picked: int, spare: Flags) -> None:
    """In parallel coordinates. `members` is (members, signals)."""
    axes, places = figure.subplots(), np.arange(len(names))
    axes.axhline(0, color=INK, linewidth=0.8)
    dots = "." if len(names) == 1 else ""
    axes.plot(places, members.T, color=SKY, linewidth=0.9, marker=dots)[0].set_label("other members")
    axes.plot(places, members[picked], "o-", color=RED, linewidth=2, markersize=4, label="picked")
    labels = [short(name, 22) + " *" * bool(goes) for name, goes in zip(names, spare, strict=True)]
    slant = (
        {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if len(names) * max(map(len, labels)) > 100 else {}
    )
    axes.set_xticks(places, labels, **slant)
    axes.set_ylabel("Log-odds for each deviation")
    axes.grid(axis="x")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)


def draw_sigmoids(figure: Any, subspaces: dict[str, tuple[Floats, Floats]], limit: float) -> None:
    """For each subspace: its a and b, and (count, 2) held-out outputs with the share of healthy points near each."""
    panels = figure.subplots(1, len(subspaces), sharey=True)
    for axes, (name, ((a, b), reliability)) in zip(panels, subspaces.items(), strict=True):
        reach = np.r_[reliability[:, 0], (np.array([-4, 4, limit]) - b) / a]
        outputs = np.linspace(reach.min(), reach.max(), 200)
        axes.plot(outputs, np.exp(-np.logaddexp(0, a * outputs + b)), color=BLUE, label="sigmoid")
        axes.plot(*reliability.T, "o", color=INK, markersize=4, markerfacecolor="white", label="held-out points")
        axes.axvline((limit - b) / a, color=INK, linestyle="--", linewidth=1, label="alarm from here")
        axes.set(title=name, xlabel="Output of the machine")
        axes.grid(axis="y")
    panels[0].set_ylabel("Probability of health")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)


def draw_correlations(figure: Any, names: Sequence[str], correlations: Floats) -> None:
    axes, labels = figure.subplots(), [short(name, 22) for name in names]
    image = axes.imshow(correlations, cmap="PuOr", vmin=-1, vmax=1, interpolation="none")
    axes.set_xticks(range(len(names)), labels, rotation=90)
    axes.set_yticks(range(len(names)), labels)
    axes.tick_params(length=0, labelsize=8 if len(names) <= 30 else 6.5)
    axes.spines[:].set_visible(False)
    figure.colorbar(image, cax=axes.inset_axes([1.04, 0.2, 0.03, 0.6]), label="Correlation", ticks=[-1, 0, 1])
