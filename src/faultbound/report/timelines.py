"""The pictures of a log: its timeline, each event's signals, and the trend. Matplotlib loads only with them."""

from functools import partial

import numpy as np
import polars as pl

from faultbound.charts.blocks import Picture
from faultbound.io.stamps import seconds_of
from faultbound.report.digest import LANES, Digest
from faultbound.report.incidents import Incident
from faultbound.report.traces import MOST_TRACED
from faultbound.trend.outlook import Trend

_CAPTION = (
    "A row is in alarm when its score is over the limit. Where many rows share a place, the line is their mean and "
    "the band runs from the lowest to the highest. The bars mark the rows that were not ok: the more, the higher. "
    "The most serious events are shaded and numbered."
)
_TREND_CAPTION = "The median score of each stretch of rows since the last sudden fall. Later stretches are shorter."


def timelines(digest: Digest) -> list[Picture]:
    from faultbound.charts import timeline as charts

    pictures: list[Picture] = []
    is_joined = digest.clock.kind == "dates" or len(digest.logs) == 1
    for owner, log in enumerate(digest.logs[:1] if is_joined else digest.logs):
        if log.binner is None or not len((bins := log.binner.bins()).first):
            continue
        own = is_joined | (digest.owners == owner)
        numbered = {index + 1: digest.spans[index] for index in digest.ranked(MOST_TRACED) if own[index]}
        line = charts.Timeline(digest.clock, digest.model.card.limit, bins, LANES, digest.spans[own], numbered)
        title = "The score and its limit" if is_joined else digest.names[owner]
        height = charts.SCORE_HEIGHT + charts.LANE_HEIGHT * len(line.bars()) + 0.75
        draw = partial(charts.draw_timeline, line=line)
        pictures.append(Picture(title, "" if pictures else _CAPTION, draw, height, titled=not is_joined))
    return pictures


def event_picture(digest: Digest, index: int) -> list[Picture]:
    from faultbound.charts import timeline as charts

    model, incident = digest.model, Incident(digest, index)
    if not incident.traced or not incident.traced.causes:
        return []
    causes, signals, plant = list(model.causes.items()), model.card.job.log.signals, model.card.job.plant
    traces = []
    for cause, bins in incident.traced.causes.items():
        name, unit = causes[cause]
        if cause < len(signals):
            unit = f"{unit} per row".strip() if signals[cause].kind == "counter" else unit
            traces.append(charts.Trace(name, unit, bins, codes=signals[cause].codes))
        else:
            parameter = plant.parameters.get(list(model.method.suspects)[cause - len(signals)]) if plant else None
            traces.append(charts.Trace(name, unit, bins, parameter.margin if parameter else None))
    (start, end), height = digest.spans[index], 2.5 if any(trace.is_close for trace in traces) else 1.9
    draw = partial(charts.draw_traces, traces=traces, clock=digest.clock, start=start, end=end)
    return [
        Picture(f"Event {incident.number}: {incident.title}", "", draw, height, (0.7, 0.42, 0.25, 0.4), titled=False)
    ]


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
