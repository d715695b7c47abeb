"""Measure a detector on logs whose truth is known."""

from typing import Any

import numpy as np

from faultbound.base.arrays import Flags, Ints
from faultbound.base.durations import spoken
from faultbound.base.errors import InputError
from faultbound.base.schemas import Strict
from faultbound.calibration.confusion import Confusion, Figures, confusion_of, figures_table
from faultbound.calibration.limit import rate_of
from faultbound.calibration.promise import Rate
from faultbound.evaluation.judged import Judged
from faultbound.numerics.spans import spans_of
from faultbound.preprocess.labels import HEALTHY, Labels
from faultbound.runtime.events import alarms_among
from faultbound.runtime.verdicts import ALARM, FAULT, JUDGED, STATUS
from faultbound.scoring.method import Method

CONFIDENCE = 0.95


class BatchMeasures(Strict):
    """A batch is `faulty` if any of its rows is. Those in alarm are `found`, or else `false`."""

    healthy: int
    faulty: int
    found: int
    false: int

    def __str__(self) -> str:
        found = f"found {self.found:,} of {self.faulty:,} faulty, and " * bool(self.faulty)
        return f"{found}{self.false:,} of {self.healthy:,} healthy ones in alarm"


class Measures(Strict):
    """Rates come with 95% intervals that allow for neighbouring rows being alike.

    False alarms are counted over the healthy rows that were judged. A faulty row that could not be judged counts
    as missed. An incident is a run of faulty rows; it is found if any is in alarm, after `delay` rows on average.
    A false event is one with no faulty row. A figure is None where the log cannot give it.

    `precision`, `recall`, `f1` and `mcc` are for faulty against healthy. `confusion`, `accuracy`, `classes` and
    `class_mcc` also ask for the right name, if the detector has learned any of the log's faults.
    """

    rows: int
    healthy_rows: int
    faulty_rows: int
    unjudged_rows: int
    unlabelled_rows: int
    false_alarm_rate: Rate | None
    missed_rate: Rate | None
    precision: float | None
    recall: float | None
    f1: float | None
    mcc: float | None
    incidents: int
    incidents_found: int
    delay_rows: float | None
    delay_seconds: float | None
    events: int
    false_events: int
    accuracy: float | None
    class_mcc: float | None
    classes: tuple[Figures, ...]
    confusion: Confusion | None
    batches: BatchMeasures | None = None

    def facts(self) -> dict[str, str]:
        """The figures in words."""
        unlabelled = f", {self.unlabelled_rows:,} without a label" if self.unlabelled_rows else ""
        lines = {"Rows": f"{self.rows:,} ({self.faulty_rows:,} faulty, {self.unjudged_rows:,} not judged{unlabelled})"}
        if self.false_alarm_rate:
            lines["False alarms"] = f"{self.false_alarm_rate} of {self.healthy_rows:,} healthy rows"
        if self.missed_rate:
            lines["Missed"] = f"{self.missed_rate} of {self.faulty_rows:,} faulty rows"
            figures = {"Precision": self.precision, "Recall": self.recall, "F1": self.f1, "MCC": self.mcc}
            lines |= {name: f"{figure:.3f}" for name, figure in figures.items() if figure is not None}
            lines["Incidents found"] = f"{self.incidents_found} of {self.incidents}"
        if self.delay_rows is not None:
            in_time = f" ({spoken(self.delay_seconds)})" if self.delay_seconds else ""
            lines["Mean delay"] = f"{self.delay_rows:.1f} rows{in_time}"
        lines["Events"] = f"{self.events}, of which {self.false_events} false"
        if self.batches:
            lines["Batches"] = str(self.batches)
        if self.confusion and len(self.confusion.classes) > 2:
            mcc = "" if self.class_mcc is None else f" (MCC {self.class_mcc:.3f})"
            lines["Rightly named"] = f"{self.accuracy:.3f} of all rows{mcc}"
        return lines

    def __str__(self) -> str:
        summary = "\n".join(f"{name:<16} {text}" for name, text in self.facts().items())
        return f"{summary}\n\n{figures_table(self.classes)}\n\n{self.confusion}" if self.faulty_rows else summary


def evaluate(result: Judged, labels: Labels | None) -> Measures:
    """Without labels, every row is healthy."""
    statuses, names, classes, delays, false_events = [], [], [], [], 0
    for run in result.runs:
        order = run.order
        table = result.model.card.job.log.named(run.table)
        statuses.append(run.verdicts[order, STATUS])
        names.append(run.verdicts[order, FAULT].astype(np.int64))
        classes.append(labels.codes(table)[order] if labels else np.full(len(order), HEALTHY))
        faulty, alarm = classes[-1] > HEALTHY, statuses[-1] == ALARM
        incidents = (alarm[start:stop] for start, stop in spans_of(faulty))
        delays += [float(np.argmax(alarms)) if alarms.any() else np.nan for alarms in incidents]
        false_events += sum(not faulty[event["first"] : event["last"] + 1].any() for event in alarms_among(run.events))
    status, truth = np.concatenate(statuses), np.concatenate(classes)
    if labels and (truth < HEALTHY).any() and not (truth == HEALTHY).any():
        raise InputError(
            f"No row is labelled healthy in {labels.column!r}, and {np.sum(truth < HEALTHY):,} have no label. "
            "If the empty cells are healthy, say so with healthy='' (--healthy '')."
        )
    alarm, judged, faulty = status == ALARM, np.isin(status, JUDGED), truth > HEALTHY
    healthy = judged & (truth == HEALTHY)
    found = [delay for delay in delays if not np.isnan(delay)]
    delay, period = float(np.mean(found)) if found else None, result.model.card.job.log.period
    confusion = detection = None
    figures: tuple[Figures, ...] = ()
    if labels and faulty.any():
        rows = healthy | faulty
        called = alarm[rows], np.concatenate(names)[rows]
        confusion, figures = _by_class(result.model.method, labels.faults, truth[rows], *called)
        detection = confusion.detection
    return Measures(
        rows=len(status),
        healthy_rows=int(healthy.sum()),
        faulty_rows=int(faulty.sum()),
        unlabelled_rows=int(np.sum(truth < HEALTHY)),
        unjudged_rows=int((~judged).sum()),
        false_alarm_rate=rate_of(alarm[healthy], CONFIDENCE) if healthy.any() else None,
        missed_rate=rate_of(~alarm[faulty], CONFIDENCE) if faulty.any() else None,
        precision=detection.figures[1].precision if detection else None,
        recall=detection.figures[1].recall if detection else None,
        f1=detection.figures[1].f1 if detection else None,
        mcc=detection.mcc if detection else None,
        incidents=len(delays),
        incidents_found=len(found),
        delay_rows=delay,
        delay_seconds=None if delay is None or period is None else delay * period,
        events=sum(len(alarms_among(run.events)) for run in result.runs),
        false_events=false_events,
        accuracy=confusion.accuracy if confusion else None,
        class_mcc=confusion.mcc if confusion else None,
        classes=figures,
        confusion=confusion,
        batches=_by_batch(result, labels) if result.model.card.job.log.batch else None,
    )


def _by_batch(result: Judged, labels: Labels | None) -> BatchMeasures:
    tables = (result.model.card.job.log.named(run.table) for run in result.runs)
    batches = result.by_batch([labels.codes(table) > HEALTHY for table in tables] if labels else None).found
    faulty = [batch.has_failed for batch in batches if batch.is_faulty]
    healthy = [batch.has_failed for batch in batches if not batch.is_faulty and batch.status != "cannot-judge"]
    return BatchMeasures(healthy=len(healthy), faulty=len(faulty), found=sum(faulty), false=sum(healthy))


def _by_class(
    method: Method[Any], faults: tuple[str, ...], truth: Ints, alarm: Flags, fault: Ints
) -> tuple[Confusion, tuple[Figures, ...]]:
    learned = method.setting.faults
    if len(faults) == 1 and len(learned) <= 1:  # yes or no: any alarm means the one fault
        confusion = confusion_of(truth, faults, alarm, np.zeros_like(fault), faults)
    else:
        confusion = confusion_of(truth, faults, alarm, fault, method.faults)
        if not {name.lower() for name in faults} & {name.lower() for name in learned}:
            # It cannot name these faults, but how much of each it found is still worth knowing.
            unnamed = {"precision": None, "recall": None, "f1": None}
            healthy, *others = confusion.figures
            return confusion.detection, (healthy, *(one.model_copy(update=unnamed) for one in others if one.rows))
    return confusion, confusion.figures
