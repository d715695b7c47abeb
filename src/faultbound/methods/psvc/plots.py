"""The two subspaces with their boundaries, and their sigmoids."""

from functools import partial
from typing import Any

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.charts import clouds
from faultbound.charts.blocks import Block, Picture
from faultbound.charts.figures import BLUE, INK
from faultbound.methods.psvc.kernel import Health
from faultbound.methods.psvc.machine import outputs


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


def pictures(health: Health, limit: float) -> list[Block]:
    def log_odds(subspace: Any, points: Floats) -> Floats:
        return np.asarray(np.polyval(subspace.sigmoid, outputs(subspace.machine, points)))

    subspaces = {"Model subspace": health.model, "Residual subspace": health.residual}
    panels, first = {}, 1
    for title, subspace in subspaces.items():
        healthy, negatives = subspace.positives.astype(np.float64), subspace.negatives.astype(np.float64)
        names = [f"Component {first + k} (deviations)" for k in range(healthy.shape[1])]
        panels[title] = clouds.folded(clouds.Cloud(healthy, names, partial(log_odds, subspace), limit, negatives))
        first += len(names)
    sigmoids = {title: (subspace.sigmoid, subspace.reliability) for title, subspace in subspaces.items()}
    return [
        Picture(
            "The two subspaces and their boundaries",
            "The model subspace holds the usual variation, and the residual subspace what breaks the signals' "
            "relations. Beyond a boundary, that subspace raises the alarm by itself. Where components are joined "
            "into a distance, the boundary is that of a typical direction.",
            partial(clouds.draw_side_by_side, panels=panels),
            3.8,
        ),
        Picture(
            "From each machine's output to a probability",
            "Each circle is the share of healthy points among held-out points with about that output.",
            partial(draw_sigmoids, subspaces=sigmoids, limit=limit),
            2.8,
        ),
    ]
