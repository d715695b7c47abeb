"""What `detect` and `evaluate` return: their data, with reports and plots."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import PrivateAttr

from faultbound.base.errors import InputError
from faultbound.base.outputs import PathLike
from faultbound.base.schemas import checked
from faultbound.charts.blocks import Facts, Page
from faultbound.evaluation.judged import Judged
from faultbound.evaluation.measures import Measures, evaluate
from faultbound.preprocess.labels import Labels
from faultbound.report.html import fragment, plot_page, write_page


class Result(Judged):
    """Arrays with one entry for each input row, in the input's order, and the same as frames."""

    @checked
    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML page on what happened, which needs no network."""
        from faultbound.report.detection_page import result_page

        return write_page(result_page(self), path, [run.table.source for run in self.runs], force)

    def plot(self, event: int | None = None, *, signal: str | None = None, figure: Any = None) -> Any:
        """A Matplotlib figure of the timeline, of the blamed signals in one event, or of one signal throughout.

        Args:
            event: A row of `events`, from 0.
            signal: A signal or parameter, to show against its expected value and its healthy band.
            figure: An empty figure to draw in, such as one of pyplot's.
        """
        from faultbound.charts.figures import figure_of
        from faultbound.report.detection_page import result_pictures

        return figure_of(result_pictures(self, event, signal), figure)

    def _repr_html_(self) -> str:
        from faultbound.report.detection_page import result_face

        return fragment(result_face(self))


@dataclass(frozen=True)
class _Evidence:
    """What the figures came from, for their pictures. Evaluations with the same figures are equal."""

    result: Result | None = field(default=None, compare=False)
    labels: Labels | None = field(default=None, compare=False)


class Evaluation(Measures):
    __doc__ = Measures.__doc__

    _evidence: _Evidence = PrivateAttr(default_factory=_Evidence)

    @classmethod
    def of(cls, result: Result, labels: Labels | None) -> Self:
        evaluation = cls(**dict(evaluate(result, labels)))
        evaluation._evidence = _Evidence(result, labels)
        return evaluation

    @property
    def notes(self) -> list[str]:
        """What was found in reading the logs."""
        return list(self._evidence.result.notes) if self._evidence.result else []

    def report(self, path: PathLike, *, force: bool = False) -> Path:
        """Write one HTML page with the figures, the timeline against the labels, and the errors."""
        runs = self._evidence.result.runs if self._evidence.result else []
        return write_page(self._page(), path, [run.table.source for run in runs], force)

    def plot(self, *, figure: Any = None) -> Any:
        """The pictures of `report` that show these logs, as a Matplotlib figure."""
        page = self._page()
        return plot_page(page._replace(sections=page.sections[:-1]), figure)

    def _page(self) -> Page:
        from faultbound.report.evaluation_page import evaluation_page

        if self._evidence.result is None:
            raise InputError("This evaluation was rebuilt from its figures, and has no rows to draw. Evaluate again.")
        return evaluation_page(self, self._evidence.result, self._evidence.labels)

    def _repr_html_(self) -> str:
        return fragment(Page("Rates have 95% intervals", "Evaluation", [Facts(list(self.facts().items()))]))
