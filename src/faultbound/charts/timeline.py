"""The score over time, and its trend."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.charts.axes import legend_above, placed, score_axis, time_axis
from faultbound.charts.bins import Bins
from faultbound.charts.figures import BLUE, GREY, INK, ORANGE, PALE, PURPLE, RED, SKY
from faultbound.charts.words import GAP, Clock, number

LANE_HEIGHT, SCORE_HEIGHT = 0.19, 2.1
# A lane's bar is as high as the share of its rows, but never so low that one row is lost.
_LOWEST_BAR = 0.3
# Numbers of events are written only this share of the axis apart.
_LABEL_ROOM = 0.022
# Nothing narrower than this share of an axis can be seen.
_FINE = 1 / 2000
SHADE, _BAND_EDGE = "#fbe3d0", "#4a9cd0"
_LANE_COLOURS = {
    "event": RED,
    "alarm": RED,
    "labelled faulty": INK,
    "degraded": ORANGE,
    "drifting": PURPLE,
    "drift event": PURPLE,
    "signal lost": ORANGE,
}


class Timeline(NamedTuple):
    """`bins` hold the score, then for each of the `lanes` a 1 where it applies. `events` are (count, 2) places
    for further lanes, and `numbered` gives those that are marked by their numbers, the most serious first."""

    clock: Clock
    limit: float
    bins: Bins
    lanes: Sequence[str]
    events: Mapping[str, Floats]
    numbered: Mapping[int, Floats]

    def bars(self) -> dict[str, tuple[Floats, ...]]:
        """The starts, ends and heights in the lane of alarms, and in each other that has any."""
        bins, half = self.bins, self.clock.period / 2
        gaps = np.flatnonzero(_gap_after(bins, self.clock))
        bars: dict[str, tuple[Floats, ...]] = {
            lane: (spans[:, 0] - half, spans[:, 1] + half, np.ones(len(spans))) for lane, spans in self.events.items()
        }
        for lane, shares in zip(self.lanes, bins.mean.T[1:], strict=True):
            some = shares > 0
            heights = _LOWEST_BAR + (1 - _LOWEST_BAR) * shares[some].round(1)
            bars[lane] = bins.first[some] - half, bins.last[some] + half, heights
        empty = bins.last[gaps] + half, bins.first[gaps + 1] - half, np.ones(len(gaps))
        bars["no rows"] = tuple(map(np.concatenate, zip(bars["no rows"], empty, strict=True)))
        return {lane: parts for lane, parts in bars.items() if len(parts[0]) or lane == "alarm"}


def draw_timeline(figure: Any, line: Timeline) -> None:
    bins, clock, bars = line.bins, line.clock, line.bars()
    top, lanes = figure.subplots(2, sharex=True, height_ratios=[SCORE_HEIGHT, LANE_HEIGHT * len(bars)])
    start, end = bins.first[0], bins.last[-1]
    draw_series(top, bins, 0, clock, "score")
    score_axis(top, np.r_[bins.low[:, 0], bins.mean[:, 0], bins.high[:, 0]], line.limit)
    fine = _FINE * (end - start + clock.period)
    if line.numbered:
        starts, ends = np.transpose(list(line.numbered.values())) + np.array([[-0.5], [0.5]]) * clock.period
        spans = _outline(clock, (starts, ends, np.ones(len(starts))), fine)
        top.fill_between(*spans, color=SHADE, transform=top.get_xaxis_transform(), zorder=0, label="event")
    written: list[float] = []
    for event, place in ((event, span.mean()) for event, span in line.numbered.items()):
        if all(abs(place - other) > _LABEL_ROOM * (end - start) * len(str(event)) ** 0.5 for other in written):
            written.append(place)
            where = top.get_xaxis_transform()
            top.text(placed(clock, place), 0.99, event, transform=where, ha="center", va="top", size=8, weight="bold")
    highs = np.nan_to_num(bins.high[:, 0], nan=-np.inf)
    if highs[peak := np.argmax(highs)] > line.limit:
        label = f"highest, {number(highs[peak])}"
        top.plot(placed(clock, bins.middle[peak]), highs[peak], "o", color=BLUE, markersize=3.5, label=label)
    legend_above(top)
    top.tick_params(axis="x", length=0)
    for row, (lane, parts) in enumerate(bars.items()):
        x, heights = _outline(clock, parts, fine) if len(parts[0]) else parts[:2]
        lanes.axhspan(row - 0.4, row + 0.4, color=PALE, alpha=0.5, linewidth=0)
        lanes.fill_between(x, row + 0.4, row + 0.4 - 0.8 * heights, color=_LANE_COLOURS.get(lane, GREY), linewidth=0.6)
    lanes.set_yticks(range(len(bars)), list(bars))
    lanes.set_ylim(len(bars) - 0.4, -0.5)
    lanes.tick_params(axis="y", length=0)
    lanes.spines["left"].set_visible(False)
    time_axis(lanes, clock, start, end)


def draw_trend(figure: Any, clock: Clock, limit: float, levels: Floats, crossing: Floats | None) -> None:
    """`levels` are (count, 2) places and scores. `crossing` is the earliest, likeliest and latest place."""
    axes, (places, scores) = figure.subplots(), levels.T
    axes.plot(placed(clock, places), scores, "o-", color=BLUE, markersize=3, label="median score")
    score_axis(axes, scores, limit)
    if crossing is not None:
        earliest, likeliest, latest = placed(clock, crossing)
        axes.axvspan(earliest, latest, color=SHADE, zorder=0, label="interval")
        axes.plot([likeliest], [limit], "D", color=RED, zorder=5, label="expected crossing")
    time_axis(axes, clock, places[0], places[-1] if crossing is None else crossing[-1])
    legend_above(axes)


def draw_series(axes: Any, bins: Bins, column: int, clock: Clock, label: str) -> None:
    """The mean, within a band from the lowest to the highest row of each bin."""
    x, mean, low, high = broken(bins, clock, *(part[:, column] for part in (bins.mean, bins.low, bins.high)))
    if (high > low).any():
        axes.fill_between(x, low, high, facecolor=SKY, edgecolor=_BAND_EDGE, linewidth=0.6, zorder=2)
    axes.plot(x, mean, color=BLUE, linewidth=0.9, label=label, **dots(mean))


def dots(values: Floats) -> dict[str, Any]:
    """A line cannot show a value that has no neighbour."""
    missing = np.isnan(np.r_[np.nan, values, np.nan])
    alone = missing[:-2] & ~missing[1:-1] & missing[2:]
    return {"marker": ".", "markersize": 2.5, "markevery": alone.tolist()} if alone.any() else {}


def _gap_after(bins: Bins, clock: Clock) -> Any:
    """Gaps that are wide enough to see."""
    steps = bins.first[1:] - bins.last[:-1]
    return steps > max(GAP * clock.period, 2 * _FINE * (bins.last[-1] - bins.first[0]))


def broken(bins: Bins, clock: Clock, *series: Floats) -> list[Floats]:
    """The places and the series, with NaN in each gap so that no line is drawn across it."""
    gaps, x = np.flatnonzero(_gap_after(bins, clock)) + 1, placed(clock, bins.middle)
    return [np.insert(x, gaps, x[gaps]), *(np.insert(values, gaps, np.nan) for values in series)]


def _outline(clock: Clock, bars: tuple[Floats, ...], fine: float) -> tuple[Floats, Floats]:
    """Bars as one line with gaps. Those that are less than `fine` apart are joined, which bounds its length."""
    starts, ends, heights = bars
    order = np.argsort(starts)
    starts, ends, heights = starts[order], np.maximum.accumulate(ends[order]), heights[order]
    apart = starts[1:] - ends[:-1] > fine
    firsts = np.flatnonzero(np.r_[True, apart | (np.diff(heights) != 0)])
    lasts = np.r_[firsts[1:] - 1, len(starts) - 1]
    x = np.column_stack([starts[firsts], ends[lasts], ends[lasts]])
    y = np.column_stack(
        [heights[firsts], heights[firsts], np.where(np.r_[apart, True][lasts], np.nan, heights[firsts])]
    )
    return placed(clock, x.ravel()), y.ravel()
