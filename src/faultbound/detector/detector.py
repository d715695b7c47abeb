"""`Detector`, the public face of a fitted model."""

from collections.abc import Mapping
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np
import polars as pl

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.schemas import Names, checked
from faultbound.base.threads import side_by_side
from faultbound.calibration.delays import Delays
from faultbound.calibration.healthy import Calibrated
from faultbound.calibration.promise import Promise, Target, parse_target
from faultbound.calibration.validation import Validation
from faultbound.detector.learn import Change, learned, schema_after
from faultbound.detector.monitor import Monitor
from faultbound.detector.result import Evaluation, Result
from faultbound.evaluation.sensitivity import sensitivity_frame, sensitivity_of
from faultbound.io.period_lists import Periods
from faultbound.io.sources import Data, is_pandas, open_tables, runs_in
from faultbound.io.table import Reading, Table, match_names
from faultbound.preprocess.history import assemble
from faultbound.preprocess.labels import HEALTHY_WORDS, find_labels
from faultbound.preprocess.periods import Selection, labelled, open_history
from faultbound.report.html import fragment, plot_page, write_page
from faultbound.runtime.bookmark import judge_onward
from faultbound.runtime.run import judge_table
from faultbound.storage.model import Job, Model, model_of
from faultbound.storage.model_file import read_model, write_model


@runtime_checkable
class HasFront(Protocol):
    """A method that fits several detectors at once, and can pick among them again without training."""

    def front(self, parameters: Any, target: Target, delays: Delays) -> Any: ...
    def choice(self, wishes: Mapping[str, Any]) -> dict[str, Any]: ...
    def pick(self, parameters: Any, target: Target, delays: Delays) -> Calibrated: ...
    def findings(self, parameters: Any, limit: float) -> list[str]: ...


def _with_front(job: Job) -> HasFront:
    if not isinstance(method := job.make_method(), HasFront):
        raise InputError(
            f"This model's method, {job.method!r}, has no front to pick from. Fit a labelled log with "
            "method='pareto' (--method pareto)."
        )
    return method


class Detector:
    """Made by `fit` or `load`. It never changes, so threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def limit(self) -> float:
        return self.model.card.limit

    @property
    def signals(self) -> list[str]:
        return [signal.name for signal in self.model.card.job.log.logged]

    @property
    def promise(self) -> Promise:
        """The rate that was asked for, what the limit rests on, and the back-test."""
        return self.model.card.promise

    @property
    def validation(self) -> Validation | None:
        """For a labelled fit: the held-out confusion matrix, and the curve of false alarms against misses."""
        return self.model.card.validation

    @property
    def notes(self) -> tuple[str, ...]:
        """What the fit cleaned, left out and found."""
        return self.model.card.notes

    @checked
    def detect(
        self,
        data: Data,
        *,
        state: PathLike | None = None,
        exclude: Periods = None,
        between: Periods = None,
        **options: Any,
    ) -> Result:
        """Judge a log, or a list of logs that each start afresh. The other arguments are as in `fit` and `read`.

        With a `state` file, each log carries on from the last, open events included. Rows that it is past are left out.
        """
        return self._judged(data, self._opened(data, options), Selection(exclude, between), state)

    def _opened(self, data: Data, options: Mapping[str, Any]) -> list[Table]:
        return open_tables(data, self.reading().updated(**options), self.model.card.job.log.names)

    def _judged(self, data: Data, tables: list[Table], selection: Selection, state: PathLike | None = None) -> Result:
        kept, logs, index = [selection.to_judge(table) for table in tables], runs_in(data), None
        notes = selection.notes()
        tables = [table.where(pl.Series(rows)).noting(*notes) for table, rows in zip(tables, kept, strict=True)]
        if state is None:
            runs = side_by_side(partial(judge_table, self.model), tables, "Detecting")
        else:
            runs, unseen = judge_onward(self.model, tables, state)
            for rows, new in zip(kept, unseen, strict=True):
                rows[np.flatnonzero(rows)] = new
        if all(map(is_pandas, logs)):
            index = logs[0].index.append([log.index for log in logs[1:]])[np.concatenate(kept)]
        return Result(self.model, runs, index)

    def reading(self, time: str | None = None) -> Reading:
        """How later logs are read: as the history was."""
        reading = self.model.card.job.log.reading
        return reading.model_copy(update={"time": time}) if time else reading

    @checked
    def evaluate(
        self,
        data: Data,
        *,
        label: Periods = None,
        healthy: object = None,
        exclude: Periods = None,
        between: Periods = None,
        **options: Any,
    ) -> Evaluation:
        """Measure false alarms and misses. With no `label`, nor the fit's own label column, the log is healthy."""
        fitted, is_named = self.model.card.job.labels, isinstance(label, str)
        opened, column = labelled(self._opened(data, options | {"label": label if is_named else None}), label, healthy)
        if column is not None and not (is_named and column == label) and healthy is None:
            healthy = HEALTHY_WORDS  # a list of periods does not use the words of the fit's label column
        result, label = self._judged(data, opened, Selection(exclude, between)), column
        tables = [self.model.card.job.log.named(run.table) for run in result.runs]
        if fitted and label is None:
            label = match_names([fitted.column], tables[0].frame.columns)[fitted.column]
        if fitted and healthy is None and label and match_names([fitted.column], [label])[fitted.column]:
            healthy = fitted.healthy
        if label is not None and match_names([label], self.signals)[label]:
            raise InputError(
                f"The detector watches the label {label!r} as a signal, so its figures would flatter it. "
                f"Fit it again with ignore={label!r} (--ignore)."
            )
        known = fitted.faults if fitted else ()
        return Evaluation.of(result, None if label is None else find_labels(tables, label, healthy, known))

    @checked
    def sensitivity(self, data: Data = None, **options: Any) -> pl.DataFrame:
        """For each sensor, actuator and parameter: the `smallest` sudden, lasting fault that would open an event
        (infinite if none would), and what it is `confused_with`. Healthy `data` gives the operating points."""
        schema = self.model.card.job.log
        tables = [] if data is None else self._opened(data, options)
        history, _ = assemble(schema, tables, None)
        if tables and not history.stretches:
            raise InputError(f"{tables[0].source} has no rows in which the plant runs.")
        return sensitivity_frame(self.model, sensitivity_of(self.model, history))

    @cached_property
    def front(self) -> Any:
        """For `method="pareto"`: the members on training and validation rows, and their coefficients."""
        card = self.model.card
        return _with_front(card.job).front(self.model.parameters, card.promise.target, card.delays)

    def pick(
        self,
        by: str | None = None,
        *,
        cost_ratio: float | None = None,
        far: float | str | None = None,
        region: tuple[float | str, float | str] | None = None,
        member: int | None = None,
    ) -> "Detector":
        """For `method="pareto"`: another detector from the same front, with its own limit and promise.

        Args:
            by: "f1", "cost", or "far" for the fewest misses under the ceiling. By default it is "cost" if
                `cost_ratio` is given, else "far" if `far` is, else "f1".
            cost_ratio: How many false alarms one missed row is worth.
            far: A new ceiling on false alarms. Without it the present one stays.
            region: The largest shares of false alarms and of misses that are of interest.
            member: Take this member, numbered from 1, whatever the rule would pick.
        """
        card, target, method = self.model.card, self.promise.target, _with_front(self.model.card.job)
        wishes = {"pick": by, "cost_ratio": cost_ratio, "region": region, "member": member}
        given = {name: wish for name, wish in wishes.items() if wish is not None}
        if far is not None:
            target = parse_target(far, target.confidence, card.job.log.period, card.delays)
            given = given if "cost_ratio" in given else {"pick": "far"} | given
        job = card.job.model_copy(update={"options": card.job.options | method.choice(given), "far": target.far})
        found = _with_front(job).pick(self.model.parameters, target, card.delays)
        earlier = method.findings(self.model.parameters, card.limit)
        notes = [*(note for note in card.notes if note not in earlier), *method.findings(found.parameters, found.limit)]
        return Detector(model_of(job, card.delays, found, notes))

    @checked
    def learn(
        self,
        data: Data = None,
        *,
        exclude: Periods = None,
        between: Periods = None,
        change: Change = "auto",
        drop: Names = (),
        rename: Mapping[str, str] | None = None,
        **options: Any,
    ) -> "Detector":
        """A new detector that also knows these healthy rows. Its `notes` say what has changed.

        Args:
            change: "mode" keeps the old levels beside the new ones, and "recalibration" replaces them, as an overhaul
                does too. "auto" tells which it is.
            drop: Tags to retire.
            rename: Each old name of a tag with its new one, which `data` has.
            **options: Those of `read`. `exclude` and `between` are as in `fit`.
        """
        schema, places = schema_after(self.model, [drop] if isinstance(drop, str) else drop, rename or {})
        reading = self.reading().updated(**options)
        tables, _ = open_history(data, reading, schema.names, None, None, exclude, between)
        return Detector(learned(self.model, schema, places, tables, change))

    def monitor(self) -> Monitor:
        return Monitor(self.model)

    @checked
    def save(self, path: PathLike) -> None:
        write_model(self.model, path)

    def info(self, notes: bool = True) -> str:
        """What the detector watches, what it promises, and what its fit found."""
        lines = [f"{name:<8} {fact}" for name, fact in self.model.facts().items()]
        return "\n".join([*lines, *self.model.claims(), *(self.notes if notes else ())])

    @checked
    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML page on the fit, with the pictures that the method calls for."""
        from faultbound.report.fit_page import fit_page

        return write_page(fit_page(self.model), path, force=force)

    def plot(self, *, figure: Any = None) -> Any:
        """The pictures of `report` as a Matplotlib figure: a new one, or the empty `figure` that is given."""
        from faultbound.report.fit_page import fit_page

        return plot_page(fit_page(self.model), figure)

    def _repr_html_(self) -> str:
        from faultbound.report.fit_page import detector_face

        return fragment(detector_face(self.model))

    def __repr__(self) -> str:
        job, asked = self.model.card.job, self.promise.target.asked
        return f"<Detector: {job.method} from {job.source}, {len(self.signals)} signals, far {asked}>"


@checked
def load(path: PathLike) -> Detector:
    """Read a model file. No code in it is ever run."""
    return Detector(read_model(path))
