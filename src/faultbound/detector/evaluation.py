"""Measure a detector on logs whose truth is known."""

import numpy as np

from faultbound.alarms.promise import Rate
from faultbound.alarms.rates import rate_of
from faultbound.alarms.verdicts import ALARM, DEGRADED, OK, STATUS
from faultbound.base.arrays import Flags
from faultbound.base.durations import spoken
from faultbound.base.schemas import Strict
from faultbound.detector.result import Result
from faultbound.logs.labels import HEALTHY, Labels

CONFIDENCE = 0.95


class Evaluation(Strict):
    """Rates come with 95% intervals that allow for neighbouring rows being alike.

    False alarms are counted over the healthy rows that were judged. A faulty row that could not be judged counts
    as missed. An incident is a run of faulty rows; it is found if any is in alarm, after `delay` rows on average.
    A false event is one with no faulty row. A figure is None where the log cannot give it.
    """

    rows: int
    healthy_rows: int
    faulty_rows: int
    unjudged_rows: int
    false_alarm_rate: Rate | None
    missed_rate: Rate | None
    f1: float | None
    incidents: int
    incidents_found: int
    delay_rows: float | None
    delay_seconds: float | None
    events: int
    false_events: int

    def __str__(self) -> str:
        lines = {"Rows": f"{self.rows:,} ({self.faulty_rows:,} faulty, {self.unjudged_rows:,} not judged)"}
        if self.false_alarm_rate:
            lines["False alarms"] = f"{self.false_alarm_rate} of {self.healthy_rows:,} healthy rows"
        if self.missed_rate:
            lines["Missed"] = f"{self.missed_rate} of {self.faulty_rows:,} faulty rows"
            lines["F1"] = f"{self.f1:.3f}"
            lines["Incidents found"] = f"{self.incidents_found} of {self.incidents}"
        if self.delay_rows is not None:
            in_time = f" ({spoken(self.delay_seconds)})" if self.delay_seconds else ""
            lines["Mean delay"] = f"{self.delay_rows:.1f} rows{in_time}"
        lines["Events"] = f"{self.events}, of which {self.false_events} false"
        return "\n".join(f"{name:<16} {text}" for name, text in lines.items())


def evaluate(result: Result, labels: Labels | None) -> Evaluation:
    """Without labels, every row is healthy."""
    statuses, classes, delays, false_events = [], [], [], 0
    for run in result.runs:
        order = run.order
        table = result.model.card.job.log.named(run.table)
        statuses.append(run.verdicts[order, STATUS])
        classes.append(labels.codes(table)[order] if labels else np.full(len(order), HEALTHY))
        faulty, alarm = classes[-1] > HEALTHY, statuses[-1] == ALARM
        delays += [float(np.argmax(alarm[rows])) if alarm[rows].any() else np.nan for rows in _stretches(faulty)]
        false_events += sum(not faulty[event["first"] : event["last"] + 1].any() for event in run.events)
    status, truth = np.concatenate(statuses), np.concatenate(classes)
    alarm, judged, faulty = status == ALARM, np.isin(status, [OK, ALARM, DEGRADED]), truth > HEALTHY
    healthy = judged & (truth == HEALTHY)
    found = [delay for delay in delays if not np.isnan(delay)]
    delay, period = float(np.mean(found)) if found else None, result.model.card.job.log.period
    return Evaluation(
        rows=len(status),
        healthy_rows=int(healthy.sum()),
        faulty_rows=int(faulty.sum()),
        unjudged_rows=int((~judged).sum()),
        false_alarm_rate=rate_of(alarm[healthy], CONFIDENCE) if healthy.any() else None,
        missed_rate=rate_of(~alarm[faulty], CONFIDENCE) if faulty.any() else None,
        f1=2 * alarm[faulty].sum() / (faulty.sum() + alarm[faulty | healthy].sum()) if faulty.any() else None,
        incidents=len(delays),
        incidents_found=len(found),
        delay_rows=delay,
        delay_seconds=None if delay is None or period is None else delay * period,
        events=sum(len(run.events) for run in result.runs),
        false_events=false_events,
    )


def _stretches(flags: Flags) -> list[slice]:
    edges = np.flatnonzero(np.diff(flags, prepend=False, append=False))
    return [slice(start, stop) for start, stop in edges.reshape(-1, 2)]
