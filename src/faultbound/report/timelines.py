"""The pictures of a log: its timeline, each event's signals, and the trend. Matplotlib loads only with them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from faultbound.base.arrays import Floats
from faultbound.charts.bins import Binner, Bins
from faultbound.charts.blocks import Picture
from faultbound.evaluation.judged import Judged
from faultbound.io.stamps import seconds_of
from faultbound.report.digest import LANES, MOST_TIMELINES, Digest
from faultbound.report.incidents import Incident
from faultbound.report.traces import traced_values, with_band
from faultbound.runtime.events import DRIFT, FROZEN, LOST
from faultbound.runtime.frames import turn_of
from faultbound.trend.outlook import Trend

_CAPTION = (
    "A row is in alarm when its score is over the limit. Where many rows share a place, the line is their mean and "
    "the band runs from the lowest to the highest. The bars mark the rows that were not ok: the more, the higher. "
    "The most serious events are shaded and numbered."
)
_SIGNAL_BINS = 800
_TREND_CAPTION = "The median score of each stretch since the last sudden fall, or the peak drift if that is forecast."


def timelines(digest: Digest) -> list[Picture]:
    from faultbound.charts import timeline as charts

    pictures: list[Picture] = []
    is_joined = digest.clock.kind == "dates" or len(digest.logs) == 1
    for owner, log in enumerate(digest.logs[:1] if is_joined else digest.logs):
        if log.binner is None or not len((bins := log.binner.bins()).first):
            continue
        own = is_joined | (digest.owners == owner)
        spans = np.clip(digest.spans, bins.first[0], bins.last[-1])  # an event may have begun before the logs
        numbered = {index + 1: spans[index] for index in digest.pictured() if own[index]}
        kinds = digest.events["kind"]
        lanes = {"event": kinds <= FROZEN, "drift event": kinds == DRIFT, "signal lost": kinds == LOST}
        events = {lane: spans[own & is_its] for lane, is_its in lanes.items()}
        line = charts.Timeline(digest.clock, digest.model.card.limit, bins, LANES, events, numbered)
        title = "The score and its limit" if is_joined else digest.names[owner]
        height = charts.SCORE_HEIGHT + charts.LANE_HEIGHT * len(line.bars()) + 0.75
        draw = partial(charts.draw_timeline, line=line)
        pictures.append(Picture(title, "" if pictures else _CAPTION, draw, height, titled=not is_joined))
    return pictures


def event_picture(digest: Digest, index: int) -> list[Picture]:
    incident = Incident(digest, index)
    if not incident.traced or not incident.traced.causes:
        return []
    title = f"Event {incident.number}: {incident.title}"
    return [_traces_picture(digest, title, incident.traced.causes, digest.spans[[index]], digest.spans[[index]])]


def signal_pictures(digest: Digest, result: Judged, cause: int) -> list[Picture]:
    """One cause through all the logs. Dated logs share a picture."""
    is_joined = digest.clock.kind == "dates" or len(digest.logs) == 1
    binners, events = defaultdict[int, Binner](lambda: Binner(4, _SIGNAL_BINS)), digest.events
    for owner, run in enumerate(result.runs if is_joined else result.runs[:MOST_TIMELINES]):
        table, values = run.table, traced_values(result.values_of(run)[:, :, [cause]])
        places = seconds_of(table.frame[table.time]) if table.time else run.first_row + np.arange(float(len(values)))
        binners[0 if is_joined else owner].add(places[np.isfinite(places)], values[np.isfinite(places)])
    is_its = digest.incidents & ((events["blame"] == cause) | (events["also"] == cause).any(axis=1))
    pictures = []
    for owner, binner in binners.items():
        bins, own = binner.bins(), is_joined | (digest.owners == owner)
        if len(bins.first):
            title = "Actual against expected" if is_joined else digest.names[owner]
            picture = _traces_picture(digest, title, {cause: bins}, digest.spans[own & is_its], digest.spans[own])
            pictures.append(replace(picture, height=picture.height + 1))
    return pictures


def _traces_picture(digest: Digest, title: str, shown: Mapping[int, Bins], events: Floats, unsound: Floats) -> Picture:
    """The `events` are shaded, and the `unsound` spans say nothing of the healthy band."""
    from faultbound.charts.signals import Trace, draw_traces

    model, traces = digest.model, []
    causes, signals, plant = list(model.causes.items()), model.card.job.log.signals, model.card.job.plant
    for cause, traced in shown.items():
        (name, unit), bins, lasting = causes[cause], with_band(traced, unsound), digest.lasting(cause, traced)
        if cause < len(signals):
            unit = f"{unit} per row".strip() if signals[cause].kind == "counter" else unit
            traces.append(Trace(name, unit, bins, None, signals[cause].codes, turn_of(signals[cause]), lasting))
        else:
            parameter = plant.parameters.get(list(model.method.suspects)[cause - len(signals)]) if plant else None
            traces.append(Trace(name, unit, bins, parameter.margin if parameter else None))
    draw = partial(draw_traces, traces=traces, clock=digest.clock, events=events)
    height = 2.8 if any(trace.shows_gap for trace in traces) else 1.9
    return Picture(title, "", draw, height, (0.7, 0.42, 0.25, 0.4), titled=False)


def trend_picture(digest: Digest, trend: Trend) -> list[Picture]:
    from faultbound.charts import timeline as charts

    if trend.levels.is_empty():
        return []
    levels, crossing = np.column_stack([seconds_of(trend.levels["time"]), trend.levels["score"]]), None
    if trend.declining:
        crossing = seconds_of(pl.Series([trend.earliest, trend.crossing, trend.latest]))
    limit = digest.model.card.limit
    draw = partial(charts.draw_trend, clock=digest.clock, limit=limit, levels=levels, crossing=crossing)
    return [Picture("The trend of the score", _TREND_CAPTION, draw, 2.2, titled=False)]
