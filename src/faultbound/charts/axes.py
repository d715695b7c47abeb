"""Axes for times, scores and rates."""

from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from faultbound.base.arrays import Floats
from faultbound.base.durations import seconds_in
from faultbound.charts.figures import INK
from faultbound.charts.words import Clock, number, share

# Scores are drawn to scale until they pass this many times the way from the usual score to the limit.
_LINEAR_REACH = 6.0
_SCORE_TICKS = 6
# An axis with fewer ticks has no room for its time zone beside the date.
_ROOMY_TICKS = 8
# Over less time than this, ticks need fractions of a second.
_FEW_SECONDS = 10.0
_DATE_FORMATS = {
    "formats": ["%Y", "%b", "%d %b", "%H:%M", "%H:%M", "%H:%M:%S"],
    "zero_formats": ["", "%b %Y", "%d %b", "%d %b", "%H:%M", "%H:%M:%S"],
    "offset_formats": ["", "", "%Y", "%d %b %Y", "%d %b %Y", "%d %b %Y"],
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
        is_brief = end - start < _FEW_SECONDS
        locator = kinds.AutoDateLocator(clock.tzinfo, minticks=max(ticks // 2, 2), maxticks=ticks + 2)
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(
            kinds.ConciseDateFormatter(locator, clock.tzinfo, **({} if is_brief else _DATE_FORMATS))
        )
        axes.set_xlabel(clock.zone if ticks >= _ROOMY_TICKS else None)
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
        ticks = np.unique([0.0 if abs(tick) < way / 4 else _round(tick, usual) for tick in rough])
        axes.set_yticks(ticks, [number(tick) for tick in ticks])
        axes.set_ylim(stretched(ends + np.ptp(ends) * np.array([-0.04, 0.1])))
        axes.set_ylabel("Score (compressed)")
    else:
        axes.set_ylim(low - 0.04 * (high - low), high + 0.1 * (high - low))
        axes.set_ylabel("Score")
    axes.axhline(limit, color=INK, linestyle="--", linewidth=1, zorder=4, label=f"limit, {number(limit, 4)}")
    axes.grid(axis="y")


def _round(tick: float, usual: float) -> float:
    """The nearest 1, 2 or 5 times a power of ten. Near a usual score that is far from zero it takes more digits."""
    steps = 10 ** np.floor(np.log10(abs(tick))) * np.array([1, 2, 5, 10])
    nearest = float(np.sign(tick) * steps[np.argmin(abs(np.log(steps / abs(tick))))])
    return nearest if abs(nearest - tick) < 0.6 * abs(tick - usual) else float(f"{tick:.2g}")


def rate_axis(axes: Any, rates: Any) -> None:
    """Across the page. False-alarm rates span decades, and may be zero."""
    rates = np.nan_to_num(np.asarray(rates, np.float64))
    most = min(1.5 * rates.max(), 1.05) or 0.01
    least = 10 ** np.floor(np.log10(max(rates[rates > 0].min(initial=most), 1e-5 * most)))
    axis = axes.xaxis
    if most > 30 * least:
        axes.set_xscale("symlog", linthresh=least, linscale=0.5)
        decades = least * 10.0 ** np.arange(8)
        axis.set_ticks([0, *decades[decades <= most]])
        axis.set_minor_locator(NullLocator())
    else:
        least = most / 3
    axes.set_xlim(-0.1 * least, most)
    axis.set_major_formatter(FuncFormatter(lambda rate, _: share(rate)))
    axis.set_label_text("False alarms (share of healthy rows)")
    axes.grid(True, axis="x")


def legend_above(axes: Any, columns: int = 5) -> None:
    axes.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=columns, borderaxespad=0.1, borderpad=0.2)
