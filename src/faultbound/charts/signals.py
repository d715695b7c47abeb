"""Signals against what was expected of them, and their healthy band."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from faultbound.base.arrays import Floats
from faultbound.charts.axes import legend_above, placed, time_axis
from faultbound.charts.bins import Bins
from faultbound.charts.figures import BLUE, GREY, INK, RED
from faultbound.charts.timeline import SHADE, broken, dots, draw_series
from faultbound.charts.words import Clock, number, with_unit

_ACTUAL, _EXPECTED, _BAND, _GAP = range(4)
# Lines that are never this share of their height apart look like one, so their difference is drawn too.
_CLOSE = 0.25
# A signal that swings within its bins would hide its band, so a running mean is drawn. It spans this share of them.
_SMOOTH = 1 / 12
_SWING_BINS = 120
_BAND_COLOUR = "#bfe3d2"


class Trace(NamedTuple):
    """`bins` hold the actual value, the expected one, the band's half width, and actual less expected.

    A parameter has a `tolerance`, and is estimated. An angle is labelled within the `turn` that starts there. A gap
    that is `lasting` alarms from that size on.
    """

    name: str
    unit: str
    bins: Bins
    tolerance: float | None = None
    codes: Mapping[str, float] | None = None
    turn: float | None = None
    lasting: float = np.nan

    @property
    def swings(self) -> bool:
        """Whether the expected value moves further within a bin than the band is wide."""
        bins = self.bins.at_most(_SWING_BINS)
        moves = bins.high[:, _EXPECTED] - bins.low[:, _EXPECTED] > 2 * np.nan_to_num(bins.mean[:, _BAND])
        return bool(self.bins.known[:, _ACTUAL].max() > 1 and moves.mean() > 0.5)

    @property
    def shows_gap(self) -> bool:
        means = self.bins.mean
        gap, height = np.fmax.reduce(abs(means[:, _GAP])), np.fmax.reduce(means[:, 0]) - np.fmin.reduce(means[:, 0])
        is_hidden = self.swings or gap < max(_CLOSE * height, 2 * np.nan_to_num(np.fmin.reduce(means[:, _BAND])))
        return self.tolerance is None and not self.codes and bool(gap > 0 and is_hidden)


def draw_traces(figure: Any, traces: Sequence[Trace], clock: Clock, events: Floats) -> None:
    """Side by side. The `events`, which are (count, 2) places, are shaded."""
    grid = figure.add_gridspec(2, len(traces), wspace=0.1 * len(traces), hspace=0.15)
    for column, trace in enumerate(traces):
        panels = [figure.add_subplot(grid[0 if trace.shows_gap else slice(None), column])]
        _draw_values(panels[0], trace, clock)
        if trace.shows_gap:
            panels.append(figure.add_subplot(grid[1, column], sharex=panels[0]))
            _draw_gap(panels[1], trace, clock)
            panels[0].tick_params(labelbottom=False)
            panels[0].xaxis.offsetText.set_visible(False)
        first, last = trace.bins.first[0], trace.bins.last[-1]
        starts, ends = placed(clock, (np.clip(events, first, last) + np.array([-0.5, 0.5]) * clock.period).T)
        for axes in panels:
            spans = list(zip(starts, ends - starts, strict=True))
            axes.broken_barh(spans, (0, 1), transform=axes.get_xaxis_transform(), color=SHADE, zorder=0)
        time_axis(panels[-1], clock, first, last, ticks=(8, 4, 3)[len(traces) - 1])
        if column == 0 or (trace.tolerance is None) != (traces[column - 1].tolerance is None):
            legend_above(panels[0])


def _draw_values(axes: Any, trace: Trace, clock: Clock) -> None:
    bins, label = trace.bins, "actual" if trace.tolerance is None else "estimated"
    if trace.shows_gap and trace.swings:
        bins = _smoothed(bins)
        axes.plot(*broken(bins, clock, bins.mean[:, _ACTUAL]), color=BLUE, linewidth=0.9, label="running mean")
    else:
        draw_series(axes, bins, _ACTUAL, clock, label)
    if trace.tolerance is None:
        x, expected, band = broken(bins, clock, bins.mean[:, _EXPECTED], bins.mean[:, _BAND])
        axes.plot(x, expected, color=INK, dashes=(3, 1.5), linewidth=0.7, label="expected", **dots(expected))
        if np.isfinite(band).any():
            _draw_band(axes, x, expected, band, "healthy" if not trace.codes else None)
    else:
        nominal = np.fmax.reduce(bins.high[:, _EXPECTED])
        axes.axhspan(nominal - trace.tolerance, nominal + trace.tolerance, color=GREY, alpha=0.25, linewidth=0)
        axes.axhline(nominal, color=INK, dashes=(3, 1.5), linewidth=1, label="nominal ± tolerance")
    axes.set_title(with_unit(trace.name, trace.unit), pad=15)
    axes.locator_params(axis="y", nbins=4)
    if trace.codes:
        axes.set_yticks(list(trace.codes.values()), [with_unit(word[:8], "") for word in trace.codes])
    if (turn := trace.turn) is not None:  # the line stays whole where the angle wraps
        axes.yaxis.set_major_formatter(lambda value, _: number((value - turn) % 360 + turn, 5))


def _smoothed(bins: Bins) -> Bins:
    """By a Hann window. Plain wider bins would turn a daily cycle into a slower one that is not there."""
    window = np.hanning(2 * int(_SMOOTH * len(bins.first) / 2) + 3)[1:-1]
    is_known = bins.known[:, [_GAP]] > 0  # so that both lines are of the same rows
    total, known = (np.apply_along_axis(np.convolve, 0, part * is_known, window, "same") for part in bins[-2:])
    return bins._replace(total=total, known=known * is_known)


def _draw_gap(axes: Any, trace: Trace, clock: Clock) -> None:
    bins, words = trace.bins, "actual − expected"
    if 0 < trace.lasting < np.inf:
        words += f"; if it lasts, ±{number(trace.lasting, 2)} alarms"
        for side in (-1, 1):
            axes.axhline(side * trace.lasting, color=RED, dashes=(1, 1.5), linewidth=0.9, zorder=3)
    else:
        axes.axhline(0, color=INK, dashes=(3, 1.5), linewidth=0.7)
    draw_series(axes, bins, _GAP, clock, "")
    x, band = broken(bins, clock, bins.mean[:, _BAND])
    _draw_band(axes, x, 0 * band, band, None)
    axes.text(0.01, 0.03, words, transform=axes.transAxes, size=8)
    low, high = axes.get_ylim()
    axes.set_ylim(low - 0.25 * (high - low), high)  # room for those words
    axes.locator_params(axis="y", nbins=4)
    axes.yaxis.set_major_formatter(lambda value, _: number(value))


def _draw_band(axes: Any, x: Floats, middle: Floats, band: Floats, label: str | None) -> None:
    """The band widens for a row or two at a start or a jump, which must not set the scale."""
    known = band[np.isfinite(band)]
    band = np.minimum(band, 4 * np.median(known)) if len(known) else band
    axes.fill_between(x, middle - band, middle + band, color=_BAND_COLOUR, linewidth=0, zorder=1, label=label)
