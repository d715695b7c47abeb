"""`compare`: the methods side by side on the user's data."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from faultbound.base.errors import InputError, suggestion
from faultbound.base.outputs import PathLike
from faultbound.base.progress import track
from faultbound.base.schemas import Names, checked, validated
from faultbound.calibration.delays import Delays
from faultbound.calibration.promise import parse_target
from faultbound.comparison.exam import Exam, measure, timed
from faultbound.comparison.held_out import Log, biased_logs, faulty_plants, healthy_plants, log_of, split
from faultbound.detector.detector import Detector
from faultbound.detector.fit import checked_plant, fit
from faultbound.detector.plant import Plant
from faultbound.evaluation.scoreboard import Entry, Scoreboard
from faultbound.io.period_lists import Periods
from faultbound.io.sources import Data, is_pandas, open_tables, runs_in
from faultbound.io.table import Reading, match_names
from faultbound.methods.registry import METHODS, Way, method_class
from faultbound.plant.history import declared_by
from faultbound.preprocess.conditions import Roles
from faultbound.preprocess.labels import HEALTHY, find_labels
from faultbound.preprocess.periods import labelled, within
from faultbound.preprocess.prepare import prepare
from faultbound.preprocess.schema import Schema, Signal
from faultbound.report.html import fragment, write_page

# These load before any clock starts, or the first method to need one would pay for it.
_LIBRARIES = ("scipy.optimize", "scipy.signal", "sklearn.ensemble")
_SIMULATED_ROWS = 100, 1_000_000


class Comparison(Scoreboard):
    """What `compare` returns."""

    @property
    def detectors(self) -> dict[tuple[str, str], Detector]:
        """By (way, method)."""
        return {key: Detector(model) for key, model in self.models.items()}

    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML page with the table, false alarms against misses, and each method's picture."""
        from faultbound.report.comparison_page import comparison_page

        return write_page(comparison_page(self), path, force=force)

    def plot(self, *, figure: Any = None) -> Any:
        """False alarms against misses, and the costs, as a Matplotlib figure."""
        from faultbound.charts.figures import figure_of
        from faultbound.report.comparison_page import comparison_pictures

        return figure_of(comparison_pictures(self), figure)

    def _repr_html_(self) -> str:
        from faultbound.report.comparison_page import comparison_face

        return fragment(comparison_face(self))


@checked
def compare(
    data: Data = None,
    *,
    plant: Plant | PathLike | None = None,
    label: Periods = None,
    healthy: object = None,
    exclude: Periods = None,
    between: Periods = None,
    conditions: Names = (),
    batch: str | None = None,
    methods: Names = (),
    options: Mapping[str, Mapping[str, Any]] | None = None,
    test: Data = None,
    faults: Names = (),
    rows: int = 2000,
    seconds: float = 10.0,
    far: float | str = 0.01,
    confidence: float = 0.9,
    ignore: Names = (),
    running: str | None = None,
    reading: Reading | None = None,
    seed: int = 0,
    **read_options: Any,
) -> Comparison:
    """Fit each method on part of the data, and measure them all on the rest. Arguments not listed are `fit`'s.

    Args:
        methods: Names to compare. By default, all that suit the data.
        options: Options by method, such as {"knn": {"k": 2}}.
        test: Logs to measure on. Without them, the later part of `data` is held out.
        faults: For a plant, the faults to simulate, such as "p2*0.9@300".
        rows: The length of each simulated log.
        seconds: A method that would take longer to judge all the rows is measured on a sample of them.
    """
    equations, faults, ignored = checked_plant(data, plant, label, healthy, seed), _listed(faults), _listed(ignore)
    if faults and not equations:
        raise InputError("faults= (--fault) are simulated from equations, so they need plant= (--plant).")
    if not isinstance(rows, int) or not _SIMULATED_ROWS[0] <= rows <= _SIMULATED_ROWS[1]:
        raise InputError(f"rows must be from {_SIMULATED_ROWS[0]} to {_SIMULATED_ROWS[1]:,}, not {rows!r}.")
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise InputError(f"seconds must be a number above 0, not {seconds!r}.")
    ways: list[Way] = ["plant"] if equations else ["history"] if label is None else ["labelled", "history"]
    chosen = _chosen(ways, _listed(methods), options or {})

    roles = Roles(_listed(conditions), batch)
    if equations and (roles.conditions or batch):
        raise InputError("Equations take no conditions or batches. Declare them as the plant's inputs.")
    reading, columns = (
        (reading or Reading()).updated(**read_options, batch=batch),
        equations.columns if equations else [],
    )
    given, tests = ([] if log is None else open_tables(log, reading.with_label(label), columns) for log in (data, test))
    marked, label = labelled([*given, *tests], label, healthy)
    given, tests = within(marked[: len(given)], exclude, between), marked[len(given) :]
    if equations:
        names = Schema(signals=tuple(Signal(name=name) for name in columns))
        given, tests = ([names.named(table) for table in tables] for tables in (given, tests))
    labels = None if label is None else find_labels([*given, *tests], label, healthy)
    learning, held_out = ([log_of(replace(t, named=True), labels) for t in tables] for tables in (given, tests))
    where = "the test logs"
    if learning and not held_out:
        learning, held_out, where = split(learning)
    tables = [log.table for log in learning]
    schema, history, _ = prepare(
        tables, reading, declared_by(equations, tables) if equations else None, labels, ignored, running, roles
    )
    target = parse_target(far, confidence, schema.period, Delays())

    notes = [f"Asked for {target.asked} false alarms. Fitted on {_size(learning) if learning else 'the equations'}."]
    if equations and not held_out:
        exam = Exam(healthy_plants(equations, rows, seed), worst=True)
        notes.append(f"False alarms: the worst of {len(exam.logs)} simulated healthy plants, {rows:,} rows each.")
    else:
        exam = Exam([log for log in held_out if len(log.classes)], worst=False)
        if not exam.logs:
            raise InputError("The test logs have no rows.")
        notes.append(f"Measured on {_size(held_out)} that no fit saw: {where}.")
    if faults or not any((log.classes > HEALTHY).any() for log in held_out):
        if equations:
            made, kind = faulty_plants(equations, faults, rows, held_out[0].table if held_out else None, seed)
        else:
            made, kind = biased_logs(held_out, schema, history)
        exam.logs.extend(made)
        notes += [f"Missed: the rows of {len(made)} simulated fault(s): {kind}."] if made else []
    del history
    if (roles.conditions or batch) and (plain := [n for way, n in chosen if not method_class(way, n).takes_conditions]):
        notes.append(f"These know no conditions or batches, and watch a condition as a signal: {', '.join(plain)}.")

    shared: dict[str, Any] = {
        "far": far,
        "confidence": confidence,
        "running": running,
        "reading": reading,
        "seed": seed,
    }
    for library in _LIBRARIES:
        import_module(library)
    entries: list[Entry] = []
    detectors: dict[tuple[str, str], Detector] = {}
    for (way, name), own in track(chosen.items(), "Comparing"):
        source: dict[str, Any] = {"plant": equations, "label": label, "healthy": healthy, "ignore": ignored}
        parts = learning
        if equations:  # simulated faults have only the plant's columns
            own_names = {*match_names(equations.columns, schema.header).values()}
            source["ignore"] = [*ignored, *(column for column in schema.header if column not in own_names)]
        if labels and way == "history":
            parts = [part for log in learning for part in log.parts(log.classes == HEALTHY)]
            source = {"ignore": [*ignored, labels.column]}
        if method_class(way, name).takes_conditions:
            source |= {"conditions": roles.conditions, "batch": batch}
        elif batch:
            source["ignore"] = [*source["ignore"], batch]
        try:
            job = partial(fit, [log.table for log in parts] or None, method=name, **source, **shared, **own)
            detectors[way, name], spent = timed(job)
            figures = measure(detectors[way, name], exam, seconds)
            figures["volume"] = figures["volume"] if math.isfinite(figures["volume"] or 0) else None
            entries.append(Entry(method=name, way=way, fit_seconds=spent, **figures))
        except Exception as error:  # one method's trouble must not cost the user the rest of the table
            reason = f"Refused: {error}" if isinstance(error, InputError) else f"Failed: {error!r}"
            entries.append(Entry(method=name, way=way, note=" ".join(reason.split())))
    if len(entries) > 1 and not detectors and len({entry.note for entry in entries}) == 1:
        raise InputError(f"No method could be fitted on {_size(learning)}. {entries[0].note}")
    models = {key: detector.model for key, detector in detectors.items()}
    return Comparison(tuple(entries), tuple(notes), models, data is not None and all(map(is_pandas, runs_in(data))))


def _chosen(
    ways: Sequence[Way], names: Sequence[str], options: Mapping[str, Mapping[str, Any]]
) -> dict[tuple[Way, str], Mapping[str, Any]]:
    """Each method with its options. Where two ways share a name, the options are for the first."""
    first = {name: way for way in reversed(ways) for name in METHODS[way]}
    for name in [*names, *options]:
        if name not in first:
            if any(name in known for known in METHODS.values()):
                method_class(ways[0], name)  # says what that method needs
            raise InputError(f"There is no method {name!r}. {suggestion(str(name), first)}")
    for name, own in options.items():
        validated(method_class(first[name], name).Options, own, f"Method {name!r}", "option")
    pairs = [(way, name) for way in ways for name in names or METHODS[way] if name in METHODS[way]]
    return {(way, name): options.get(name, {}) if first[name] == way else {} for way, name in pairs}


def _listed(names: str | Sequence[str] | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def _size(logs: Sequence[Log]) -> str:
    faulty = sum(int((log.classes > HEALTHY).sum()) for log in logs)
    return f"{sum(len(log.classes) for log in logs):,} rows" + f" ({faulty:,} faulty)" * bool(faulty)
