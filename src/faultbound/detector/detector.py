"""`Detector`, the public face of a fitted model."""

from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faultbound.alarms.promise import Promise
from faultbound.alarms.validation import Validation
from faultbound.base.errors import InputError
from faultbound.base.signatures import checked
from faultbound.base.writing import PathLike
from faultbound.detector.evaluation import Evaluation, evaluate
from faultbound.detector.model import Model, read_model, write_model
from faultbound.detector.monitor import Monitor
from faultbound.detector.result import Result, judge_table
from faultbound.logs.labels import find_labels
from faultbound.logs.sources import Data, is_pandas, open_tables, runs_in
from faultbound.logs.table import Reading, match_names
from faultbound.report.pages import fragment, plot_page, write_page

if TYPE_CHECKING:
    from faultbound.detector.front import Front


class Detector:
    """Made by `fit` or `load`. It never changes, so threads may share it."""

    def __init__(self, model: Model) -> None:
        self.model = model

    @property
    def limit(self) -> float:
        return self.model.card.limit

    @property
    def signals(self) -> list[str]:
        return [signal.name for signal in self.model.card.job.log.signals]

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
    def detect(self, data: Data, *, time: str | None = None) -> Result:
        """Judge a log, or a list of logs that each start afresh. `time` names a time column that is not found."""
        schema, runs = self.model.card.job.log, runs_in(data)
        tables = open_tables(data, self.reading(time), schema.names)
        index = None
        if all(map(is_pandas, runs)):
            index = runs[0].index.append([run.index for run in runs[1:]])
        return Result(self.model, [judge_table(self.model, table) for table in tables], index)

    def reading(self, time: str | None = None) -> Reading:
        """How later logs are read: as the history was."""
        reading = self.model.card.job.log.reading
        return reading.model_copy(update={"time": time}) if time else reading

    @checked
    def evaluate(
        self, data: Data, *, label: str | None = None, healthy: object = None, time: str | None = None
    ) -> Evaluation:
        """Measure false alarms and misses. With no `label`, nor the fit's own label column, the log is healthy."""
        result, fitted = self.detect(data, time=time), self.model.card.job.labels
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
        return evaluate(result, None if label is None else find_labels(tables, label, healthy, known))

    @cached_property
    def front(self) -> "Front":
        """For `method="pareto"`: the members on training and validation rows, and their coefficients."""
        from faultbound.detector.front import front_of

        return front_of(self.model)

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
        from faultbound.detector.picking import pick_again

        return Detector(pick_again(self.model, far, pick=by, cost_ratio=cost_ratio, region=region, member=member))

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
    def report(self, path: PathLike) -> Path:
        """Write one HTML page on the fit, with the pictures that the method calls for."""
        from faultbound.detector.reporting.fitted import fit_page

        return write_page(fit_page(self.model), path)

    def plot(self, *, figure: Any = None) -> Any:
        """The pictures of `report` as a Matplotlib figure: a new one, or the empty `figure` that is given."""
        from faultbound.detector.reporting.fitted import fit_page

        return plot_page(fit_page(self.model), figure)

    def _repr_html_(self) -> str:
        from faultbound.detector.reporting.fitted import detector_face

        return fragment(detector_face(self.model))

    def __repr__(self) -> str:
        job, asked = self.model.card.job, self.promise.target.asked
        return f"<Detector: {job.method} from {job.source}, {len(self.signals)} signals, far {asked}>"


@checked
def load(path: PathLike) -> Detector:
    """Read a model file. No code in it is ever run."""
    return Detector(read_model(path))
