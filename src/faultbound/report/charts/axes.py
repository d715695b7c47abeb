"""Axes for times, scores and rates."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from faultbound.base.arrays import Floats
from faultbound.base.durations import seconds_in
from faultbound.report.figures import INK
from faultbound.report.words import Clock, number, share

# Scores are drawn to scale until they pass this many times the way from the usual score to the limit.
_LINEAR_REACH = 6.0
_SCORE_TICKS = 6
_DATE_FORMATS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%S.%f"],
    "zero_formats": ["", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["", "", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y %H:%M"],
}


def placed(clock: Clock, places: Any) -> Floats:
    """Places on a clock, as `time_axis` wants them."""
    places = np.asarray(places, np.float64)
    if clock.kind != "dates":
        return np.asarray(places)
    return np.asarray(places / seconds_in("day") + dates.date2num(np.datetime64("1970-01-01")))  # type: ignore[no-untyped-call]


def time_axis(axes: Any, clock: Clock, start: float, end: float, ticks: int = 9) -> None:
    room = max(0.005 * (end - start), clock.period / 2)
    axes.set_xlim(placed(clock, [start - room, end + room]))
    if clock.kind == "dates":
        kinds: Any = dates
        locator = kinds.AutoDateLocator(clock.tzinfo, minticks=2, maxticks=ticks + 2)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(kinds.ConciseDateFormatter(locator, clock.tzinfo, **_DATE_FORMATS))
        axes.set_xlabel(clock.zone or "")
    else:
        axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=clock.kind == "rows"))
        axes.xaxis.set_major_formatter(FuncFormatter(lambda place, _: f"{place:,.12g}"))
        axes.set_xlabel("Row" if clock.kind == "rows" else "Time (s)")


def score_axis(axes: Any, scores: Floats, limit: float) -> None:
    """Draw the limit. Far scores are compressed, so that a gross fault does not flatten all else."""
    scores = np.r_[scores[~np.isnan(scores)], limit]
    under = scores[scores < limit]
    usual = float(np.median(under)) if len(under) else limit - max(abs(limit), 1.0)
    way, low, high = limit - usual, min(scores.min(), usual), scores.max()

    def squeezed(score: Floats) -> Floats:
        return np.asarray(np.arcsinh((score - usual) / way))

    def stretched(height: Floats) -> Floats:
        return np.asarray(usual + way * np.sinh(np.clip(height, -500, 500)))

    if max(high - usual, usual - low) > _LINEAR_REACH * way:
        axes.set_yscale("function", functions=(squeezed, stretched))
        ends = squeezed(np.array([low, high]))
        rough = stretched(np.linspace(ends[0], ends[1], _SCORE_TICKS))
        ticks = np.unique([0.0 if abs(tick) < way / 4 else float(f"{tick:.1g}") for tick in rough])
        axes.set_yticks(ticks, [number(tick) for tick in ticks])
        axes.set_ylim(stretched(ends + np.ptp(ends) * np.array([-0.04, 0.1])))
        axes.set_ylabel("Score (compressed scale)")
    else:
        axes.set_ylim(low - 0.04 * (high - low), high + 0.1 * (high - low))
        axes.set_ylabel("Score")
    axes.axhline(limit, color=INK, linestyle="--", linewidth=1, zorder=4, label=f"limit, {number(limit, 4)}")
    axes.grid(axis="y")


def rate_axis(axes: Any, which: str, rates: Any, label: str) -> None:
    """For shares that span decades, and may be zero."""
    rates = np.asarray(rates, np.float64)
    most = min(1.5 * rates.max(), 1.05) or 0.01
    least = 10 ** np.floor(np.log10(max(rates[rates > 0].min(initial=most), 1e-5 * most)))
    axis = getattr(axes, f"{which}axis")
    if most > 30 * least:
        getattr(axes, f"set_{which}scale")("symlog", linthresh=least, linscale=0.5)
        decades = least * 10.0 ** np.arange(8)
        axis.set_ticks([0, *decades[decades <= most]])
        axis.set_minor_locator(NullLocator())
    else:
        least = most / 3
    getattr(axes, f"set_{which}lim")(-0.1 * least, most)
    axis.set_major_formatter(FuncFormatter(lambda rate, _: share(rate)))
    axis.set_label_text(label)
    axes.grid(True, axis=which)


def legend_above(axes: Any, columns: int = 5) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0.1, borderpad=0.2)
