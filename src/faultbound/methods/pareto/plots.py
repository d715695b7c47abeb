"""A Pareto front, and its members' coefficients."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from faultbound.base.arrays import Flags, Floats
from faultbound.charts.axes import rate_axis
from faultbound.charts.blocks import Block, Picture
from faultbound.charts.errors import missed_axis
from faultbound.charts.figures import BLUE, GREY, INK, RED, SKY
from faultbound.charts.words import short
from faultbound.methods.pareto.fit import Members
from faultbound.methods.pareto.front import carried, figures_of, validation_errors
from faultbound.scoring.method import Setting

_MOST_COEFFICIENTS = 50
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


def pictures(setting: Setting, members: Members) -> list[Block]:
    training, validation = (
        np.column_stack(list(figures_of("", *counts).values()))
        for counts in ((members.errors, members.trained_on), validation_errors(members))
    )
    slopes, picked = members.coefficients[:, 1:], members.picked
    shown = np.sort(np.argsort(-abs(slopes).max(axis=0))[:_MOST_COEFFICIENTS])
    names, spare = [setting.signals[j].name for j in shown], members.spare[shown]
    return [
        Picture(
            "The Pareto front, and F1 along it",
            f"Each point is one member as it was trained, before its limit is set. {carried(members).sentence()}",
            partial(draw_front, training=training, validation=validation, picked=picked),
            3.4,
        ),
        Picture(
            "The members' coefficients",
            "Each line is one member. Above zero, a rise in the signal points to a fault; below zero, a fall does."
            + " A star marks a signal that could go." * bool(spare.any())
            + f" The {len(shown)} largest are shown." * (len(shown) < slopes.shape[1]),
            partial(draw_coefficients, names=names, members=slopes[:, shown], picked=picked, spare=spare),
        ),
    ]
