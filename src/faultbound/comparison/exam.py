"""Measure one fitted detector on the logs that it has never seen."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numba.core.event import install_timer

from faultbound.comparison.held_out import Log
from faultbound.detector.detector import Detector
from faultbound.detector.result import Evaluation
from faultbound.preprocess.history import assemble
from faultbound.preprocess.labels import HEALTHY, UNLABELLED

T = TypeVar("T")

# A row is timed on ever longer heads of a log, from this many rows, until one takes this long.
_FEWEST_TIMED, _ENOUGH_SECONDS = 16, 0.1
# A slow method is measured on windows of this many rows. The first few of each only warm it up.
_WINDOW, _WARMING = 40, 4
_VOLUME_ROWS = 2000
_TRUTH = "faultbound truth"


class Exam(NamedTuple):
    """With `worst`, each healthy log is a plant of its own, and the highest of their rates counts."""

    logs: list[Log]
    worst: bool


def timed(work: Callable[[], T]) -> tuple[T, float]:
    """The result, and the seconds that it took apart from compiling, which happens only once."""
    compiling: list[float] = []
    start = time.perf_counter()
    with install_timer("numba:compiler_lock", compiling.append):
        result = work()
    return result, time.perf_counter() - start - sum(compiling)


def measure(detector: Detector, exam: Exam, seconds: float) -> dict[str, Any]:
    """The fields of an `Entry`. A detector that would take over `seconds` sees a sample of the rows."""
    longest, total = max(exam.logs, key=lambda log: len(log.classes)), sum(len(log.classes) for log in exam.logs)
    each, note = _row_seconds(detector, longest), ""
    if each * total > seconds:
        exam = Exam([window for log in exam.logs for window in _windows(log, seconds / (each * total))], False)
        note = f"Slow: measured on {sum(len(log.classes) for log in exam.logs):,} of the {total:,} rows."
    found = _evaluate(detector, exam.logs)
    false_alarms = found.false_alarm_rate
    if exam.worst:
        plants = (_evaluate(detector, [log]).false_alarm_rate for log in exam.logs if np.all(log.classes == HEALTHY))
        false_alarms = max(filter(None, plants), key=lambda rate: rate.value, default=None)
    if found.unjudged_rows > found.rows / 4:
        note = f"{note} It could not judge {found.unjudged_rows / found.rows:.0%} of the rows.".strip()
    model = detector.model
    history, _ = assemble(model.card.job.log, [longest.part(0, _VOLUME_ROWS).table], None)
    return {
        "false_alarm_rate": false_alarms,
        "missed_rate": found.missed_rate,
        "volume": model.method.volume(model.parameters, detector.limit, history),
        "row_seconds": each,
        "note": note,
    }


def _row_seconds(detector: Detector, log: Log) -> float:
    detector.detect(log.part(0, _FEWEST_TIMED // 4).table)
    rows = _FEWEST_TIMED
    while True:
        head = log.part(0, rows)
        _, seconds = timed(lambda head=head: detector.detect(head.table))  # type: ignore[misc]
        if seconds > _ENOUGH_SECONDS or rows >= len(log.classes):
            return seconds / len(head.classes)
        rows *= 4


def _windows(log: Log, share: float) -> list[Log]:
    """Evenly spread over the healthy rows, and over the faulty ones, with at least one on each."""
    windows = []
    for wanted in (log.classes == HEALTHY, log.classes > HEALTHY):
        rows = np.flatnonzero(wanted)
        count = min(max(int(share * len(rows) / _WINDOW), 1), len(rows))
        for start in rows[((np.arange(count) + 0.5) * len(rows) / max(count, 1)).astype(int)].tolist():
            span = slice(max(start - _WARMING, 0), start - _WARMING + _WINDOW)
            window = log.part(span.start, span.stop)
            counted = wanted[span] & (np.arange(len(window.classes)) >= _WARMING)
            windows.append(Log(window.table, np.where(counted, window.classes, UNLABELLED)))
    return windows


def _evaluate(detector: Detector, logs: Sequence[Log]) -> Evaluation:
    words = pl.Series(_TRUTH, [None, "healthy", "faulty"])
    tables = [
        replace(log.table, frame=log.table.frame.with_columns(words.gather(np.sign(log.classes) + 1))) for log in logs
    ]
    return detector.evaluate(tables, label=_TRUTH, healthy="healthy")
