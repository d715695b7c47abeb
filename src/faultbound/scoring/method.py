"""What a fitted method must provide. Statuses, events, saving and live use are done for it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from faultbound.base.arrays import Flags, Floats, Records
from faultbound.base.schemas import Strict
from faultbound.charts.blocks import Block
from faultbound.plant.definition import Definition
from faultbound.preprocess.history import History
from faultbound.preprocess.schema import Signal

# A method's word on a step. With JUDGED, the pipeline compares the score with the limit.
JUDGED, WARMING_UP, NO_DATA, CANNOT_JUDGE = range(4)

# `fault` indexes `Method.faults` and `seen_by` indexes `Method.views`. Both stay -1 unless a method sets them.
# `flags` joins the step's `Scores.flags`, which are read only if it is not 0. An alarm that is `urgent` opens an event
# without the on-delay.
MARK = np.dtype([("score", "f8"), *[(name, "i8") for name in ("status", "fault", "seen_by", "flags", "urgent")]])
# What a method that watches each cause by itself can say of it. Only then can its events overlap.
IN_ALARM, ADRIFT = 1, 2


class Scores(NamedTuple):
    """Where a kernel writes, with one row for each step. The causes are the signals, then `Method.suspects`."""

    marks: Records  # (steps,) of MARK. A higher score is worse.
    weights: Floats  # (steps, causes) each cause's part of the blame; needed only in alarm or adrift
    expected: Floats  # (steps, causes) the healthy value in the log's units, or NaN; at least above the limit
    extras: Floats  # (steps, details + 3 suspects) the `details`, each suspect's estimate, its lowest, its highest
    flags: NDArray[np.int8]  # (steps, causes) IN_ALARM, ADRIFT or 0
    bands: NDArray[np.float32]  # (steps, causes) how far from the expected value one reading may lie, or NaN


class Sensitivity(NamedTuple):
    """For each cause, in its own units: the smallest sudden and lasting change that opens an event."""

    smallest: Floats  # (causes,) infinite where none would, and NaN for what is never at fault
    scales: Floats  # (causes,) a usual size, such as a signal's deviation, against which the worst are picked
    confused: Flags  # (causes, causes) the other causes that explain each row's fault about as well


@dataclass(frozen=True)
class Setting:
    """What is known of the job, at fit and after loading alike. `far` is a share of rows."""

    signals: tuple[Signal, ...]  # for a plant: its inputs, then its outputs, then any others
    plant: Definition | None
    faults: tuple[str, ...]  # label k + 1 is faults[k]
    period: float | None
    far: float
    confidence: float
    seed: int


P = TypeVar("P", bound=tuple[Any, ...])


class Method(Generic[P]):
    """One revision of one way to score steps. `calibration.learner.Learner` adds its training.

    All that it learns is in its parameters: a NamedTuple of numbers, arrays and further NamedTuples. They are
    saved without pickle. An array's annotation gives its shape, as in `Annotated[Floats, "signals modes"]`,
    and an array of indices adds their bound, as in `Annotated[Ints, "nodes", "<nodes"]`. Loading checks both,
    because kernels do not (see `base.records`).

    `score(parameters, state, workspace, steps, scores, limit, count)` is one function, usually a kernel, that
    scores the first `count` rows of `steps`. Missing cells are NaN. It must give the same results however the
    rows are cut into blocks. `limit` is infinite while none is known.
    """

    # A model's file names both. Any change to the score is a new revision, as a stored limit belongs to the old one.
    name: ClassVar[str]
    revision: ClassVar[int] = 1
    Parameters: ClassVar[type[Any]]
    Options: ClassVar[type[Strict]] = Strict
    score: Callable[..., None]
    # Further columns of the rows, and the names of the parts of the method that can see a fault.
    details: ClassVar[tuple[str, ...]] = ()
    views: ClassVar[tuple[str, ...]] = ()
    # Where the score is the highest of some details: those in which a trend shows more clearly than in the score.
    trended: ClassVar[tuple[str, ...]] = ()
    # How many earlier steps warm up a stretch that is scored on its own.
    lead_in: ClassVar[int] = 200
    # Whether scores depend on the limit, so that a back-test takes a second pass with a trial one.
    uses_limit: ClassVar[bool] = False
    # Whether it can be told that some signals only explain the others: see `Signal.condition`.
    takes_conditions: ClassVar[bool] = False
    # Whether a plant's steps may go on with signals that its equations do not mention.
    takes_other_signals: ClassVar[bool] = False

    def __init__(self, setting: Setting, options: Any) -> None:
        self.setting = setting
        self.options = options
        # What can be blamed besides the signals, each with its unit, and the names that a kernel can give a fault.
        self.suspects: dict[str, str] = {}
        self.faults = setting.faults

    def layout(self, parameters: P) -> Any:
        """What `score`, `start` and `workspace` get as parameters: arranged for the processor, once for a model."""
        return parameters

    def start(self, parameters: Any) -> tuple[Any, ...]:
        """The memory before the first step: arrays, in named tuples. A restart copies these values back in,
        but for those under a field `lasting`."""
        return ()

    def workspace(self, parameters: Any) -> tuple[Any, ...]:
        """Scratch. It is never saved, and holds no memory."""
        return ()

    def accept(self, parameters: Any, state: Any, chosen: Flags | None, limit: float) -> Flags | None:
        """Change the memory so that the chosen causes are healthy as they read now, or with None all that are in
        alarm or adrift. Returns those that it took, or None if this method cannot."""
        return None

    def pictures(self, parameters: P, limit: float) -> list[Block]:
        """What the fit learned, for its report. Import the drawing here, as Matplotlib is slow to load."""
        return []

    def sensitivity(self, parameters: P, limit: float, history: History) -> Sensitivity | None:
        """At the operating points of `history`. An answer for an empty one must be quick, as `fit` prints it.

        With None, the answer is searched for by injecting faults: see `scoring.injection`.
        """
        return None

    def volume(self, parameters: P, limit: float, history: History) -> float | None:
        """The volume of the readings that count as healthy, in the log's units, where the method has one."""
        return None
